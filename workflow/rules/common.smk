import sys
from pathlib import Path

from adaptive_hf.study import plan, workflow as studies
from adaptive_hf.study.schema import NAME

PYTHON = sys.executable
DEVICE = config.get("device", "auto")


wildcard_constraints:
    study=NAME,


def job_of(wildcards, stage):
    return studies.job(wildcards.study, stage, wildcards.job)
