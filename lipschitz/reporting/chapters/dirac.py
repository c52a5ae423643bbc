"""The phase portrait of the Dirac-GAN."""

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import style
from lipschitz.reporting.chapters.selection import MedianRun, Shown
from lipschitz.reporting.document import Figure, number
from lipschitz.text import listing

COLUMNS = ["dirac_theta", "dirac_psi"]


def portrait(study: Comparison, shown: Shown, medians: list[MedianRun]) -> tuple[Figure, str]:
    """Draws each arm's path in the plane of the two parameters, and says where it ends."""
    axes, ends = style.square_panels(len(medians), sharex=True, sharey=True), []
    runs = study.typical_runs(shown.condition)
    for panel, median in zip(axes, medians, strict=True):
        path: pd.DataFrame = study.log(runs[median.arm]["run"])[COLUMNS].dropna()
        colour, (theta, psi) = style.colour(study.arms, median.arm), path.to_numpy().T
        panel.plot(theta, psi, ".-", color=colour, lw=0.5, ms=2, mew=0)
        panel.plot(theta[:1], psi[:1], "o", color=colour, mfc="white", ms=4)
        panel.plot([0], [0], "+", color="black", ms=7, mew=0.8)
        panel.set_title(style.wrapped(median.arm))
        ends.append(f"{number(np.hypot(theta[-1], psi[-1]), 2)} for {median.arm}")
    theta_name, psi_name = (study.scored[column].label for column in COLUMNS)
    style.label(axes, f"the generator's point, {theta_name}", f"the critic's slope, {psi_name}")
    caption = (
        "Each arm's path from the open circle, with a dot for each evaluation. The cross is the "
        "solution: the generator is at the data, and the critic is flat."
    )
    finding = f"each arm's path. At the end, its distance from the solution is {listing(ends)}"
    return Figure("summary", style.figure_of(axes), caption + shown.where), finding
