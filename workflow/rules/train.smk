# A file's name here ends in a digest of all that it depends on, so none can go stale.
# Behind these files lie two caches that all studies share: results/data/ and results/store/.


# A download needs the network and the user's eyes, and may take an hour.
rule prepare_data:
    output:
        "results/{study}/data/{data}.npz",
    log:
        "results/logs/{study}/data/{data}.log",
    localrule: True
    params:
        recipe=plainly(lambda w: studies.recipe(w.study, w.data).model_dump_json()),
    shell:
        "{PYTHON:q} -m {PIPELINE} prepare {params.recipe:q} {output:q} 2>&1 | tee {log:q}"


rule train:
    input:
        plainly(lambda w: layout.arrays(w.study, studies.job(w).arrays)),
    output:
        "results/{study}/{stage}/{job}.json",
    log:
        "results/logs/{study}/{stage}/{job}.log",
    # Starting the long jobs first keeps every core busy to the end.
    priority: lambda wildcards: studies.job(wildcards).effort.bit_length()
    threads: lambda w: workflow.cores if studies.job(w).run.exclusive else 1
    # Not in a profile, whose resources --set-resources would replace all at once.
    resources:
        runtime=30,
        mem_mb=8000 if DEVICE == "gpu" else 2500,
        gpu=int(DEVICE == "gpu"),
    params:
        job=lambda w: studies.job(w).model_dump_json(exclude_none=True),
        is_timed=lambda w: studies.job(w).run.exclusive,
    run:
        launch(PIPELINE, "train", params.job, input, DEVICE, output, log=log, fresh=params.is_timed)


rule write_plan:
    output:
        "results/{study}/plan/{digest}.json",
    log:
        "results/logs/{study}/plan/{digest}.log",
    localrule: True
    run:
        studies.write_manifest(wildcards.study, Path(output[0]), Path(log[0]))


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
    log:
        "results/logs/{study}/gather_runs.log",
    localrule: True
    params:
        folder=subpath(output[0], parent=True),
    run:
        launch("adaptive_hf.analysis", "gather", input.plan, params.folder, *input.runs, log=log)


rule copy_models:
    input:
        plan=plainly(lambda w: studies.manifest_path(w.study)),
        runs=lambda w: studies.outputs(w.study, "runs"),
    output:
        directory("results/{study}/weights"),
    log:
        "results/logs/{study}/copy_models.log",
    localrule: True
    run:
        launch(PIPELINE, "copy_models", output, *input.runs, log=log)


# Planning reads the kept table, so it must outlive a failure. Since it may have come from elsewhere,
# the target is the copy in results/, and a kept table that differs from that is written again.
rule gather_trials:
    input:
        plainly(lambda w: studies.outputs(w.study, "trials")),
    output:
        "results/{study}/trials.csv",
        update(studies.tuned_tables),
    log:
        "results/logs/{study}/gather_trials.log",
    localrule: True
    params:
        kept=lambda w: studies.tuned_table_digest(w.study),
    run:
        launch(PIPELINE, "gather_trials", *output, *input, log=log)
