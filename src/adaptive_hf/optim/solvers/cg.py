"""Preconditioned conjugate gradient: the paper's Algorithm 3."""

import enum
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from adaptive_hf.optim.vectors import Vector, dot, largest_entry, plus, scaled, zeros_like

PROGRESS_WINDOW = 10  # Martens's window: this many iterations, or a tenth of those so far
BACKTRACKING_SPACING = 1.3


class Stop(enum.IntEnum):
    """Why CG stopped."""

    CAP = 0
    RESIDUAL = 1
    PROGRESS = 2
    NEGATIVE_CURVATURE = 3
    PRECISION = 4  # rounding has used up the residual
    NOT_FINITE = 5


class Solution(NamedTuple):
    x: Vector
    best: Vector  # the judge's choice among the iterates; without a judge, x
    quadratic: tf.Tensor  # ½ xᵀA x − bᵀx, or NaN if a product was not finite
    residual: tf.Tensor  # relative to b, in the preconditioner's norm
    iterations: tf.Tensor
    stop: tf.Tensor
    start_curvature: tf.Tensor  # x₀ᵀA x₀, which the first residual costs anyway


class _State(NamedTuple):
    x: Vector
    r: Vector  # b − A x
    p: Vector
    ry: tf.Tensor  # rᵀP⁻¹r
    quadratics: tf.Tensor  # the quadratic's value at every iterate so far
    i: tf.Tensor
    stop: tf.Tensor  # CAP until there is another reason


def conjugate_gradient(
    product: Callable[[Vector], Vector],
    b: Vector,
    start: Vector | None = None,
    *,
    max_iterations: int,
    tolerance: float = 0.0,
    min_progress: float = 0.0,
    precondition: Callable[[Vector], Vector] = lambda r: r,
    inner: Callable[[Vector, Vector], tf.Tensor] = dot,
    judge: Callable[[Vector], tf.Tensor] | None = None,
) -> Solution:
    """Solve A x = b, given `product(x)` = A x and `precondition(r)` = P⁻¹r.

    Residuals and iterates may be stored differently: `product` maps an iterate to a residual,
    `precondition` maps back, and `inner` always takes one of each, in that order.

    CG stops when the relative residual is at most `tolerance`, or when the quadratic's relative
    progress per iteration is below `min_progress` (Martens, 2010). With a `judge`, it also keeps
    the lowest scoring of geometrically spaced iterates: Martens's CG backtracking.
    """
    # Working at unit scale keeps squared norms clear of underflow.
    size = largest_entry(b)
    unit = tf.maximum(size, largest_entry(start)) if start is not None else size
    limits = np.finfo(size.dtype.as_numpy_dtype)
    unit = tf.where(unit < limits.tiny, tf.ones_like(unit), unit)
    b = scaled(1 / unit, b)
    y = precondition(b)
    by = inner(b, y)
    if start is None:
        x, r, start_curvature = zeros_like(y), b, tf.zeros_like(by)
    else:
        x = scaled(tf.sign(size) / unit, start)  # b = 0 is solved by zero, wherever one starts
        image = product(x)
        r, start_curvature = plus(b, image, -1.0), inner(image, x)
        y = precondition(r)
    ry = inner(r, y)
    floor = float(limits.eps) ** 4 * tf.maximum(by, ry)

    def quadratic(x: Vector, r: Vector) -> tf.Tensor:
        return -0.5 * inner(plus(b, r), x)

    def stop_reason(ry: tf.Tensor, quadratics: tf.Tensor, i: tf.Tensor) -> tf.Tensor:
        window = tf.maximum(PROGRESS_WINDOW, i // 10)
        now, then = tf.gather(quadratics, i), tf.gather(quadratics, tf.maximum(i - window, 0))
        stalled = (i > window) & (then - now < -now * min_progress * tf.cast(window, now.dtype))
        return _first_reason(
            (Stop.NOT_FINITE, ~tf.math.is_finite(ry + now)),
            (Stop.RESIDUAL, (ry >= 0) & (ry <= tolerance**2 * by)),
            (Stop.PRECISION, ry <= floor),
            (Stop.PROGRESS, stalled & (min_progress > 0)),
        )

    def iterate(state: _State) -> tuple[_State]:
        x, r, p, ry, quadratics, i, _ = state
        ap = product(p)
        curvature = inner(ap, p)
        convex = ~(curvature <= 0)  # true for NaN, which must reach the stop reason
        alpha = tf.where(convex, ry / curvature, tf.zeros_like(ry))
        x, r = plus(x, p, alpha), plus(r, ap, -alpha)
        y = precondition(r)
        next_ry = inner(r, y)
        i += tf.cast(convex, i.dtype)
        latest = tf.gather(quadratics, state.i) - 0.5 * alpha * ry
        quadratics = tf.where(tf.range(max_iterations + 1) == i, latest, quadratics)
        stop = tf.where(convex, stop_reason(next_ry, quadratics, i), int(Stop.NEGATIVE_CURVATURE))
        return (_State(x, r, plus(y, p, next_ry / ry), next_ry, quadratics, i, stop),)

    def running(state: _State, limit: tf.Tensor | int = max_iterations) -> tf.Tensor:
        return (state.stop == int(Stop.CAP)) & (state.i < limit)

    def run(state: _State, limit: tf.Tensor | int) -> _State:
        return tf.while_loop(lambda state: running(state, limit), iterate, (state,))[0]

    quadratics, i = tf.fill([max_iterations + 1], quadratic(x, r)), tf.constant(0)
    state = _State(x, r, y, ry, quadratics, i, stop_reason(ry, quadratics, i))

    def keep_best(state: _State, best: Vector, score: tf.Tensor) -> tuple[Vector, ...]:
        assert judge is not None
        limit = tf.cast(tf.cast(state.i, tf.float32) * BACKTRACKING_SPACING, tf.int32) + 1
        state = run(state, tf.minimum(limit, max_iterations))
        new_score = judge(scaled(unit, state.x))
        better = new_score <= score
        best = tf.nest.map_structure(lambda new, old: tf.where(better, new, old), state.x, best)
        return state, best, tf.where(better, new_score, score)

    if judge is None:
        state = run(state, max_iterations)
        best = state.x
    else:
        initial = (state, x, tf.constant(np.inf, ry.dtype))
        state, best, _ = tf.while_loop(lambda state, *_: running(state), keep_best, initial)

    finite = state.stop != int(Stop.NOT_FINITE)
    return Solution(
        x=scaled(unit, state.x),
        best=scaled(unit, best),
        quadratic=tf.where(finite, quadratic(state.x, state.r) * unit * unit, np.nan),
        residual=tf.sqrt(tf.math.divide_no_nan(tf.abs(state.ry), tf.abs(by))),
        iterations=state.i,
        stop=state.stop,
        start_curvature=start_curvature * unit * unit,
    )


def _first_reason(*reasons: tuple[Stop, tf.Tensor]) -> tf.Tensor:
    stop = tf.constant(int(Stop.CAP))
    for reason, applies in reversed(reasons):
        stop = tf.where(applies, int(reason), stop)
    return stop
