"""Sentences on the runs that diverged, collapsed or ended with a dead critic."""

import pandas as pd

from lipschitz.analysis import failures, faults
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.robustness import WorkingShare, are_mostly_unknown, working_shares
from lipschitz.analysis.trials import stopped_runs
from lipschitz.text import count, listing

_MOST_PAIRS = 3
_MOST_SHARES = 3


def outcomes(study: Comparison) -> str:
    """Says how often runs failed, and how many of the settings that were tried work."""
    return " ".join(filter(None, [_failed_runs(study), settings_that_work(study)]))


def settings_that_work(study: Comparison) -> str:
    """Gives each arm's share of settings that work; of many, the lowest and the highest."""
    shares = working_shares(study)
    if not shares:
        return ""
    unknown = sum(share.unknown for share in shares)
    tried = sum(share.tried for share in shares)
    if are_mostly_unknown(shares):
        return f"Halving stopped {unknown} of {tried} settings too early to tell whether they work."
    if len(shares) <= _MOST_SHARES:
        found = f"are {listing(_share(study, share) for share in shares)}"
    else:
        lowest, *_, highest = sorted(shares, key=lambda share: share.working / share.tried)
        found = f"run from {_share(study, lowest)} to {_share(study, highest)}"
    if not unknown:
        return f"The settings that work {found}."
    return (
        f"The settings known to work {found}. Halving stopped {unknown} of all {tried} too early "
        "to tell."
    )


def _share(study: Comparison, share: WorkingShare) -> str:
    low, high = share.interval
    amount = f"{share.working} of {share.tried} for {share.arm}"
    if len(study.conditions) > 1:
        amount += f" in {study.title(share.condition)!r}"
    return f"{amount} (95% interval {low:.0%} to {high:.0%})"


def _failed_runs(study: Comparison) -> str:
    """Counts each kind of failure by arm, and compares the arms' rates."""
    table = failures.by_arm(study, study.runs)
    tuning = _in_tuning(study)
    run = "compared run" if tuning else "run"
    if not any(x.failed for x in table.values()):
        collapse = ", collapsed" if "generator_reach" in study.runs else ""
        return (
            f"No {run} diverged{collapse} or ended with a dead critic, "
            f"out of {len(study.runs)}.{tuning}"
        )
    sentences = [
        f"Diverged runs rank last: {shares}."
        if (shares := shares_of(table, "diverged"))
        else f"No {run} diverged."
    ]
    if shares := shares_of(table, "collapsed"):
        sentences.append(f"Runs that collapsed: {shares}.")
    if shares := shares_of(table, "dead"):
        sentences.append(f"Runs that ended with a dead critic: {shares}.")
    pairs = failures.compared(study)
    if decided := [f"{x.other} fails more often than {x.steadier}" for x in pairs if x.decided]:
        sentences.append(f"Beyond noise, {listing(decided[:_MOST_PAIRS])}.")
    elif pairs:
        sentences.append("These runs are too few to tell the arms' failure rates apart.")
    return " ".join(sentences) + tuning


def without_faults(study: Comparison) -> str:
    """Counts the failures that a study of faulty aggregation has with the right one.

    It also says if no critic died at all, since a dead critic would hide a fault.
    """
    runs = study.runs[study.runs["condition"].isin(faults.sound_conditions(study))]
    kinds = _kinds(failures.outcomes(study, runs))
    sentences = [f"With the right aggregation, {kinds} too."] if kinds else []
    if "dead_critic_share" in study.runs and not failures.outcomes(study, study.runs)["dead"].any():
        sentences.append("No run ended with a dead critic.")
    return " ".join(sentences)


def shares_of(counts: dict[str, failures.Failures], kind: str, most: int | None = None) -> str:
    """Returns "2 of 5 for clipping", for each arm that has failures of a kind."""
    totals = {arm: getattr(x, kind) for arm, x in counts.items()}
    shares = (f"{n} of {counts[arm].runs} for {arm}" for arm, n in totals.items() if n)
    return listing(shares, most=most)


def _in_tuning(study: Comparison) -> str:
    trials = study.ended[study.ended["phase"] == "tune"]
    found = failures.outcomes(study, trials)
    found["collapsed"] &= ~trials["run"].isin(stopped_runs(study))  # it may only be early
    kinds = _kinds(found)
    return f" In tuning, {kinds}." if kinds else ""


def _kinds(ended: pd.DataFrame) -> str:
    words = {"diverged": "diverged", "collapsed": "collapsed", "dead": "ended with a dead critic"}
    totals = {text: ended[kind].sum() for kind, text in words.items()}
    return listing(f"{count(total, 'run')} {text}" for text, total in totals.items() if total)
