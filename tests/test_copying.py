"""What replays the training set is flagged through noise, and is neither chosen nor the best."""

import math

import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import doubt_of, pdf_pages, run, write

import lipschitz
from lipschitz.analysis import answer, doubts
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.comparisons_table import comparisons
from lipschitz.analysis.outcomes import outcome
from lipschitz.data import seeds
from lipschitz.data.digits import Digits
from lipschitz.data.tasks import task_for
from lipschitz.evaluation import baselines, mixture_search
from lipschitz.evaluation.neighbours import train_closeness
from lipschitz.evaluation.scorers.closeness import Closeness
from lipschitz.evaluation.scorers.debiased import Debiased
from lipschitz.evaluation.settings import Evaluation
from lipschitz.measures import is_copying
from lipschitz.store.baselines import MIXTURE, Mixture

DIGITS = task_for(Digits(), seeds.split_by_seed(Digits(), Digits().load()))
GOOD, BAD = [1.0, 1.2, 1.1, 1.3, 0.9], [2.0, 2.3, 2.0, 2.4, 1.8]


def test_closeness_by_hand():
    train, held_out = np.array([[0.0], [10]]), np.array([[4.0], [20]])
    samples = np.array([[1.0], [2], [5], [11]])  # nearer to training, a tie, held out, training
    assert train_closeness(samples, train, held_out)["train_closeness"] == 2.5 / 4


def test_training_digits_under_noise_are_flagged_and_other_digits_are_not():
    splits = DIGITS.for_seed(0).dataset.splits
    train, test = splits["train"][:], splits["test"][:]
    noisy = train + np.random.RandomState(0).normal(scale=0.2, size=train.shape)
    copier = lipschitz.score(test, noisy, train=train)
    assert copier["copy_share"] < 0.02
    assert copier["train_closeness"] == pytest.approx(2 / 3, abs=0.03)
    assert copier["train_closeness"] > copier["train_closeness_limit"]
    honest = lipschitz.score(test, splits["validation"][:], train=train)
    assert honest["train_closeness"] == pytest.approx(0.5, abs=0.06)
    assert honest["train_closeness"] < honest["train_closeness_limit"]


@pytest.mark.parametrize("spread", [1, 0.01, 5], ids=["right", "collapsed", "too wide"])
def test_a_generator_that_never_saw_the_data_is_seldom_flagged(spread):
    random = np.random.RandomState(0)
    flagged = 0
    for _ in range(100):
        train, held_out, samples = (random.normal(size=(n, 3)) for n in (150, 50, 300))
        flagged += is_copying(train_closeness(spread * samples, train, held_out))
    assert flagged <= 3


def test_a_score_beyond_a_copiers_is_no_sign_of_copying_where_chance_reaches_that_far():
    """Far from the data, a few outlying examples are the neighbours of all samples."""
    random = np.random.RandomState(0)
    train, held_out = random.normal(size=(10_000, 2)), random.normal(size=(1000, 2))
    angles = np.linspace(0, 2 * np.pi, 500)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    train[:3000:50] = 5 * ring[random.choice(500, 60)]  # The luck of the split gives it those.
    scores = train_closeness(10 * ring, train, held_out)
    assert scores["train_closeness"] > 0.9
    assert not is_copying(scores)
    assert is_copying(train_closeness(train[:2000] + 1e-6, train[:3000], held_out))


@pytest.mark.slow
@pytest.mark.whole_search
def test_the_tuned_mixture_is_the_best_that_does_not_copy():
    def scorers(seed, split):
        return [x(DIGITS.for_seed(seed), Evaluation(split=split)) for x in (Debiased, Closeness)]

    chosen = mixture_search.choose(scorers(1_000_000, "validation"), "w1_debiased")
    rows = []
    for seed in range(3):
        tests = scorers(seed, "test")
        for mixture in {chosen, Mixture(10), Mixture(20), Mixture(80)}:
            sample = baselines.fitted(MIXTURE, tests[0].dataset.splits["train"], mixture, seed)
            scores = [baselines.scored(scorer, sample, seed) for scorer in tests]
            rows.append({"mixture": repr(mixture)} | scores[0] | scores[1])
    medians = pd.DataFrame(rows).groupby("mixture").median()
    honest = medians[[not is_copying(row) for _, row in medians.iterrows()]]["w1_debiased"]
    assert repr(Mixture(80)) not in honest
    assert honest[repr(chosen)] <= honest.min() + 0.01
    assert honest[repr(chosen)] < honest[repr(Mixture(10))] - 0.02


def copiers(results):
    doubt = doubt_of(results, doubts.Disqualified)
    return [copier.name for copier in doubt.copiers] if doubt else []


def closeness(copier):
    def logged(arm, _):
        return {"train_closeness": 0.7 if arm == copier else 0.5, "train_closeness_limit": 0.63}

    return logged


@pytest.mark.parametrize(("copier", "winner"), [("best", "second"), (None, "best")])
def test_an_arm_that_copies_is_not_named_the_best(copier, winner):
    finals = {"best": GOOD, "second": BAD, "third": [2 * x for x in BAD]}
    study = Comparison(fake_study(finals, logged=closeness(copier)))
    found = outcome(study, "")
    assert (found.winner, found.standouts) == (winner, (winner,))
    assert answer.find(study).leader == winner
    assert ("best" in set(comparisons(study)["winner"])) == (copier is None)
    assert copiers(study.results) == ([copier] if copier else [])


@pytest.mark.parametrize(("copies", "winner"), [(0.7, "second"), (0.3, "best")])
def test_an_arm_that_mostly_makes_exact_copies_is_not_named_the_best(copies, winner):
    def logged(arm, _):
        return {"copy_share": copies if arm == "best" else 0.1, "copy_share_floor": 0.1}

    study = Comparison(fake_study({"best": GOOD, "second": BAD, "z": [9, 9.1] * 2}, logged=logged))
    assert study.ranking("")[0] == winner
    assert ("best" in copiers(study.results)) == (winner == "second")


def test_a_verbatim_copier_of_too_few_examples_for_the_closeness_is_caught():
    train, real, fresh = np.random.RandomState(0).normal(size=(3, 40, 8))
    assert is_copying(lipschitz.score(real[:12], train[:12], train=train))
    assert not is_copying(lipschitz.score(real[:12], fresh[:12], train=train))


@pytest.mark.parametrize(("value", "best"), [(0.7, "one Gaussian"), (0.5, MIXTURE)])
def test_a_baseline_that_copies_is_not_the_best_baseline(value, best):
    mixture = {"w1": [0.1], "train_closeness": [value], "train_closeness_limit": [0.63]}
    scores = {MIXTURE: mixture, "one Gaussian": {"w1": [5]}}
    study = Comparison(fake_study({"a": GOOD}, baselines=scores))
    assert Baselines(study).best("") == best
    assert (MIXTURE in set(comparisons(study)["winner"])) == (best == MIXTURE)


REPLAYS = """
import gin, keras, numpy as np
from lipschitz.data.digits import Digits


@gin.configurable
def replay(latent_size, shape, noise=0.2, split="train"):
    "Picks one example of a split by the largest of its latents, and adds noise."
    examples = Digits().load().splits[split][:].reshape(-1, 64)
    latents = keras.Input([latent_size])
    picked = keras.ops.softmax(1e4 * latents[:, 64 : 64 + len(examples)])
    table = keras.layers.Dense(64, use_bias=False, trainable=False)
    same = keras.layers.Dense(64, kernel_initializer="identity")
    images = table(picked) + noise * same(latents[:, :64])
    table.set_weights([examples])
    return keras.Model(latents, keras.layers.Reshape(shape)(images))
"""


@pytest.mark.slow
def test_a_noisy_copier_is_flagged_in_a_report_and_is_not_chosen(page_one_only):
    write("replays.py", REPLAYS)
    bindings = [
        "import replays",
        "Training.data = @Digits()",
        "Study.split_by_seed = False",
        "Study.seeds = 1",
        "Study.tuning_seeds = 1",
        "Training.steps = 1",
        "Training.learning_rate = 1e-12",
        "Training.latent_size = 1143",
        "Training.generator = @replay",
        "Evaluation.features = None",
        "Evaluation.samples = 200",
        "gp/Sweep.grid = [{'replay.split': ['train']}, "
        "{'replay.split': ['test'], 'replay.noise': [1]}]",
    ]
    study = run("out", *bindings)
    trials = study.results.query("phase == 'tune'").set_index("replays.replay.split")
    assert trials["w1_debiased"]["train"] < trials["w1_debiased"]["test"] < math.inf
    chosen = study.results.query("phase == 'confirm' and arm == 'gp'")
    assert chosen["replays.replay.split"].item() == "test"
    assert (answer.find(Comparison(study)).arms, copiers(study)) == (("gp",), ["clipping"])
    assert "clipping (copies)" in pdf_pages(study.report)[0]
