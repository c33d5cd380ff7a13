rule publish:
    input:
        plainly(lambda w: documents.for_folder(w.folder, studies).tables),
        code("analysis", "classical", "lecture", "report", "study/curves"),
    output:
        "results/{folder}/report.html",
        report("results/{folder}/report.pdf", category="Report"),
        report(directory("results/{folder}/figures"), patterns=["{name}.png"], category="Figures"),
    log:
        "results/logs/{folder}/publish.log",
    localrule: True
    params:
        command=lambda w: documents.for_folder(w.folder, studies).command,
    run:
        launch(*params.command, log=log)
