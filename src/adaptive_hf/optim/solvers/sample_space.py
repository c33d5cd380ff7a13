"""Store the data layer's block of each vector by its examples, as W = XᵀC + Σ sₖ Eₖ.

X stacks the layer's inputs on the curvature batches. The curvature maps every vector to such a
block with s = 0, so CG never leaves the span of X and a few anchors Eₖ: the warm start, and the
gradient if X is not its batch. An iteration then multiplies by the B×B matrix X Xᵀ once, in place
of multiplying by the B×d matrix X twice.
"""

from typing import ClassVar, NamedTuple

import tensorflow as tf

from adaptive_hf.optim.curvature.products import PRODUCTS
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.solvers.data_layer import DataLayer
from adaptive_hf.optim.solvers.space import Line
from adaptive_hf.optim.solvers.system import System
from adaptive_hf.optim.vectors import Tensors, dot, plus, scaled, total, zeros_like


class Coordinates(NamedTuple):
    """A residual."""

    examples: tf.Tensor  # C
    anchors: tf.Tensor  # s
    others: Tensors  # the other layers' parts, as they are


class Iterate(NamedTuple):
    """Coordinates, with what products and inner products need to know of their W."""

    coordinates: Coordinates
    preactivation: tf.Tensor  # X W
    overlaps: tf.Tensor  # the inner product of W with each anchor


class SampleSpace:
    NAME: ClassVar[str] = "sample"

    def __init__(self, system: System, start: Tensors, layer: DataLayer) -> None:
        self._system, self._layer = system, layer
        self._gradient_x, self._tail = layer.cut(system.objective)
        self.evaluation = self._tail.evaluate()
        cuts = [
            (self._gradient_x, self._tail) if batch is system.objective else layer.cut(batch)
            for _, batch in system.batches
        ]
        self._x = tf.concat([x for x, _ in cuts], axis=0)
        self._curvatures = [PRODUCTS[system.curvature](tail) for _, tail in cuts]
        self._gram = layer.gram(self._x)
        self._one_batch = len(cuts) == 1 and cuts[0][1] is self._tail

        descent, *other_descent = scaled(-1.0, self.evaluation.gradient)
        self._anchors = [layer.own(start)]
        if not self._one_batch:
            self._anchors.append(layer.backward(self._gradient_x, descent))
        self._anchor_images = [layer.forward(self._x, anchor) for anchor in self._anchors]
        self._anchor_overlaps = tf.convert_to_tensor(
            [[dot(u, v) for u in self._anchors] for v in self._anchors]
        )

        no_examples = tf.zeros_like(self._anchor_images[0])
        just_start, *just_gradient = tf.unstack(tf.eye(len(self._anchors), dtype=descent.dtype))
        if self._one_batch:
            self.b = Coordinates(descent, tf.zeros_like(just_start), other_descent)
        else:
            self.b = Coordinates(no_examples, just_gradient[0], other_descent)
        start_coordinates = Coordinates(no_examples, just_start, layer.others(start))
        self.start = Iterate(start_coordinates, self._anchor_images[0], self._anchor_overlaps[0])

    @staticmethod
    def pays(system: System, layer: DataLayer, iterations: int) -> bool:
        """Compare the multiplications that the layer costs in each space."""
        examples = sum(batch_size(batch.network.x) for _, batch in system.batches)
        inputs, units = layer.layer.kernel.shape
        return examples * (inputs + iterations * units) < 2 * iterations * inputs * units

    def product(self, iterate: Iterate) -> Coordinates:
        tangents = tf.split(iterate.preactivation, len(self._curvatures))
        by_examples, by_others = [], []
        for batch, curvature, tangent in zip(
            self._system.batches, self._curvatures, tangents, strict=True
        ):
            examples, *others = scaled(
                batch.share, curvature([tangent, *iterate.coordinates.others])
            )
            by_examples.append(examples)
            by_others.append(others)
        undamped = Coordinates(
            tf.concat(by_examples, axis=0), zeros_like(iterate.overlaps), total(by_others)
        )
        return plus(undamped, iterate.coordinates, self._system.damping)

    def precondition(self, residual: Coordinates) -> Iterate:
        """P is the identity; only the way of storing changes."""
        examples, anchors, _ = residual
        images = self._anchor_images
        anchored = tf.add_n([anchors[k] * image for k, image in enumerate(images)])
        overlaps = tf.stack([dot(examples, image) for image in images])
        overlaps += tf.reduce_sum(self._anchor_overlaps * anchors, axis=1)
        return Iterate(residual, self._gram @ examples + anchored, overlaps)

    def inner(self, residual: Coordinates, iterate: Iterate) -> tf.Tensor:
        return dot(residual, [iterate.preactivation, iterate.overlaps, iterate.coordinates.others])

    def to_weights(self, iterate: Iterate) -> Tensors:
        examples, anchors, others = iterate.coordinates
        own = self._layer.backward(self._x, examples)
        for k, anchor in enumerate(self._anchors):
            own = plus(own, anchor, anchors[k])
        return self._layer.joined(own, others)

    def line(self, iterate: Iterate) -> Line:
        preactivation = iterate.preactivation
        if not self._one_batch:
            own = self._layer.own(self.to_weights(iterate))
            preactivation = self._layer.forward(self._gradient_x, own)
        direction = [preactivation, *iterate.coordinates.others]
        return lambda alpha: self._tail(plus(self._tail.weights, direction, alpha))
