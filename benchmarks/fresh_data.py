"""How often a verdict is wrong when each study draws new data, and not only new seeds.

The data is standard normal, in the plane. An arm needs no training: it is the same distribution,
moved along the diagonal. The arms `left` and `right` are equal by symmetry, and `far` is worse. The
splitting, the measure and the test are those of a real study.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from lipschitz.analysis.verdicts import ArmPair, Entry, Verdicts
from lipschitz.data import seeds
from lipschitz.data.base import DataSource
from lipschitz.data.scaling import as_dataset
from lipschitz.evaluation.two_sample import DebiasedW1

SHIFTS = {"left": -0.5, "right": 0.5, "far": 0.8}
STUDIES = {300: 1000, 2000: 300}  # by the number of examples
SEEDS = (5, 10)
_SAMPLES = 4  # of the test split's size, over which the measure is averaged


class Normal(DataSource):
    """The data of one study."""

    def __init__(self, count: int, study: int) -> None:
        self.count = count
        self.study = study

    def load(self) -> np.ndarray:
        return np.random.RandomState([self.count, self.study]).normal(size=(self.count, 2))


def costs(count: int, study: int, *, by_seed: bool = True) -> tuple[pd.DataFrame, float]:
    """Returns a study's costs, with a row a seed and a column an arm, and its seeds' overlap."""
    source = Normal(count, study)
    dataset = as_dataset(source)
    if by_seed:
        dataset = seeds.split_by_seed(source, dataset)
    rows = []
    for seed in range(max(SEEDS)):
        own = seeds.for_seed(dataset, seed)
        test = own.splits["test"]
        measure = DebiasedW1(test[:])
        latents = np.random.RandomState([count, study, seed]).normal(size=(_SAMPLES * len(test), 2))
        rows.append({arm: measure(own.space.to_network(latents + x)) for arm, x in SHIFTS.items()})
    overlap = len(test) / len(own.splits["train"]) if by_seed else 0.0
    return pd.DataFrame(rows), overlap


def verdict(table: pd.DataFrame, overlap: float, first: str, second: str) -> ArmPair:
    """Returns what a study of just these two arms would report."""
    entries = {("", arm): Entry(table[arm], overlap=overlap) for arm in (first, second)}
    return Verdicts(entries, [(first, second)], [[""]]).pairs[0]


def rates(studies: list[tuple[pd.DataFrame, float]], seed_count: int) -> dict[str, float]:
    """Returns how often equal arms get a winner, and how a real lead is found and covered."""
    # The mean over all these independent data sets stands for the lead on fresh data.
    lead = float(np.mean([(table["far"] - table["left"]).mean() for table, _ in studies]))
    outcomes = []
    for table, overlap in studies:
        equal = verdict(table.head(seed_count), overlap, "left", "right")
        unequal = verdict(table.head(seed_count), overlap, "left", "far")
        low, high = unequal.interval
        is_covered = low <= (lead if unequal.leader == "left" else -lead) <= high
        outcomes.append([equal.decided, is_covered, unequal.decided and unequal.leader == "left"])
    false, covered, found = np.mean(outcomes, axis=0)
    return {"False winners": false, "Covered": covered, "Lead": lead, "Found": found}


def run(_: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each way to split, size of the data and number of seeds."""
    for count, by_seed in ((300, True), (2000, True), (300, False)):
        studies = [costs(count, study, by_seed=by_seed) for study in range(STUDIES[count])]
        for seed_count in SEEDS:
            design = {"Split": "by seed" if by_seed else "one", "Examples": count}
            yield (
                design | {"Seeds": seed_count, "Studies": len(studies)} | rates(studies, seed_count)
            )
