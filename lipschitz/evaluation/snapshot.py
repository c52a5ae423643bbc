"""What a finished run keeps for the report's pictures: examples, and a view of the critic."""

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
_VALUES_KEPT = 100_000


def snapshot(networks: Networks, count: int) -> dict[str, np.ndarray]:
    """Returns the arrays of snapshot.npz. `count` is the size of the sample that is scored."""
    gan, task, probes = networks.gan, networks.task, networks.probes()
    weights = networks.kernel_weights()
    reach = np.abs(weights).max() or 1.0
    counts, edges = np.histogram(weights, _BINS, range=(-reach, reach))
    arrays = {
        "weight_counts": counts,
        "weight_edges": edges,
        "slopes": np.stack(list(map(networks.slopes, probes))),
        "layer_gradient_norms": layer_gradient_norms(gan, probes[0]),
    }
    if task.dataset.space.shape == (2,):
        around = probes[0] if gan.generator else np.concatenate(probes)
        grid = _grid_around(around).astype(gan.training.dtype)
        arrays["surface"] = gan.score()(tf.constant(grid)).numpy().reshape(_GRID, _GRID)
        arrays["surface_slopes"] = networks.slopes(grid).astype(np.float32).reshape(_GRID, _GRID)
        arrays["surface_corners"] = task.dataset.space.to_data(grid[[0, -1]])
    if gan.generator:
        return arrays | _examples(networks, count)
    pair = task.held_out(networks.seed, networks.split, _PAIRS_KEPT)
    return arrays | {"real": pair["real"], "fake": pair["fake"]}


def _examples(networks: Networks, count: int) -> dict[str, np.ndarray]:
    """Returns real and generated examples in the data's units, and their nearest neighbours."""
    space, train = networks.task.dataset.space, networks.task.dataset.splits["train"]
    real = networks.task.held_out(networks.seed, networks.split, count)["real"]
    samples = networks.samples(len(real))
    kept = _IMAGES_KEPT if space.kind == "image" else _VALUES_KEPT // real[0].size + 100
    places, distances = nearest(np.concatenate([samples[:PROBES], real[:PROBES]]), train)
    return {
        "real": space.to_data(real[:kept]),
        "samples": space.to_data(samples[:kept]),
        "nearest": space.to_data(train[places[: min(_NEIGHBOURS_KEPT, len(real))]]),
        "nearest_distances": distances.reshape(2, -1),
    }


def layer_gradient_norms(gan: Gan, x: np.ndarray) -> np.ndarray:
    """Returns the mean norm of the critic's gradient with respect to what enters each layer.

    Layers without a kernel are passed over. The first entry is the input's.
    """
    entries = [
        layer.input
        for layer in gan.critic.layers
        if any(len(weight.shape) > 1 for weight in layer.trainable_weights)
    ]
    probe = keras.Model(gan.critic.inputs[0], [gan.critic.outputs[0], *entries])
    with tf.GradientTape() as tape:
        inputs = tf.constant(x, gan.training.dtype)
        tape.watch(inputs)
        scores, *activations = keras.tree.flatten(probe(inputs, training=False))
    gradients = tape.gradient(scores, activations, unconnected_gradients="zero")
    # In float64 and with no epsilon: through a deep clipped critic, the squares underflow.
    flat = (tf.cast(gradient, tf.float64).numpy().reshape(len(x), -1) for gradient in gradients)
    return np.array([np.linalg.norm(gradient, axis=1).mean() for gradient in flat])


def _grid_around(points: np.ndarray) -> np.ndarray:
    """Returns the rows of a square grid, one after another, with a margin around points."""
    centre, reach = (points.max(0) + points.min(0)) / 2, 0.75 * (np.ptp(points, axis=0).max() or 1)
    axis = np.linspace(-reach, reach, _GRID)
    return centre + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
