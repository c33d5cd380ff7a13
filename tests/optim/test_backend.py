"""Private names of Keras and TensorFlow stay in two files, and still exist."""

import ast
from pathlib import Path

import keras
import pytest
import tensorflow as tf
from small import mlp, trainer_for

import adaptive_hf
from adaptive_hf.optim.backend import derivatives, draws, tensorflow_internals

PACKAGE = Path(adaptive_hf.__file__).parent
INTERNALS = sorted(PACKAGE.glob("optim/backend/*_internals.py"))
OF_NAMED_TUPLES = {"_replace", "_asdict", "_fields", "_make"}


def built_with_averages():
    optimizer = keras.optimizers.SGD(use_ema=True)
    optimizer.build(mlp().trainable_variables)
    return optimizer


def iterator_of_fit():
    seen = []

    class Spy(keras.Sequential):
        def _maybe_symbolic_build(self, iterator=None, data_batch=None):
            seen.append(iterator)

    model = Spy([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(loss="mse")
    model.fit(tf.zeros((1, 1)), tf.zeros((1, 1)), epochs=0, verbose=0)
    return seen[0]


def compiled():
    (model := mlp()).compile(loss="mse")
    return model


# What has each name, before we have touched it.
OWNERS = {
    **dict.fromkeys(
        [
            *("_flatten_layers", "_call_has_training_arg", "_metrics", "_trainable_variables"),
            *("_compile_loss", "_loss_tracker", "_flatten_metrics_in_order", "_symbolic_build"),
        ],
        compiled,
    ),
    **dict.fromkeys(
        [
            *("_variables", "_check_variables_are_known", "_model_variables_moving_average"),
            "_use_weight_decay",
        ],
        built_with_averages,
    ),
    "_keras_logits": lambda: keras.activations.softmax(tf.zeros((1, 2))),
    "_dtype": keras.losses.MeanSquaredError,
    "_distributed_dataset": iterator_of_fit,
    "_call_flat": lambda: tf.function(lambda: 0).get_concrete_function(),
    "_remove_all_control_inputs": lambda: tf.Operation,
    "_gradient_registry": lambda: tensorflow_internals.ops,
    "_registry": lambda: tensorflow_internals.ops._gradient_registry,
}


def private_attributes(path, of_self):
    return {
        node.attr
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.startswith("__")
        and (of_self or ast.unparse(node.value) not in ("self", "cls"))
    } - OF_NAMED_TUPLES


def test_no_other_file_of_the_library_uses_a_private_name():
    files = set(PACKAGE.glob("optim/**/*.py")) - set(INTERNALS)
    assert len(files) > 20
    assert {path.name: names for path in files if (names := private_attributes(path, False))} == {}
    modules = ("keras.src", "tensorflow.python", "tensorflow.compiler")
    importers = [it for it in PACKAGE.rglob("*.py") if any(m in it.read_text() for m in modules)]
    assert sorted(importers) == INTERNALS


def test_each_private_name_is_listed_here():
    assert set().union(*(private_attributes(path, True) for path in INTERNALS)) == set(OWNERS)


@pytest.mark.parametrize("name", OWNERS)
def test_the_private_name_exists(name):
    assert hasattr(OWNERS[name](), name)


def test_substitutes_stand_for_real_things_and_leave_no_trace():
    gradients = derivatives.ON_EVERY_ROUTE | derivatives.UNDER_XLA
    registry = tensorflow_internals.ops._gradient_registry._registry
    kernels, before = tensorflow_internals.gen_stateless_random_ops_v2, dict(registry)
    functions = {name: getattr(kernels, name) for name in draws.UNDER_XLA}
    trainer_for(mlp(), keras.optimizers.SGD(), "mse").train_on_batch(
        tf.zeros((1, 12)), tf.zeros((1, 3))
    )
    assert [name for name in gradients if not hasattr(tf.raw_ops, name)] == [
        "XlaDynamicUpdateSlice"
    ]
    assert [registry.get(name) for name in gradients] == [before.get(name) for name in gradients]
    assert {name: getattr(kernels, name) for name in functions} == functions
    assert not tf.config.functions_run_eagerly()
