"""Typeset a PDF and a self-contained HTML page from one Typst source."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import typst

from adaptive_hf.study.files import atomic

SOURCES = Path(__file__).parent / "typst"


def typeset(document: str, facts: dict[str, Any], folder: Path) -> None:
    """Facts reach Typst as JSON, so a user's text is never read as markup."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for part in SOURCES.glob("*.typ"):
            shutil.copy(part, root)
        shutil.copytree(folder / "figures", root / "figures")
        (root / "facts.json").write_text(json.dumps(facts))
        compiler = typst.Compiler(root / f"{document}.typ", root=root, ignore_system_fonts=True)
        documents = {"pdf": compiler.compile(format="pdf"), "html": compiler.compile(format="html")}
    for suffix, content in documents.items():
        assert isinstance(content, bytes)
        with atomic(folder / f"report.{suffix}") as file:
            file.write(content)
