"""Read a text as windows of characters, each to be predicted from those before it."""

import unicodedata
from pathlib import Path

import numpy as np

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data.examples import Examples, Source
from adaptive_hf.study.data.recipe import File, Targets

CONTEXT = 64


def read(file: File, targets: Targets) -> Source:
    return windows(contents(file), file.context or CONTEXT)


def windows(text: str, context: int) -> Source:
    if len(text) <= context:
        raise StudyError(f"its {len(text)} characters do not fill a context of {context}.")
    points = np.frombuffer(text.encode("utf-32-le"), "<u4")
    alphabet = np.array(sorted(map(ord, set(text))))
    token_of = np.zeros(alphabet[-1] + 1, np.min_scalar_type(len(alphabet) - 1))
    token_of[alphabet] = range(len(alphabet))
    tokens = token_of[points]
    end = (len(tokens) - 1) // context * context
    cut = Examples(tokens[:end].reshape(-1, context), tokens[1 : end + 1].reshape(-1, context))
    return Source({"train": cut}, {"classes": len(alphabet)})


def contents(file: File) -> str:
    """The file's text, with one kind of line end and one spelling of each accented letter."""
    try:
        text = Path(file.file).read_text(file.encoding or "utf-8")
    except (UnicodeError, LookupError) as error:
        raise StudyError(
            f"is not {file.encoding or 'UTF-8'} text: {error}. "
            "Save it as UTF-8, or name its `encoding`, such as cp1252 or utf-16."
        ) from None
    except OSError as error:
        raise StudyError(f"cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise StudyError("has null characters. If it is UTF-16, say `encoding: utf-16-le`.")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
