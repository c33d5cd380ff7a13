import os
import sys
from pathlib import Path

from adaptive_hf.study import digests
from adaptive_hf.study.run import identity
from adaptive_hf.study.plan import workflow as studies
from adaptive_hf.study.spec.schema import NAME
from adaptive_hf.study.plan.workflow import plainly

PYTHON = sys.executable
DEVICE = config.get("device", "auto")


def code(*parts):
    """Snakemake does not see imports, so a rule names the subpackages behind it."""
    return [os.path.relpath(path) for path in digests.code(*parts)]


wildcard_constraints:
    study=f"(?!(?:{'|'.join(studies.RESERVED)})/){NAME}",
    folder=NAME,
    stage="runs|trials",
