rule tabulate_lecture:
    input:
        code("lecture", "classical", "optim", "options"),
    output:
        documents.LECTURE_TABLES,
    log:
        "results/logs/lecture/tabulate.log",
    params:
        versions=identity.versions(),
    shell:
        "{PYTHON:q} -m adaptive_hf.lecture tabulate {output:q} >{log:q} 2>&1"


use rule tabulate_lecture as tabulate_ravine with:
    output:
        "results/paper/ravine.csv",
    log:
        "results/logs/paper/ravine.log",
