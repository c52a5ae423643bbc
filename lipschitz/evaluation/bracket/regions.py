"""The exact Lipschitz constant of a ReLU critic over a box in the plane.

Each unit's kink cuts the box's polygons in two, layer by layer. On what is left the critic is
linear, so the constant is the largest of finitely many slopes.
"""

from typing import NamedTuple

import numpy as np

from lipschitz.evaluation.bracket.dense import DenseNetwork

MOST_UNITS = 400  # n units make about n^2 / 4 regions
_MOST_REGIONS = 100_000
_AT_ONCE = 4096
_ROUNDING = 1e-12


class Regions(NamedTuple):
    """The slope and the area of each linear region."""

    slopes: np.ndarray
    areas: np.ndarray


class _Polygons(NamedTuple):
    """Convex polygons: [polygons, places, 2]. Each fills spare places with its last corner."""

    corners: np.ndarray
    counts: np.ndarray

    def centres(self) -> np.ndarray:
        return self.corners.mean(axis=1)


def linear_regions(network: DenseNetwork, low: np.ndarray, high: np.ndarray) -> Regions | None:
    """Returns the regions within a box; None if the network is not of the kind, or too large."""
    suits = len(network.kernels[0]) == 2 and network.is_piecewise_linear
    if not suits or network.units > MOST_UNITS or not np.all(low < high):
        return None
    box = np.array([[low, [high[0], low[1]], high, [low[0], high[1]]]], np.float64)
    polygons = _Polygons(box, np.array([4]))
    for layer in range(len(network.leaks)):
        parts = [
            _cut_by_layer(
                network, layer, _Polygons(*(x[start : start + _AT_ONCE] for x in polygons))
            )
            for start in range(0, len(polygons.counts), _AT_ONCE)
        ]
        if len((polygons := _joined(parts)).counts) > _MOST_REGIONS:
            return None
    centres = np.array_split(polygons.centres(), len(polygons.counts) // _AT_ONCE + 1)
    slopes = [network.slopes(network.gates(network.gate_inputs(x))) for x in centres]
    (x, y), (next_x, next_y) = polygons.corners.T, np.roll(polygons.corners, -1, axis=1).T
    return Regions(np.concatenate(slopes), np.abs((x * next_y - next_x * y).sum(axis=0)) / 2)


def _cut_by_layer(network: DenseNetwork, layer: int, polygons: _Polygons) -> _Polygons:
    """Cuts polygons, on each of which the earlier layers are linear, by each unit of a layer."""
    centres = polygons.centres()
    entering = network.gate_inputs(centres)
    rates = np.tile(network.kernels[0], (len(centres), 1, 1))  # [polygons, 2, units]
    for gate, kernel in zip(network.gates(entering)[:layer], network.kernels[1:], strict=False):
        rates = np.tensordot(rates * gate[:, np.newaxis], kernel, 1)
    offsets = entering[layer] - np.einsum("pd,pdu->pu", centres, rates)
    parents = np.arange(len(centres))
    for unit in range(offsets.shape[1]):
        heights = np.einsum("pcd,pd->pc", polygons.corners, rates[parents, :, unit])
        noise = _ROUNDING * np.abs(heights).max()
        heights += offsets[parents, unit, np.newaxis]
        heights[np.abs(heights) <= noise] = 0
        if (crossed := (heights > 0).any(axis=1) & (heights < 0).any(axis=1)).any():
            cut, whole = (_Polygons(*(x[side] for x in polygons)) for side in (crossed, ~crossed))
            halves = [_above(cut, sign * heights[crossed]) for sign in (1, -1)]
            polygons = _joined([whole, *halves])
            parents = np.concatenate([parents[~crossed], parents[crossed], parents[crossed]])
    return polygons


def _above(polygons: _Polygons, heights: np.ndarray) -> _Polygons:
    """Returns the part of each polygon where a linear function, given at its corners, is >= 0."""
    corners, rows = polygons.corners, np.arange(len(heights))[:, np.newaxis]
    following, next_heights = np.roll(corners, -1, axis=1), np.roll(heights, -1, axis=1)
    crosses = np.sign(heights) * np.sign(next_heights) < 0
    share = heights / np.where(crosses, heights - next_heights, np.inf)
    crossings = corners + share[..., np.newaxis] * (following - corners)
    stays = (heights >= 0) & (np.arange(heights.shape[1]) < polygons.counts[:, np.newaxis])
    # In order round the polygon: each corner, and then the crossing on the edge that leaves it.
    candidates = np.stack([corners, crossings], axis=2).reshape(len(corners), -1, 2)
    kept = np.stack([stays, crosses], axis=2).reshape(len(corners), -1)
    counts = kept.sum(axis=1)
    places = np.minimum(np.arange(counts.max()), counts[:, np.newaxis] - 1)
    return _Polygons(candidates[rows, np.argsort(~kept, kind="stable")[rows, places]], counts)


def _joined(parts: list[_Polygons]) -> _Polygons:
    places = max(part.corners.shape[1] for part in parts)
    padded = [x.corners[:, np.minimum(np.arange(places), x.corners.shape[1] - 1)] for x in parts]
    return _Polygons(np.concatenate(padded), np.concatenate([part.counts for part in parts]))
