rule run_trials:
    input:
        lambda w: studies.arrays(job_of(w, "trials")),
    output:
        "results/{study}/trials/{job}.json",
    priority: lambda wildcards: int("hf" in wildcards.job) * (1 + int("cifar" in wildcards.job))
    params:
        job=lambda w: job_of(w, "trials").model_dump_json(),
    shell:
        "{PYTHON:q} -m adaptive_hf.study.jobs tune {params.job:q} {input:q} results/store {DEVICE:q} {output:q}"


rule gather_trials:
    input:
        lambda w: studies.outputs(w.study, "trials"),
    output:
        "results/{study}/trials.csv",
    shell:
        "{PYTHON:q} -m adaptive_hf.analysis.jobs gather_trials {output:q} config/tuned/{wildcards.study}.csv {input:q}"
