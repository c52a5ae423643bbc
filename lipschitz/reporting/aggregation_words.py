"""Sentences on loss aggregation: what each convention does to an update, and to training."""

import numpy as np
import pandas as pd

from lipschitz.analysis import conventions, faults
from lipschitz.analysis.faults import FaultEffect
from lipschitz.measures import Measure
from lipschitz.reporting.document import number
from lipschitz.text import count, listing


def of_audit(audit: pd.DataFrame) -> list[str]:
    """Says which conventions are right, and when multiplying by the number of replicas is."""
    rows, replicas = conventions.table(audit), count(audit["replicas"].max(), "replica")
    right, wrong = rows[rows["passed"]], rows[~rows["passed"]]
    overview = f"On {replicas}, {len(right)} of {len(rows)} conventions match one device"
    if len(right):
        overview += f", with gradients within {right['gradient_error'].max():.0e} of its own"
    if len(wrong):
        overview += (
            f". Of the others, {(~wrong['wrong_update']).sum()} only log a wrong loss, and "
            f"{wrong['wrong_update'].sum()} change the update"
        )
    sound, unsound = (group[group["multiplies_logs"]] for group in (right, wrong))
    advice = "Multiplying each replica's loss by the number of replicas is right "
    advice += f"for {listing(map(repr, sound['description']))}." if len(sound) else "in no case."
    if len(unsound):
        factors = listing(number(factor) for factor in unsound["logged_factor"])
        advice += f" Under {listing(unsound.index)} it logs {factors} times the true loss."
    return [overview + ".", advice]


def of_training(found: list[FaultEffect], measure: Measure) -> list[str]:
    """Says, for each setting, how much the faults hurt and which arm they hurt most."""
    sentences = []
    for setting, group in faults.by_setting(found).items():
        changes = pd.concat({(x.arm, x.fault): x.change for x in group}, names=["arm", "fault"])
        means = changes[np.isfinite(changes)].groupby("arm", sort=False).mean()
        sizes = listing(f"{_change(mean, measure)} for {arm}" for arm, mean in means.items())
        lost = np.isinf(changes).groupby("arm", sort=False).sum()
        losses = listing(f"{count(n, 'run')} of {arm}" for arm, n in lost.items() if n)
        course = f"make {losses or 'no run'} diverge"
        if sizes:
            course += (
                f", and {'otherwise ' * bool(losses)}change {measure.label} on average by {sizes}"
            )
        worse = [effect.fault for effect in group if effect.verdict == "worse"]
        culprits = f" ({listing(dict.fromkeys(worse))})" if worse else ""
        opening = f"Under {setting}, the" if setting else "The"
        harm = f"The harm is beyond noise in {len(worse)} of {count(len(group), 'case')}{culprits}."
        sentences.append(f"{opening} faults {course}. {harm}")
        if order := faults.who_suffers(measure.sign * changes):
            sentences[-1] += f" Here {listing(f'{a} suffers more than {b}' for a, b in order)}."
        elif len(lost) > 1:
            sentences[-1] += " These runs cannot tell which arm suffers most."
    return sentences


def _change(change: float, measure: Measure) -> str:
    size = f"{number(round(change, 2), 2)}%" if faults.is_relative(measure) else number(change, 2)
    return "+" * (change > 0) + size
