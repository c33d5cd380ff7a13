"""For each kind of report, the tables that it reads and the command that writes it."""

import os
from typing import NamedTuple

from adaptive_hf.pipeline.catalog import Catalog
from adaptive_hf.pipeline.layout import RESULTS

STUDY_TABLES = ("curves.csv", "claims.csv", "ranking.csv", "study.json")
LECTURE_TABLES = [
    f"{RESULTS}/lecture/{name}.csv"
    for name in ("zigzag", "ratios", "conditioning", "saddle", "boosting", "regression")
]


class Document(NamedTuple):
    tables: list[str]
    command: list[str]  # a module and its arguments


def for_folder(name: str, studies: Catalog) -> Document:
    folder, project = f"{RESULTS}/{name}", studies.project
    reference = os.path.relpath(project.reference)
    committed = [os.path.relpath(table) for table in project.reference_tables]
    own = [f"{folder}/{table}" for table in STUDY_TABLES]
    if name == "reference":
        return Document(committed, ["adaptive_hf.lecture", "reference", reference, folder])
    if name == "lecture":
        return Document(LECTURE_TABLES, ["adaptive_hf.lecture", "chapter", folder])
    if name == "paper" and studies.is_bundled(name):
        tables = [*own, f"{folder}/ravine.csv", f"{folder}/spectrum.csv", *committed]
        return Document(tables, ["adaptive_hf.report", "paper", folder, reference])
    return Document(own, ["adaptive_hf.report", "study", folder])
