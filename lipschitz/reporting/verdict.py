"""The sentences that answer the study's question, each computed from its results."""

import collections
import math

from lipschitz.analysis import faults
from lipschitz.analysis.comparison import ArmPair, Comparison
from lipschitz.reporting import aggregation_words
from lipschitz.reporting.document import number
from lipschitz.text import count, listing

_MOST_PAIRS = 3


def answer(study: Comparison) -> list[str]:
    """Returns a few sentences, the most important first."""
    audited = [] if study.audit is None else aggregation_words.of_audit(study.audit)
    if effects := faults.effects(study):  # then the question is what the faults do
        sound = [
            c
            for c, values in study.manifest.conditions.items()
            if not study.manifest.faults.keys() & set(values.values())
        ]
        lost = study.runs["condition"].isin(sound) & (study.runs["status"] == "diverged")
        anyway = f"With the right aggregation, {count(lost.sum(), 'run')} diverged too."
        return (
            audited
            + aggregation_words.of_training(effects, study.measure)
            + [anyway] * bool(lost.any())
        )
    return _ranking(study) + audited


def _ranking(study: Comparison) -> list[str]:
    if study.runs.empty:
        return ["No run that is compared has ended yet, so there is no answer."]
    if len(study.conditions) > 1:
        sentences = _lone_arm(study) if len(study.arms) == 1 else _across_conditions(study)
        return [*sentences, _divergence(study)]
    (condition,) = study.conditions
    pairs = study.pairs
    if len(pairs) > _MOST_PAIRS:
        best = study.ranking(condition)[0]
        pairs = [c for c in pairs if best in (c.leader, c.other)][:_MOST_PAIRS]
    return [_medians(study, condition), *(_pair(study, c) for c in pairs), _divergence(study)]


def _medians(study: Comparison, condition: str) -> str:
    def result(arm: str) -> str:
        median = study.median(condition, arm)
        return f"{number(median) if math.isfinite(median) else 'that of a diverged run'} for {arm}"

    sentence = f"The median final {study.measure.label} is "
    sentence += listing(map(result, study.ranking(condition)))
    sentence += f" ({'lower' if study.measure.lower_is_better else 'higher'} is better)"
    if math.isfinite(floor := study.floor(condition)):
        sentence += f", where real data scores {number(floor)}"
    return sentence + "."


def _pair(study: Comparison, pair: ArmPair) -> str:
    difference, leader, other = pair.difference, pair.leader, pair.other
    if difference.seeds < 2:
        return f"These runs cannot tell {leader} from {other}: that takes several shared seeds."
    low, high = difference.interval
    size = f" by {number(difference.mean, 2)}" if math.isfinite(difference.mean) else ""
    if math.isfinite(low):
        size += f" (95% interval {number(low, 2)} to {number(high, 2)})"
    wins = f"{difference.wins} of {difference.seeds} seeds"
    if pair.decided:
        return f"The arm {leader} beats {other}{size}, and is ahead on {wins}."
    if difference.effect == 0:
        return f"These runs cannot tell {leader} from {other}: neither is ahead."
    needed = pair.seeds_needed(len(study.pairs))
    outlook = (
        f"about {max(needed, difference.seeds + 1)} seeds would show a lead of that size"
        if needed
        else "even a thousand seeds would not show a lead that small"
    )
    return (
        f"These runs cannot tell {leader} from {other}: {leader} leads{size} and is ahead on "
        f"{wins}; {outlook}."
    )


def _lone_arm(study: Comparison) -> list[str]:
    medians = {c: study.median(c, study.arms[0]) for c in study.conditions if study.ranking(c)}
    ordered = sorted(medians, key=medians.__getitem__)
    low, high = (f"{number(medians[c])} ({study.title(c)})" for c in (ordered[0], ordered[-1]))
    total = count(len(medians), "condition")
    return [f"Over {total}, the median final {study.measure.label} runs from {low} to {high}."]


def _across_conditions(study: Comparison) -> list[str]:
    conditions = [c for c in study.conditions if study.ranking(c) and len(study.rivals[c]) > 1]
    if not conditions:
        return ["No condition has results of two arms, so there is nothing to compare."]
    total = count(len(conditions), "condition")

    def tally(arms: list[str]) -> str:
        return listing(f"{arm} in {n}" for arm, n in collections.Counter(arms).most_common())

    def is_alone(condition: str) -> bool:
        best, *others = (study.median(condition, arm) for arm in study.ranking(condition))
        return math.isfinite(best) and best not in others

    leaders = [study.ranking(condition)[0] for condition in conditions if is_alone(condition)]
    holders = tally(leaders) or "no one arm in any"
    sentences = [f"The best median final {study.measure.label} belongs to {holders} of {total}."]
    winners = [winner for condition in conditions if (winner := study.winner(condition))]
    if winners:
        sentences.append(f"The lead over every other arm is more than noise for {tally(winners)}.")
    if undecided := len(conditions) - len(winners):
        sentences.append(
            f"In {count(undecided, 'condition')} these runs cannot tell which arm is best."
        )
    decided = collections.Counter((c.leader, c.other) for c in study.pairs if c.decided)
    if decided and len(study.arms) > 2:
        wins = (f"{a} beats {b} in {n}" for (a, b), n in decided.most_common(_MOST_PAIRS))
        sentences.append(f"Pair by pair, {listing(wins)}.")
    return sentences


def _divergence(study: Comparison) -> str:
    lost = study.ended[study.ended["status"] == "diverged"]
    compared, trials = (lost[lost["phase"] == phase] for phase in ("confirm", "tune"))
    if compared.empty:
        sentence = f"No {'compared ' if len(trials) else ''}run diverged, out of {len(study.runs)}."
    else:
        totals, counts = study.runs["arm"].value_counts(), compared["arm"].value_counts()
        shares = (f"{n} of {totals[arm]} for {arm}" for arm, n in counts.items())
        sentence = f"Diverged runs rank last: {listing(shares)}."
    return sentence + (f" In tuning, {count(len(trials), 'run')} diverged." if len(trials) else "")
