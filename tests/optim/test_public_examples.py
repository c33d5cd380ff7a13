import doctest

import keras
import numpy as np
import pytest

import adaptive_hf as ahf


@pytest.mark.parametrize("name", ahf.__all__)
def test_each_public_name_has_an_example_that_holds(name):
    keras.utils.set_random_seed(0)
    names = {"keras": keras, "np": np, "ahf": ahf, name: getattr(ahf, name)}
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(getattr(ahf, name), name, globs=names):
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0
