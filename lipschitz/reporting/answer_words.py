"""The answer in three sentences: what to use, how sure that is, and how a simple model does."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lipschitz.analysis import answer, doubts, estimates, pairs, recipes
from lipschitz.analysis.answer import (
    Aggregation,
    Choice,
    DifferentData,
    Focus,
    NoResults,
    NothingToCompare,
    SimpleModel,
)
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.analysis.trials import unchosen
from lipschitz.analysis.verdicts import ArmPair
from lipschitz.reporting.document import number
from lipschitz.store.baselines import MIXTURE
from lipschitz.text import count, listing, short

_MOST_NAMES = 4
_MOST_SETTINGS = 2  # arms whose settings are spelt out

_names = functools.partial(listing, most=_MOST_NAMES)


class _Pronouns(NamedTuple):
    """Words for the arms that the answer is about."""

    they_beat: str
    them: str
    one: str
    none_is: str


def _pronouns(study: Comparison, arms: Sequence[str]) -> _Pronouns:
    if not isinstance(answer.find(study), Choice | Focus) and len(study.arms) > 1:
        return _Pronouns("every arm beats", "every arm", "an arm", "No arm is")
    if len(arms) == 1:
        return _Pronouns("it beats", "it", "it", "It is not")
    if isinstance(answer.find(study), Focus):
        both = f"both {listing(arms)}"
        neither = f"Neither {listing(arms, 'nor')} is"
        return _Pronouns(f"{both} beat", both, f"at least one of {listing(arms)}", neither)
    if len(arms) == 2:
        return _Pronouns("both beat", "both", "at least one", "Neither is")
    return _Pronouns("each beats", "them all", "at least one", "None is")


def _opening(words: str) -> str:
    """Begins a sentence, and leaves the names in it as they are."""
    return words[0].upper() + words[1:]


def sentences(study: Comparison) -> list[str]:
    """Returns at most three."""
    first, *rest = _sentences(study)
    if len(study.runs) and doubts.Unfinished.find(study):
        first = f"Answer so far: {first}"
    return [first, *rest]


def _sentences(study: Comparison) -> list[str]:
    match found := answer.find(study):
        case NoResults():
            return [_no_results(study, found)]
        case DifferentData():
            return _different_data(found)
        case NothingToCompare():
            opening = _nothing_to_compare(study, found)
        case Choice():
            opening = [_what_to_use(study, found), _how_sure(study, found)]
        case Focus():
            opening = [_standing_of_focus(study, found), _win_and_loss(study, found)]
        case Aggregation():
            opening = _aggregation(found)
    simple = answer.simple_model(study)
    return [*opening, _simple_model(study, simple)] if simple else opening


def places(study: Comparison, total: int) -> str:
    """Returns "3 data sets", or "3 conditions" if the data alone does not tell them apart."""
    return count(total, "data set" if study.data_names else "condition")


def _no_results(study: Comparison, found: NoResults) -> str:
    if not found.is_final:
        return "No run that is compared has ended yet, so there is no answer."
    return f"{_nothing_chosen(study)}, so there is no answer."


def _nothing_chosen(study: Comparison) -> str:
    arms = _names(dict.fromkeys(cell.arm for cell in unchosen(study)))
    return f"Every whole trial of {arms} diverged, copies or has no score"


def _different_data(found: DifferentData) -> list[str]:
    arms = " and ".join(f"({_names(group)})" if group[1:] else group[0] for group in found.groups)
    return [
        f"The arms {arms} trained on different data, so there is no verdict between them.",
        "To try several data sets, give every arm each of them with Study.conditions.",
    ]


def _nothing_to_compare(study: Comparison, found: NothingToCompare) -> list[str]:
    if len(found.arms) > 1:
        return ["No condition has results of two arms, so there is nothing to compare."]
    (arm,) = found.arms
    opening = f"Only {_with_settings(study, [arm])} has results, so no arms are compared."
    if len(study.arms) == 1:
        opening = f"The study's one arm is {_with_settings(study, [arm])}, so no arms are compared."
    if unchosen(study):
        opening = f"{_nothing_chosen(study)}, so only {_with_settings(study, [arm])} has results."
    conditions = answer.conditions(study)
    scores = {condition: estimates.score(study, condition, arm) for condition in conditions}
    label = study.measure.label
    if len(conditions) > 1:
        ordered = sorted(conditions, key=lambda condition: scores[condition].value)
        low, high = (
            f"{number(scores[c].value)} ({study.title(c)})" for c in (ordered[0], ordered[-1])
        )
        return [opening, f"Its {label} runs from {low} to {high}."]
    value, *ends = scores[conditions[0]]
    if not math.isfinite(value):
        return [opening, f"Too many of its runs diverged or have no score to give its {label}."]
    return [opening, f"Its {label} is {number(value)}{_interval(ends)}."]


def _with_settings(study: Comparison, arms: Sequence[str]) -> str:
    """Returns "a (weight 3) or b (weight 5)", or says where the settings are if they are many."""
    texts = {}
    for arm in arms:
        own = [
            condition for condition in answer.conditions(study) if arm in study.ranking(condition)
        ]
        texts[arm] = {brief(recipes.settings(study, condition, arm)) for condition in own}
    names = _names(arms, "or")
    distinct = set().union(*texts.values())
    if not any(distinct):
        return names
    if len(distinct) == 1:
        return f"{names} ({'each with ' if arms[1:] else ''}{distinct.pop()})"
    if len(arms) > _MOST_SETTINGS or any(len(own) > 1 for own in texts.values()):
        return f"{names} (settings in the report's Table 2)"
    return listing((f"{arm} ({text})" if text else arm for arm, (text,) in texts.items()), "or")


def _what_to_use(study: Comparison, found: Choice) -> str:
    if not found.arms:
        return "Use none of these arms."
    simple = answer.simple_model(study)
    use = "For a GAN, use" if simple and len(simple.lost) == len(simple.baselines) else "Use"
    if found.is_decided and found.level and len(found.arms) == 1:
        return f"{use} {_with_settings(study, found.arms)}, though it is not shown to be the best."
    if found.is_decided or found.are_equivalent or len(found.arms) == 1:
        return f"{use} {_with_settings(study, found.arms)}."
    if found.winners:
        each = (f"{arm} for {study.title(c)}" for c, arm in found.winners.items())
        return f"No arm is shown to be the best overall, but {use.lower()} {listing(each, most=3)}."
    any_one = "either" if len(found.arms) == 2 else "any"
    arms = _with_settings(study, found.arms)
    return f"These runs give no reason to prefer {arms}, so {any_one} will do for now."


def _how_sure(study: Comparison, found: Choice) -> str:
    if not found.arms:
        return "Each one copies the training set, or has no score on most seeds."
    if not found.is_decided and len(found.arms) == 1:
        return "It is the only arm that has a score on most seeds and does not copy its data."
    if found.is_decided:
        return f"Over {_evidence(study)}, {_wins(study, found)}{_reservation(study, found)}."
    label = study.measure.label
    if found.are_equivalent:
        margin = short(study.manifest.margin)
        return (
            f"Over {_evidence(study)}, they are shown to differ by less than {margin} in {label}."
        )
    if not found.lead or found.lead.difference.seeds < 2:
        return "It takes several shared seeds to tell a lead from noise."
    if not _has_size(found.lead):
        return f"Over {_evidence(study)} together, no difference in {label} is more than noise."
    return (
        f"Over {_evidence(study)}, even their largest difference in {label} may be noise: "
        f"{_size(study, found.lead)}{_outlook(study)}."
    )


def _outlook(study: Comparison) -> str:
    return (
        "; a firmer answer takes more data, not more seeds" if answer.needs_more_data(study) else ""
    )


def _evidence(study: Comparison) -> str:
    seeds = count(study.runs["seed"].nunique(), "seed")
    total = len(answer.conditions(study))
    return seeds if total == 1 else f"{places(study, total)} and {seeds}"


def _wins(study: Comparison, found: Choice) -> str:
    subject = _pronouns(study, found.arms).they_beat
    if not found.lead:
        return f"{subject} another arm"
    wins = f"{subject} {_names(found.beaten)}"
    label = study.measure.label
    if found.lead.is_pooled and not found.upsets:
        return f"{wins} in {label}, without a loss to any arm anywhere"
    if not _has_size(found.lead):
        return f"{wins} in {label}"
    size = _size(study, found.lead)
    if len(found.arms) == len(found.beaten) == 1:
        return f"{wins} in {label} by {size}"
    return f"{wins} in {label}, with a narrowest lead of {size}"


def _reservation(study: Comparison, found: Choice) -> str:
    """Says what the runs leave open."""
    if found.upsets:
        pair = found.upsets[0]
        return f", but {pair.leader} beats {pair.other} on {study.title(pair.conditions[0])}"
    if found.are_equivalent and not found.level:
        return f", and they differ by less than {short(study.manifest.margin)}"
    if len(found.arms) == 1:
        return f", but these runs cannot tell it from {_names(found.level)}" if found.level else ""
    if found.level:
        return (
            f", but these runs cannot tell them from {_names(['each other', *found.level], 'or')}"
        )
    them = "the two" if len(found.arms) == 2 else "them"
    return f", but these runs cannot tell {them} apart"


def _has_size(pair: ArmPair) -> bool:
    """A lead has none over several conditions, or if a run diverged."""
    return not pair.is_pooled and not pair.difference.has_diverged


def _size(study: Comparison, pair: ArmPair) -> str:
    value, *ends = pairs.lead(study, pair)
    return number(value, 2) + _interval(ends)


def _interval(ends: Iterable[float]) -> str:
    low, high = ends
    if not math.isfinite(high - low):
        return ""
    return f" (95% interval {number(low, 2)} to {number(high, 2)})"


def _standing_of_focus(study: Comparison, found: Focus) -> str:
    if not found.is_usable:
        return f"Do not use {found.arm}: it copies the training set, or has no score on most seeds."
    relations = {
        "worse than": _names(found.worse_than),
        "better than": _names(found.better_than),
        "equivalent to": _names(found.equivalent_to),
        "not shown to differ from": _names(found.level_with, "or"),
    }
    standing = listing(f"{words} {names}" for words, names in relations.items() if names)
    if not standing:
        return f"The arm {found.arm} has no fair rival, since the others copy or mostly diverge."
    advised = _with_settings(study, [found.advised])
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
        size = f"{_size(study, pair)} " if _has_size(pair) else ""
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
    return f"In {study.measure.label} over {_evidence(study)}, {both}{_outlook(study)}."


def _aggregation(found: Aggregation) -> list[str]:
    check = found.check
    if check and check.broken:
        replicas = count(check.replicas, "replica")
        rule = f"Use one device: on {replicas}, even {listing(check.broken)} does not match it."
    else:
        rule = (
            "Have each replica sum its examples' losses and divide by the global batch size; "
            "multiply by the number of replicas only to log that in a mean metric."
        )
    harm = "these runs show no fault to harm training beyond noise"
    if found.harmful:
        verb = "harm" if found.harmful[1:] else "harms"
        noun = "faults" if found.harmful[1:] else "fault"
        victims = f"only {_names(found.harmed)}" if found.harmed else "training"
        harm = f"the {noun} {_names(found.harmful)} {verb} {victims} beyond noise"
    if lost := found.divergence:
        under = f"under {lost.setting} " if lost.setting else ""
        harm += (
            f", {'and' if found.harmful else 'though'} with {lost.fault} {lost.faulty} of "
            f"{lost.runs} runs {under}diverge, against {lost.right} without it"
        )
    if check and not check.broken:
        replicas = count(check.replicas, "replica")
        error = f"{check.gradient_error:.0e}"
        return [rule, f"On {replicas} that gives one device's gradient within {error}; {harm}."]
    return [rule, f"Of the other ways, {harm}."]


def _simple_model(study: Comparison, found: SimpleModel) -> str:
    total = len(found.baselines)
    if total > 1:
        return _simple_models(study, found)
    (name,) = found.baselines.values()
    model = f"the best simple model ({f'a tuned {name}' if name == MIXTURE else name})"
    words = _pronouns(study, found.arms)
    if found.lost:
        return f"If you only need samples, use {model}, which beats {words.them}."
    if not found.winners:
        return f"{words.none_is} shown to beat {model}."
    if len(found.winners) < len(found.arms) and isinstance(answer.find(study), Focus):
        (other,) = set(found.arms) - set(found.winners)
        return f"Unlike {other}, {found.winners[0]} is shown to beat {model}."
    if len(found.winners) < len(found.arms):
        verb = "are" if found.winners[1:] else "is"
        return f"Only {_names(found.winners)} {verb} shown to beat {model}."
    return f"{_opening(words.they_beat)} {model}."


def _simple_models(study: Comparison, found: SimpleModel) -> str:
    words = _pronouns(study, found.arms)
    total = places(study, len(found.baselines))
    preposition = "on" if study.data_names else "in"
    if len(found.lost) == len(found.baselines):
        return f"The best simple model beats {words.them} {preposition} each of {total}."
    wins = f"{words.none_is} shown to beat the best simple model {preposition} any of {total}"
    if found.won:
        share = f"{len(found.won)} of {total}"
        wins = f"{_opening(words.one)} beats the best simple model {preposition} {share}"
    if found.lost:
        return f"{wins}, while that model beats {words.them} {preposition} {len(found.lost)}."
    return f"{wins}."
