"""Image quality: distances in a network's features, and precision and recall."""

import dataclasses
import functools
import math

import numpy as np
import tensorflow as tf
from sklearn.metrics import euclidean_distances

from lipschitz.data.tasks import Task
from lipschitz.evaluation import tfgan
from lipschitz.evaluation.features import Activations, Extractor
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.evaluation.settings import Evaluation
from lipschitz.measures import FeatureNetwork, Measure, share

_NEIGHBOURS = 3
_COARSEST_SIDE = 16


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the squared W2 distance between Gaussians fitted to two sets of features.

    TF-GAN's gives the same value, but its two SVDs would take half of a small study's evaluation.
    """
    first, second = first.astype(np.float64), second.astype(np.float64)
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return math.nan
    one, other = (np.atleast_2d(np.cov(x.T)) for x in (first, second))
    variances, axes = np.linalg.eigh(one)
    root = axes * np.sqrt(variances.clip(0))
    shared = np.sqrt(np.linalg.eigvalsh(root.T @ other @ root).clip(0)).sum()
    shift = np.square(first.mean(axis=0) - second.mean(axis=0)).sum()
    return float(shift + np.trace(one) + np.trace(other) - 2 * shared)


def kernel_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the unbiased squared MMD under the cubic kernel (Binkowski et al. 2018)."""

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x.astype(np.float64) @ y.T / x.shape[1] + 1) ** 3

    def within(x: np.ndarray) -> float:
        values = kernel(x, x)
        return (values.sum() - np.trace(values)) / (len(x) * (len(x) - 1))

    return float(within(first) + within(second) - 2 * kernel(first, second).mean())


def classifier_score(logits: np.ndarray) -> float:
    """Returns exp(mean KL(p(class | image) || p(class))), which with Inception is its score."""
    metrics = tfgan.load("eval.classifier_metrics")
    return float(metrics.classifier_score_from_logits(tf.constant(logits, tf.float64)))


def share_covered(points: np.ndarray, cover: np.ndarray) -> float:
    """Returns the share of `points` within the third-neighbour radius of some point of `cover`.

    Precision covers with real data, and recall with samples (Kynkäänniemi et al. 2019).
    """
    points, cover = points.astype(np.float64), cover.astype(np.float64)
    radii = np.sort(euclidean_distances(cover), axis=1)[:, min(_NEIGHBOURS, len(cover) - 1)]
    return float((euclidean_distances(points, cover) <= radii).any(axis=1).mean())


def has_sliced_distance(shape: tuple[int, ...]) -> bool:
    """TF-GAN takes square colour images whose side halves evenly down to its coarsest level."""
    halvings = int(np.log2(shape[0] / _COARSEST_SIDE)) if shape[0] >= _COARSEST_SIDE else None
    return halvings is not None and shape[1:] == (shape[0], 3) and shape[0] % 2**halvings == 0


def sliced_distance(real: np.ndarray, samples: np.ndarray) -> float:
    """Returns the sliced Wasserstein distance of patches, over scales (Karras et al. 2018)."""
    before = np.random.get_state()
    np.random.seed(0)  # TF-GAN draws patches and directions from the global generators
    tf.random.set_seed(0)
    try:
        # Noise within one grey level, since a flat patch would be divided by a deviation of zero.
        sets = [x + np.random.uniform(-1, 1, x.shape) / 255 for x in (real, samples)]
        levels = tfgan.load("eval.sliced_wasserstein").sliced_wasserstein_distance(
            *(tf.constant(x, tf.float32) for x in sets), _COARSEST_SIDE, patches_per_image=16
        )
    finally:
        np.random.set_state(before)
        tf.random.set_seed(None)
    return float(np.mean([to_samples for _, to_samples in levels]))


class ImageScores(SampleScorer):
    """Compares images in the features of `Evaluation.features`."""

    measures: tuple[Measure, ...] = (
        Measure(
            "frechet_distance",
            "Fr\N{LATIN SMALL LETTER E WITH ACUTE}chet distance",
            least=0,
            meaning="The distance between Gaussians that are fitted to a network's features of "
            "real and of generated images. It is FID only if that network is Inception.",
        ),
        Measure(
            "kernel_distance",
            "kernel distance",
            meaning="An unbiased distance between a network's features of real and of generated "
            "images. It is KID only if that network is Inception.",
        ),
        share(
            "precision",
            "precision",
            lower_is_better=False,
            meaning="The share of samples that lie among real images, in a network's features.",
        ),
        share(
            "recall",
            "recall",
            lower_is_better=False,
            meaning="The share of real images that lie among samples, in a network's features.",
        ),
        Measure(
            "classifier_score",
            "classifier score",
            lower_is_better=False,
            least=1,
            meaning="How sure a classifier is of each sample, and how varied their classes are.",
        ),
        Measure(
            "sliced_wasserstein",
            "sliced Wasserstein",
            least=0,
            meaning="The distance between patches of real and of generated images, over scales.",
        ),
    )
    settings = (*SampleScorer.settings, "features")

    def __init__(self, task: Task, evaluation: Evaluation) -> None:
        super().__init__(task, evaluation)
        if evaluation.features and evaluation.features.is_costly:
            self.measures = tuple(dataclasses.replace(x, costly=True) for x in self.measures)
            self.real_draws = 0

    def applies(self) -> bool:
        images = self.dataset.space.kind == "image"
        return super().applies() and images and self.evaluation.features is not None

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        real, (features, logits) = self._real_features, self._activations(samples)
        scores = {
            "frechet_distance": frechet_distance(real, features),
            "kernel_distance": kernel_distance(real, features),
            "precision": share_covered(features, real),
            "recall": share_covered(real, features),
        }
        if logits is not None:
            scores["classifier_score"] = classifier_score(logits)
        if has_sliced_distance(samples.shape[1:]):
            scores["sliced_wasserstein"] = sliced_distance(self.real, samples)
        return scores

    def features(self) -> FeatureNetwork:
        assert self.evaluation.features is not None
        return FeatureNetwork(self.evaluation.features.description, self._real_features.shape[1])

    @functools.cached_property
    def _extract(self) -> Extractor:
        assert self.evaluation.features is not None
        return self.evaluation.features.load(self.dataset.space.network_shape)

    @functools.cached_property
    def _real_features(self) -> np.ndarray:
        return self._activations(self.real).features

    def _activations(self, images: np.ndarray) -> Activations:
        size = self.evaluation.batch_size
        with tf.device("CPU:0"):
            parts = [self._extract(images[n : n + size]) for n in range(0, len(images), size)]
        outputs = (x for x in zip(*parts, strict=True) if x[0] is not None)
        return Activations(*(np.concatenate(x).reshape(len(images), -1) for x in outputs))
