"""Signs of trouble in the runs' logs, each with advice. They work on runs that are under way."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.document import number
from lipschitz.text import listing

_LATE_SHARE = 4  # the last quarter of a log is judged
_MOST_ARMS = 6


class Symptom(NamedTuple):
    """A value of the means of a log's late rows, the range in which it is healthy, and words."""

    value: Callable[[pd.Series], float]
    healthy: tuple[float, float]
    finding: str
    advice: str


_SYMPTOMS = (
    Symptom(
        lambda x: x["penalty"] / max(abs(x["critic_loss"] - x["penalty"]), 1e-30),
        (-float("inf"), 1),
        "The penalty dominates the critic's loss (by the factor given)",
        "The critic then serves the constraint more than it tells real from fake. Unless the "
        "samples are already good, lower the weight or try the one-sided penalty.",
    ),
    Symptom(
        lambda x: x["input_gradient_norm"],
        (1 / 3, 3),
        "The critic's gradient norms sit far from 1",
        "The critic gap is then no estimate of W1. If you need one, raise a penalty's weight, "
        "or move a clipping limit up for a flat critic and down for a steep one.",
    ),
    Symptom(
        lambda x: x["critic_weights_at_limit"],
        (0, 0.25),
        "A large share of the critic's weights piles up at the limit",
        "Such a critic can only learn simple functions. Raise the limit, lower the learning "
        "rate, or use a penalty.",
    ),
    Symptom(
        lambda x: (
            x.get("modes_covered", x["generator_reach"]) / max(x.get("modes_covered_floor", 1), 1)
        ),
        (0.9, float("inf")),
        "Modes are lost: the samples reach only a share of the data",
        "Train for longer, give the critic more updates, or tune the constraint's strength.",
    ),
)


def symptoms(study: Comparison) -> list[str]:
    """Returns a warning for each symptom of the confirming runs, or until then the tuning ones."""
    table = study.results.results
    table = table[table["status"].isin(["done", "interrupted"])]
    for phase in ("confirm", "tune"):
        runs = table[table["phase"] == phase].itertuples()
        if late := [(run, x) for run in runs if len(x := _late_means(study.log(run.run)))]:
            break
    return [text for symptom in _SYMPTOMS if (text := _warning(study, symptom, late))]


def _late_means(log: pd.DataFrame) -> pd.Series:
    """A column with no value in the last quarter gives its last one since the start."""
    log = log[log.index > 0]
    if log.empty:
        return pd.Series(dtype=float)
    late = log[log.index > log.index[-1] * (1 - 1 / _LATE_SHARE)]
    return late.mean().fillna(log.ffill().iloc[-1]).dropna()


def _warning(study: Comparison, symptom: Symptom, late: list[tuple[Any, pd.Series]]) -> str:
    rows = []
    for run, means in late:
        with contextlib.suppress(KeyError):  # this run does not log that, or not yet
            rows.append((run.arm, run.phase, run.condition, symptom.value(means)))
    cases = []
    table = pd.DataFrame(rows, columns=["arm", "phase", "condition", "value"])
    for (arm, phase), runs in table.groupby(["arm", "phase"], sort=False):
        if len(ill := runs[~runs["value"].between(*symptom.healthy)]):
            kind, facts = "tuning " * (phase == "tune"), [number(ill["value"].median(), 2)]
            if (places := ill["condition"].nunique()) <= 2 and places < runs["condition"].nunique():
                facts += map(study.title, ill["condition"].unique())
            cases.append(f"{len(ill)} of {len(runs)} {kind}runs of {arm} ({'; '.join(facts)})")
    if len(cases) > _MOST_ARMS:
        cases[_MOST_ARMS - 1 :] = [f"runs of {len(cases) - _MOST_ARMS + 1} more arms"]
    return f"{symptom.finding} in {listing(cases)}. {symptom.advice}" if cases else ""
