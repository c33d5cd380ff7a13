"""The examples in the README and the docs run."""

import re

import pytest
from checkout import ROOT


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/lecture.md"])
def test_python_examples_run(page):
    exec("\n".join(blocks(page, "python")), {})
