"""Where the workflow's own files lie, and where its results go."""

from dataclasses import dataclass
from pathlib import Path

RESULTS = Path("results")
SHARED_DATA, STORE = RESULTS / "data", RESULTS / "store"
# Names the study file given to `adaptive-hf`. Unlike --config, it leaves a profile's alone.
STUDY_VARIABLE = "ADAPTIVE_HF_STUDY"


def arrays(study: str, name: str) -> Path:
    """A study's link to a prepared data set."""
    return RESULTS / study / "data" / f"{name}.npz"


@dataclass(frozen=True)
class Project:
    """The folder of the Snakefile: a checkout, or the copy that a wheel carries."""

    root: Path

    @classmethod
    def installed(cls) -> Project:
        package = Path(__file__).parents[1]
        in_wheel = package / "project"
        return cls(in_wheel if in_wheel.exists() else package.parents[1])

    @property
    def studies(self) -> Path:
        return self.root / "config"

    @property
    def reference(self) -> Path:
        return self.root / "report" / "reference"

    @property
    def reference_tables(self) -> list[Path]:
        return sorted(it for it in self.reference.rglob("*") if it.suffix in (".csv", ".json"))
