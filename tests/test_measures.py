"""The two-sample measures: their values, and a battery of generators that try to game them."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import lipschitz
from lipschitz.analysis.statistics import next_draw
from lipschitz.data.digits import Digits
from lipschitz.data.tasks import Generation
from lipschitz.data.toys import EightGaussians, SwissRoll
from lipschitz.evaluation import two_sample
from lipschitz.evaluation.evaluator import scorers_for
from lipschitz.evaluation.settings import Evaluation


def test_the_debiased_distance_by_hand():
    # Whichever way they are halved: between the sides 10 and 10, or 8 and 12; within them 2 and 2.
    assert lipschitz.score([0, 2], [10, 12])["w1_debiased"] == pytest.approx((20 - 2 - 2) / 2)
    assert lipschitz.score([[0, 0]] * 4, [[3, 4]] * 4)["w1_debiased"] == pytest.approx(5)


def test_the_debiased_distance_is_zero_on_average_where_w1_is_not():
    pairs = np.random.RandomState(0).normal(size=(60, 2, 40, 10))
    scores = pd.DataFrame([lipschitz.score(*pair) for pair in pairs])
    assert stats.ttest_1samp(scores["w1_debiased"], 0).pvalue > 0.05
    assert scores["w1_debiased"].abs().mean() < 0.1 < 2 < scores["w1"].min()


def test_more_generated_samples_make_it_more_precise():
    random = np.random.RandomState(0)
    distance = two_sample.DebiasedW1(random.normal(size=(60, 3)))
    one, many = (
        np.std([distance(random.normal(size=(60 * draws, 3))) for _ in range(20)])
        for draws in (1, 16)
    )
    assert many < one / 2


def test_the_neighbour_measures_match_their_definitions():
    real, generated = np.random.RandomState(0).normal(size=(2, 40, 3)) * [[[1]], [[0.6]]]
    scores = lipschitz.score(real, generated)
    sides = np.repeat([0, 1], 40)
    guesses = cross_val_predict(
        KNeighborsClassifier(1), np.concatenate([real, generated]), sides, cv=LeaveOneOut()
    )
    inside = cdist(real, generated) < np.sort(cdist(real, real))[:, 5:6]
    assert scores["nn_accuracy_real"] == (guesses[:40] == 0).mean()
    assert scores["nn_accuracy_generated"] == (guesses[40:] == 1).mean()
    assert scores["density"] == pytest.approx(inside.sum() / 5 / 40)
    assert scores["coverage"] == inside.any(axis=1).mean()
    assert scores["w1"] == pytest.approx(stats.wasserstein_distance_nd(real, generated))


def test_repeated_values_do_not_make_a_perfect_generator_look_bad():
    real, generated = np.random.RandomState(0).choice([0.1, 0.7, 1e3], size=(2, 200, 2))
    scores = lipschitz.score(real, generated, train=generated)
    assert scores["nn_accuracy_real"] == scores["nn_accuracy_generated"] == 0.5
    assert scores["copy_share"] == scores["copy_share_floor"] == 1


def test_score_takes_sorted_tables_of_other_lengths():
    rows = np.sort(np.random.RandomState(0).normal(size=(1100, 1)), axis=0)
    few, many = pd.DataFrame(rows[::11]), rows.tolist()
    for scores in (lipschitz.score(few, many), lipschitz.score(many, few)):
        assert abs(scores["w1_debiased"]) < 0.15


@pytest.mark.parametrize(
    ("real", "generated", "message"),
    [
        (np.ones((5, 2)), np.ones((5, 3)), r"shape \(3,\), and one of `real` has \(2,\)"),
        ([1, np.nan], [1, 2], "`real` has values that are missing"),
        ([1, 2], ["a", "b"], "`generated` is not an array of numbers"),
        ([1, 2], [], "at least two examples"),
        (np.ones(20_001), np.ones(20_001), "Give 20,000 real ones or fewer"),
    ],
)
def test_score_refuses_bad_input(real, generated, message):
    with pytest.raises(lipschitz.InputError, match=message):
        lipschitz.score(real, generated)


class Battery:
    """Scores impostors as a run is scored. They are made of examples that were not trained on."""

    def __init__(self, source):
        dataset = source().load()
        scorers = scorers_for(Generation(dataset), Evaluation(samples=360, features=None))
        self.scorers = [scorers[name] for name in ("w1_debiased", "nn_accuracy_real")]
        self.copying = scorers["copy_share"]
        self.train = dataset.splits["train"][:6000]
        self.mean, self.deviation = self.train.mean(axis=0), self.train.std()
        self.size = len(self.scorers[0].real)
        self.count = 8 * self.size
        self.real = self.draw(self.train)
        draws = [self.scores(self.scorers[0].perfect_sample(draw)) for draw in range(10)]
        self.intervals = {key: next_draw(x.to_numpy()) for key, x in pd.DataFrame(draws).items()}

    def draw(self, pool):
        """Returns samples of the scored size, none of which repeats an example needlessly."""
        orders = (np.random.RandomState(n).permutation(len(pool)) for n in range(8))
        return pool[np.concatenate([np.resize(order, self.size) for order in orders])]

    def scores(self, samples):
        debiased, neighbours = self.scorers
        return debiased.compare(samples) | neighbours.compare(samples[: self.size])

    def flags(self, scores):
        return [
            key for key, (low, high) in self.intervals.items() if not low <= scores[key] <= high
        ]

    def clusters(self, count):
        return KMeans(count, random_state=0).fit(self.train.reshape(len(self.train), -1))


battery = functools.cache(Battery)


def shrunk(data, share):
    return data.mean + (1 - share) * (data.real - data.mean)


def widened(data, share):
    return shrunk(data, -share)


def centroids(data, count):
    clusters = data.clusters(count)
    return data.draw(clusters.cluster_centers_[clusters.labels_]).reshape(data.real.shape)


def noisy(data, size):
    return data.real + size * data.deviation * np.random.RandomState(0).normal(size=data.real.shape)


def blurred(data, strength):
    """Images get a Gaussian filter, and points are mixed with their like in another sample."""
    if data.real.ndim == 4:
        return ndimage.gaussian_filter(data.real, (0, 3 * strength, 3 * strength, 0))
    return (1 - strength) * data.real + strength * np.roll(data.real, 1, axis=0)


def dropped_classes(data, count):
    return data.draw(data.train[data.clusters(8).labels_ >= count])


def repeated(data, count):
    return data.draw(data.train[:count])


def shuffled_columns(data, share):
    """Shuffles each column within a share of the examples."""
    random, samples = np.random.RandomState(0), data.real.reshape(data.count, -1).copy()
    chosen = np.flatnonzero(random.uniform(size=data.count) < share)
    for column in samples.T:
        column[chosen] = column[random.permutation(chosen)]
    return samples.reshape(data.real.shape)


# Each corruption, from weak to strong. Shrinking by all the way gives the mean.
IMPOSTORS = {
    shrunk: (0.2, 0.5, 1),
    centroids: (6, 3, 2),
    widened: (0.3, 0.6, 1.2),
    noisy: (0.4, 1, 2),
    blurred: (0.2, 0.35, 0.5),
    dropped_classes: (2, 4, 6),
    repeated: (50, 8, 2),
    shuffled_columns: (0.4, 0.7, 1),
}
SOURCES = [Digits, EightGaussians, SwissRoll]


@pytest.mark.parametrize("corrupt", IMPOSTORS)
@pytest.mark.parametrize("source", SOURCES)
def test_no_impostor_beats_real_data_and_each_is_flagged(source, corrupt):
    data = battery(source)
    found = [data.scores(corrupt(data, strength)) for strength in IMPOSTORS[corrupt]]
    distances = [scores["w1_debiased"] for scores in found]
    assert min(distances) > data.intervals["w1_debiased"][0]
    assert all(a < b for a, b in itertools.pairwise(distances)), distances
    assert distances[-1] > data.scores(data.real)["w1_debiased"]
    assert all(map(data.flags, found))


@pytest.mark.parametrize("count", [20, 50])
@pytest.mark.parametrize("source", SOURCES)
def test_many_centroids_are_seen_by_their_neighbours(source, count):
    data = battery(source)
    scores = data.scores(centroids(data, count))
    assert scores["w1_debiased"] > data.intervals["w1_debiased"][0]
    assert "nn_accuracy_generated" in data.flags(scores)


@pytest.mark.parametrize("source", SOURCES)
def test_real_data_passes_and_a_replay_is_seen_only_by_the_test_for_copies(source):
    data = battery(source)
    others = (data.scorers[0].perfect_sample(draw) for draw in range(10, 30))
    assert sum(bool(data.flags(data.scores(sample))) for sample in others) <= 3
    fresh = data.copying.dataset.splits["validation"][: data.size]
    assert data.copying.compare(data.real[: data.size])["copy_share"] == 1
    assert data.copying.compare(fresh)["copy_share"] < (0.01 if source is Digits else 0.17)


def test_plain_w1_is_fooled_by_the_blur_that_the_default_is_not():
    data = battery(Digits)
    real = data.scorers[0].real
    honest, blur = (lipschitz.score(real, x) for x in (data.real, shrunk(data, 0.2)))
    assert blur["w1"] < honest["w1"]
    assert blur["w1_debiased"] > honest["w1_debiased"] + 0.05
