PUBLISH = {
    "paper": ["adaptive_hf.report", "paper", "results/paper", str(studies.REFERENCE)],
    "lecture": ["adaptive_hf.lecture", "chapter", "results/lecture"],
    "reference": ["adaptive_hf.lecture", "reference", str(studies.REFERENCE), "results/reference"],
}


rule publish:
    input:
        lambda w: studies.report_tables(w.folder),
        code("analysis", "classical", "lecture", "report", "study/curves"),
    output:
        "results/{folder}/report.html",
        report("results/{folder}/report.pdf", category="Report"),
        report(directory("results/{folder}/figures"), patterns=["{name}.png"], category="Figures"),
    localrule: True
    params:
        command=lambda w: PUBLISH.get(
            w.folder, ["adaptive_hf.report", "study", f"results/{w.folder}"]
        ),
    shell:
        "{PYTHON:q} -m {params.command:q}"
