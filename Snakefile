# `snakemake --cores all NAME` runs the study in config/NAME.yaml; see README.md for the rest.

from snakemake.utils import min_version

min_version("9.17.3")


include: "workflow/rules/common.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/spectrum.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/lecture.smk"
include: "workflow/rules/reference.smk"


rule all:
    default_target: True
    input:
        "results/paper/report.html",


rule figures:
    input:
        "results/reference/report.html",


rule lecture:
    input:
        "results/lecture/report.html",


for name in studies.targets([it.name for it in workflow.rules]):

    rule:
        name:
            name
        input:
            plainly(lambda _, name=name: studies.products(name)),

    rule:
        name:
            f"tune_{name}"
        input:
            f"results/{name}/trials.csv",
