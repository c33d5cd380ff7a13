import doctest

import numpy as np
import pytest

from adaptive_hf import classical
from adaptive_hf.classical.krylov import conjugate_gradient

PUBLIC = {name: getattr(classical, name) for name in classical.__all__}
PUBLIC["conjugate_gradient"] = conjugate_gradient


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_holds(name):
    example = doctest.DocTestParser().get_doctest(
        PUBLIC[name].__doc__, PUBLIC | {"np": np}, name, None, None
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
