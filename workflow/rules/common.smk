import os
import sys
from pathlib import Path

from adaptive_hf.study import identity
from adaptive_hf.study import workflow as studies
from adaptive_hf.study.schema import NAME
from adaptive_hf.study.workflow import plainly

PYTHON = sys.executable
DEVICE = config.get("device", "auto")


def code(*patterns):
    """Snakemake does not see imports, so a rule lists the modules behind it."""
    paths = (path for pattern in patterns for path in identity.PACKAGE.glob(pattern))
    return sorted(map(os.path.relpath, paths))


wildcard_constraints:
    study=f"(?!(?:{'|'.join(studies.RESERVED)})/){NAME}",
    folder=NAME,
    stage="runs|trials",
