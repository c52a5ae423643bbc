"""The words for what faulty aggregation does."""

from lipschitz.analysis.answers.aggregation import Aggregation
from lipschitz.reporting.aggregation_words import signed_change
from lipschitz.reporting.answer_words import phrases
from lipschitz.text import count, listing


def sentences(found: Aggregation) -> list[str]:
    """Returns the rule, and what the other ways do."""
    check = found.check
    if check and check.broken:
        replicas = count(check.replicas, "replica")
        rule = f"Use one device: on {replicas}, even {listing(check.broken)} does not match it."
    else:
        rule = (
            "Have each replica sum its examples' losses and divide by the global batch size; "
            "multiply by the number of replicas only to log that in a mean metric."
        )
    harm = _harm(found) + _divergence(found)
    if check and not check.broken:
        replicas = count(check.replicas, "replica")
        error = f"{check.gradient_error:.0e}"
        return [rule, f"On {replicas} that gives one device's gradient to about {error}; {harm}."]
    return [rule, f"Of the other ways, {harm}."]


def _harm(found: Aggregation) -> str:
    if not found.harmful:
        return "these runs show no fault to harm training beyond noise"
    victims = f"only {phrases.names(found.harmed)}" if found.harmed else "training"
    if len(found.harmful) == 1:
        text = f"the fault {found.harmful[0]} harms {victims} beyond noise"
    else:
        text = f"the faults {phrases.names(found.harmful)} harm {victims} beyond noise"
    if worst := found.worst:
        size = signed_change(worst.change.median(), worst.measure)
        text += f" (at worst {size} in {worst.measure.label})"
    if found.upset:
        text += f", which puts {found.upset.other} behind {found.upset.leader}"
    return text


def _divergence(found: Aggregation) -> str:
    effect = found.divergence
    if not effect:
        return ""
    conjunction = "and" if found.harmful else "though"
    under = f" under {effect.setting}" if effect.setting else ""
    seeds = count(len(effect.faulty), "seed")
    return (
        f", {conjunction} {effect.fault} makes {effect.arm} diverge{under} on {effect.diverged} of "
        f"{seeds}, against {effect.right_diverged} without it"
    )
