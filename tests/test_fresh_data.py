"""Each seed has its own examples, and a verdict allows for their luck."""

import dataclasses
import importlib.util
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, doubt_of, run, write

import lipschitz
from lipschitz.analysis import doubts
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.comparisons_table import comparisons
from lipschitz.analysis.splits import overlap
from lipschitz.data import seeds
from lipschitz.data.digits import Digits
from lipschitz.data.files.source import FileData
from lipschitz.data.known import Funnels
from lipschitz.data.tasks import task_for
from lipschitz.data.toys import EightGaussians, SwissRoll, TwentyFiveGaussians
from lipschitz.evaluation import baselines
from lipschitz.evaluation.scorers.debiased import Debiased
from lipschitz.evaluation.settings import Evaluation
from lipschitz.store.baselines import CENTROIDS, Mixture
from lipschitz.store.combined import combine

ROOT = Path(__file__).parents[1]


def task(source):
    return task_for(source, seeds.split_by_seed(source, source.load()))


def rows(dataset):
    return {name: set(split.rows) for name, split in dataset.splits.items()}


def test_each_seed_divides_all_but_the_validation_split():
    digits = task(Digits())
    first, second = (rows(digits.for_seed(seed).dataset) for seed in (0, 1))
    assert first["validation"] == second["validation"] == rows(digits.dataset)["validation"]
    assert [len(x) for x in first.values()] == [1079, 359, 359]
    assert set().union(*first.values()) == set(range(1797))
    assert len(first["test"] & second["test"]) == pytest.approx(359 / 4, abs=25)
    assert rows(task(Digits()).for_seed(0).dataset) == first


def test_a_seed_trains_on_its_own_training_rows_and_no_others():
    digits = task(Digits())
    for seed in (0, 1):
        epoch = digits.batches(seed, 1079, range(1))["real"][0]
        train = digits.for_seed(seed).dataset.splits["train"][:]
        assert {x.tobytes() for x in epoch} == {x.tobytes() for x in train}


@pytest.mark.parametrize("scaling", [None, "standard"])
def test_a_seeds_scaling_comes_from_its_training_rows_and_the_kinds_from_all(scaling):
    random = np.random.RandomState(0)
    table = {"smooth": random.normal(size=200), "tail": random.lognormal(size=200)}
    table |= {"person": np.repeat(range(50), 4), "kind": random.choice(list("abc"), 200)}
    pd.DataFrame(table).drop(columns=["kind"] if scaling else []).to_csv("t.csv", index=False)
    whole = task(FileData(path=Path("t.csv"), group="person", scaling=scaling))
    base = whole.dataset.space
    for seed in range(3):
        own = whole.for_seed(seed).dataset
        train = own.splits["train"].rows
        assert own.space.offset[0] == pytest.approx(table["smooth"][train].mean())
        assert own.space.scale[0] == pytest.approx(table["smooth"][train].std())
        for column, first in zip(own.space.encodings, base.encodings, strict=True):
            assert (bool(column.levels), column.shares) == (bool(first.levels), first.shares)
            assert column.quantiles != first.quantiles or not column.levels
        people = [set(table["person"][split.rows]) for split in own.splits.values()]
        assert not any(a & b for a, b in itertools.combinations(people, 2))


@pytest.mark.parametrize("source", [EightGaussians(), SwissRoll()])
def test_data_without_end_is_drawn_anew_for_each_seed(source):
    first, second = (task(source).for_seed(seed).dataset.splits for seed in (0, 1))
    np.testing.assert_array_equal(first["validation"][:], second["validation"][:])
    for name in ("train", "test"):
        assert not {*map(bytes, first[name][:])} & {*map(bytes, second[name][:])}


def test_a_known_pair_is_tested_on_fresh_points():
    fresh = task(Funnels())
    fixed = task_for(Funnels(), Funnels().load())
    assert np.array_equal(*(fixed.held_out(seed, "test", 5)["fake"] for seed in (0, 1)))
    assert not np.array_equal(*(fresh.held_out(seed, "test", 5)["fake"] for seed in (0, 1)))


@pytest.mark.slow
def test_the_toy_sets_have_enough_examples_to_tell_real_data_from_an_impostor():
    """Blurring the 25 Gaussians by four of their deviations is what a poor generator does."""
    scorer = Debiased(task(TwentyFiveGaussians()).for_seed(0), Evaluation())
    assert scorer.examples() == 10_000
    real = scorer.perfect_sample(1)
    blurred = real + np.random.RandomState(0).normal(scale=0.07, size=real.shape)
    centroids = baselines.fitted(CENTROIDS, scorer.dataset.splits["train"], Mixture(), 0)
    assert abs(scorer.compare(real)["w1_debiased"]) < 0.012
    assert scorer.compare(blurred)["w1_debiased"] > 0.02
    assert baselines.scored(scorer, centroids, 0)["w1_debiased"] > 0.05


@pytest.fixture(scope="module")
def simulation():
    spec = importlib.util.spec_from_file_location("fresh_data", ROOT / "benchmarks/fresh_data.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.slow
def test_equal_arms_get_a_winner_by_chance_alone_and_far_more_often_on_one_split(simulation):
    """The benchmark has many more studies. With 60, a rate of 5% passes 8 once in 350 times."""
    by_seed = [simulation.costs(300, study) for study in range(60)]
    assert 60 * simulation.rates(by_seed, 10)["False winners"] <= 8
    assert 60 * (1 - simulation.rates(by_seed, 10)["Covered"]) <= 8
    on_one_split = [simulation.costs(300, study, by_seed=False) for study in range(20)]
    assert simulation.rates(on_one_split, 10)["False winners"] > 0.4


def test_the_manual_states_the_rates_of_the_benchmark_and_they_keep_their_promise():
    table = pd.read_csv(ROOT / "benchmarks/results/fresh_data.csv")
    manual = (ROOT / "docs/statistics.md").read_text()
    for split, examples, count, studies, false, covered, lead, found, _ in table.to_numpy():
        design = f"| {split} | {examples:,} | {count} | {studies:,} |"
        assert f"{design} {false:.1%} | {covered:.1%} | {lead:.2f} | {found:.0%} |" in manual
        if split == "by seed":
            assert false <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / studies)
            assert covered >= 0.93


ON_DIGITS = [
    "Training.data = @Digits()",
    "Evaluation.features = None",
    "Evaluation.samples = 100",
    "Training.steps = 1",
]


@pytest.mark.slow
def test_a_study_pairs_its_arms_and_baselines_on_each_seeds_examples(page_one_only):
    study = run("out", *ON_DIGITS)
    floors = study.results.pivot(index="seed", columns="arm", values="w1_floor")
    assert (floors["gp"] == floors["clipping"]).all() and floors["gp"].nunique() == 2
    assert overlap(Comparison(study), "") == pytest.approx(100 / (1079 + 359 - 100))
    assert not doubt_of(study, doubts.OneSplit)

    table = pd.read_csv("out/comparisons.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(table, study.comparisons, check_dtype=False)
    assert len(table) == 1 + 2 * 4
    scores = study.results.pivot(index="seed", columns="arm", values="w1_debiased")
    assert table.iloc[0][["arm", "other"]].tolist() == ["clipping", "gp"]
    assert table["lead"][0] == pytest.approx((scores["gp"] - scores["clipping"]).mean())
    folder = study.folder.baselines(study.manifest.baselines[""][0])
    mixture = [folder.read("Gaussian mixture", seed).values["w1_debiased"] for seed in (0, 1)]
    row = table.query("arm == 'gp' and other == 'Gaussian mixture'").iloc[0]
    assert row["lead"] == pytest.approx((mixture - scores["gp"]).mean())


@pytest.mark.slow
def test_one_split_is_a_doubt_and_run_says_how_to_keep_it(page_one_only, request):
    study = run("out", "Study.split_by_seed = False")
    assert study.results["w1_floor"].nunique() == 1
    assert doubt_of(study, doubts.OneSplit).remedy.bindings == {"Study.split_by_seed": "True"}

    request.getfixturevalue("no_report")
    lines = cli("run", write("e.gin", TINY), "--out", "out").stdout.splitlines()
    first = next(n for n, line in enumerate(lines) if "4 stored runs cannot be reused" in line)
    assert 'to keep that, add -b "Study.split_by_seed = False"' in lines[first + 1]
    assert any("4 runs on 1 worker" in line for line in lines[first + 2 :])
    kept = lipschitz.run("e.gin", "Study.split_by_seed = False", "out")
    pd.testing.assert_frame_equal(kept.results, study.results)


def grouped_table():
    """Returns the bindings for forty people, who have from one to eight rows each."""
    random = np.random.RandomState(0)
    people = np.repeat(range(40), random.randint(1, 9, 40))
    table = pd.DataFrame(random.normal(size=(len(people), 2)), columns=["x", "y"])
    table.assign(person=people).to_csv("t.csv", index=False)
    return ["FileData.path = 't.csv'", "FileData.group = 'person'", "Study.arms = ['gp']"]


@pytest.mark.slow
def test_studies_on_other_seeds_are_joined_with_all_their_baselines(page_one_only):
    bindings = [*grouped_table(), "Evaluation.samples = 1000", "Training.steps = 1"]
    studies = [run(f"out{n}", *bindings, f"Study.seeds = [{n}]") for n in (0, 1)]
    sizes = {x.record.data.splits["test"] for study in studies for x in study.runs.values()}
    assert len(sizes) == 2
    table = comparisons(Comparison(combine(studies, Path("both"))))
    assert table["seeds"].tolist() == [2] * 4


@pytest.mark.slow
def test_a_scaling_that_is_learnt_otherwise_makes_no_run_stale(no_report, monkeypatch):
    bindings = [*grouped_table(), "Study.seeds = 1", "Training.steps = 1"]
    before = run("out", *bindings)
    digest = FileData(path=Path("t.csv"), group="person").load().digest
    load = FileData.load

    def rounded_otherwise(source):
        dataset = load(source)
        offset = tuple(x + 1e-3 for x in dataset.space.offset)
        return dataclasses.replace(dataset, space=dataclasses.replace(dataset.space, offset=offset))

    monkeypatch.setattr(FileData, "load", rounded_otherwise)
    assert FileData(path=Path("t.csv"), group="person").load().digest != digest
    assert run("out", *bindings).results["run"].tolist() == before.results["run"].tolist()
