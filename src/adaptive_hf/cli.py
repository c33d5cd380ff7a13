"""The command `adaptive-hf`: the project's Snakemake workflow, from any folder."""

import argparse
import os
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from adaptive_hf.pipeline.launch import Launcher
from adaptive_hf.pipeline.layout import RESULTS, STUDY_VARIABLE, Project

COMMANDS = {
    "run": "train a study and write its report to results/NAME/",
    "tune": "search a study's ranges, and write the trials to tuned/NAME.csv beside it",
}
OTHER_TARGETS = ("all", "figures", "lecture", "verify")
FOLDERS = {"all": "paper", "figures": "reference"}  # other targets name their own


def main(argv: list[str] | None = None) -> None:
    arguments, options = _parser().parse_known_args(argv)
    if not find_spec("snakemake"):
        sys.exit('error: studies need the extra "pipeline": pip install ".[pipeline]"')

    project = Project.installed()
    name, file = _resolve(arguments.study, project)
    if file:
        os.environ[STUDY_VARIABLE] = str(file)
    if not options and name not in OTHER_TARGETS and not (RESULTS / name).exists():
        Launcher().warm_up("auto")  # a first run will train, so import beside Snakemake
    from adaptive_hf.pipeline import console

    target = name if arguments.command == "run" else f"tune_{name}"
    workflow = ["--snakefile", str(project.root / "Snakefile"), "--cores", arguments.cores]
    finished = console.run_snakemake([target, *workflow, *options], title=target)
    if finished and arguments.command == "tune":
        print(f"Tuned. Now: adaptive-hf run {arguments.study}")
    elif finished:
        console.conclude(RESULTS / FOLDERS.get(name, name))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("adaptive-hf", description="Compare optimizers.")
    parser.add_argument("--version", action="version", version=metadata.version("adaptive-hf"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=purpose,
            description=purpose,
            epilog="Other options, such as --dry-run, go to Snakemake. Put them after the study.",
            allow_abbrev=False,
        )
        command.add_argument(
            "study", help="a YAML file, a bundled study such as demo, or figures, verify, lecture"
        )
        command.add_argument("-c", "--cores", default="all", help="default: all")
    return parser


def _resolve(study: str, project: Project) -> tuple[str, Path | None]:
    """Return the target's name, and the study's file if the workflow would not find it."""
    path = Path(study)
    if path.suffix in (".yaml", ".yml"):
        if not path.is_file():
            sys.exit(f"error: there is no file {path}.")
        return path.stem, path
    files = [*project.studies.glob("*.yaml"), *Path("config").glob("*.yaml")]
    names = sorted({file.stem for file in files} | set(OTHER_TARGETS))
    if study not in names:
        sys.exit(
            f"error: there is no study {study!r}. Give a YAML file or one of: {', '.join(names)}"
        )
    return study, None
