"""The words for how the arm under study stands to its rivals."""

import math

from lipschitz.analysis import pairs
from lipschitz.analysis.answers.focus import Focus
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.verdicts import ArmPair
from lipschitz.reporting.answer_words import phrases
from lipschitz.reporting.document import number
from lipschitz.text import listing


def sentences(study: Comparison, found: Focus) -> list[str]:
    """Returns how the arm stands to its rivals, and by how much."""
    return [_standing(study, found), _win_and_loss(study, found)]


def _standing(study: Comparison, found: Focus) -> str:
    if not found.is_usable:
        return f"Do not use {found.arm}: it copies the training set, or has no score on most seeds."
    relations = {
        "worse than": phrases.names(found.worse_than),
        "better than": phrases.names(found.better_than),
        "equivalent to": phrases.names(found.equivalent_to),
        "not shown to differ from": phrases.names(found.level_with, "or"),
    }
    standing = listing(f"{words} {names}" for words, names in relations.items() if names)
    if not standing:
        return f"The arm {found.arm} has no fair rival, since the others copy or mostly diverge."
    advised = phrases.with_settings(study, [found.advised])
    if found.advised == found.arm:
        return f"Use {advised}: it is {standing}{_cost(found)}."
    if found.worse_than:
        advice = f"use {advised}"
    elif len(found.level_with) + len(found.equivalent_to) > 1:
        advice = f"keep to a rival such as {advised}"
    else:
        advice = f"keep to {advised}"
    return f"The arm {found.arm} is {standing}{_cost(found)}, so {advice}."


def _cost(found: Focus) -> str:
    if math.isnan(found.time):
        return ""
    if not found.time_differs:
        return f", and neither it nor {found.rival} clearly trains faster"
    return f", and takes {number(found.time, 2)} times as long to train as {found.rival}"


def _win_and_loss(study: Comparison, found: Focus) -> str:
    unsure = [pair for pair in (found.win, found.loss) if pair and not pair.interval[0] > 0]

    def described(pair: ArmPair, preposition: str, rival: str) -> str:
        size = f"{phrases.size(study, pair)} " if phrases.has_size(pair) else ""
        where = f" on {study.title(pair.conditions[0])}" if len(study.conditions) > 1 else ""
        noise = ", which may be noise" if pair in unsure and len(unsure) == 1 else ""
        return f"{size}{preposition} {rival}{where}{noise}"

    which = "mean" if len(pairs.verdicts(study).pairs) == 1 else "largest"
    parts = []
    if found.win:
        parts.append(f"{which} win is {described(found.win, 'over', found.win.other)}")
    if found.loss:
        parts.append(f"{which} loss is {described(found.loss, 'to', found.loss.leader)}")
    if len(unsure) == 2:
        both = f"{found.arm}'s {' and its '.join(parts)}, but both may be noise"
    elif parts:
        both = f"{found.arm}'s {'; its '.join(parts)}"
    else:
        both = f"{found.arm} is neither ahead nor behind"
    return (
        f"In {study.measure.label} over {phrases.evidence(study)}, {both}{phrases.outlook(study)}."
    )
