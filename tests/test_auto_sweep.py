"""`Sweep.auto` searches what each constraint declares."""

import pytest
from helpers import write

from lipschitz import shipped_files
from lipschitz.config import replay
from lipschitz.config.syntax import Reference, plain
from lipschitz.errors import InputError

RATES = {
    "Training.learning_rate": [2e-4, 1e-2, "log"],
    "Training.critic_learning_rate": [2e-4, 1e-2, "log"],
}
SHIPPED = """
include 'constraints/clipping.gin'
include 'constraints/gp.gin'
Study.arms = ['clipping', 'gp']
Sweep.auto = True
Sweep.trials = 3
"""
OWN = """
import mine
Study.arms = ['mine']
Training.constraint = @Mine()
Sweep.auto = True
"""
ARMS = [name[12:-4] for name in shipped_files.blocks() if name.startswith("constraints/")]


def own(experiment_at, body, more=""):
    write(
        "mine.py",
        f"""
        import lipschitz

        class Mine(lipschitz.Constraint):
            {more}
            def __init__(self, weight=3.0, other=1.0):
                {body}
        """,
    )
    return experiment_at(write("e.gin", OWN))


def test_it_searches_the_declared_range_and_both_rates(experiment_at):
    experiment = experiment_at(write("e.gin", SHIPPED))
    assert experiment.sweeps["gp"].ranges == {"GradientPenalty.weight": [0.01, 30, "log"]} | RATES
    # Halton's first point is (1/2, 1/3, 1/5).
    assert experiment.sweeps["clipping"].points()[0] == {
        "WeightClipping.limit": 0.05,
        "Training.learning_rate": pytest.approx(2e-4 * 50 ** (1 / 3), 1e-3),
        "Training.critic_learning_rate": pytest.approx(2e-4 * 50 ** (1 / 5), 1e-3),
    }
    assert experiment.notices == []


@pytest.mark.parametrize(
    ("body", "ranges"),
    [
        ("self.weight = self.hyperparameter(weight)", {"mine.Mine.weight": [0.1, 90, "log"]}),
        ("self.factor = self.hyperparameter(weight)", {"mine.Mine.weight": [0.1, 90, "log"]}),
        ("self.other = self.hyperparameter(other, search=(0, 2))", {"mine.Mine.other": [0, 2]}),
        ("self.weight = self.hyperparameter(weight, search=False)", {}),
    ],
)
def test_a_constraint_of_ones_own_declares_its_range(experiment_at, body, ranges):
    assert own(experiment_at, body).sweeps["mine"].ranges == ranges | RATES


def test_an_undeclared_argument_is_not_tuned_and_a_note_says_so(experiment_at):
    experiment = own(experiment_at, "self.weight = weight")
    assert experiment.sweeps["mine"].ranges == RATES
    assert "Mine declares no hyperparameter" in experiment.notices[0]


@pytest.mark.parametrize(
    ("body", "more", "cause"),
    [
        ("self.weight = self.hyperparameter(weight, search=(3, 1))", "", "mine.py.*range of"),
        ("self.weight = self.hyperparameter(weight, search=(0, 1, 'log'))", "", "above 0"),
        ("self.weight = self.hyperparameter(0 * weight)", "", "no range follows"),
        ("pass", "published_optimizer = 'Adagrad'", "published_optimizer.*Adagrad"),
        ("pass", "published_loss = lipschitz.Wasserstein", "published_loss.*in quotes"),
    ],
)
def test_a_bad_declaration_is_named(experiment_at, body, more, cause):
    with pytest.raises(InputError, match=cause):
        own(experiment_at, body, more)


def test_the_published_recipe_holds_unless_the_experiment_has_its_own(experiment_at):
    recipe = "published_optimizer = 'SGD'; published_loss = 'Hinge'"
    values = own(experiment_at, "pass", recipe).variants[0].settings.values
    assert values["Training.optimizer"] == Reference("SGD")
    assert values["Training.loss"] == Reference("Hinge")
    bound = experiment_at("e.gin", ["Training.loss = @NonSaturating()"])
    assert bound.variants[0].settings.values["Training.loss"] == Reference("NonSaturating")


def test_each_block_has_the_recipe_that_its_constraint_declares(experiment_at):
    lines = [f"include 'constraints/{arm}.gin'" for arm in ARMS]
    experiment = experiment_at(write("e.gin", "\n".join([*lines, f"Study.arms = {ARMS}"])))
    for variant in experiment.variants:
        with variant.settings.applied() as (training, _):
            values = variant.settings.values
            if plain(values["Training.constraint"]) == "Chain":  # which has no paper of its own
                continue
            assert plain(values["Training.optimizer"]) == training.constraint.published_optimizer
            assert plain(values["Training.loss"]) == training.constraint.published_loss


def test_every_shipped_constraint_has_something_to_tune(experiment_at):
    lines = [f"include 'constraints/{arm}.gin'" for arm in ARMS]
    lines += [f"Study.arms = {ARMS}", "Sweep.auto = True", "Sweep.trials = 1"]
    sweeps = experiment_at(write("e.gin", "\n".join(lines))).sweeps
    own_ranges = {arm: sweep.ranges.keys() - RATES.keys() for arm, sweep in sweeps.items()}
    assert [arm for arm, keys in own_ranges.items() if not keys] == ["unconstrained"]
    assert own_ranges["chain"] == {"SpectralNormalization.scale", "R1.weight"}


@pytest.mark.parametrize("where", ["file", "command line"])
def test_a_value_that_the_user_binds_is_not_tuned(experiment_at, where):
    line = "gp/GradientPenalty.weight = 2"
    if where == "file":
        experiment = experiment_at(write("e.gin", SHIPPED + line))
    else:
        experiment = experiment_at(write("e.gin", SHIPPED), [line])
    assert experiment.sweeps["gp"].ranges == RATES
    assert experiment.variants[-1].settings.values["GradientPenalty.weight"] == 2
    assert any("fixes GradientPenalty.weight" in notice for notice in experiment.notices)


def test_written_ranges_and_grids_replace_the_declared_ones(experiment_at):
    more = """
    gp/Sweep.ranges = {'GradientPenalty.weight': (1, 2), 'Adam.beta_1': (0, 0.5)}
    gp/Sweep.grid = {'Training.learning_rate': [1e-3]}
    """
    ranges = experiment_at(write("e.gin", SHIPPED + more.replace("    ", ""))).sweeps["gp"].ranges
    assert list(ranges) == [
        "GradientPenalty.weight",
        "Training.critic_learning_rate",
        "Adam.beta_1",
    ]
    assert list(ranges["GradientPenalty.weight"]) == [1, 2]


def test_the_replay_has_the_same_trials_and_needs_no_declaration(experiment_at, tmp_path):
    experiment = experiment_at(write("e.gin", SHIPPED))
    text = replay.study_file(experiment, tmp_path)
    again = experiment_at(write("again.gin", text))
    assert "Sweep.auto" not in text
    assert [x.settings for x in again.variants] == [x.settings for x in experiment.variants]


@pytest.mark.parametrize(("name", "trials"), [("league_digits", 18), ("quickstart_tuning", 64)])
def test_shipped_searches_give_each_arm_as_many_trials(experiment_at, name, trials):
    assert {len(sweep.points()) for sweep in experiment_at(name).sweeps.values()} == {trials}
