"""What a finished run keeps for the report's pictures. No real example is among it."""

import math

import keras
import numpy as np
import tensorflow as tf

from lipschitz.data import pooling, summary
from lipschitz.data.space import Space
from lipschitz.data.tasks import Generation, Task
from lipschitz.evaluation.neighbours import nearest
from lipschitz.evaluation.networks import PROBES, Networks
from lipschitz.training.gan import Gan

_BINS = 60
_GRID = 80
_IMAGES_KEPT = 36
_PAIRS_KEPT = 400
_ROWS_KEPT, _VALUES_KEPT = 2000, 100_000


def snapshot(networks: Networks, count: int) -> dict[str, np.ndarray]:
    """Returns the arrays of snapshot.npz. `count` is the size of the sample that is scored."""
    gan, task, probes = networks.gan, networks.task, networks.probes()
    weights = networks.kernel_weights()
    reach = np.abs(weights).max() or 1.0
    counts, edges = np.histogram(weights, _BINS, range=(-reach, reach))
    arrays = {
        "weight_counts": counts,
        "weight_edges": edges,
        "slopes": networks.probe_slopes(),
        "layer_gradient_norms": layer_gradient_norms(gan, probes.real, probes.labels),
    }
    if task.dataset.space.is_plane:
        around = probes.real if gan.generator else probes.joined()[0]
        grid = _grid_around(around).astype(gan.training.dtype)
        arrays["surface"] = gan.score()(tf.constant(grid)).numpy().reshape(_GRID, _GRID)
        slopes = networks.slopes(grid, grid[:, :0])
        arrays["surface_slopes"] = slopes.astype(np.float32).reshape(_GRID, _GRID)
        arrays["surface_corners"] = task.dataset.space.unscaled(grid[[0, -1]])
    arrays |= summary.summarise(
        real_examples(task, networks.seed, networks.split), task.dataset.space
    )
    return arrays | _samples(networks, count) if gan.generator else arrays


def approximate_bytes(task: Task) -> int:
    """Returns about the size of a snapshot, which is mostly that of its samples and surfaces."""
    space = task.dataset.space
    arrays = summary.summarise(real_examples(task, 0, "test"), space)
    size = sum(array.nbytes for array in arrays.values())
    if space.is_plane:
        size += 2 * 4 * _GRID**2
    if isinstance(task, Generation):
        size += 8 * _kept(space) * math.prod(space.shape)
    return size


def real_examples(task: Task, seed: int, split: str) -> np.ndarray:
    """Returns the real examples that a report describes, in the data's own units."""
    dataset = task.dataset
    if not isinstance(task, Generation):
        return dataset.space.to_data(task.held_out(seed, split, _PAIRS_KEPT)["real"])
    rows = dataset.splits[split].rows
    if dataset.space.kind != "image":  # a small held-out split would draw columns badly
        rows = np.append(rows, dataset.splits["train"].rows)
    return np.asarray(dataset.examples[rows[: _kept(dataset.space)]], np.float64)


def _kept(space: Space) -> int:
    if space.kind == "image":
        return _IMAGES_KEPT
    return min(_ROWS_KEPT, _VALUES_KEPT // math.prod(space.shape) + 100)


def _samples(networks: Networks, count: int) -> dict[str, np.ndarray]:
    """Returns samples in the data's units, and how near they and real ones come to the training."""
    dataset = networks.task.dataset
    train = dataset.splits["train"]
    held_out = dataset.splits[networks.split]
    labels = held_out.labels[:count]
    samples = networks.samples(labels)
    probes = min(count, PROBES)
    _, distances = nearest(np.concatenate([samples[:probes], held_out[:probes]]), train)
    if dataset.space.kind != "image":
        labels = np.resize(np.append(held_out.labels, train.labels), _kept(dataset.space))
        samples = networks.samples(labels)
    kept = slice(_kept(dataset.space))
    return {
        "samples": dataset.space.to_data(samples[kept], labels[kept]),
        "nearest_distances": distances.reshape(2, -1),
    }


def layer_gradient_norms(gan: Gan, x: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """Returns the mean norm of the critic's gradient with respect to what enters each layer.

    Layers without a kernel are passed over. The first entry is the input's.
    """
    entries = [
        layer.input
        for layer in gan.critic.layers
        if any(len(weight.shape) > 1 for weight in layer.trainable_weights)
    ]
    probe = keras.Model(gan.critic.input, [gan.critic.outputs[0], *entries])
    with tf.GradientTape() as tape:
        inputs = tf.constant(x, gan.training.dtype)
        tape.watch(inputs)
        scores, *activations = keras.tree.flatten(probe(gan.inputs(inputs, labels), training=False))
    gradients = tape.gradient(scores, activations, unconnected_gradients="zero")
    # In float64 and with no epsilon: through a deep clipped critic, the squares underflow.
    flat = (tf.cast(gradient, tf.float64).numpy().reshape(len(x), -1) for gradient in gradients)
    return np.array([np.linalg.norm(gradient, axis=1).mean() for gradient in flat])


def _grid_around(points: np.ndarray) -> np.ndarray:
    """Returns the rows of a square grid, one after another, with a margin around points."""
    # The outermost points are real examples, so the grid follows from round numbers beyond them.
    ends = np.array([pooling.rounded_range(float(x.min()), float(x.max())) for x in points.T])
    centre = ends.mean(axis=1)
    reach = 0.75 * (np.ptp(ends, axis=1).max() or 1)
    axis = np.linspace(-reach, reach, _GRID)
    return centre + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
