"""The time that a study is expected to take, and the sizes that fit a budget."""

import dataclasses
import re

import pytest
from helpers import TINY, cli, run, write

from lipschitz import text
from lipschitz.cli.arguments import parse_duration
from lipschitz.commands.compare.sizes import Sizer, Sizes
from lipschitz.errors import InputError
from lipschitz.study import duration, estimate, progress
from lipschitz.study.duration import Costs

FREE = Costs(setup=0, step=0, stage=0, run=0, evaluation=0, seed=0, search=0)
USUAL = Costs(setup=3, step=0.005, stage=0.3, run=2, evaluation=0.3, seed=3, search=5)
AUTO = """
include 'data/swiss_roll.gin'
include 'constraints/gp.gin'
include 'constraints/r3gan.gin'
Study.arms = ['gp', 'r3gan']
Study.tuning_seeds = 1
Sweep.auto = True
Sweep.halving = 3
"""


def alike(experiment, costs):
    return {variant.number: costs for variant in duration.first_of_each_cell(experiment)}


@pytest.fixture
def sizer_of(experiment_at):
    def make(*bindings, workers=2):
        experiment = experiment_at(write("e.gin", AUTO), bindings)
        return Sizer(experiment, alike(experiment, USUAL), workers)

    return make


@pytest.mark.parametrize(
    ("part", "times"),
    [
        ("setup", 2),  # two arms
        ("step", 2 * (9 * 100 + 3 * 200 + 600 + 5 * 900)),
        ("stage", 2 * (9 + 3 + 1)),
        ("run", 2 * 5),
        ("evaluation", 2 * 5 * 3),  # at the steps 0, 500 and 900
        ("seed", 5),
        ("search", 1),
    ],
)
def test_each_part_counts_as_often_as_it_is_done(experiment_at, part, times):
    experiment = experiment_at(write("e.gin", AUTO), ["Training.steps=900", "Sweep.trials=9"])

    def seconds(costs):
        return duration.seconds(duration.cells_of(experiment, alike(experiment, costs)), 5, 1, 1)

    assert seconds(dataclasses.replace(FREE, **{part: 1})) - seconds(FREE) == times


def test_no_number_of_workers_beats_the_longest_chain_of_work(experiment_at):
    experiment = experiment_at(write("e.gin", AUTO), ["Training.steps=900", "Sweep.trials=9"])
    cells = duration.cells_of(experiment, alike(experiment, dataclasses.replace(FREE, step=1)))
    assert 900 + 900 <= duration.seconds(cells, 5, 1, 1000) <= 900 + 900 + 10


@pytest.mark.parametrize("budget", [120, 600, 3600, 36000])
def test_the_plan_fills_most_of_its_budget(sizer_of, budget):
    sizer = sizer_of()
    assert 0.8 * budget < 20 + sizer.seconds(sizer.fit(budget, 20, Sizes())) <= 0.9 * budget


def test_too_small_a_budget_is_refused_with_one_that_will_do(sizer_of):
    sizer = sizer_of()
    with pytest.raises(InputError, match=r"30s is too little.*12 trials.*5 fresh seeds") as refusal:
        sizer.fit(30, 20, Sizes())
    enough = parse_duration(re.search(r"--time (\w+)", str(refusal.value))[1], "--time")
    assert sizer.fit(enough, 20, Sizes()).trials >= 12
    assert enough <= 120


def test_a_stored_plan_is_kept_or_built_on_unless_it_no_longer_fits(sizer_of):
    sizer = sizer_of()
    stored = sizer.fit(600, 20, Sizes())
    assert sizer.fit(600, 60, stored) == sizer.fit(600, 0, stored) == stored
    many_seeds = dataclasses.replace(stored, seeds=20)
    larger = sizer.fit(3600, 20, many_seeds)
    assert (larger.seeds, larger.at_least(stored)) == (20, larger)
    assert larger.steps > stored.steps
    assert sizer.fit(200, 20, stored) == sizer.fit(200, 20, Sizes())


def test_arms_get_as_many_updates_and_what_the_user_binds_is_left(sizer_of):
    sizes = Sizes(steps=3000, trials=40, seeds=7)
    assert sizer_of().lines(sizes) == [
        "Study.seeds = 7",
        "Training.steps = 3000",  # of five updates and one
        "r3gan/Training.steps = 9000",  # of one and one
        "Training.evaluate_every = 750",
        "r3gan/Training.evaluate_every = 2250",
        "Sweep.trials = 40",
        "Sweep.rungs = 4",
    ]
    bound = sizer_of("Training.steps = 100", "Study.seeds = 2", "Sweep.halving = None")
    assert bound.lines(sizes) == ["Training.evaluate_every = 25", "Sweep.trials = 40"]


@pytest.mark.parametrize(
    ("seconds", "words"), [(0.2, "1s"), (59, "59s"), (272, "4m30s"), (600, "10m"), (4790, "1h20m")]
)
def test_a_duration_is_worded_as_the_commands_take_it(seconds, words):
    assert text.duration(seconds) == words


def test_the_time_left_goes_from_the_estimate_to_what_is_measured():
    assert progress.seconds_left(0.25, 100, None) == 300
    assert progress.seconds_left(0.25, 100, 400) == 300  # the estimate was right
    assert progress.seconds_left(0, 0, 400) == 400
    assert progress.seconds_left(0.75, 600, 400) == 175  # by the clock alone, 200
    assert progress.seconds_left(0.001, 20, 400) < 500  # by the clock alone, over five hours


@pytest.mark.slow
def test_run_and_its_dry_run_estimate_the_work_that_is_left(no_report, capsys):
    def estimated(*bindings):
        words = [word for binding in bindings for word in ("-b", binding)]
        printed = cli("run", write("e.gin", TINY), "--out", "s", "--dry-run", *words).stdout
        return [parse_duration(x, "") for x in re.findall(r"takes roughly (\w+)", printed)]

    seldom = "Training.evaluate_every=500000"
    (long,) = estimated("Training.steps=1000000", seldom)
    (longer,) = estimated("Training.steps=4000000", seldom)
    assert longer == pytest.approx(4 * long, rel=0.15)
    (wider,) = estimated("Training.steps=1000000", seldom, "Mlp.width=512", "Mlp.depth=3")
    assert wider > 2 * long
    run("s")
    assert "This takes roughly" in capsys.readouterr().out
    assert estimated() == []


def test_logical_replicas_are_expected_to_take_longer(experiment_at):
    conditions = "Study.conditions = {'Training.devices': ['cpu', 'cpu:4']}"
    experiment = experiment_at(write("e.gin", TINY + conditions))
    experiment.load_data()
    clipping = [variant for variant in experiment.variants if variant.arm == "clipping"]
    alone, on_four = (estimate.without_worker(experiment.datasets, x) for x in clipping)
    assert on_four.step > 2 * alone.step
