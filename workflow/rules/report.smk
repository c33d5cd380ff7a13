rule draw:
    input:
        tables=lambda w: studies.report_tables(w.folder),
        code=code(
            "analysis/figures.py",
            "analysis/pictures.py",
            "analysis/style.py",
            "analysis/publish.py",
            "classical/problems.py",
        ),
    output:
        report(directory("results/{folder}/figures"), patterns=["{name}.png"], category="Figures"),
    localrule: True
    params:
        kind=lambda w: studies.report_kind(w.folder),
        source=lambda w: studies.report_source(w.folder),
    shell:
        "{PYTHON:q} -m adaptive_hf.analysis.publish draw {params:q} results/{wildcards.folder}"


rule typeset:
    input:
        "results/{folder}/figures",
        lambda w: studies.report_tables(w.folder),
        sorted(Path("report").glob("*.typ")),
        code("analysis/*.py", "study/curves.py"),
    output:
        "results/{folder}/report.html",
        report("results/{folder}/report.pdf", category="Report"),
    localrule: True
    params:
        kind=lambda w: studies.report_kind(w.folder),
        source=lambda w: studies.report_source(w.folder),
    shell:
        "{PYTHON:q} -m adaptive_hf.analysis.publish typeset {params:q} results/{wildcards.folder}"
