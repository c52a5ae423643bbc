"""Phrases that several kinds of answer share."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lipschitz.analysis import answer, contenders, pairs, recipes
from lipschitz.analysis.answers.choice import Choice
from lipschitz.analysis.answers.focus import Focus
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.analysis.verdicts import ArmPair
from lipschitz.reporting.document import number
from lipschitz.text import count, listing

_MOST_NAMES = 4
_MOST_SETTINGS = 2  # arms whose settings are spelt out


class Pronouns(NamedTuple):
    """Words for the arms that the answer is about."""

    they_beat: str
    them: str
    one: str
    none_is: str


def names(arms: Iterable[str], conjunction: str = "and") -> str:
    """Lists the first few arms."""
    return listing(arms, conjunction, most=_MOST_NAMES)


def pronouns(study: Comparison, arms: Sequence[str]) -> Pronouns:
    """Returns the words that stand for some arms, once the answer has named them."""
    if not isinstance(answer.find(study), Choice | Focus) and len(study.arms) > 1:
        return Pronouns("every arm beats", "every arm", "an arm", "No arm is")
    if len(arms) == 1:
        return Pronouns("it beats", "it", "it", "It is not")
    if isinstance(answer.find(study), Focus):
        both = f"both {listing(arms)}"
        neither = f"Neither {listing(arms, 'nor')} is"
        return Pronouns(f"{both} beat", both, f"at least one of {listing(arms)}", neither)
    if len(arms) == 2:
        return Pronouns("both beat", "both", "at least one", "Neither is")
    return Pronouns("each beats", "them all", "at least one", "None is")


def places(study: Comparison, total: int) -> str:
    """Returns "3 data sets", or "3 conditions" if the data alone does not tell them apart."""
    return count(total, "data set" if study.data_names else "condition")


def with_settings(study: Comparison, arms: Sequence[str]) -> str:
    """Returns "a (weight 3) or b (weight 5)", or says where the settings are if they are many."""
    texts = {}
    for arm in arms:
        own = [c for c in contenders.conditions(study) if arm in study.ranking(c)]
        texts[arm] = {brief(recipes.settings(study, condition, arm)) for condition in own}
    listed = names(arms, "or")
    distinct = set().union(*texts.values())
    if not any(distinct):
        return listed
    if len(distinct) == 1:
        return f"{listed} ({'each with ' if arms[1:] else ''}{distinct.pop()})"
    if len(arms) > _MOST_SETTINGS or any(len(own) > 1 for own in texts.values()):
        return f"{listed} (settings in the report's Table 2)"
    return listing((f"{arm} ({text})" if text else arm for arm, (text,) in texts.items()), "or")


def outlook(study: Comparison) -> str:
    """Returns a clause for an answer that no number of seeds would make firm, or else ""."""
    if answer.needs_more_data(study):
        return "; a firmer answer takes more data, not more seeds"
    return ""


def evidence(study: Comparison) -> str:
    """Returns "5 seeds", or "3 data sets and 5 seeds"."""
    seeds = count(study.runs["seed"].nunique(), "seed")
    total = len(contenders.conditions(study))
    return seeds if total == 1 else f"{places(study, total)} and {seeds}"


def range_of_medians(study: Comparison, arm: str) -> str:
    """Returns "from 1 (a condition) to 2 (another)", for an arm's lowest and highest median."""
    own = (c for c in contenders.conditions(study) if arm in study.ranking(c))
    medians = {condition: study.median(condition, arm) for condition in own}
    ordered = sorted(medians, key=medians.__getitem__)
    low, high = (f"{number(medians[c])} ({study.title(c)})" for c in (ordered[0], ordered[-1]))
    return f"from {low} to {high}"


def has_size(pair: ArmPair) -> bool:
    """A lead has none over several conditions, or if a run diverged."""
    return not pair.is_pooled and not pair.difference.has_diverged


def size(study: Comparison, pair: ArmPair) -> str:
    """Returns a lead with its interval."""
    value, *ends = pairs.lead(study, pair)
    return number(value, 2) + interval(ends)


def interval(ends: Iterable[float]) -> str:
    """Returns " (95% interval 1 to 2)", or "" if it has no ends."""
    low, high = ends
    if not math.isfinite(high - low):
        return ""
    return f" (95% interval {number(low, 2)} to {number(high, 2)})"
