import inspect

import keras
import pytest

from adaptive_hf.errors import StudyError
from adaptive_hf.study.run import optimizers, user_code
from adaptive_hf.study.spec.methods import EVERY_RULES_SETTINGS, METHODS, RULE_SETTINGS
from adaptive_hf.study.spec.optimizer import Optimizer

WRAPPERS = {"Optimizer", "LossScaleOptimizer", "MultiOptimizer"}
MINE = """
import keras
import adaptive_hf as ahf
def build(learning_rate, beta=0.5):
    return keras.optimizers.SGD(learning_rate, momentum=beta)
def second_order():
    return ahf.HessianFree("adam")
def decays_itself(weight_decay):
    return keras.optimizers.SGD(weight_decay=2 * weight_decay)
def nothing():
    pass
"""


def test_every_keras_optimizer_is_known_with_all_its_arguments():
    theirs = {
        name.lower(): set(inspect.signature(kind).parameters) - {"name", "kwargs"}
        for name, kind in vars(keras.optimizers).items()
        if inspect.isclass(kind) and issubclass(kind, keras.Optimizer) and name not in WRAPPERS
    }
    ours = {
        rule: {"learning_rate", *EVERY_RULES_SETTINGS, *settings}
        for rule, settings in RULE_SETTINGS.items()
        if rule not in ("momentum", "nesterov")
    }
    assert ours == theirs


@pytest.mark.parametrize("method", METHODS)
def test_every_method_builds_its_rule(method):
    built = optimizers.build(Optimizer(method=method, learning_rate=0.25, weight_decay=0.125))
    direction, name = METHODS[method]
    rule = built if direction == "gradient" else built.rule
    assert type(built).__name__ == {
        "hf": "HessianFree",
        "kfac": "KFAC",
        "levenberg": "LevenbergMarquardt",
    }.get(method.split("_")[0], type(rule).__name__)
    if name in ("sgd", "momentum", "nesterov"):
        assert (rule.momentum, rule.nesterov) == (0 if name == "sgd" else 0.9, name == "nesterov")
    else:
        assert type(rule).__name__.lower() == name
    assert (float(built.learning_rate), rule.weight_decay) == (0.25, 0.125)


def test_the_schedules():
    def shares(steps, **settings):
        spec = Optimizer(method="sgd", **settings)
        return [optimizers.share_of_rate(spec, step, steps=100) for step in steps]

    assert shares([5]) == [None]
    trapezoid = shares([0, 1, 25, 37.5, 50, 999], decay_steps=50)
    assert trapezoid == pytest.approx([0.05, 1, 1, 0.525, 0.05, 0.05])
    cosine = shares([0, 9, 19, 20, 60, 100, 999], schedule="cosine", warmup=0.2)
    assert cosine == pytest.approx([0.05, 0.5, 1, 1, 0.5, 0, 0])


@pytest.fixture
def build_mine(folder):
    (folder / "mine.py").write_text(MINE)
    with user_code.Importer(user_code.read(["mine:build"])):
        yield lambda name, **settings: optimizers.build(
            Optimizer(function=f"mine:{name}", **settings)
        )


def test_a_users_function_gets_its_own_settings_and_weight_decay_like_any_other(build_mine):
    built = build_mine("build", learning_rate=0.25, beta=0.75, weight_decay=0.5, average=True)
    assert (float(built.learning_rate), built.momentum, built.weight_decay) == (0.25, 0.75, 0.5)
    assert build_mine("second_order", weight_decay=0.5).rule.weight_decay == 0.5
    assert build_mine("decays_itself", weight_decay=0.5).weight_decay == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("build", "missing .* 'learning_rate'"),
        ("nothing", "not NoneType"),
        ("gone", "cannot import"),
    ],
)
def test_a_function_that_does_not_fit_is_named(build_mine, name, message):
    with pytest.raises(StudyError, match=message):
        build_mine(name)
