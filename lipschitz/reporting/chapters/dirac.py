"""The phase portrait of the Dirac-GAN."""

import functools

import numpy as np

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import MedianRun, Shown
from lipschitz.reporting.document import Figure, number
from lipschitz.reporting.drawings import curves
from lipschitz.reporting.drawings.marks import Element
from lipschitz.text import listing

COLUMNS = ["dirac_theta", "dirac_psi"]


def portrait(study: Comparison, shown: Shown, medians: list[MedianRun]) -> tuple[Figure, str]:
    """Draws each arm's path in the plane of the two parameters, and says where it ends."""
    runs = study.typical_runs(shown.condition)
    tables = []
    ends = []
    for median in medians:
        path = study.log(runs[median.arm]["run"])[COLUMNS].dropna()
        theta, psi = path.to_numpy().T
        tables.append(rows.part(median.arm, Element.CURVE, step=path.index, theta=theta, psi=psi))
        ends.append(f"{number(np.hypot(theta[-1], psi[-1]), 2)} for {median.arm}")
    theta_name, psi_name = (study.scored[column].label for column in COLUMNS)
    labels = [f"the generator's point, {theta_name}", f"the critic's slope, {psi_name}"]
    draw = functools.partial(curves.phase_portrait, arms=study.arms, labels=labels)
    caption = (
        "Each arm's path from the open circle, with a dot for each evaluation. The cross is the "
        "solution: the generator is at the data, and the critic is flat."
    )
    finding = f"each arm's path. At the end, its distance from the solution is {listing(ends)}"
    return Figure("summary", rows.joined(tables), draw, caption + shown.where), finding
