"""The answer in three sentences: what to use, how sure that is, and how a simple model does."""

import math

from lipschitz.analysis import answer, contenders, doubts, estimates
from lipschitz.analysis.answer import DifferentData, NoResults, NothingToCompare
from lipschitz.analysis.answers.aggregation import Aggregation
from lipschitz.analysis.answers.choice import Choice
from lipschitz.analysis.answers.focus import Focus
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.trials import unchosen
from lipschitz.reporting.answer_words import aggregation, choice, focus, phrases, simple_model
from lipschitz.reporting.document import number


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
            opening = choice.sentences(study, found)
        case Focus():
            opening = focus.sentences(study, found)
        case Aggregation():
            opening = aggregation.sentences(found)
    if simple := answer.simple_model(study):
        return [*opening, simple_model.sentence(study, simple)]
    if isinstance(found, Choice) and found.arms and len(contenders.conditions(study)) > 1:
        # With no simple model to set them beside, nothing else says how good the scores are.
        arm = found.arms[0]
        span = phrases.range_of_medians(study, arm)
        return [*opening, f"For {arm}, the median {study.measure.label} runs {span}."]
    return opening


def _no_results(study: Comparison, found: NoResults) -> str:
    if not found.is_final:
        return "No run that is compared has ended yet, so there is no answer."
    return f"{_nothing_chosen(study)}, so there is no answer."


def _nothing_chosen(study: Comparison) -> str:
    arms = phrases.names(dict.fromkeys(cell.arm for cell in unchosen(study)))
    return f"Every whole trial of {arms} diverged, copies or has no score"


def _different_data(found: DifferentData) -> list[str]:
    arms = " and ".join(
        f"({phrases.names(group)})" if group[1:] else group[0] for group in found.groups
    )
    return [
        f"The arms {arms} trained on different data, so there is no verdict between them.",
        "To try several data sets, give every arm each of them with Study.conditions.",
    ]


def _nothing_to_compare(study: Comparison, found: NothingToCompare) -> list[str]:
    if len(found.arms) > 1:
        return ["No condition has results of two arms, so there is nothing to compare."]
    (arm,) = found.arms
    named = phrases.with_settings(study, [arm])
    if unchosen(study):
        opening = f"{_nothing_chosen(study)}, so only {named} has results."
    elif len(study.arms) == 1:
        opening = f"The study's one arm is {named}, so no arms are compared."
    else:
        opening = f"Only {named} has results, so no arms are compared."
    conditions = contenders.conditions(study)
    label = study.measure.label
    if len(conditions) > 1:
        return [opening, f"Its median {label} runs {phrases.range_of_medians(study, arm)}."]
    value, *ends = estimates.score(study, conditions[0], arm)
    if not math.isfinite(value):
        return [opening, f"Too many of its runs diverged or have no score to give its {label}."]
    return [opening, f"Its {label} is {number(value)}{phrases.interval(ends)}."]
