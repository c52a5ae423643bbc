"""Reading gin files. Nothing here trains."""

import importlib
import re
import sys
from collections import Counter
from pathlib import Path

import gin
import pytest
from helpers import TINY, settings_of, write

from lipschitz import InputError, shipped_files
from lipschitz.config import catalogue, replay
from lipschitz.config.experiment import read_experiment
from lipschitz.config.study_settings import Sweep
from lipschitz.config.syntax import Reference, transform
from lipschitz.data.base import DataSource

LAST_LINE = TINY.count("\n") + 1


def parsed(*arguments):
    with read_experiment(*arguments) as experiment:
        return experiment


def read(extra="", *bindings):
    return parsed(write("e.gin", TINY + extra), bindings)


def value(experiment, arm, key):
    return settings_of(experiment, arm).values[key]


@pytest.fixture
def without_data(monkeypatch):
    for kind in catalogue.SHIPPED.values():
        if issubclass(kind, DataSource):
            monkeypatch.setattr(kind, "load", lambda self: pytest.fail("The data was loaded."))


@pytest.mark.parametrize("name", shipped_files.experiments())
def test_every_shipped_experiment_parses_and_replays(name, without_data, tmp_path):
    experiment = parsed(name)
    overriding = ("data/funnels.gin", "data/dirac.gin", "designs/")
    assert all(notice.startswith(overriding) for notice in experiment.notices)
    again = parsed(write("replay.gin", replay.study_file(experiment, tmp_path)))
    assert again.study == experiment.study
    for pair in zip(experiment.variants, again.variants, strict=True):
        first, second = (
            transform(variant.settings.values, lambda x: x.resolve() if isinstance(x, Path) else x)
            for variant in pair
        )
        assert first == second


@pytest.mark.parametrize("block", [x for x in shipped_files.blocks() if "designs/" not in x])
def test_every_shipped_block_parses_and_takes_effect(block, without_data):
    arm = Path(block).stem if block.startswith("constraints/") else "gp"
    text = f"include 'constraints/gp.gin'\ninclude '{block}'\nStudy.arms = ['{arm}']"
    experiment = parsed(write("e.gin", text))
    own = [b for b in experiment.bindings if str(b.origin).startswith(block)]
    study = {f"Study.{name}": value for name, value in vars(experiment.study).items()}
    values = settings_of(experiment, arm).values | study
    assert own
    assert all(values[binding.key] == binding.value for binding in own)
    assert shipped_files.summary(shipped_files.blocks()[block]).endswith(".")


@pytest.mark.parametrize(
    ("name", "updates"),
    [
        ("league_digits", 24_000),
        ("league_one_recipe", 24_000),
        ("league_gaussians", 72_000),
        ("league_adult", 24_000),
    ],
)
def test_the_league_gives_every_arm_the_same_budget(name, updates, without_data):
    variants = parsed(name).variants
    assert Counter(Counter(variant.arm for variant in variants).values()) == {18: 9}
    budgets = (variant.settings.values for variant in variants)
    assert {x["Training.steps"] * (x["Training.critic_steps"] + 1) for x in budgets} == {updates}


def test_with_one_recipe_the_arms_differ_only_in_their_constraint(without_data):
    settings = {x.arm: x.settings for x in parsed("league_one_recipe").variants}
    own_recipe = {x.arm: x.settings for x in parsed("league_digits").variants}

    def besides_constraint(arm):
        constraint = arm.part("Training.constraint")
        return {key: value for key, value in arm.values.items() if key not in constraint}

    assert list(settings) == list(own_recipe)
    for arm, own in own_recipe.items():
        assert settings[arm].part("Training.constraint") == own.part("Training.constraint")
        assert besides_constraint(settings[arm]) == besides_constraint(own_recipe["clipping"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Training.stepz = 5", "Did you mean Training.steps?"),
        ("Training.seeds = 5", "Did you mean Study.seeds?"),
        ("Trainning.steps = 5", "Did you mean Training?"),
        ("Training.data = @Digit()", "Did you mean Digits?"),
        ("include 'data/digit.gin'", "Did you mean data/digits.gin?"),
        ("include 'e.gin'", "includes itself"),
        ("gpp/Training.steps = 5", "The scope gpp is no arm of this study. Did you mean gp?"),
        ("new/Training.constraint = @Constraint()", "must be added to Study.arms"),
        ("gp/Study.seeds = 5", "holds for the whole study"),
        ("Training.critic = @critic/Mlp()", "Scopes are for arms only"),
        ("Training.steps = '5'", "Give a whole number"),
        ("Training.steps = 5.5", "Give a whole number"),
        ("Training.steps = True", "Give a whole number"),
        ("Training.steps = 0", "cannot be 0. Use 1 or more"),
        ("Training.learning_rate = 0", "above 0"),
        ("Training.learning_rate = 1e999", "above 0"),
        ("Training.precision = 'float16'", "Did you mean 'bfloat16'?"),
        ("Training.devices = 'cpu:0'", "'cpu:N' for N replicas"),
        ("Training.devices = cpu", "straight quotes"),
        ("Training.steps = [1, 2", "bracket must be closed"),
        ("gp/Training.constraint = @Mlp()", "a subclass of Constraint"),
        ("gp/GradientPenalty.weight = -1", "GradientPenalty.weight cannot be -1.0"),
        ("gp/WeightClipping.limit = 1", "the arm gp does not use WeightClipping"),
        ("OneSidedGradientPenalty.weight = 1", "no arm uses OneSidedGradientPenalty"),
        ("steps = 5", "Did you mean Training.steps?"),
        ("Training.steps = %STEPS", "%STEPS has no value"),
        ("Study.arms = 'gp'", "Give a list"),
        ("Study.arms = []", "is empty"),
        ("Study.arms = ['gp', 'gp']", "same value twice"),
        ("Study.arms = ['../gp']", "cannot name an arm"),
        ("Study.arms = ['gp', 'cliping']", "Did you mean clipping?"),
        ("Study.seeds = 0", "Use 1 or more"),
        ("Study.seeds = [-1]", "must lie from 0"),
        ("Study.seeds = 90000", "the limit is 100,000"),
        ("Study.tuning_seeds = [1]", "both tune and confirm"),
        ("Study.select_by = 'critic_loss'", "cannot be 'critic_loss'"),
        ("Study.conditions = {'Mlp.dept': [1]}", "Did you mean Mlp.depth?"),
        ("Study.conditions = {'Mlp.depth': []}", "is empty"),
        ("Study.conditions = {'Mlp.depth': [1, 1]}", "same value twice"),
        ("Study.conditions = {'Mlp.depth': [1, -1]}", "Mlp.depth cannot be -1"),
        ("Study.conditions = {'SGD.momentum': [0, 0.5]}", "No arm uses SGD"),
        ("gp/Sweep.grid = {}", "is empty"),
        ("gp/Sweep.grid = {'GradientPenalty.weight': [1, 'a']}", "Give a number"),
        ("Sweep.grid = {'GradientPenalty.weight': [1, 2]}", "clipping does not use"),
        ("gp/Sweep.ranges = {'GradientPenalty.weight': (0, 1, 'log')}", "with low above 0"),
        ("import no_such_module", "There is no no_such_module.py"),
    ],
)
def test_bad_input_names_the_file_the_line_and_the_fix(line, message):
    with pytest.raises(
        InputError, match=f"(?s)^e.gin:{LAST_LINE}: .*{re.escape(message)}"
    ) as error:
        read(line)
    assert len(str(error.value).splitlines()) <= 3


def test_a_bad_command_line_binding_is_quoted():
    with pytest.raises(InputError, match=r"^-b Training.steps=0: "):
        read("", "Training.steps=0")


def test_a_later_file_or_the_command_line_overrides_a_scoped_binding():
    for experiment in (read("GradientPenalty.weight = 3"), read("", "GradientPenalty.weight = 3")):
        assert value(experiment, "gp", "GradientPenalty.weight") == 3
        assert "replaces gp/GradientPenalty.weight = 10" in experiment.notices[0]


def test_within_a_file_the_scoped_binding_holds_and_the_user_is_told():
    experiment = read("gp/Mlp.width = 5\nMlp.width = 7")
    assert [value(experiment, arm, "Mlp.width") for arm in ("gp", "clipping")] == [5, 7]
    assert "the arm gp keeps gp/Mlp.width = 5" in experiment.notices[0]


def test_a_line_that_a_later_block_overrides_for_one_arm_is_announced():
    notices = parsed(write("e.gin", f"Training.learning_rate = 0.5\n{TINY}")).notices
    assert notices[0].startswith("e.gin:1 is overridden for the arm clipping")


def test_what_a_known_pair_has_no_use_for_is_announced_and_cannot_be_varied():
    pair = "Training.data = @PointMasses()\n"
    (notice,) = read(pair).notices  # for Evaluation.samples
    assert "has no effect: on a known pair" in notice
    for grid in ("Sweep.grid", "Study.conditions"):
        with pytest.raises(InputError, match=r"e\.gin:\d+: .* Training\.critic_steps would change"):
            read(f"{pair}{grid} = {{'Training.critic_steps': [1, 2]}}")


def test_trials_need_ranges():
    with pytest.raises(InputError, match=r"Sweep\.ranges"):
        read("Sweep.trials = 3")
    assert not read("Sweep.trials = 3\ngp/Sweep.ranges = {'Mlp.leak': (0, 0.5)}").notices


def test_a_binding_that_a_sweep_on_the_command_line_overrules_is_announced():
    experiment = read(
        "gp/GradientPenalty.weight = 2", "gp/Sweep.grid = {'GradientPenalty.weight': [1]}"
    )
    assert experiment.notices == [
        f"e.gin:{LAST_LINE} has no effect: a sweep or a condition sets it."
    ]


def test_arms_can_be_narrowed_from_the_command_line():
    experiment = read("clipping/Mlp.width = 3", "Study.arms = ['gp']")
    assert experiment.notices == ["clipping is not in Study.arms, and does not run."]


def test_includes_are_found_beside_the_file_first_whatever_the_working_folder(
    monkeypatch, tmp_path
):
    (tmp_path / "data").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    write("mine/data/eight_gaussians.gin", "Training.data = @SwissRoll")
    experiment = parsed(write("mine/e.gin", TINY))
    assert value(experiment, "gp", "Training.data") == Reference("SwissRoll", call=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_from_other_editors(encoding, newline):
    Path("e.gin").write_bytes(
        (TINY + "Study.title = 'Café'").replace("\n", newline).encode(encoding)
    )
    assert parsed("e.gin").study.title == "Café"


def test_the_callers_own_gin_bindings_survive():
    @gin.configurable("callers_function")
    def function(number=0):
        return number

    gin.bind_parameter("callers_function.number", 4)
    read()
    assert function() == 4


def test_trial_k_does_not_depend_on_the_number_of_trials():
    ranges = {"a": [0.01, 100, "log"], "b": [0, 3]}
    few, many = (Sweep(ranges=ranges, trials=trials).points() for trials in (3, 9))
    assert few == many[:3] == [{"a": 1, "b": 1}, {"a": 0.1, "b": 2}, {"a": 10, "b": 0.3333}]


def test_a_range_of_whole_numbers_is_rounded():
    experiment = read("gp/Sweep.ranges = {'Mlp.width': (4, 64, 'log')}\nSweep.trials = 3")
    points = [variant.point for variant in experiment.variants if variant.arm == "gp"]
    assert points == [{"Mlp.width": 16}, {"Mlp.width": 8}, {"Mlp.width": 32}]


def test_the_gin_names_are_those_that_were_released_and_no_others():
    names = """
        Study Sweep Training Evaluation Constraint GradientPenalty OneSidedGradientPenalty
        WeightClipping R1 R2 Dragan AdaptiveGradientPenalty SpectralNormalization
        GradientNormalization BjorckGroupSort Chain Wasserstein Hinge NonSaturating PointMasses
        Funnels Blurred KerasFiles Digits EightGaussians TwentyFiveGaussians SwissRoll FashionMnist
        FileData RandomFeatures ModelFeatures Dcgan ResNet Mlp Adam RMSProp SGD LinearDecay
        CriticWarmup Aggregation ScaledMeanMetric MeanMetric ScaledSum LocalMean ScaledLocalMean
        LocalMeanOverBatch PenaltyLocalMean SharedNoise LocalBatchNorm
        Relativistic R1R2 Dirac DiracNetworks Pretrained AlmostOrthogonal
        MaxGradientPenalty BalancedConsistency LeCam DiffAugment Ada
    """
    assert set(catalogue.SHIPPED) == set(names.split())


def test_a_plugin_leaves_python_and_gin_as_they_were(monkeypatch, tmp_path):
    def plugin(size):
        write("edited.py", f"import gin\nSIZE = {size}\n@gin.configurable\ndef unit(n=1): pass")

    plugin(1)
    before = list(sys.meta_path), list(sys.path)
    read("import edited")
    assert (sys.meta_path, sys.path, "edited" in sys.modules) == (*before, False)
    with pytest.raises(InputError, match="Nothing is called unit"):
        read("unit.n = 2")

    plugin(22)
    monkeypatch.syspath_prepend(tmp_path)
    imported = importlib.import_module("edited")
    assert imported.SIZE == 22
    plugin(333)
    with read_experiment(write("e.gin", TINY + "import edited")):
        assert sys.modules["edited"].SIZE == 333
    assert sys.modules.pop("edited") is imported
    assert catalogue.replace_registrations(["edited"], {})["edited.unit"].wrapper is imported.unit


def test_a_broken_plugin_is_refused_at_its_own_line():
    write("mine.py", "import gin\n1 / 0")
    with pytest.raises(InputError, match=r"mine.py:2: Importing mine failed. ZeroDivisionError"):
        read("import mine")


def weight_of(experiment):
    return settings_of(experiment, "gp").values["GradientPenalty.weight"]


@pytest.mark.parametrize(
    "lines",
    [
        "import named\ngp/GradientPenalty.weight = %named.WEIGHT",
        "import named\ngp/GradientPenalty.weight = %WEIGHT",
        "WEIGHT/gin.macro.value = 3\ngp/GradientPenalty.weight = %WEIGHT",
        "strong/WEIGHT = 3\ngp/GradientPenalty.weight = %strong/WEIGHT",
    ],
)
def test_gins_constants_and_longer_macro_names_are_read(lines, experiment_at):
    write("named.py", "import gin\ngin.constant('named.WEIGHT', 3)")
    assert weight_of(experiment_at(write("e.gin", TINY + lines))) == 3


@pytest.mark.parametrize(
    ("lines", "binding"),
    [
        ("gp/GradientPenalty.weight = %gin.REQUIRED", "gp/GradientPenalty.weight = 3"),
        ("W = %gin.REQUIRED\ngp/GradientPenalty.weight = %W", "W = 3"),
    ],
)
def test_what_is_required_must_be_bound(lines, binding, experiment_at):
    write("e.gin", TINY + lines)
    assert weight_of(experiment_at("e.gin", [binding])) == 3
    with pytest.raises(InputError, match=r"e.gin:\d: .* is required. Bind it"):
        experiment_at("e.gin")
