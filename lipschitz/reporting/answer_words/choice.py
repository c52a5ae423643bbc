"""The words for which arms to use."""

from lipschitz.analysis import answer
from lipschitz.analysis.answers.choice import Choice
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.answer_words import phrases
from lipschitz.text import listing, short


def sentences(study: Comparison, found: Choice) -> list[str]:
    """Returns what to use, and how sure that is."""
    return [_what_to_use(study, found), _how_sure(study, found)]


def _what_to_use(study: Comparison, found: Choice) -> str:
    if not found.arms:
        return "Use none of these arms."
    simple = answer.simple_model(study)
    use = "For a GAN, use" if simple and len(simple.lost) == len(simple.baselines) else "Use"
    arms = phrases.with_settings(study, found.arms)
    if found.is_decided and found.level and len(found.arms) == 1:
        return f"{use} {arms}, though it is not shown to be the best."
    if found.is_decided or found.are_equivalent or len(found.arms) == 1:
        return f"{use} {arms}."
    if found.winners:
        each = (f"{arm} for {study.title(c)}" for c, arm in found.winners.items())
        return f"No arm is shown to be the best overall, but {use.lower()} {listing(each, most=3)}."
    if _is_untested(found) or _has_a_steady_lead(found):
        return f"These runs cannot say whether to use {arms}."
    any_one = "either" if len(found.arms) == 2 else "any"
    return f"These runs give no reason to prefer {arms}, so {any_one} will do for now."


def _how_sure(study: Comparison, found: Choice) -> str:
    if not found.arms:
        return "Each one copies the training set, or has no score on most seeds."
    if not found.is_decided and len(found.arms) == 1:
        return "Every other arm copies its data, or fails on most seeds."
    evidence = phrases.evidence(study)
    if found.is_decided:
        return f"Over {evidence}, {_wins(study, found)}{_reservation(study, found)}."
    label = study.measure.label
    if found.are_equivalent:
        margin = short(study.manifest.margin)
        return f"Over {evidence}, they are shown to differ by less than {margin} in {label}."
    if _is_untested(found):
        return "It takes several shared seeds to tell a lead from noise."
    assert found.lead
    if not phrases.has_size(found.lead):
        return f"Over {evidence} together, no difference in {label} is more than noise."
    return (
        f"Over {evidence}, even their largest difference in {label} may be noise: "
        f"{phrases.size(study, found.lead)}{phrases.outlook(study)}."
    )


def _is_untested(found: Choice) -> bool:
    return not found.lead or found.lead.difference.seeds < 2


def _has_a_steady_lead(found: Choice) -> bool:
    """An arm that is ahead on every seed may only lack seeds, so not just any arm will do."""
    return bool(found.lead and found.lead.difference.wins == found.lead.difference.seeds)


def _wins(study: Comparison, found: Choice) -> str:
    if not found.lead:  # No one arm is beaten by them all.
        return phrases.names(f"{pair.leader} beats {pair.other}" for pair in found.wins)
    subject = phrases.pronouns(study, found.arms).they_beat
    wins = f"{subject} {phrases.names(found.beaten)}"
    label = study.measure.label
    if found.lead.is_pooled and not found.upsets:
        return f"{wins} in {label}, without a loss to any arm anywhere"
    if not phrases.has_size(found.lead):
        return f"{wins} in {label}"
    size = phrases.size(study, found.lead)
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
    if len(found.arms) == 1 and not found.level:
        return ""
    if len(found.arms) == 1:
        return f", but these runs cannot tell it from {phrases.names(found.level)}"
    them = "them" if found.lead else "the winners"
    if found.level:
        others = phrases.names(["each other", *found.level], "or")
        return f", but these runs cannot tell {them} from {others}"
    if found.lead and len(found.arms) == 2:
        them = "the two"
    return f", but these runs cannot tell {them} apart"
