"""The paper's algorithms in plain float64 NumPy, for a tanh network with softmax cross-entropy.

Nothing here shares code with the library. Weights are [W₁, b₁, W₂, b₂, ...], as in Keras.
"""

import numpy as np
from scipy.special import log_softmax, softmax


def flat(parts):
    return np.concatenate([np.ravel(part) for part in parts])


def shaped(vector, like):
    ends = np.cumsum([np.prod(w.shape, dtype=int) for w in like])[:-1]
    return [part.reshape(w.shape) for part, w in zip(np.split(vector, ends), like, strict=True)]


def forward(weights, x):
    """Return every layer's activations, from the inputs to the logits."""
    a = [x]
    for i in range(0, len(weights), 2):
        z = a[-1] @ weights[i] + weights[i + 1]
        a.append(z if i == len(weights) - 2 else np.tanh(z))
    return a


def loss(weights, x, y):
    return -log_softmax(forward(weights, x)[-1], axis=1)[np.arange(len(y)), y].mean()


def gradient(weights, x, y):
    """Algorithm 1."""
    a = forward(weights, x)
    dz = (softmax(a[-1], axis=1) - np.eye(a[-1].shape[1])[y]) / len(y)
    result = []
    for i in reversed(range(len(a) - 1)):
        result = [a[i].T @ dz, dz.sum(0), *result]
        dz = dz @ weights[2 * i].T * (1 - a[i] ** 2)
    return result


def curvature_product(weights, x, y, v, exact):
    """Algorithm 4 if `exact`, else Algorithm 5."""
    a, ra, rz = forward(weights, x), [np.zeros_like(x)], [None]
    for i in range(len(a) - 1):
        rz.append(a[i] @ v[2 * i] + ra[i] @ weights[2 * i] + v[2 * i + 1])
        ra.append(rz[-1] * (1 - a[i + 1] ** 2))
    p = softmax(a[-1], axis=1)
    rdz = p * (rz[-1] - (p * rz[-1]).sum(1, keepdims=True)) / len(y)
    dz = (p - np.eye(p.shape[1])[y]) / len(y) * exact
    result = []
    for i in reversed(range(len(a) - 1)):
        result = [a[i].T @ rdz + ra[i].T @ dz, rdz.sum(0), *result]
        if i > 0:
            slope = 1 - a[i] ** 2
            da, rda = dz @ weights[2 * i].T, dz @ v[2 * i].T + rdz @ weights[2 * i].T
            dz, rdz = da * slope, rda * slope + da * (-2 * a[i] * slope) * rz[i]
    return result


def gauss_newton(weights, x, y):
    columns = (shaped(e, weights) for e in np.eye(len(flat(weights))))
    return np.array([flat(curvature_product(weights, x, y, e, False)) for e in columns])


def cg_iterates(a, b, x, iterations, diagonal=1.0):
    """Algorithm 3."""
    r = a @ x - b
    y = r / diagonal
    p = -y
    for _ in range(iterations):
        alpha = r @ y / (p @ a @ p)
        x, next_r = x + alpha * p, r + alpha * a @ p
        next_y = next_r / diagonal
        p, r, y = -next_y + (next_r @ next_y) / (r @ y) * p, next_r, next_y
        yield x


def hessian_free(
    weights, batches, update, rate, iterations, subset=None, search=False, martens=False, memory=1
):
    """Algorithm 6 with a dense G. Yields the weights, λ and ρ of each step."""
    theta, damping = flat(weights), 1.0
    delta, m, s = np.zeros((3, len(theta)))
    for t, (x, y) in enumerate(batches, 1):
        w = shaped(theta, weights)

        def h(step, theta=theta, x=x, y=y):
            return loss(shaped(theta + step, weights), x, y)

        # Until there are enough earlier batches, the latest stands in for the rest.
        recent = [*batches[:t][::-1], *[(x, y)] * memory][:memory]
        matrices = [gauss_newton(w, x[:subset], y[:subset]) for x, y in recent]
        g = np.average(matrices, axis=0, weights=0.7 ** np.arange(memory))
        a, b = g + damping * np.eye(len(theta)), -flat(gradient(w, x, y))
        squares = np.mean([flat(gradient(w, x[[i]], y[[i]])) ** 2 for i in range(len(y))], axis=0)
        diagonal = (squares + damping) ** 0.75 if martens else 1.0
        iterates = list(cg_iterates(a, b, 0.95 * delta, iterations, diagonal))
        step = delta = iterates[-1]
        rho = (h(delta) - h(0)) / (delta @ a @ delta / 2 - b @ delta)
        if search:
            assert iterations <= 4, "later iterates are not all candidates"
            step = min(iterates, key=h)
            while h(step) > h(0) - 0.01 * b @ step:
                step = 0.8 * step
        if update == "momentum":
            m = 0.9 * m + rate * step
            theta = theta + m
        elif update == "adam":
            m, s = 0.9 * m + 0.1 * step, 0.999 * s + 0.001 * step**2
            theta = theta + rate * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (np.sqrt(s) + 1e-7)
        else:
            theta = theta + rate * step
        yield theta, damping, rho
        damping *= 2 / 3 if rho > 3 / 4 else 3 / 2 if rho < 1 / 4 else 1
