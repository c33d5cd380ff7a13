import os
import sys
from pathlib import Path

from adaptive_hf.study import identity
from adaptive_hf.study import workflow as studies
from adaptive_hf.study.schema import NAME
from adaptive_hf.study.workflow import plainly

PYTHON = sys.executable
DEVICE = config.get("device", "auto")


def code(*parts):
    """Snakemake does not see imports, so a rule names the subpackages behind it."""
    return [os.path.relpath(path) for path in identity.code(*parts)]


wildcard_constraints:
    study=f"(?!(?:{'|'.join(studies.RESERVED)})/){NAME}",
    folder=NAME,
    stage="runs|trials",
