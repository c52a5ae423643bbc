"""The words for what faulty aggregation does."""

from lipschitz.analysis.answers.aggregation import Aggregation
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
    harm = "these runs show no fault to harm training beyond noise"
    if found.harmful:
        verb = "harm" if found.harmful[1:] else "harms"
        noun = "faults" if found.harmful[1:] else "fault"
        victims = f"only {phrases.names(found.harmed)}" if found.harmed else "training"
        harm = f"the {noun} {phrases.names(found.harmful)} {verb} {victims} beyond noise"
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
