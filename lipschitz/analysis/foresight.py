"""How well each warning, early in a run, foretells that the run will fail."""

import dataclasses
import functools

import numpy as np
import pandas as pd
from scipy import stats

from lipschitz.analysis import failures, statistics, symptoms
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.symptoms import Symptom
from lipschitz.analysis.trials import whole_runs

EARLY_SHARE = 0.25  # of a run's steps, after which the warnings are read


@dataclasses.dataclass(frozen=True, kw_only=True)
class Foresight:
    """The tuning runs that had one warning early and those that had not, and how many failed.

    Attributes:
        p: The chance of so many failures among the warned, if within each arm and condition the
            warning told nothing. It is corrected for the number of warnings.
    """

    symptom: Symptom
    warned: int
    warned_failed: int
    spared: int
    spared_failed: int
    p: float

    @property
    def beats_chance(self) -> bool:
        """Whether warned runs failed more often, beyond noise."""
        return self.p <= statistics.LEVEL


def foresights(study: Comparison) -> list[Foresight]:
    """Returns one for each warning that the runs of a search without halving could have had."""
    table = _early_warnings(study)
    if not table["failed"].any():
        return []
    groups = [(x, own) for x in Symptom if len(own := table[table["symptom"] == x])]
    chances = statistics.holm([_chance(own) for _, own in groups])
    found = []
    for (symptom, own), p in zip(groups, chances, strict=True):
        warned = own.loc[own["warned"], "failed"]
        spared = own.loc[~own["warned"], "failed"]
        foresight = Foresight(
            symptom=symptom,
            warned=len(warned),
            warned_failed=int(warned.sum()),
            spared=len(spared),
            spared_failed=int(spared.sum()),
            p=float(p),
        )
        found.append(foresight)
    return found


def _early_warnings(study: Comparison) -> pd.DataFrame:
    """Returns a row for each run and symptom. A run that had diverged by then has none."""
    # The seeds of one setting would share their fate, so the first one stands for it.
    runs = whole_runs(study).drop_duplicates(["condition", "arm", "point"])
    runs = runs.assign(failed=failures.outcomes(study, runs)["failed"])
    rows = []
    for run in runs.itertuples():
        stored = study.results.runs[run.run]
        early = EARLY_SHARE * stored.planned.steps
        if stored.record.step <= early:
            continue
        for reading in symptoms.readings(study, run.run, early):
            rows.append((run.condition, run.arm, reading.symptom, reading.is_ill, run.failed))
    return pd.DataFrame(rows, columns=["condition", "arm", "symptom", "warned", "failed"])


def _chance(runs: pd.DataFrame) -> float:
    """Is Fisher's one-sided exact test, with each arm and condition as a stratum (Birch 1964).

    Without the strata, a warning would get credit for telling one arm from another.
    """
    distributions = []
    for _, own in runs.groupby(["condition", "arm"]):
        hits = stats.hypergeom(len(own), own["failed"].sum(), own["warned"].sum())
        distributions.append(hits.pmf(np.arange(len(own) + 1)))
    total = functools.reduce(np.convolve, distributions)
    return min(float(total[(runs["failed"] & runs["warned"]).sum() :].sum()), 1.0)
