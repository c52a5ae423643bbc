"""Upper bounds for a dense critic, from the one fact that its activations have slopes in [0, 1].

Any positive multiplier for each hidden unit gives a bound, or proves nothing. With the diagonal
matrices L of these multipliers and the kernels W, the bound is 1 / sqrt(t) wherever

    M = [[I,           -W1 L1 / 2,                             ],
         [-L1 W1' / 2,  L1,          -W2 L2 / 2,               ],
         [              ...,          ...,          Lk - t w w']]

is positive definite (LipSDP; Fazlyab et al. 2019). The multipliers are diagonal, since those that
couple units are unsound. `_certified` takes the best t for given multipliers, layer by layer (as in
ECLipsE; Xu and Sivaranjani 2024), and every bound that leaves this module has come through it.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg

from lipschitz.evaluation.bracket.dense import DenseNetwork

WIDEST = 1024  # a wider layer would take seconds at every evaluation
# The multiplications that LipSDP may spend, counted as size^3 a Newton step: about two CPU seconds.
BUDGET = 5e9
_MOST_STEPS, _FEWEST_STEPS = 50, 4
_MARGINS = (1.1, 1.25, 1.5, 2.0)

Kernels = list[np.ndarray]
# Takes a layer's number and W' P W for what comes before it, and returns 1 / its multipliers.
Choice = Callable[[int, np.ndarray], np.ndarray]


def quick_bound(network: DenseNetwork) -> float:
    """Returns a bound from multipliers that are chosen layer by layer, in closed form."""
    if max(kernel.shape[1] for kernel in network.kernels) > WIDEST:
        return math.inf
    kernels, scale = _normalised(network)
    return scale and scale * _best_margin(kernels)[0]


def lipsdp_bound(network: DenseNetwork) -> float:
    """Returns LipSDP's bound, or for a large network the best that `BUDGET` gets on the way."""
    inputs = min(network.kernels[0].shape)
    if (steps := min(int(BUDGET / (inputs + network.units) ** 3), _MOST_STEPS)) < _FEWEST_STEPS:
        return quick_bound(network)
    kernels, scale = _normalised(network)
    if not scale:
        return 0.0
    bound, multipliers = _best_margin(kernels)
    barrier = _Barrier(kernels)
    point, weight = np.append(np.concatenate(multipliers), 0.5 / bound**2), float(barrier.size)
    for _ in range(steps):
        point, is_centred = barrier.newton_step(point, weight)
        weight *= 4 if is_centred else 1
        if weight > 300 * barrier.size:  # then the bound is within a fraction of a per cent
            break
    found = np.split(point[:-1], np.cumsum([len(x) for x in multipliers]))
    return scale * min(bound, _certified(kernels, lambda layer, _: 1 / found[layer])[0])


def _normalised(network: DenseNetwork) -> tuple[Kernels, float]:
    """Returns kernels of norm 1 without the units that are cut off, and the factor taken out."""
    kernels = list(network.kernels)
    for layer in [*range(len(kernels) - 1), *reversed(range(len(kernels) - 1))]:
        live = kernels[layer].any(axis=0) & kernels[layer + 1].any(axis=1)
        kernels[layer : layer + 2] = kernels[layer][:, live], kernels[layer + 1][live]
    if not (scale := math.prod(norms := [float(np.linalg.norm(x)) for x in kernels])):
        return kernels, 0.0
    kernels[0] = np.linalg.qr(kernels[0]).R  # the same W' W, from fewer inputs
    return [kernel / norm for kernel, norm in zip(kernels, norms, strict=True)], scale


def _certified(kernels: Kernels, choose: Choice) -> tuple[float, list[np.ndarray]]:
    """Returns the bound that some multipliers prove, which may be infinite, and the multipliers."""
    gram, multipliers = kernels[0].T @ kernels[0], []
    for layer, following in enumerate(kernels[1:]):
        inverse = choose(layer, gram)
        multipliers.append(1 / inverse)
        try:
            factor = linalg.cholesky(np.diag(inverse) - gram / 4, lower=True)
        except linalg.LinAlgError:
            return math.inf, multipliers
        half = linalg.solve_triangular(factor, inverse[:, np.newaxis] * following, lower=True)
        gram = half.T @ half
    return math.sqrt(gram.item()), multipliers


def _best_margin(kernels: Kernels) -> tuple[float, list[np.ndarray]]:
    def with_margin(margin: float) -> Choice:
        def choose(_: int, gram: np.ndarray) -> np.ndarray:
            sizes = np.sqrt(np.diag(gram))
            balanced = gram / np.sqrt(np.outer(sizes, sizes))
            (largest,) = linalg.eigvalsh(balanced, subset_by_index=[len(gram) - 1] * 2)
            return margin * sizes * largest / 4

        return choose

    return min((_certified(kernels, with_margin(x)) for x in _MARGINS), key=lambda found: found[0])


class _Barrier:
    """Newton's method on -weight log t - log det M, at a point of all the multipliers and then t.

    Each of those enters M as the symmetric part of one outer product, of a column of `_left` and
    one of `_right`. That makes the gradient and the Hessian a few matrix products.
    """

    def __init__(self, kernels: Kernels) -> None:
        self._inputs = len(kernels[0])
        feeding = linalg.block_diag(*kernels)  # into each unit, and last into the score
        self.size = len(feeding)
        self._left = np.column_stack([np.eye(self.size)[:, self._inputs :], feeding[:, -1]])
        self._right = np.column_stack([self._left[:, :-1], np.zeros(self.size)]) - feeding

    def newton_step(self, point: np.ndarray, weight: float) -> tuple[np.ndarray, bool]:
        """Returns the next point, and whether that is near the minimum for this weight."""
        value, factor = self._value(point, weight)
        left, right = (
            linalg.solve_triangular(factor, x, lower=True) for x in (self._left, self._right)
        )
        mixed = left.T @ right
        gradient, hessian = (
            -np.diag(mixed),
            ((left.T @ left) * (right.T @ right) + mixed * mixed.T) / 2,
        )
        gradient[-1] -= weight / point[-1]
        hessian[-1, -1] += weight / point[-1] ** 2
        scales = np.diag(hessian) ** -0.5
        try:
            balanced = linalg.cho_factor(hessian * np.outer(scales, scales))
        except linalg.LinAlgError:  # rounding has the last word
            return point, True
        direction = -scales * linalg.cho_solve(balanced, scales * gradient)
        descent = -gradient @ direction
        for stride in 0.6 ** np.arange(40):
            if (
                self._value(moved := point + stride * direction, weight)[0]
                < value - 0.05 * stride * descent
            ):
                return moved, bool(stride == 1 or descent < self.size / 20)
        return point, True

    def _value(self, point: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        """Returns the objective, which is infinite outside its domain, and M's Cholesky factor."""
        half = np.outer(self._left[:, -1], point[-1] * self._right[:, -1])
        half[self._inputs :] += (self._right[:, :-1] * point[:-1]).T
        matrix = (half + half.T) / 2
        matrix[np.diag_indices(self._inputs)] += 1
        factor, failed = linalg.lapack.dpotrf(matrix, lower=True)
        if failed or point[-1] <= 0:
            return math.inf, factor
        return -weight * math.log(point[-1]) - 2 * np.log(np.diag(factor)).sum(), factor
