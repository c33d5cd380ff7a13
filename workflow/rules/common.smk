import os
import sys
from functools import cache
from pathlib import Path

from adaptive_hf.pipeline import documents, layout, reference
from adaptive_hf.pipeline.catalog import RESERVED, Catalog, plainly
from adaptive_hf.pipeline.launch import Launcher
from adaptive_hf.study import digests, spectrum
from adaptive_hf.study.run import identity
from adaptive_hf.study.spec.base import NAME

PYTHON = sys.executable
PIPELINE = "adaptive_hf.pipeline"
DEVICE = config.get("device", "auto")

project = layout.Project(Path(workflow.basedir))
studies = Catalog(project)
launch = Launcher()


def code(*parts):
    """Snakemake does not see imports, so a rule names the subpackages behind it."""
    return [os.path.relpath(path) for path in digests.code(*parts)]


wildcard_constraints:
    study=f"(?!(?:{'|'.join(RESERVED)})/){NAME}",
    folder=NAME,
    stage="runs|trials",


onstart:
    trains = any(job.rule.name == "train" for job in workflow.dag.needrun_jobs())
    if trains and not workflow.non_local_exec:
        launch.warm_up(DEVICE)
