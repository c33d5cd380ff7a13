import uuid

# Each call asks for files of its own, so what a failed or killed one left cannot stand in for a check.
CHECKED = f"results/verify/{{dataset}}.{uuid.uuid4().hex}.ok"


rule verify:
    input:
        plainly(lambda _: expand(CHECKED, dataset=studies.verifiable())),
    localrule: True
    params:
        folders=sorted(str(path.parent) for path in studies.REFERENCE.rglob("study.json")),
        skipped=lambda _: studies.unverifiable(),
    shell:
        "{PYTHON:q} -m adaptive_hf.analysis check {params.folders:q} && "
        "echo Not retrained, because they are not prepared here: {params.skipped:q}"


rule retrain_opening:
    input:
        lambda w: studies.arrays(w.dataset),
    output:
        temp(touch("results/verify/{dataset}.{call}.ok")),
    params:
        study=lambda w: studies.verifiable()[w.dataset],
    shell:
        "{PYTHON:q} -m adaptive_hf.study verify"
        " {params.study:q} {wildcards.dataset:q} {input:q} {studies.REFERENCE:q}"


rule record_opening:
    input:
        arrays=lambda w: studies.arrays(w.dataset),
    output:
        "results/opening/{dataset}.csv",
    params:
        study=lambda w: studies.verifiable()[w.dataset],
        plan=lambda w: studies.manifest_path(studies.verifiable()[w.dataset]),
    shell:
        "{PYTHON:q} -m adaptive_hf.study record_opening"
        " {params.study:q} {wildcards.dataset:q} {input:q} {output:q}"
