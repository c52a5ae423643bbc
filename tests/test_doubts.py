"""Which doubts a study has, in which order, and whether their commands do what they say."""

import dataclasses
import math
import shlex
from pathlib import Path

import numpy as np
import pytest
from fake_studies import fake_study, fake_sweep
from helpers import TINY, doubt_of, write

from lipschitz import load
from lipschitz.analysis import answer, doubts
from lipschitz.analysis.actions import Compare, Rerun, source
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.next_step import next_step
from lipschitz.config.experiment import read_experiment
from lipschitz.config.syntax import plain
from lipschitz.data.splitting import Splitting
from lipschitz.reporting import action_words, doubt_words
from lipschitz.reporting.conclusion import conclusion
from lipschitz.store.combined import combine
from lipschitz.store.manifest import Arm, PlannedRun
from lipschitz.store.records import Record
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study.plan import Plan

GOOD = [1.0, 1.2, 1.1, 1.3, 0.9]
CLOSE = [1.1, 1.4, 1.15, 1.5, 0.9]
NEAR = [1.1, 1.1, 1.3, 1.2, 1.0]
BAD = [2.0, 2.3, 2.0, 2.4, 1.8]
RATE = "Training.learning_rate"


def kinds(results):
    return [type(doubt) for doubt in doubts.doubts(Comparison(results))]


def changed(results, **fields):
    results.folder.write_manifest(dataclasses.replace(results.manifest, **fields), {})
    return load(results.path)


def differing(key):
    return [Arm(name=name, constraint={}, differences={key: name}) for name in "ab"]


def falling(arm, seed, final):
    return {step: final + 0.1 * (10 - step) for step in range(10)}


def test_a_fair_and_finished_comparison_has_no_doubt():
    assert kinds(fake_study({"a": GOOD, "b": BAD})) == []
    grid = {(x, y): abs(x - 2) + abs(y - 2) + 1 for x in (1, 2, 3) for y in (1, 2, 3)}
    assert kinds(fake_sweep({"a": grid, "b": grid}, path="tuned")) == [doubts.OneSeed]


@pytest.mark.parametrize(("tuned_for", "has_remedy"), [(None, True), ("blobs", False)])
def test_tuning_is_no_remedy_for_a_dead_critic_that_was_tuned(tuned_for, has_remedy):
    logged = {"dead_critic_share": 1}
    results = fake_study({"a": GOOD, "b": BAD}, logged=logged, tuned_for=tuned_for)
    assert bool(doubt_of(results, doubts.DeadCritics).remedy) == has_remedy


def test_every_kind_is_ranked_and_has_words():
    assert set(doubts.Doubt.__subclasses__()) == set(doubts.RANKED)
    assert set(doubts.RANKED) <= doubt_words.words.registry.keys()


def test_an_unfair_comparison_has_its_doubts_in_order_and_three_of_them_come_first():
    results = fake_study({"a": GOOD, "b": BAD})
    base = {"arm": "a", "condition": "", "phase": "tune", "seed": 9, "steps": 10, "stamps": []}
    tuning = [PlannedRun(run=f"runs/t{x}", swept={"X.weight": x}, **base) for x in (1, 2, 3)]
    chosen = [dataclasses.replace(r, swept={"X.weight": 3}) for r in results.manifest.runs[:5]]
    runs = tuning + chosen + results.manifest.runs[5:]
    study = Comparison(changed(results, runs=runs, arms=differing("Mlp.width")))
    unfinished, budgets, arms, edge = doubts.doubts(study)
    assert (unfinished.missing, unfinished.remedy) == ({"interrupted": 3}, Rerun(results.path))
    assert budgets.budgets == {"a": 3, "b": 0}
    assert (arms.settings, arms.needs_edit) == (["Mlp.width"], True)
    assert (edge.choices, edge.remedy.bindings) == ([("a", "X.weight")], {"Sweep.widen": "2"})
    assert next_step(study) == unfinished.remedy
    assert (len(conclusion(study).doubts), len(conclusion(study).warnings)) == (3, 1)


def test_rates_that_were_tuned_alike_are_no_doubt():
    results = fake_study({"a": GOOD, "b": BAD}, arms=differing(RATE))
    assert doubt_of(results, doubts.UnequalArms).remedy.bindings == {"Sweep.auto": "True"}
    assert kinds(changed(results, tuned_for="made up")) == []
    searched = [dataclasses.replace(x, swept={RATE: x.arm}) for x in results.manifest.runs]
    assert kinds(changed(results, runs=searched)) == []
    assert kinds(changed(results, runs=searched, arms=differing("Training.optimizer"))) == []
    assert kinds(changed(results, runs=searched, arms=differing("Mlp.width"))) == [
        doubts.UnequalArms
    ]


@pytest.mark.parametrize(("constraints", "is_doubt"), [("PP", False), ("PQ", True)])
def test_arms_of_one_constraint_differ_in_what_the_study_is_about(constraints, is_doubt):
    arms = [
        dataclasses.replace(arm, constraint={"Training.constraint": name})
        for arm, name in zip(differing("Training.augment"), constraints, strict=True)
    ]
    assert (doubts.UnequalArms in kinds(fake_study({"a": GOOD, "b": BAD}, arms=arms))) == is_doubt


@pytest.mark.parametrize(("chosen", "differs"), [("None", False), ("batch", True)])
def test_a_setting_that_one_arm_tuned_differs_only_if_it_chose_another_value(chosen, differs):
    results = fake_study({"a": GOOD, "b": BAD})
    runs = [
        dataclasses.replace(run, swept={"X.norm": chosen} if run.arm == "a" else {})
        for run in results.manifest.runs
    ]
    a, b = results.manifest.arms
    arms = [a, dataclasses.replace(b, differences={"X.norm": "None"})]
    assert (doubts.UnequalArms in kinds(changed(results, runs=runs, arms=arms))) == differs


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("@FileData()", "lipschitz compare 'my data.csv'"),
        ("@SwissRoll()", "lipschitz compare swiss_roll"),
    ],
)
def test_settings_that_were_tuned_on_other_data_are_the_first_doubt(kind, command):
    results = fake_study(
        {"a": GOOD, "b": BAD},
        data_name="my data.csv",
        tuned_for="handwritten digits",
        complete=False,
        settings="FileData.path = '../../my data.csv'",
        settings_of=lambda _: {"Training.data": kind},
    )
    assert kinds(results) == [doubts.TunedElsewhere, doubts.Unfinished]
    assert conclusion(Comparison(results)).next_step.command == command


@pytest.mark.parametrize(
    ("other", "options", "limits"),
    [
        (BAD, {}, False),
        (CLOSE, {}, True),
        (BAD, {"curve": falling}, True),
        (CLOSE, {"margin": 1}, False),
        (np.add(GOOD, [0.1, 0.3, 0.1, 0.3, 0.2]), {"splitting": Splitting.BY_SEED}, True),
        (NEAR, {"splitting": Splitting.BY_SEED}, False),
    ],
)
def test_a_budget_is_a_doubt_if_more_time_could_change_the_answer(other, options, limits):
    results = fake_study({"a": GOOD, "b": other}, budget=600, **options)
    remedies = [x.remedy for x in doubts.doubts(Comparison(results)) if x.remedy]
    assert remedies == ([Compare(data=results.path, seconds=2400)] if limits else [])
    for remedy in remedies:
        assert action_words.command(remedy) == "lipschitz compare study --time 40m"


@pytest.mark.parametrize(
    ("other", "splitting", "seeds"),
    [
        (CLOSE, Splitting.FRESH, 9),
        (CLOSE, Splitting.BY_SEED, None),  # That takes more data.
        ([*CLOSE[:4], math.inf], Splitting.FRESH, None),
    ],
)
def test_more_seeds_are_suggested_if_they_would_tell(other, splitting, seeds):
    doubt = doubt_of(fake_study({"a": GOOD, "b": other}, splitting=splitting), doubts.FewSeeds)
    assert (doubt and doubt.remedy.bindings) == (seeds and {"Study.seeds": str(seeds)})


@pytest.mark.parametrize("splitting", [Splitting.FRESH, Splitting.BY_SEED])
def test_a_small_lead_needs_more_data_only_if_the_seeds_share_theirs(splitting):
    study = Comparison(fake_study({"a": GOOD, "b": NEAR}, splitting=splitting))
    is_shared = splitting is Splitting.BY_SEED
    assert answer.needs_more_data(study) == is_shared
    assert ("more data" in conclusion(study).answer[1]) == is_shared


@pytest.mark.parametrize("budget", [None, 600])
def test_no_seeds_or_time_are_added_to_a_study_that_has_yet_to_use_its_own(budget):
    results = fake_study({"a": GOOD, "b": CLOSE}, budget=budget)
    results.folder.run("runs/9").write_record(Record())
    assert kinds(load("study")) == [doubts.Unfinished]


@pytest.mark.parametrize(("share", "chance", "copies"), [(1, 0.11, 1), (0.15, 0.11, 0), (1, 1, 0)])
def test_copying_beyond_chance_is_a_doubt(share, chance, copies):
    results = fake_study({"a": GOOD}, logged={"copy_share": share, "copy_share_floor": chance})
    assert kinds(results).count(doubts.Copying) == copies


@pytest.mark.parametrize(("slope", "noise", "found"), [(0.1, 0.01, 1), (0, 0.3, 0), (1e-3, 0, 0)])
def test_runs_that_were_still_improving_are_a_doubt(slope, noise, found):
    random = np.random.RandomState(0)

    def curve(arm, seed, final):
        return {n: final + slope * (10 - n) + noise * random.normal() for n in range(10)}

    assert kinds(fake_study({"a": GOOD}, curve=curve)).count(doubts.StillImproving) == found


@pytest.mark.parametrize(("behind", "arms"), [(1.0, ["a", "b"]), (9.0, ["a"])])
def test_a_gain_that_counts_for_the_winner_counts_for_an_arm_not_far_behind(behind, arms):
    # Each gains 0.12 over its last three steps, where the winner is 1.1 from the floor.
    def curve(arm, seed, final):
        return {step: final + 0.04 * (10 - step) for step in range(10)}

    best = np.add(GOOD, 0.5)
    results = fake_study({"a": best, "b": best + behind}, curve=curve)
    assert [cell.arm for cell in doubt_of(results, doubts.StillImproving).cells] == arms


def test_a_score_that_is_not_a_number_ranks_last_with_a_doubt():
    results = fake_study({"a": [3, 3.1, 3.2], "b": [math.nan, 1.1, 1.2]})
    study = Comparison(results)
    assert (study.ranking(""), study.median("", "b")) == (["b", "a"], 1.2)
    assert doubt_of(results, doubts.Unscored).runs == 1


def test_a_fault_is_a_doubt_unless_the_study_is_about_it():
    conditions = {name: {"Training.aggregation": name} for name in ("ok", "bad")}
    cells = {("ok", "a"): GOOD, ("bad", "a"): BAD}
    assert kinds(fake_study(cells, conditions=conditions, faults={"bad": ""})) == []
    begun = fake_study(cells, conditions=conditions, faults={"bad": ""}, path="begun")
    for run in list(begun.runs)[1:]:
        begun.folder.run(run).write_record(Record())
    assert kinds(load("begun")) == [doubts.Unfinished]
    assert kinds(fake_study({"a": GOOD}, faults={"bad": ""}, path="all")) == [
        doubts.FaultyAggregation
    ]


def test_a_doubt_of_joined_studies_is_settled_in_the_one_that_has_it():
    sound = fake_study({"a": GOOD}, path="one", data_name="first")
    short = fake_study({"a": GOOD}, path="two", data_name="second", curve=falling)
    doubt = doubt_of(combine([sound, short], Path("both")), doubts.StillImproving)
    assert doubt.remedy == Rerun(short.path.resolve(), {"Training.steps": "20"})


def test_joined_studies_are_trained_longer_where_most_arms_were_still_improving():
    one = fake_study({"a": GOOD}, path="one", data_name="first", curve=falling)
    two = fake_study({"a": GOOD, "b": BAD}, path="two", data_name="second", curve=falling)
    doubt = doubt_of(combine([one, two], Path("both")), doubts.StillImproving)
    assert doubt.remedy.folder == two.path.resolve()


@pytest.mark.parametrize(
    ("seeds_over", "warning"), [(0, None), (2, "for copying: 2 of 5 for a."), (5, "replay")]
)
def test_single_runs_that_lie_too_close_to_the_training_set_are_counted(seeds_over, warning):
    def logged(arm, seed):
        is_over = arm == "a" and seed < seeds_over
        return {"train_closeness": 0.7 if is_over else 0.5, "train_closeness_limit": 0.63}

    found = conclusion(Comparison(fake_study({"a": GOOD, "b": BAD}, logged=logged))).warnings
    assert [warning in x.text for x in found] == ([True] if warning else [])


def test_a_report_names_no_folder_above_the_working_one(monkeypatch):
    folder = Path("private/my study").absolute()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert shlex.split(action_words.command(Rerun(folder)))[-1] == str(folder.resolve())
    assert action_words.command(Rerun(folder), is_kept=True).endswith("--out 'PATH_TO/my study'")


def test_each_kind_of_command_changes_every_arm_of_a_real_experiment(experiment_at):
    text = TINY + f"gp/Training.steps = 12\ngp/Sweep.grid = {{'{RATE}': [1e-4, 1e-3]}}\n"
    with read_experiment(write("e.gin", text + "gp/Mlp.leak = 0.1")) as experiment:
        folder = StudyFolder(Path("my study"))
        folder.path.mkdir()
        Plan(experiment, folder, lambda devices: 1).save()
    holder = source(Comparison(load("my study")))

    def after(action):
        _, verb, path, _, out, *options = shlex.split(action_words.command(action))
        assert (verb, out, set(options[::2])) == ("run", "my study", {"-b"})
        return experiment_at(path, options[1::2])

    def values(experiment, key):
        return [plain(x.settings.values[key]) for x in experiment.first_variants()]

    assert values(after(holder.with_steps(2)), "Training.steps") == [12, 24]
    assert values(after(holder.with_value("Mlp.leak", "0.2")), "Mlp.leak") == [0.2, 0.2]
    assert after(holder.with_value("Study.seeds", "9")).study.seeds == 9
    assert after(holder.with_value("Sweep.widen", "2")).sweeps["gp"].widen == 2
    sweeps = after(holder.tuned_alike()).sweeps.values()
    assert [(len(x.points()), RATE in x.ranges) for x in sweeps] == [(8, True)] * 2
