"""Steps on the models and batches that trip Hessian-free code up."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from reference import flat
from small import batches, chain, mlp, pure_model, trainer_for, weights_after

import adaptive_hf as ahf
from adaptive_hf.optim.backend.layers import on_cpu
from adaptive_hf.optim.model.routes import suits_xla

pytestmark = pytest.mark.usefixtures("float64")


def test_dropout_draws_a_new_mask_each_step():
    model = chain((12,), layers.Dense(8), layers.Dropout(0.5), layers.Dense(3))
    trainer, (batch,) = trainer_for(model, ahf.HessianFree(learning_rate=0.0)), batches(1)
    assert len({trainer.train_on_batch(*batch) for _ in range(3)}) == 3


@pytest.mark.parametrize("iterations", [1, 50])
def test_batch_normalization_advances_once_per_step(iterations):
    normalization = layers.BatchNormalization(momentum=0.5)
    data = batches(1)
    model = chain((12,), normalization, layers.Dense(3))
    weights_after(model, ahf.HessianFree(cg_iterations=iterations, cg_tolerance=0), data)
    assert_allclose(normalization.moving_mean, data[0][0].mean(0) / 2, atol=1e-7)


class Partly(keras.Model):
    def __init__(self):
        super().__init__()
        self.frozen, self.used = layers.Dense(6, trainable=False), layers.Dense(3)
        self.unused = self.add_weight((2,), "random_normal")

    def call(self, x):
        return self.used(self.frozen(x))


def test_frozen_and_unused_weights_keep_their_bits():
    model, ((x, y),) = Partly(), batches(1)
    model(x)
    kept = [*model.frozen.weights, model.unused]
    before = [variable.numpy().tobytes() for variable in kept]
    history = (
        trainer_for(model, ahf.HessianFree("adam", 0.05)).fit(x, y, epochs=3, verbose=0).history
    )
    assert history["loss"][-1] < history["loss"][0]
    assert [variable.numpy().tobytes() for variable in kept] == before


@pytest.mark.parametrize(
    ("head", "loss", "outputs"),
    [
        ("softmax", keras.losses.SparseCategoricalCrossentropy, 2),
        ("sigmoid", keras.losses.BinaryCrossentropy, 1),
    ],
)
def test_a_saturated_head_steps_like_its_twin_with_logits(head, loss, outputs):
    def step(activation):
        model = mlp(outputs=outputs, head=activation)
        model.layers[-1].bias.assign([50.0, -50.0][:outputs])
        before = flat(model.get_weights())
        criterion = loss(from_logits=activation is None)
        return weights_after(model, ahf.HessianFree(), batches(2, classes=2), criterion) - before

    expected = step(None)
    assert np.abs(expected).max() > 0.05
    assert_allclose(step(head), expected, atol=1e-12)


def test_flat_and_column_labels_give_the_same_step_on_a_short_batch_too():
    ((x, y),) = batches(1)

    def weights(labels):
        trainer = trainer_for(model := mlp(outputs=1), loss="mse")
        trainer.fit(x, labels, batch_size=7, shuffle=False, verbose=0)
        return flat(model.get_weights())

    by_hand = weights_after(
        mlp(outputs=1), None, [(x[:7], y[:7, None]), (x[7:], y[7:, None])], "mse"
    )
    assert_array_equal(weights(y), by_hand)


def test_targets_are_not_broadcast():
    ((x, y),) = batches(1)
    with pytest.raises(
        ValueError, match=r"shaped like the model's output, \(10, 3\), but got \(10, 1\)"
    ):
        trainer_for(mlp(), loss="mse").train_on_batch(x, y[:, None])


def test_chunks_of_4_4_2_give_the_full_batch_step():
    def weights(chunk_size):
        hidden = layers.Dense(4, "tanh", kernel_regularizer="l2")
        data = [(x, y, np.linspace(0, 2, 10)) for x, y in batches(2)]
        model = chain((12,), hidden, layers.Dense(3))
        return weights_after(
            model, ahf.HessianFree(chunk_size=chunk_size, curvature_batch_size=9), data
        )

    assert_allclose(weights(4), weights(None), atol=1e-10)


def test_tied_weights_stay_out_of_sample_space():
    class Tied(keras.Model):
        def __init__(self):
            super().__init__()
            self.encoder = layers.Dense(4)

        def call(self, x):
            return keras.ops.matmul(self.encoder(x), keras.ops.transpose(self.encoder.kernel))

    ((x, _),) = batches(1)
    with pytest.raises(ValueError, match='space="sample" needs'):
        trainer_for(Tied(), ahf.HessianFree(space="sample"), "mse").train_on_batch(x, x)


def test_a_model_that_xla_rejects_trains_as_a_graph():
    def through_text(x):
        return tf.strings.to_number(tf.strings.as_string(x, precision=15), x.dtype)

    model = chain((12,), layers.Lambda(through_text, (12,)), layers.Dense(3))
    expected = weights_after(chain((12,), layers.Dense(3)), None, batches(2))
    assert_allclose(weights_after(model, None, batches(2)), expected, atol=1e-9)


def test_a_missing_second_derivative_names_the_layer():
    @tf.custom_gradient
    def opaque(x):
        return 2 * x, lambda u: tf.stop_gradient(2 * u)

    model = chain((12,), layers.Dense(4), layers.Lambda(opaque, name="opaque"), layers.Dense(3))
    with pytest.raises(ValueError, match="'opaque'"):
        weights_after(model, None, batches(1))


class OwnStep(keras.Sequential):
    def train_step(self, data):
        return super().train_step(data)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda: chain((12,), layers.Dense(3, name="half", dtype="mixed_float16")), {}, "'half'"),
        (lambda: chain((12,), layers.BatchNormalization(name="bn")), {"chunk_size": 2}, "'bn'"),
        (
            lambda: chain((12,), layers.LayerNormalization(name="ln")),
            {"preconditioner": "martens"},
            "'ln'",
        ),
        (lambda: chain((12,), layers.Dense(3, trainable=False)), {}, "no trainable weights"),
        (lambda: OwnStep([keras.Input((12,)), layers.Dense(3)]), {}, "overrides `train_step`"),
        (mlp, {"update": "adamm"}, "`update` must be"),
        (mlp, {"damping": float("nan")}, "`damping` must be"),
        (mlp, {"cg_iterations": 0}, "`cg_iterations` must be"),
        (mlp, {"learning_rate": -1}, "`learning_rate` must be"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(model, options, message):
    with pytest.raises(ValueError, match=message):
        weights_after(model(), ahf.HessianFree(**options), batches(1))


def repeat_thrice(x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, tf.tanh(x)), (0, x))[1]


@pytest.mark.parametrize(
    ("layer", "compiles"),
    [
        (lambda: layers.Dense(2), True),
        (lambda: layers.GRU(2), False),
        (lambda: layers.Lambda(repeat_thrice), False),
    ],
)
def test_loops_stay_away_from_xla_which_would_compile_them_for_every_batch(layer, compiles):
    model = chain((3, 2), layers.Dense(2), layer())
    pure = pure_model(model, "mse", np.zeros((1, 3, 2)), model(np.zeros((1, 3, 2))))
    assert suits_xla(pure, batch_size=1, second_derivatives=True) == compiles


@pytest.mark.skipif(not on_cpu(), reason="a GPU always takes XLA here")
def test_only_large_steps_without_cg_leave_xla():
    model = chain((1000,), layers.Dense(500))
    pure = pure_model(model, "mse", np.zeros((1, 1000)), np.zeros((1, 500)))
    assert not suits_xla(pure, batch_size=500, second_derivatives=False)
    assert suits_xla(pure, batch_size=100, second_derivatives=False)
    assert suits_xla(pure, batch_size=500, second_derivatives=True)
