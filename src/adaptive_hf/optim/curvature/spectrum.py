"""Eigenpairs, trace, diagonal and spectral density of a symmetric operator. Needs no TensorFlow."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh, eigh_tridiagonal
from scipy.sparse.linalg import LinearOperator, eigsh

BLOCK_ENTRIES = 2**24  # of the vectors that are multiplied together
FEWEST_LANCZOS_VECTORS = 20  # as in `eigsh`
GRID_POINTS = 512
WIDTH = 0.01  # of the density's kernel, as a share of the spectrum's range


class Estimate(NamedTuple):
    value: Any
    standard_error: Any


class Density(NamedTuple):
    """The eigenvalues' distribution, smoothed by a Gaussian whose standard deviation is `width`."""

    grid: np.ndarray
    value: np.ndarray
    standard_error: np.ndarray
    width: float


def eigenpairs(
    matrix: LinearOperator, k: int, tolerance: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    size = matrix.shape[0]
    if size <= max(2 * k + 1, FEWEST_LANCZOS_VECTORS):  # Lanczos would span the whole space
        values, vectors = eigh(matrix @ np.eye(size, dtype=matrix.dtype))
    else:
        # ARPACK gives up on a start that the matrix maps to zero, as only the zero matrix will.
        start = np.random.default_rng(seed).standard_normal(size, matrix.dtype)
        if not np.any(start := matrix @ start):
            return np.zeros(k, matrix.dtype), np.eye(size, k, dtype=matrix.dtype)
        start = start / np.abs(start).max()
        values, vectors = eigsh(matrix, k, which="LA", tol=tolerance, v0=start)
    return values[::-1][:k], vectors[:, ::-1][:, :k]


def diagonal(matrix: LinearOperator, samples: int, seed: int) -> Estimate:
    """The mean of z ∘ A z over vectors z of random signs (Bekas et al., 2007)."""
    size = matrix.shape[0]
    if samples >= size:
        return Estimate(_exact_diagonal(matrix), np.zeros(size))
    return _mean(z * (matrix @ z) for z in _signs(matrix, samples, seed))


def trace(matrix: LinearOperator, samples: int, seed: int) -> Estimate:
    """The mean of zᵀA z over vectors z of random signs (Hutchinson, 1989)."""
    if samples >= matrix.shape[0]:
        return Estimate(float(_exact_diagonal(matrix).sum()), 0.0)
    forms = (np.sum(z * (matrix @ z), axis=0, dtype=float) for z in _signs(matrix, samples, seed))
    return Estimate(*map(float, _mean(forms)))


def density(
    matrix: LinearOperator, grid: Any, width: float | None, samples: int, steps: int, seed: int
) -> Density:
    """Stochastic Lanczos quadrature (Lin, Saad and Yang, 2016)."""
    steps = min(steps, matrix.shape[0])
    rules = [rule for z in _signs(matrix, samples, seed) for rule in _quadratures(matrix, z, steps)]
    nodes = np.concatenate([nodes for nodes, _ in rules])
    if width is None:
        width = WIDTH * float(max(np.ptp(nodes), WIDTH * np.abs(nodes).max()) or 1)
    if grid is None:
        grid = np.linspace(nodes.min() - 4 * width, nodes.max() + 4 * width, GRID_POINTS)
    grid = np.asarray(grid, float)

    def smoothed(nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        bells = np.exp(-0.5 * ((grid[..., None] - nodes) / width) ** 2)
        return (bells @ weights / (width * np.sqrt(2 * np.pi)))[..., None]

    value, standard_error = _mean(smoothed(*rule) for rule in rules)
    return Density(grid, value, standard_error, width)


def _quadratures(
    matrix: LinearOperator, starts: np.ndarray, steps: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Run Lanczos's recurrence from each column, and yield its Gauss nodes and weights."""
    current = starts / np.sqrt(len(starts))
    previous, beta = np.zeros_like(current), np.zeros(starts.shape[1])
    alphas, betas = [], []
    for _ in range(steps):
        image = matrix @ current
        rounding = 10 * np.finfo(matrix.dtype).eps * np.linalg.norm(image, axis=0)
        image = image - beta * previous
        alpha = np.sum(current * image, axis=0)
        image -= alpha * current
        beta = np.linalg.norm(image, axis=0)
        beta[beta <= rounding] = 0  # the recurrence has found an invariant subspace, and ends
        previous, current = current, image / np.where(beta > 0, beta, np.inf)
        alphas.append(alpha)
        betas.append(beta)
    for alpha, beta in zip(np.transpose(alphas), np.transpose(betas), strict=True):
        order = min(int(np.count_nonzero(beta)) + 1, steps)
        nodes, vectors = eigh_tridiagonal(alpha[:order], beta[: order - 1])
        yield nodes, vectors[0] ** 2


def _mean(blocks: Iterator[np.ndarray]) -> Estimate:
    """Average over the last axis of all blocks, holding one at a time."""
    count, total, squares, origin = 0, 0.0, 0.0, np.zeros(())
    for block in blocks:
        if not count:
            origin = block[..., 0].astype(float)  # near the mean, so the variance keeps its digits
        centred = block - origin[..., None]
        count += block.shape[-1]
        total, squares = total + centred.sum(axis=-1), squares + np.sum(centred**2, axis=-1)
    variance = np.maximum(squares - total**2 / count, 0) / (count - 1)
    return Estimate(origin + total / count, np.sqrt(variance / count))


def _exact_diagonal(matrix: LinearOperator) -> np.ndarray:
    size = matrix.shape[0]
    parts = [
        np.diagonal(matrix @ np.eye(size, count, -first, matrix.dtype), -first)
        for first, count in _blocks(size, size)
    ]
    return np.concatenate(parts, dtype=float)


def _signs(matrix: LinearOperator, samples: int, seed: int) -> Iterator[np.ndarray]:
    size, rng = matrix.shape[0], np.random.default_rng(seed)
    for _, count in _blocks(samples, size):
        yield (2 * rng.integers(2, size=(count, size), dtype=np.int8) - 1).astype(matrix.dtype).T


def _blocks(vectors: int, size: int) -> Iterator[tuple[int, int]]:
    """Yield the first index and the count of each block."""
    most = max(BLOCK_ENTRIES // size, 1)
    for first in range(0, vectors, most):
        yield first, min(most, vectors - first)
