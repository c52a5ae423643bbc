"""Sentences on loss aggregation: what each convention does to an update, and to training."""

import collections

import numpy as np
import pandas as pd

from lipschitz.analysis import conventions, faults
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.conventions import Mistake
from lipschitz.analysis.faults import FaultEffect, Harm
from lipschitz.measures import Measure
from lipschitz.reporting.document import number
from lipschitz.text import count, listing

# By what a convention gets wrong: how its sentence begins, and the audit's column with its size.
_MISTAKES = {
    Mistake.SCALE: ("A mean over one replica's examples makes the gradient", "gradient_scale"),
    Mistake.PENALTY_WEIGHT: (
        "A mean over one replica's examples, in the penalty alone, makes the penalty's weight",
        "lambda_factor",
    ),
    Mistake.DIRECTION: ("Other mistakes turn the gradient in another direction", None),
}


def of_faults(study: Comparison, found: list[FaultEffect]) -> list[str]:
    """Says what the faults cost. An audit adds their causes, on as many replicas as trained."""
    if (audit := faults.audit_as_trained(study)) is None:
        return of_training(found, study.measure)
    return [*of_audit(audit), *_of_mistakes(audit, found, study.measure)]


def of_audit(audit: pd.DataFrame) -> list[str]:
    """Says what to multiply by the number of replicas, and which mistakes spoil only the log."""
    rows = conventions.table(audit)
    check = conventions.check(audit)
    replicas = count(check.replicas, "replica")
    if check.broken:
        return [f"On {replicas}, even {listing(check.broken)} does not match one device."]
    sentences = [
        "Have each replica sum its examples' losses, divide by the global batch size, and "
        "differentiate that. Multiply it by the number of replicas only to log it in a mean "
        f"metric. On {replicas}, the gradient is then one device's to about "
        f"{check.gradient_error:.0e}."
    ]
    kinds = conventions.mistakes(audit)
    if names := [name for name, kind in kinds.items() if kind is Mistake.LOG]:
        sentences.append(
            f"A mistake in that last step logs {_factors(rows, names, 'logged_factor')}, and "
            "costs nothing in training."
        )
    return sentences


def _of_mistakes(audit: pd.DataFrame, found: list[FaultEffect], measure: Measure) -> list[str]:
    """Says, for each way in which an update can be wrong, what that costs in training."""
    rows = conventions.table(audit)
    trained = {effect.fault for effect in found}
    kinds = conventions.mistakes(audit)
    sentences = []
    for kind, (opening, column) in _MISTAKES.items():
        if names := [name for name in kinds if kinds[name] is kind and name in trained]:
            cause = _factors(rows, names, column) if column else f"({listing(names)})"
            own = [effect for effect in found if effect.fault in names]
            sentences.append(f"{opening} {cause}. {_costs(own, measure)}")
    return sentences


def _factors(rows: pd.DataFrame, names: list[str], column: str) -> str:
    sizes = (f"{rows.loc[name, column]:.3g} times ({name})" for name in names)
    return f"{' or '.join(sizes)} the true value"


def _costs(found: list[FaultEffect], measure: Measure) -> str:
    sentences = []
    harmless = []
    for setting, group in faults.by_setting(found).items():
        harms = [
            f"{fault} {harm}"
            for fault in dict.fromkeys(effect.fault for effect in group)
            if (harm := _harm([effect for effect in group if effect.fault == fault], measure))
        ]
        if harms:
            opening = f"Under {setting}, " if setting else ""
            sentences.append(f"{opening}{'; '.join(harms)}.")
        else:
            harmless.append(setting)
    if harmless:
        where = f" under {listing(harmless)}" if any(harmless) else ""
        sentences.append(f"These runs show no harm beyond noise{where}.")
    return " ".join(sentences)


def _harm(by_arm: list[FaultEffect], measure: Measure) -> str:
    """Returns what one fault does in one setting, or "" if it does nothing that can be seen."""
    runs = sum(len(effect.faulty) for effect in by_arm)
    harms = []
    # Arms share their seeds, and often a seed's fate, so their diverged runs are not added up.
    for effect in (x for x in by_arm if x.more_diverged):
        seeds = count(len(effect.faulty), "seed")
        against = f", against {effect.right_diverged} without it" if effect.right_diverged else ""
        harms.append(f"makes {effect.arm} diverge on {effect.diverged} of {seeds}{against}")
    dead = sum(x.dead for x in by_arm)
    anyway = sum(x.right_dead for x in by_arm)
    if dead > anyway:
        harms.append(f"leaves {count(dead, 'critic')} of {runs} dead, against {anyway} without it")
    worse = {x.arm: x.change.median() for x in by_arm if x.verdict is Harm.WORSE}
    finite = {arm: change for arm, change in worse.items() if np.isfinite(change)}
    if finite:
        sizes = listing(f"{signed_change(x, measure)} for {arm}" for arm, x in finite.items())
        harms.append(f"changes {measure.label} by a median of {sizes}")
    return listing(harms)


def of_training(found: list[FaultEffect], measure: Measure) -> list[str]:
    """Says, for each setting, how much the faults hurt and which arm they hurt most."""
    sentences = []
    for setting, group in faults.by_setting(found).items():
        changes = pd.concat({(x.arm, x.fault): x.change for x in group}, names=["arm", "fault"])
        means = changes[np.isfinite(changes)].groupby("arm", sort=False).mean()
        sizes = listing(f"{signed_change(mean, measure)} for {arm}" for arm, mean in means.items())
        lost: collections.Counter[str] = collections.Counter()
        for effect in group:
            lost[effect.arm] += effect.more_diverged
        losses = listing(f"{count(n, 'run')} of {arm}" for arm, n in lost.items() if n)
        course = f"make {losses or 'no run'} diverge"
        if sizes:
            verb = "otherwise change" if losses else "change"
            course += f", and {verb} {measure.label} on average by {sizes}"
        worse = [effect.fault for effect in group if effect.verdict is Harm.WORSE]
        culprits = f" ({listing(dict.fromkeys(worse))})" if worse else ""
        opening = f"Under {setting}, the" if setting else "The"
        harm = f"The harm is beyond noise in {len(worse)} of {count(len(group), 'case')}{culprits}."
        sentences.append(f"{opening} faults {course}. {harm}")
        overlap = max(effect.overlap for effect in group)
        if order := faults.who_suffers(measure.sign * changes, overlap):
            sentences[-1] += f" Here {listing(f'{a} suffers more than {b}' for a, b in order)}."
        elif len(lost) > 1:
            sentences[-1] += " These runs cannot tell which arm suffers most."
    return sentences


def signed_change(change: float, measure: Measure) -> str:
    """Returns "+0.27", or "+50%" for a measure whose changes are relative."""
    size = f"{number(round(change, 2), 2)}%" if faults.is_relative(measure) else number(change, 2)
    return f"+{size}" if change > 0 else size
