"""Simple models of the training split, which a generator has to beat to be worth its training."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from lipschitz.data.base import Split
from lipschitz.data.pooling import FEWEST_ROWS
from lipschitz.data.space import Space
from lipschitz.errors import ends_the_study
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.evaluation.two_sample import as_rows
from lipschitz.store import baselines as names
from lipschitz.store.baselines import BaselineScores, Mixture

REVISION = 3  # raise it when a release changes a baseline, and they are all fitted again

_CENTROIDS = 20
_MOST_DIMENSIONS = 128
_MOST_ROWS, _MOST_VALUES = 10_000, 2**24  # that a model is fitted to
# A wide, long table gets fewer passes of EM, since the later ones hardly change its samples.
_PASSES = (10, 100)
_WORK_A_COMPONENT = 1.2e9  # passes times rows times squared dimensions

Sample = Callable[[np.random.RandomState, int], np.ndarray]
Sampler = Callable[[np.random.RandomState, np.ndarray], np.ndarray]  # gives one for each label


def gaussian_mixture(rows: np.ndarray, settings: Mixture, seed: int = 0) -> Sample:
    """Fits full covariances. Data of many dimensions is first cut to its principal components."""
    if rows.shape[1] > _MOST_DIMENSIONS and len(rows) > _MOST_DIMENSIONS:
        principal = PCA(_MOST_DIMENSIONS, random_state=0)
    else:
        principal = PCA(svd_solver="full")
    with np.errstate(invalid="ignore"):  # constant data has no variance to share out
        reduced = principal.fit_transform(rows)
    components = min(settings.components, len(rows) // 2)
    passes = int(np.clip(_WORK_A_COMPONENT / (reduced.size * reduced.shape[1]), *_PASSES))
    mixture = GaussianMixture(
        components, reg_covar=settings.regularization, max_iter=passes, random_state=seed
    )
    members = mixture.fit_predict(reduced)
    weights = mixture.weights_ * _is_large(members, components)
    if weights.any():
        mixture.weights_ = weights / weights.sum()
    else:
        mixture.set_params(n_components=1).fit(reduced)

    def sample(random: np.random.RandomState, count: int) -> np.ndarray:
        by_component, _ = mixture.set_params(random_state=random).sample(count)
        return principal.inverse_transform(random.permutation(by_component))

    return sample


def independent_columns(rows: np.ndarray, spans: Sequence[slice] = ()) -> Sample:
    """Draws each value from its own column, so every column is right and no relation is.

    The values of each of `spans` are one column, if there are any.
    """
    columns = [rows[:, span] for span in spans] or np.split(rows, rows.shape[1], axis=1)

    def sample(random: np.random.RandomState, count: int) -> np.ndarray:
        return np.hstack([column[random.choice(len(rows), count)] for column in columns])

    return sample


def centroids(rows: np.ndarray, seed: int = 0) -> Sample:
    """Draws k-means centroids, each as often as its cluster has examples: blur at its utmost."""
    clusters = KMeans(min(_CENTROIDS, len(rows) // 2), random_state=seed).fit(rows)
    members = clusters.labels_
    members = members[_is_large(members, clusters.n_clusters)[members]]
    if not len(members):
        return lambda random, count: np.tile(rows.mean(axis=0), (count, 1))
    return lambda random, count: clusters.cluster_centers_[random.choice(members, count)]


def _is_large(members: np.ndarray, clusters: int) -> np.ndarray:
    """Returns whether each cluster has so many members that its samples give none of them away."""
    return np.bincount(members, minlength=clusters) >= FEWEST_ROWS


def _model(name: str, rows: np.ndarray, space: Space, mixture: Mixture, seed: int) -> Sample:
    if name == names.COLUMNS:
        return independent_columns(rows, space.spans)
    if name == names.CENTROIDS:
        return centroids(rows, seed)
    return gaussian_mixture(rows, mixture if name == names.MIXTURE else Mixture(), seed)


def fitted_shape(train: Split) -> tuple[int, int]:
    """Returns the number of rows that a mixture is fitted to, and of their dimensions."""
    width = train[:1].size
    rows = min(len(train), _MOST_ROWS, max(_MOST_VALUES // width, 2 * _CENTROIDS))
    return rows, min(width, _MOST_DIMENSIONS)


def fitted(name: str, train: Split, mixture: Mixture, seed: int) -> Sampler:
    """Returns a baseline's sampler, which gives an example in the networks' units for each label.

    Each class gets a model of its own, unless it has too few examples for one.
    """
    examples = train[: fitted_shape(train)[0]]
    rows, known = as_rows(examples), train.labels[: len(examples)]

    @functools.cache
    def model_of(label: int) -> Sample:
        own = rows[known == label]
        # Repeated examples leave fewer clusters than were asked for, which does no harm.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return _model(
                name, own if len(own) >= FEWEST_ROWS else rows, train.space, mixture, seed
            )

    def sample(random: np.random.RandomState, labels: np.ndarray) -> np.ndarray:
        drawn = np.zeros((len(labels), rows.shape[1]), np.float32)
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
            drawn[labels == label] = model_of(label)(random, count)
        for span in train.space.one_hot_spans:  # categories are valid, as a generator's are
            drawn[:, span] = np.eye(span.stop - span.start)[drawn[:, span].argmax(axis=1)]
        return drawn.reshape(-1, *examples.shape[1:])

    return sample


def score_baseline(
    name: str,
    scorers: list[SampleScorer],
    mixture: Mixture,
    seed: int,
    validation: tuple[SampleScorer, str] | None = None,
) -> BaselineScores:
    """Fits a baseline to a seed's data, and scores it as a run. A scorer that fails is left out.

    `validation` is a scorer of the validation split, and the measure that is wanted of it.
    """
    train = scorers[0].dataset.splits["train"]
    sample = None if name == names.REAL else fitted(name, train, mixture, seed)
    scores = BaselineScores()
    for scorer in scorers:
        with _noting_failure(scorer, scores):
            if sample:
                scores.values.update(scored(scorer, sample, seed))
            else:
                _add_real_data(scorer, scores, seed)
    if sample and validation:
        scorer, measure = validation
        with _noting_failure(scorer, scores):
            return dataclasses.replace(scores, validation=scored(scorer, sample, seed).get(measure))
    return scores


@contextlib.contextmanager
def _noting_failure(scorer: SampleScorer, scores: BaselineScores) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a user's metric may not cope with, say, 20 distinct samples
        if ends_the_study(error):
            raise
        scores.failures[scorer.name] = f"{type(error).__name__}: {error}"


def scored(scorer: SampleScorer, sample: Sampler, seed: int) -> dict[str, float]:
    """Returns the scores of one fresh sample of a fitted baseline."""
    labels = scorer.labels(scorer.draws() * len(scorer.real))
    values = scorer.compare(sample(np.random.RandomState(seed), labels))
    return {name: float(value) for name, value in values.items()}


def _add_real_data(scorer: SampleScorer, scores: BaselineScores, seed: int) -> None:
    """Scores one sample at a time. Averages would share most of a small training split."""
    numbers = range(seed * scorer.real_draws, (seed + 1) * scorer.real_draws)
    draws = [scorer.compare(scorer.perfect_sample(number)) for number in numbers]
    for measure, floor in scorer.floors.items():
        scores.values[measure.name] = float(floor)
        scores.draws[measure.name] = [float(draw[measure.name]) for draw in draws]
