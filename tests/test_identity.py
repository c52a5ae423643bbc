"""What makes a new run, what is only scored again, and what changes nothing."""

import dataclasses
from pathlib import Path
from typing import Annotated

import gin
import pytest
from helpers import TINY, doubt_of, write

from lipschitz import load
from lipschitz.analysis import doubts
from lipschitz.config import catalogue
from lipschitz.config.experiment import read_experiment
from lipschitz.effects import Neutral
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study import identity
from lipschitz.study.plan import Plan
from lipschitz.training.settings import Training


@pytest.fixture(autouse=True)
def _without_tracing(monkeypatch):
    """These plugins read no files, which is all that a trace would add to a hash."""
    monkeypatch.setattr("lipschitz.study.jobs.rehearse_own_code", lambda experiment: None)


def jobs(extra=""):
    with read_experiment(write("e.gin", TINY + extra)) as experiment:
        return Plan(experiment, StudyFolder(Path("out")), lambda devices: 1).confirming()


def first(extra="", arm="gp"):
    return next(job for job in jobs(extra) if job.planned.arm == arm)


def name(extra="", arm="gp"):
    return first(extra, arm).planned.run


def stamps(extra=""):
    return {scorer: scoring.stamp for scorer, scoring in first(extra).scorings.items()}


@pytest.mark.parametrize(
    "line",
    [
        "Training.steps = 99",
        "gp/Training.steps = 99",
        "gp/Training.log_every = 3",
        "gp/Training.devices = 'cpu:2'",
        "Adam.beta_1 = 0.5",
        "Training.average_warmup = False",
        "gp/GradientPenalty.weight = 10.0",
        "clipping/Mlp.width = 99",
        "Evaluation.batch_size = 7",
        "Study.select_by = 'modes_covered'",
        "Study.conditions = {'clipping/Training.learning_rate': [1]}",
    ],
)
def test_what_decides_no_result_is_in_neither_hash(line):
    assert (name(line), stamps(line)) == (name(), stamps())


def test_all_that_decides_the_weights_makes_a_new_run(monkeypatch):
    lines = ["", "Adam.beta_1 = 0.4", "Training.data = @SwissRoll()", "Study.seeds = [7]"]
    lines += ["Training.loss = @Hinge()", "Training.critic_warmup = @CriticWarmup()"]
    average = "Training.generator_average = 0.9\n"
    lines += [average, average + "Training.average_warmup = False"]
    digits = [name(line).rpartition("-")[2] for line in lines]
    monkeypatch.setattr(identity, "NUMERICS_REVISION", -1)
    assert len({*digits, name().rpartition("-")[2]}) == len(lines) + 1


def test_a_scoring_setting_changes_the_stamps_that_depend_on_it_and_no_runs_name():
    def changed(line):
        digits = "Training.data = @Digits()\n"
        assert name(digits + line) == name(digits)
        before, after = stamps(digits), stamps(digits + line)
        return {scorer for scorer in before if before[scorer] != after.get(scorer)}

    assert changed("Evaluation.features = None") == {"frechet_distance"}
    assert changed("Evaluation.samples = 21") == set(stamps("Training.data = @Digits()")) - {
        "lipschitz_lower",
        "lipschitz_exact",
        "dead_critic_share",
        "train_gap",
    }
    assert "lipschitz_lower" in changed("Evaluation.split = 'validation'")


@pytest.mark.parametrize(
    "conditions",
    [
        "[{'Mlp.depth': [1, 2]}, {'Mlp.width': [8, 9]}]",  # two of them come to the same
        "{'Training.steps': [1, 2], 'Evaluation.samples': [8, 9]}",
    ],
)
def test_every_condition_gets_folders_of_its_own(conditions):
    planned = jobs(f"Study.conditions = {conditions}")
    assert len({job.planned.run for job in planned}) == len(planned) == 16


def test_a_new_setting_with_a_neutral_value_is_one_field(monkeypatch):
    released = name()

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Later(Training):
        noise: Annotated[float, Neutral(0.0)] = 0.0

    monkeypatch.setitem(catalogue.SHIPPED, "Training", Later)
    monkeypatch.setattr(gin.config, "_REGISTRY", copy_of_registry())
    with gin.config.interactive_mode():
        gin.register("Training", module="lipschitz")(Later)
    assert "Training.noise = 0.0" in first().config
    assert name() == name("Training.noise = 0") == released != name("Training.noise = 0.1")


def copy_of_registry():
    copy = type(gin.config._REGISTRY)()
    for selector, entry in gin.config._REGISTRY.items():
        copy[selector] = entry
    return copy


CONSTRAINT = """
import gin
import lipschitz
from parts import SIZE

def scaled(weight):
    return weight * SIZE

@gin.configurable
class Mine(lipschitz.Constraint):
    '''{doc}'''
    def __init__(self, weight: float = 1.0):  # {doc}
        self.weight = scaled(weight)
"""
METRIC = """
import numpy as np

POWER_{name} = np.sqrt({power})

@gin.configurable
class {name}(lipschitz.Metric):
    name = "{name}"

    def __call__(self, real, generated):
        return scaled(np.abs(generated).mean()) ** POWER_{name}
"""
USE = "import mine\ngp/Training.constraint = @Mine()\n"


def plugin(doc="a", size=1, **metrics):
    texts = [METRIC.format(name=name, power=power) for name, power in metrics.items()]
    write("mine.py", CONSTRAINT.format(doc=doc) + "".join(texts))
    write("parts.py", f"SIZE = {size}")


def test_a_plugins_code_is_in_the_identity_of_its_own_arm_but_its_comments_are_not():
    def names(**options):
        plugin(**options)
        return name(USE), name(USE, "clipping")

    before, commented, changed = names(), names(doc="b"), names(size=2)
    assert before == commented
    assert (changed[0] == before[0], changed[1] == before[1]) == (False, True)


def test_a_metric_beside_a_constraint_counts_for_its_own_scores_alone():
    plugin()
    before = name(USE)
    plugin(A=1)
    one = first(USE + "Evaluation.metrics = [@A()]")
    plugin(A=1, B=1)
    two = first(USE + "Evaluation.metrics = [@B(), @A()]")
    plugin(A=2, B=1)
    edited = first(USE + "Evaluation.metrics = [@B(), @A()]")
    assert one.planned.run == two.planned.run == edited.planned.run == before
    assert one.scorings["A"].stamp == two.scorings["A"].stamp != edited.scorings["A"].stamp
    assert two.scorings["B"].stamp == edited.scorings["B"].stamp


@pytest.mark.parametrize(
    ("key", "counts"),
    [
        ("Training.steps", True),
        ("Mlp.width", True),
        ("Training.evaluate_every", False),
        ("Training.log_every", False),
    ],
)
def test_arms_are_said_to_differ_only_in_what_can_change_a_result(key, counts):
    with read_experiment(write("e.gin", f"{TINY}gp/{key} = 12")) as experiment:
        folder = StudyFolder(Path("out"))
        folder.path.mkdir()
        Plan(experiment, folder, lambda devices: 1).save()
    differences = doubt_of(load("out"), doubts.UnequalArms).settings
    assert ("Training.optimizer" in differences, key in differences) == (True, counts)
