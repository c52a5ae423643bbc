"""Runs that failed: they diverged, collapsed, or ended with a dead critic."""

import dataclasses

import pandas as pd

from lipschitz.analysis import pairs, statistics
from lipschitz.analysis.comparison import Comparison
from lipschitz.store.records import DEAD_SLOPE

COLLAPSED_SHARE = 0.5  # of the data, or of its modes, that the samples reach at most
COLLAPSED_SPAN = 0.75  # a line spans about half of the plane's data
DEAD_SHARE = 0.5  # of the points, beyond which the critic's gradient has vanished


@dataclasses.dataclass(frozen=True, kw_only=True)
class Failures:
    """How many of some runs failed in each way, and in any."""

    runs: int
    diverged: int
    collapsed: int
    dead: int
    failed: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class FailurePair:
    """Two arms' numbers of failed runs, over all conditions. `steadier` has the smaller share."""

    steadier: str
    other: str
    p: float  # corrected for all planned pairs

    @property
    def decided(self) -> bool:
        """Whether the rates differ by more than the seeds' noise."""
        return self.p <= statistics.LEVEL


def outcomes(study: Comparison, runs: pd.DataFrame) -> pd.DataFrame:
    """Returns whether each run has "diverged", "collapsed", a "dead" critic, or "failed" at all."""
    found = pd.DataFrame(
        {
            "diverged": runs["status"] == "diverged",
            "collapsed": _has_collapsed(study, runs),
            "dead": dead_share(study, runs) > DEAD_SHARE,
        }
    )
    return found.assign(failed=found.any(axis=1))


def _has_collapsed(study: Comparison, runs: pd.DataFrame) -> pd.Series:
    def falls_short(name: str, share: float) -> pd.Series:
        return study.diagnostic(runs, name) <= share * study.diagnostic(runs, f"{name}_floor")

    return (
        (study.diagnostic(runs, "generator_reach") <= COLLAPSED_SHARE)
        | falls_short("modes_covered", COLLAPSED_SHARE)
        | falls_short("generator_nearness", COLLAPSED_SHARE)
        | falls_short("generator_span", COLLAPSED_SPAN)
    )


def dead_share(study: Comparison, runs: pd.DataFrame) -> pd.Series:
    """Returns `dead_critic_share`, or 1 where even the largest logged slope has vanished."""
    is_flat = study.diagnostic(runs, "input_gradient_norm_max") <= DEAD_SLOPE
    return study.diagnostic(runs, "dead_critic_share").fillna(0).mask(is_flat, 1)


def among(study: Comparison, runs: pd.DataFrame) -> Failures:
    """Counts the failures among some runs."""
    totals = outcomes(study, runs).sum()
    return Failures(runs=len(runs), **{str(kind): int(total) for kind, total in totals.items()})


def by_arm(study: Comparison, runs: pd.DataFrame) -> dict[str, Failures]:
    """Counts them for each arm that has some of the runs."""
    own = {arm: runs[runs["arm"] == arm] for arm in study.arms}
    return {arm: among(study, rows) for arm, rows in own.items() if len(rows)}


def compared(study: Comparison) -> list[FailurePair]:
    """Tests each planned pair. The seed is the unit, with its share of failed conditions."""
    failed = study.runs[["seed", "condition", "arm"]].assign(
        failed=outcomes(study, study.runs)["failed"].astype(float)
    )
    table = failed.pivot(index=["seed", "condition"], columns="arm", values="failed")
    found = []
    for arms in pairs.comparable(study):
        shares = table.reindex(columns=list(arms)).dropna().groupby("seed").mean()
        if len(shares):
            steadier, other = sorted(arms, key=lambda arm: shares[arm].mean())
            p = statistics.fewer_p(shares[steadier].to_numpy(), shares[other].to_numpy())
            found.append(FailurePair(steadier=steadier, other=other, p=p))
    adjusted = statistics.holm([pair.p for pair in found])
    return [dataclasses.replace(x, p=float(p)) for x, p in zip(found, adjusted, strict=True)]
