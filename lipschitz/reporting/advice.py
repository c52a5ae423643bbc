"""Puts the signs of trouble in the runs into words, each with what to try."""

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.symptoms import Case, Symptom, cases
from lipschitz.reporting.document import number
from lipschitz.text import listing

_MOST_ARMS = 6
NAMES = {
    Symptom.PENALTY_DOMINATES: "the penalty dominates",
    Symptom.SLOPE_FAR_FROM_AIM: "gradient norms sit far from the constant",
    Symptom.MODES_LOST: "modes are lost",
    Symptom.CRITIC_OVERFITS: "the critic knows its training examples",
}
_WORDS = {
    Symptom.PENALTY_DOMINATES: (
        "The penalty dominates the critic's loss (by the factor given) in {}. The critic then "
        "serves the constraint more than it tells real from fake. Unless the samples are already "
        "good, lower the penalty's weight."
    ),
    Symptom.SLOPE_FAR_FROM_AIM: (
        "The critic's gradient norms sit far from the constant that its constraint aims at, in {}. "
        "That figure is their ratio to it. The critic's loss then does not measure W1."
    ),
    Symptom.MODES_LOST: (
        "Modes are lost: the samples reach only a share of the data in {}. Train for longer, give "
        "the critic more updates, or tune the constraint's strength."
    ),
    Symptom.CRITIC_OVERFITS: (
        "The critic knows its training examples, in {}. That figure is the share of its lead for "
        "real over generated examples that is lost on examples it has not seen. Its loss then "
        "overstates W1. Use more data or a smaller critic, or augment images."
    ),
}
# What moves a critic's slope, by the kind of its constraint.
_SLOPE_REMEDIES = {
    "clipping": (
        "Clipping bounds the weights, and the slope only through them. If you need that measure, "
        "move the limit up for a flat critic and down for a steep one."
    ),
    "penalty": "If you need that measure, raise the penalty's weight.",
    "normalization": (
        "A normalisation only caps the slope, and each layer may lose some of it. If the critic is "
        "flat and the samples are poor, tune the scale or use fewer layers. If it is steep, it has "
        "layers that the normalisation does not bound, such as convolutions."
    ),
    "": "If you need that measure, change the constraint's strength.",
}


def symptoms(study: Comparison) -> list[str]:
    """Returns a warning for each symptom that some runs show, and for each remedy that it has."""
    found: dict[str, list[str]] = {}
    for case in cases(study):
        found.setdefault(_template(case), []).append(_where(study, case))
    for places in found.values():
        if len(places) > _MOST_ARMS:
            places[_MOST_ARMS - 1 :] = [f"runs of {len(places) - _MOST_ARMS + 1} more arms"]
    return [template.format(listing(places)) for template, places in found.items()]


def _template(case: Case) -> str:
    if case.symptom is Symptom.SLOPE_FAR_FROM_AIM:
        return f"{_WORDS[case.symptom]} {_SLOPE_REMEDIES[case.kind]}"
    return _WORDS[case.symptom]


def _where(study: Comparison, case: Case) -> str:
    facts, conditions = [_size(case)], case.runs["condition"].unique()
    if len(conditions) <= 2 and len(conditions) < len(study.conditions):
        facts += map(study.title, conditions)
    runs = "tuning runs" if case.phase == "tune" else "runs"
    return f"{len(case.runs)} of {case.total} {runs} of {case.arm} ({'; '.join(facts)})"


def _size(case: Case) -> str:
    """Returns the runs' median, or a range if conditions differ so much that it would mislead."""
    medians = case.runs.groupby("condition")["value"].median()
    if medians.max() > 10 * medians.min():
        return f"{number(medians.min(), 2)} to {number(medians.max(), 2)}"
    return number(case.runs["value"].median(), 2)
