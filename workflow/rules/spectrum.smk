spectrum_jobs = cache(
    lambda: {job.name: job for job in spectrum.chosen(list(studies.jobs("paper", "runs").values()))}
)


rule measure_spectrum:
    input:
        arrays=plainly(lambda w: layout.arrays("paper", spectrum_jobs()[w.job].arrays)),
        code=code("study/spectrum"),
    output:
        "results/paper/spectra/{job}.json",
    log:
        "results/logs/paper/spectra/{job}.log",
    resources:
        runtime=30,
        mem_mb=2500,
    params:
        job=lambda w: spectrum_jobs()[w.job].model_dump_json(exclude_none=True),
    run:
        launch(PIPELINE, "measure_spectrum", params.job, input.arrays, output, log=log, fresh=True)


rule gather_spectra:
    input:
        plainly(lambda _: expand("results/paper/spectra/{job}.json", job=spectrum_jobs())),
    output:
        "results/paper/spectrum.csv",
    log:
        "results/logs/paper/gather_spectra.log",
    localrule: True
    run:
        launch(PIPELINE, "gather_spectra", output, *input, log=log)
