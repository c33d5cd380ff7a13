rule prepare_data:
    output:
        "results/data/{data}.npz",
    params:
        source=lambda w: studies.source(w.data),
    shell:
        "{PYTHON:q} -m adaptive_hf.study.jobs prepare {params.source:q} {output:q}"
