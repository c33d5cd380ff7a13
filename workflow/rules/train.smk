# A file's name here ends in a digest of all that it depends on, so none can go stale.


rule prepare_data:
    output:
        "results/data/{data}.npz",
    params:
        source=plainly(lambda w: studies.source(w.data)),
    shell:
        "{PYTHON:q} -m adaptive_hf.study prepare {params.source:q} {output:q}"


rule train:
    input:
        plainly(lambda w: studies.arrays(studies.job(w.study, w.stage, w.job).run.dataset)),
    output:
        "results/{study}/{stage}/{job}.json",
    # Starting the long jobs first keeps every core busy to the end.
    priority: lambda wildcards: 2 * ("hf" in wildcards.job) + ("cifar" in wildcards.job)
    threads: lambda w: workflow.cores if studies.job(w.study, w.stage, w.job).run.exclusive else 1
    params:
        job=lambda w: studies.job(w.study, w.stage, w.job).model_dump_json(exclude_none=True),
    message:
        "Training {wildcards.job}"
    shell:
        "{PYTHON:q} -m adaptive_hf.study train"
        " {params.job:q} {input:q} results/store {DEVICE:q} {output:q}"


rule write_plan:
    output:
        "results/{study}/plan/{digest}.json",
    localrule: True
    shell:
        "{PYTHON:q} -m adaptive_hf.study write_plan {wildcards.study} {output:q}"


rule gather_runs:
    input:
        plan=plainly(lambda w: studies.manifest_path(w.study)),
        runs=lambda w: studies.outputs(w.study, "runs"),
        code=code("analysis", "study/curves"),
    output:
        report("results/{study}/curves.csv", category="Tables"),
        report("results/{study}/claims.csv", category="Tables"),
        report("results/{study}/ranking.csv", category="Tables"),
        "results/{study}/study.json",
    localrule: True
    shell:
        "{PYTHON:q} -m adaptive_hf.analysis gather"
        " {input.plan:q} results/{wildcards.study} {input.runs:q}"


# The copy in config/tuned/ is no output: Snakemake would delete it, and studies would wait for it.
rule gather_trials:
    input:
        plainly(lambda w: studies.outputs(w.study, "trials")),
    output:
        temp("results/{study}/trials.csv"),
    localrule: True
    shell:
        "{PYTHON:q} -m adaptive_hf.analysis gather_trials"
        " {output:q} config/tuned/{wildcards.study}.csv {input:q}"
