rule tabulate_lecture:
    input:
        code("lecture/experiments", "classical", "optim", "options"),
    output:
        studies.report_tables("lecture"),
    params:
        versions=identity.versions(),
    shell:
        "{PYTHON:q} -m adaptive_hf.lecture tabulate {output:q}"


use rule tabulate_lecture as tabulate_ravine with:
    output:
        "results/paper/ravine.csv",
