"""An arm's settings, and those in which the arms differ."""

import collections
from typing import Any

from lipschitz.analysis.comparison import Comparison

RATES = ("Training.learning_rate", "Training.critic_learning_rate")
OPTIMIZER = "Training.optimizer"
LOSS = "Training.loss"
_CONSTRAINT = "Training.constraint"


def settings(study: Comparison, condition: str, arm: str) -> dict[str, Any]:
    """Returns what it takes to use an arm: its constraint's values, what was tuned, and its rates.

    The arm must have a result in the condition.
    """
    (planned,) = (x for x in study.manifest.arms if x.name == arm)
    stored = _stored(study, condition, arm)
    own = {key: x for key, x in planned.constraint.items() if key != _CONSTRAINT}
    constraint = _class_of(stored, _CONSTRAINT)
    for key, value in study.manifest.conditions[condition].items():
        binding = key.rpartition("/")[2]
        if _owner(binding) == constraint:
            own[binding] = stored.get(binding, value)
    training = {key: stored[key] for key in RATES if stored.get(key, "None") != "None"}
    if OPTIMIZER in stored:
        training = {OPTIMIZER: _class_of(stored, OPTIMIZER)} | training
    tuned = {key: x for key, x in study.chosen(condition, arm).items() if key not in training}
    return own | tuned | training


def differences(study: Comparison) -> list[str]:
    """Returns the settings, other than the constraint's, in which the arms differ."""

    def values(key: str, condition: str) -> set[str]:
        each = (x.differences | study.chosen(condition, x.name) for x in study.manifest.arms)
        return {repr(own[key]) for own in each if key in own}

    # A setting that only some arms tuned makes no difference if they chose the others' value.
    tuned = {key for run in study.manifest.runs for key in run.swept}
    return [
        key
        for key in dict.fromkeys(key for arm in study.manifest.arms for key in arm.differences)
        if key not in tuned or any(len(values(key, c)) > 1 for c in study.conditions)
    ]


def share_their_constraint(study: Comparison) -> bool:
    """Whether all arms are known to have one constraint, with the same fixed values."""
    first, *others = (arm.constraint for arm in study.manifest.arms)
    return _CONSTRAINT in first and all(constraint == first for constraint in others)


def belongs_to(study: Comparison, key: str, part: str) -> bool:
    """Whether a setting is a part of training, such as the optimizer, or one of its arguments."""
    classes = {_class_of(run.record.settings, part) for run in study.results.runs.values()}
    return key == part or _owner(key) in classes


def budgets(study: Comparison) -> dict[str, int]:
    """Returns the tuning runs of each arm that does not take another's values.

    Under successive halving, a trial counts by its share of the full length.
    """
    steps = collections.defaultdict(list)
    for run in study.manifest.runs:
        if run.phase == "tune":
            steps[run.arm].append(run.steps)
    is_halved = any(run.is_cut_short for run in study.manifest.runs)
    found = {}
    for arm in study.manifest.arms:
        if not arm.inherits:
            own = steps[arm.name]
            found[arm.name] = round(sum(own) / max(own)) if is_halved and own else len(own)
    return found


def are_tuned(study: Comparison) -> bool:
    """Whether every arm's rates come from a search: this study's, or one on which it builds."""
    if study.manifest.tuned_for is not None:
        return True
    swept = {(run.arm, key) for run in study.manifest.runs for key in run.swept}
    return all((arm.name, RATES[0]) in swept for arm in study.manifest.arms)


def at_an_edge(study: Comparison) -> list[tuple[str, str, str]]:
    """Returns the condition, the arm and the setting of each choice at an end of the values tried.

    A two-value grid is all edge. Zero is none, since few settings can go below it.
    """
    tried = collections.defaultdict(set)
    for run in study.manifest.runs:
        for key, value in run.swept.items():
            if type(value) in (int, float):
                tried[run.condition, run.arm, key].add(value)
    return [
        (condition, arm, key)
        for (condition, arm, key), values in tried.items()
        if len(values) > 1
        and study.chosen(condition, arm).get(key) in {min(values), max(values)} - {0}
    ]


def _stored(study: Comparison, condition: str, arm: str) -> dict[str, str]:
    return study.record(study.cell(condition, arm)["run"].iloc[0]).settings


def _class_of(stored: dict[str, str], key: str) -> str:
    return stored.get(key, "").strip("@()")


def _owner(key: str) -> str:
    return key.rpartition(".")[0]
