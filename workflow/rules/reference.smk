# `verify` and `reference` have no outputs, so they always run. As outputs, the committed tables
# would make `figures` train everything.

openings = cache(lambda: reference.openings(project))


rule verify:
    input:
        plainly(lambda _: [it.arrays for it in openings().values() if it.is_at_hand]),
    log:
        "results/logs/verify.log",
    localrule: True
    threads: lambda _: workflow.cores
    params:
        folders=[str(it.parent) for it in project.reference_tables if it.name == "study.json"],
        root=project.root,
    shell:
        "({PYTHON:q} -m adaptive_hf.analysis check {params.folders:q} && "
        "{PYTHON:q} -m {PIPELINE} verify {params.root:q} {threads} {input:q}) 2>{log:q}"


rule record_opening:
    input:
        plainly(lambda w: openings()[w.dataset].arrays),
    output:
        "results/opening/{dataset}.csv",
    log:
        "results/logs/opening/{dataset}.log",
    params:
        jobs=lambda w: [job.name for job in openings()[w.dataset].jobs],
    run:
        launch(PIPELINE, "record_opening", project.root, wildcards.dataset, output, log=log)


rule reference:
    input:
        expand("results/{study}/study.json", study=reference.STUDIES),
        plainly(lambda _: expand("results/opening/{dataset}.csv", dataset=openings())),
        documents.LECTURE_TABLES,
        "results/paper/ravine.csv",
        "results/paper/spectrum.csv",
    log:
        "results/logs/reference.log",
    localrule: True
    run:
        launch(PIPELINE, "renew_reference", project.root, log=log)
