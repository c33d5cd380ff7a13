"""A study's grid: every optimizer on every data set in every variant."""

from collections.abc import Iterator
from dataclasses import dataclass

from adaptive_hf.study.spec.schema import Experiment, Run, Training
from adaptive_hf.study.spec.study_file import Study


@dataclass(frozen=True)
class Case:
    """Its run may still have search ranges."""

    variant: str
    optimizer: str
    run: Run
    experiment: Experiment

    @property
    def labels(self) -> tuple[str, str, str]:
        return self.variant, self.run.recipe.name, self.optimizer

    @property
    def searched(self) -> list[str]:
        """The ranges that this study tunes."""
        return list(self.run.optimizer.ranges)[: self.experiment.tuning.dimensions]

    @property
    def inherited(self) -> list[str]:
        """The ranges whose winners it takes from the studies that it extends."""
        return [key for key in self.run.optimizer.ranges if key not in self.searched]


def cases(study: Study) -> Iterator[Case]:
    for variant, experiment in study.variants.items():
        shared = {key: getattr(experiment, key) for key in Training.model_fields}
        for dataset in experiment.datasets:
            target = experiment.target(dataset)
            for name in experiment.optimizers:
                optimizer = experiment.optimizer(name)
                own = optimizer.model_dump(include={"steps", "evaluate_every"})
                run = Run(
                    **shared | own,
                    dataset=dataset,
                    optimizer=optimizer,
                    seed=0,
                    target=target,
                    exclusive=target is not None,
                )
                yield Case(variant, name, run, experiment)
