"""Replace search ranges by winners, which serve only what they were tuned for unless borrowed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from adaptive_hf.errors import StudyError
from adaptive_hf.study.plan.cases import Case, cases
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.spec.base import explain
from adaptive_hf.study.spec.schema import Run
from adaptive_hf.study.spec.study_file import DEFAULT_VARIANT, Study
from adaptive_hf.study.tuning import purpose, table

Loan = dict[str, Any]  # settings that were tuned for something else, or for nobody knows what


@dataclass(frozen=True)
class Winner:
    study: Path
    row: table.Row


class Winners:
    """Those in a study's own table and in the tables of the studies that it extends."""

    def __init__(self, study: Study, own_table: bool = True) -> None:
        self._study = study
        self._winners = [
            Winner(file, row)
            for file in study.lineage[0 if own_table else 1 :]
            for row in table.read(table.path_for(file))
            if row.winner
        ]
        self._parents: dict[Path, Study] = {}

    def to_train(self, case: Case) -> tuple[Run, list[Loan]]:
        """Return the case's run without ranges, and what was borrowed for it."""
        run, loans = self.to_search(case)
        if not case.searched:
            return run, loans
        candidates, wanted = self._candidates(case), purpose.of(run)
        fitting = (it for it in candidates if not self._differences(it, wanted))
        if winner := next(fitting, None):
            candidates = [winner]
        elif candidates and not case.experiment.tuning.borrow:
            raise self._misfit(case, candidates[0], wanted)
        run, borrowed = self._apply(case, run, case.searched, candidates)
        return run, loans + borrowed

    def to_search(self, case: Case) -> tuple[Run, list[Loan]]:
        """Fill only the ranges that `tuning.dimensions` asks to take from elsewhere."""
        return self._apply(case, case.run, case.inherited, self._ancestors(case))

    def nearest_inherited(self, case: Case) -> dict[str, float]:
        """Return a start for a search, whatever it was tuned for."""
        sources = _nearest(list(case.run.optimizer.ranges), self._ancestors(case))
        return {key: it.row.settings[key] for key, it in sources.items() if key in case.searched}

    def _candidates(self, case: Case) -> list[Winner]:
        """Nearest study first, and in each the case's own variant first."""
        variant, *rest = case.labels
        found = [
            winner
            for labels in dict.fromkeys([(variant, *rest), (DEFAULT_VARIANT, *rest)])
            for winner in self._winners
            if winner.row.labels == labels
        ]
        return sorted(found, key=lambda winner: self._study.lineage.index(winner.study))

    def _ancestors(self, case: Case) -> list[Winner]:
        return [winner for winner in self._candidates(case) if winner.study != self._study.path]

    def _apply(
        self, case: Case, run: Run, keys: list[str], candidates: list[Winner]
    ) -> tuple[Run, list[Loan]]:
        sources = _nearest(keys, candidates)
        if untuned := [key for key in keys if key not in sources]:
            raise StudyError(
                f"{self._about(case)}.{untuned[0]} has not been tuned on {run.recipe.name}. "
                f"Run {self._command()}, or give a number."
            )
        loans, tuned = [], run
        for winner in candidates:
            if taken := {key: winner.row.settings[key] for key in keys if sources[key] is winner}:
                tuned = _with_checked(tuned, taken, winner)
                differs = self._differences(winner, purpose.of(run))
                if differs or winner.row.tuned_for is None:
                    loan = {"settings": list(taken), "study": winner.study.stem, "differs": differs}
                    loans.append(dict(zip(table.LABELS, case.labels, strict=True)) | loan)
        return tuned, loans

    def _differences(self, winner: Winner, wanted: purpose.Purpose) -> list[str]:
        return purpose.differences(winner.row.tuned_for or self._presumed(winner), wanted)

    def _presumed(self, winner: Winner) -> purpose.Purpose:
        """Take a table that does not say to be tuned for its own study, as that stands now."""
        owner = self._study if winner.study == self._study.path else self._parent(winner.study)
        case = next((it for it in cases(owner) if it.labels == winner.row.labels), None)
        if case is None:
            return {}
        run = (self if owner is self._study else Winners(owner)).to_search(case)[0]
        if winner.row.steps and run.target is None:  # the one thing that such a table shows
            run = run.model_copy(update={"steps": winner.row.steps})
        return purpose.of(run)

    def _parent(self, file: Path) -> Study:
        if file not in self._parents:
            self._parents[file] = study_file.load(file, self._study.bundled)
        return self._parents[file]

    def _misfit(self, case: Case, winner: Winner, wanted: purpose.Purpose) -> StudyError:
        return StudyError(
            f"{self._about(case)} on {case.run.recipe.name}: its winner in "
            f"{table.path_for(winner.study)} was tuned for other "
            f"{', '.join(self._differences(winner, wanted))}. Either tune again with "
            f"{self._command()}, or use it all the same with `tuning: {{borrow: true}}`."
        )

    def _about(self, case: Case) -> str:
        variant = "" if case.variant == DEFAULT_VARIANT else f"variants.{case.variant}: "
        return f"{self._study.path}: {variant}optimizers.{case.optimizer}"

    def _command(self) -> str:
        name, path = self._study.name, self._study.path
        in_checkout = Path("Snakefile").exists() and path.parent == Path("config")
        return (
            f"`snakemake --cores all tune_{name}`" if in_checkout else f"`adaptive-hf tune {path}`"
        )


def _nearest(keys: list[str], candidates: list[Winner]) -> dict[str, Winner]:
    return {key: it for it in reversed(candidates) for key in keys if key in it.row.settings}


def _with_checked(run: Run, settings: dict[str, float], winner: Winner) -> Run:
    try:
        return run.with_settings(settings)
    except ValidationError as error:
        where = f"{table.path_for(winner.study)}: the winner for {', '.join(winner.row.labels)}"
        raise StudyError(f"{where}: {explain(error)[0]}") from None
