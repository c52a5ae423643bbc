"""What a finished run keeps for the report's pictures: examples, and a view of the critic."""

import math

import keras
import numpy as np
import tensorflow as tf

from lipschitz.evaluation.neighbours import nearest
from lipschitz.evaluation.networks import PROBES, Networks
from lipschitz.training.gan import Gan

_BINS = 60
_GRID = 80
_IMAGES_KEPT = 36
_NEIGHBOURS_KEPT = 12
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
    if gan.generator:
        return arrays | _examples(networks, count)
    pair = task.held_out(networks.seed, networks.split, _PAIRS_KEPT)
    return arrays | {"real": pair["real"], "fake": pair["fake"]}


def _examples(networks: Networks, count: int) -> dict[str, np.ndarray]:
    """Returns real and generated examples in the data's units, and their nearest neighbours."""
    dataset = networks.task.dataset
    space, train, held_out = dataset.space, dataset.splits["train"], dataset.splits[networks.split]
    real, labels = held_out[:count], held_out.labels[:count]
    samples = networks.samples(labels)
    places, distances = nearest(np.concatenate([samples[:PROBES], real[:PROBES]]), train)
    if space.kind == "image":
        rows, samples = held_out.rows[: min(count, _IMAGES_KEPT)], samples[:_IMAGES_KEPT]
    else:  # a small held-out split would draw columns and their correlations badly
        kept = min(_ROWS_KEPT, _VALUES_KEPT // math.prod(space.shape) + 100)
        rows = np.concatenate([held_out.rows[:kept], train.rows[:kept]])[:kept]
        samples = networks.samples(np.resize(np.append(held_out.labels, train.labels), kept))
    return {
        "real": np.asarray(dataset.examples[rows], np.float64),
        "samples": space.to_data(samples),
        "nearest": space.to_data(train[places[: min(_NEIGHBOURS_KEPT, len(real))]]),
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
    centre, reach = (points.max(0) + points.min(0)) / 2, 0.75 * (np.ptp(points, axis=0).max() or 1)
    axis = np.linspace(-reach, reach, _GRID)
    return centre + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
