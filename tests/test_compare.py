"""`lipschitz compare`: from data and constraints to an ordinary experiment, and its study."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import cli, logs, write

import lipschitz
from lipschitz.checks import conformance
from lipschitz.commands.compare import command
from lipschitz.config.syntax import plain
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study.duration import Costs, first_of_each_cell

pytestmark = pytest.mark.slow

COSTS = Costs(setup=3, step=0.005, stage=0.3, run=2, evaluation=0.3, seed=3, search=5)
SMALL = ["Training.steps=3", "Sweep.trials=2", "Study.seeds=2", "Sweep.rungs=2"]
SMALL += ["Mlp.width=8", "Mlp.depth=1", "Training.xla=False", "Evaluation.samples=20"]
MINE = """
import tensorflow as tf

import lipschitz


class MyGP(lipschitz.Constraint):
    def __init__(self, weight=10.0):
        self.weight = self.hyperparameter(weight, search=(0.01, 30, "log"))

    def penalty(self, step):
        share = step.uniform("interpolation")
        between = step.fake + share * (step.real - step.fake)
        return self.weight * tf.square(step.gradient_norm(between) - 1)
"""


class OwnPenalty(lipschitz.GradientPenalty):
    def __init__(self, weight=1.0, other=1.0):
        super().__init__(weight)
        self.other = self.hyperparameter(other)


class Planned(Exception):
    pass


def options(bindings):
    return [word for binding in bindings for word in ("-b", binding)]


@pytest.fixture
def few_checks(monkeypatch):
    wanted = ["no coupling between examples"]
    monkeypatch.setattr(conformance, "CHECKS", {x: conformance.CHECKS[x] for x in wanted})


@pytest.fixture
def planned(monkeypatch, experiment_at):
    """Calls `compare` with known costs up to where it would run, and reads what it has written."""
    probes = []

    def probe(experiment, jobs):
        probes.append(experiment)
        return {variant.number: COSTS for variant in first_of_each_cell(experiment)}, 2

    def stop(experiment, *_, **__):
        raise Planned(experiment.path)

    def call(*arguments, **more):
        with pytest.raises(Planned) as found:
            lipschitz.compare(*arguments, **more)
        return experiment_at(found.value.args[0])

    monkeypatch.setattr(command, "probe", probe)
    monkeypatch.setattr(command, "run_experiment", stop)
    monkeypatch.setattr(conformance, "CHECKS", {})
    call.probes = probes
    return call


@pytest.fixture
def table():
    random = np.random.RandomState(0)
    columns = {name: random.normal(size=200).round(3) for name in "xyz"}
    frame = pd.DataFrame(columns | {"churn": random.choice(["yes", "no"], 200)})
    frame.to_csv("customers.csv", index=False)
    return frame


def values(experiment, arm="gp"):
    return next(x for x in experiment.variants if x.arm == arm).settings.values


def test_a_copy_of_gp_gets_its_trials_and_results_and_the_file_replays_the_study(
    few_checks, no_report, table
):
    write("code/mine.py", MINE)
    words = [
        "compare",
        "customers.csv",
        "--label",
        "churn",
        "--arms",
        "gp",
        "--with",
        "code/mine.py",
    ]
    done = cli(*words, *options(SMALL))
    assert done.returncode == 0, done
    assert done.stdout.index("Every check passed") < done.stdout.index("should end at")

    study = lipschitz.load("out/customers")
    results = study.results.rename(columns={"mine.MyGP.weight": "own"})
    gp, mine = (results[results["arm"] == arm].reset_index() for arm in ("gp", "my_gp"))
    assert len(gp) == 4
    assert gp["GradientPenalty.weight"].tolist() == mine["own"].tolist()
    assert gp["w1_debiased"].tolist() == mine["w1_debiased"].tolist()
    assert (study.manifest.focus, study.manifest.budget) == ("my_gp", 600)

    # A kill leaves some runs unfinished. Nothing that the clock decided is decided again.
    text = Path("out/customers/experiment.gin").read_text()
    for run in results["run"][[1, 6]]:
        shutil.rmtree(study.path / run)
    again = cli(*words, *options(SMALL))
    assert "Timing" not in again.stdout
    assert Path("out/customers/experiment.gin").read_text() == text
    assert str(Path.cwd()) not in text
    unbroken = lipschitz.run("out/customers/experiment.gin", out="unbroken")
    assert logs(lipschitz.load("out/customers")) == logs(unbroken)
    assert "8 done" in cli("run", "out/customers/experiment.gin", "--dry-run").stdout


@pytest.mark.parametrize(
    ("bindings", "tried"),
    [([], {"None", "DiffAugment"}), (["Training.augment = @Ada()"], {"Ada"})],
)
def test_augmentation_is_tuned_on_few_images_unless_it_is_bound(planned, bindings, tried):
    images = np.random.RandomState(0).randint(0, 256, (60, 20, 20), dtype=np.uint8)
    experiment = planned(images, bindings=bindings)
    assert {plain(x.settings.values["Training.augment"]) for x in experiment.variants} == tried


def test_a_constraint_that_fails_a_check_is_not_compared(few_checks):
    write("mine.py", MINE.replace("step.fake + share", "tf.reduce_mean(step.fake, 0) + share"))
    done = cli("compare", "swiss_roll", "--with", "mine.py", *options(SMALL))
    assert done.returncode == 2
    assert "my_gp, no coupling between examples" in done.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("shape", "critic"), [((2,), "Mlp"), ((30,), "Mlp"), ((8, 8), "Mlp"), ((20, 20, 3), "Dcgan")]
)
def test_the_networks_suit_the_data(planned, shape, critic):
    experiment = planned(np.random.RandomState(0).uniform(size=(100, *shape)))
    assert experiment.study.arms == ["clipping", "gp", "one_sided_gp"]
    assert plain(values(experiment)["Training.critic"]) == critic
    assert experiment.study.select_by == "w1_debiased"
    assert len({len(sweep.points()) for sweep in experiment.sweeps.values()}) == 1
    assert len(experiment.path.read_text().splitlines()) < 30


def test_bindings_override_its_choices(planned, table):
    write("more.gin", "Training.batch_size = 16")
    bindings = ["FileData.exclude = ['z']", "include 'more.gin'", "gp/GradientPenalty.weight = 2"]
    bindings += ["Study.title = 'Mine'", "Study.tuning_seeds = 2", "Sweep.trials = 5"]
    experiment = planned("customers.csv", ["gp", "r1"], bindings=bindings)
    assert values(experiment)["FileData.exclude"] == ["z"]
    assert values(experiment)["Training.batch_size"] == 16
    assert "GradientPenalty.weight" not in experiment.sweeps["gp"].ranges
    assert (experiment.study.title, experiment.study.tuning_seeds) == ("Mine", 2)
    assert experiment.sweeps["r1"].trials == 5
    assert plain(values(experiment, "r1")["Training.loss"]) == "NonSaturating"

    other = planned("digits", bindings=["include 'networks/dcgan.gin'", "Dcgan.width = 8"])
    assert values(other)["Dcgan.width"] == 8


def test_classes_and_objects_are_arms_and_a_frame_is_saved_beside_the_folder(planned, table):
    constraints = [lipschitz.WeightClipping, OwnPenalty(other=5)]
    experiment = planned(table, constraints, label="churn", out="study")
    assert (experiment.study.arms, experiment.study.focus) == (
        ["clipping", "own_penalty"],
        "own_penalty",
    )
    assert "main_OwnPenalty.OwnPenalty.weight" in experiment.sweeps["own_penalty"].ranges
    assert values(experiment, "own_penalty")["main_OwnPenalty.OwnPenalty.other"] == 5
    assert "main_OwnPenalty.OwnPenalty.other" not in experiment.sweeps["own_penalty"].ranges

    (saved,) = Path().glob("study.*.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(saved), table)
    assert values(experiment, "clipping")["FileData.label"] == "churn"
    planned(table, constraints, label="churn", out="study")
    assert len(planned.probes) == 1


def test_an_array_takes_a_class_for_each_example(planned, table):
    experiment = planned(table[["x", "y", "z"]].to_numpy(), label=table["churn"])
    experiment.load_data()
    (dataset,) = experiment.datasets.values()
    assert (dataset.space.shape, dataset.space.classes.values) == ((3,), ("no", "yes"))


def test_more_time_builds_on_the_plan_and_an_edit_is_never_lost(planned):
    def size(experiment):
        steps = values(experiment)["Training.steps"]
        return np.array([steps, experiment.sweeps["gp"].trials, experiment.study.seeds])

    first = planned("swiss_roll", time=300)
    more = planned("swiss_roll", time=3000)
    assert (size(more) > size(first)).all()
    assert (size(planned("swiss_roll")) == size(more)).all()  # with no time, it keeps its own
    assert len(planned.probes) == 2

    write(more.path, more.path.read_text() + "Mlp.width = 7\n")
    most = planned("out/swiss_roll", time=30000)
    assert values(most)["Mlp.width"] == 7
    assert (size(most) > size(more)).all()
    with pytest.raises(lipschitz.InputError, match=r"has been edited.*lipschitz run"):
        lipschitz.compare("swiss_roll")
    assert "Mlp.width = 7" in more.path.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_edit_that_was_saved_on_windows_keeps_its_letters(planned, encoding):
    path = planned("swiss_roll", time=300).path
    edited = path.read_text() + "Study.description = 'Für die Käufer in Köln'\n"
    path.write_text(edited, encoding, newline="\r\n")
    more = planned("out/swiss_roll", time=3000)
    assert (more.study.description, more.study.budget) == ("Für die Käufer in Köln", 3000)


@pytest.mark.parametrize("rivals", [[], ["r3gan", "gp"]])
def test_changed_code_is_checked_again_and_the_rivals_keep_their_plan(planned, monkeypatch, rivals):
    write("mine.py", MINE)
    before = planned("swiss_roll", [*rivals, "mine.py"]).variants[0].settings
    write("mine.py", MINE.replace("- 1)", "- 2)"))
    monkeypatch.setitem(globals(), "COSTS", dataclasses.replace(COSTS, step=0.9 * COSTS.step))
    assert planned("swiss_roll", [*rivals, "mine.py"]).variants[0].settings == before
    assert len(planned.probes) == 2


def test_the_default_folder_is_never_taken_from_a_study_of_other_data(planned, table):
    table.to_csv("customers.2024.csv", index=False)
    first = planned("customers.csv").path
    fake_study({"gp": [1, 2]}, path="out/digits")
    shutil.copy("out/digits/study.json", first.parent)
    before = first.read_text()
    for data in ("customers.2024.csv", "digits"):
        with pytest.raises(lipschitz.InputError, match="Choose a folder with --out"):
            planned(data)
    assert first.read_text() == before
    assert planned("customers.csv", ["gp"]).study.arms == ["gp"]
    assert "2024" in planned("customers.2024.csv", out="out/customers").path.read_text()


def test_an_edit_of_a_saved_class_is_never_lost(planned):
    module = planned("swiss_roll", [OwnPenalty]).path.with_name("main_OwnPenalty.py")
    write(module, module.read_text() + "# mine\n")
    with pytest.raises(lipschitz.InputError, match="main_OwnPenalty"):
        planned("swiss_roll", [OwnPenalty])
    assert module.read_text().endswith("# mine\n")


def test_a_range_for_one_arm_is_searched(planned):
    narrow = "gp/Sweep.ranges = {'GradientPenalty.weight': (0.001, 0.1, 'log')}"
    ranges = planned("swiss_roll", bindings=[narrow]).sweeps["gp"].ranges
    assert list(ranges["GradientPenalty.weight"]) == [0.001, 0.1, "log"]
    assert "Training.learning_rate" in ranges


def test_a_chain_is_an_arm_of_ones_own_whose_links_are_tuned(planned):
    chain = lipschitz.Chain([OwnPenalty(other=5), lipschitz.SpectralNormalization()])
    experiment = planned("swiss_roll", [chain])
    assert experiment.study.arms == ["clipping", "gp", "one_sided_gp", "own_chain"]
    assert experiment.study.focus == "own_chain"
    tuned = {key.rpartition(".")[2] for key in experiment.sweeps["own_chain"].ranges}
    assert tuned == {"weight", "scale", "learning_rate", "critic_learning_rate"}


def test_a_label_that_was_computed_from_a_column_does_not_replace_it(planned, table):
    experiment = planned(table, label=table["x"] > 0, out="study")
    saved = pd.read_parquet(next(Path().glob("study.*.parquet")))
    pd.testing.assert_frame_equal(saved, table.assign(x_label=table["x"] > 0))
    assert values(experiment)["FileData.label"] == "x_label"


def test_a_folder_that_was_killed_before_its_first_run_is_still_ours(planned):
    folder = planned("swiss_roll").path.parent
    assert StudyFolder.for_writing(folder).is_comparison()
    (folder / "experiment.gin").unlink()  # as if the kill came before its rename
    assert planned("swiss_roll").path.is_file()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["digit"], "Did you mean digits"),
        (["customer.csv"], "Did you mean customers.csv"),
        (["funnels"], "no shipped data set"),
        (["customers.csv", "--label", "chrun"], "Error: CWD/customers.csv has no column 'chrun'"),
        (["swiss_roll", "--label", "x"], "has no classes"),
        (["digits", "--arms", "gp,spectral"], "spectral_norm"),
        (["digits", "--arms", "gp,gp"], "Two arms would be called gp"),
        (["digits", "--with", "gone.py"], "gone.py is not a Python file"),
        (["digits", "--with", "empty.py"], "defines no subclass"),
        (["digits", "--with", "my-gp.py"], "Rename it"),
        (["digits", "--with", "broken.py"], "broken.py"),
        (["digits", "--with", "clash.py"], "a shipped class is called Dragan"),
        (["digits", "--time", "soon"], "--time cannot be 'soon'"),
        (["digits", "--time", "20s"], "Give it that with --time"),
        (["digits", "-b", "Study.arms = ['gp']"], "from --arms"),
        (["digits", "-b", "Mlp.widht = 3"], "-b Mlp.widht = 3: Mlp has no parameter"),
        (["digits", "--out", "."], "no part of a study"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(planned, table, words, cause):
    write("empty.py", "")
    write("my-gp.py", MINE)
    write("broken.py", "import lipschitz\n1 / 0")
    write("clash.py", MINE.replace("MyGP", "Dragan"))
    before = set(Path().iterdir())
    done = cli("compare", *words)
    assert done.returncode == 2
    assert cause.replace("CWD", str(Path.cwd())) in done.stderr
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("data", "more", "cause"),
    [
        (np.array(["a", "b"]), {}, "array of numbers"),
        (np.zeros((50, 2)), {"label": [1, 2]}, "one for each of 50"),
        (pd.DataFrame({"a": [1, "x"] * 30}), {}, "values of one type"),
        (pd.DataFrame({"a": range(60)}), {"label": "b"}, "has no column 'b'"),
        ("digits", {"constraints": [int]}, "no subclass"),
        ("digits", {"time": "10m"}, "number of seconds"),
    ],
)
def test_bad_arguments_from_python_leave_no_file(data, more, cause):
    with pytest.raises(lipschitz.InputError, match=cause):
        lipschitz.compare(data, out="study", **more)
    assert list(Path().iterdir()) == []
