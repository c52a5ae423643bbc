"""Sentences on several arms over a few data sets, which can each be named."""

from collections.abc import Iterator

from lipschitz.analysis import league
from lipschitz.analysis.baselines import Standing, standings
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.pairs import verdicts
from lipschitz.analysis.verdicts import ArmPair, Verdict
from lipschitz.reporting.document import number
from lipschitz.text import listing

_MOST_PAIRS = 4


def ranking(study: Comparison) -> Iterator[str]:
    """Gives the pooled order, and then how the best arm stands, overall and on each data set."""
    places = league.standings(study)
    notes = {True: ", but it copies", False: ""}
    arms = listing(f"{x.arm} ({number(x.rank, 2)}{notes[x.copies]})" for x in places)
    yield f"By their mean rank over all data sets and seeds, the order is {arms}."
    focus = study.manifest.focus
    subject = focus or places[0].arm
    if overall := _against_rivals(subject, verdicts(study).pooled):
        yield f"Over all data sets together, {overall}.{_other_wins(study, subject)}"
    baselines = standings(study)
    for condition in study.conditions:
        arm = focus or study.ranking(condition)[0]
        here = _against_rivals(arm, verdicts(study).within(condition)) or f"{arm} has no results"
        text = f"On {study.title(condition)}, {here}."
        if own := [x for x in baselines if x.condition == condition]:
            text += f" {_against_baseline(own)}"
        yield text


def _other_wins(study: Comparison, arm: str) -> str:
    decided = (pair for pair in verdicts(study).pooled if pair.decided)
    wins = [f"{x.leader} beats {x.other}" for x in decided if arm not in (x.leader, x.other)]
    return f" Also, {listing(wins, most=_MOST_PAIRS)}." if wins else ""


def _against_baseline(found: list[Standing]) -> str:
    winners = listing(x.arm for x in found if x.beats) or "no arm"
    text = f"The best fitted baseline ({found[0].baseline}) is beaten by {winners}."
    if losers := listing(x.arm for x in found if x.loses):
        text += f" It beats {losers}."
    return text


def _against_rivals(arm: str, pairs: list[ArmPair]) -> str:
    """Says which arms this one beats, which beat it, and which cannot be told from it."""
    rivals: dict[str, list[str]] = {
        "beats": [],
        "is beaten by": [],
        "is equivalent to": [],
        "cannot be told from": [],
        "cannot be compared fairly with": [],
    }
    for pair in pairs:
        if arm in (pair.leader, pair.other):
            relation = {
                Verdict.BETTER: "beats" if pair.leader == arm else "is beaten by",
                Verdict.EQUIVALENT: "is equivalent to",
                Verdict.COPIES: "cannot be compared fairly with",
                Verdict.UNDECIDED: "cannot be told from",
            }[pair.verdict]
            rivals[relation].append(pair.other if pair.leader == arm else pair.leader)
    clauses = [f"{relation} {listing(names)}" for relation, names in rivals.items() if names]
    return f"{arm} {'; it '.join(clauses)}" if clauses else ""
