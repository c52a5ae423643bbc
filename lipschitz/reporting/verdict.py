"""The findings in full, as sentences that are each computed from the results."""

import collections
import math
from collections.abc import Iterator

from lipschitz.analysis import agreement, contenders, faults, league, outcomes
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.outcomes import Decision
from lipschitz.analysis.pairs import experiments, lead, verdicts
from lipschitz.analysis.trials import unchosen
from lipschitz.analysis.verdicts import ArmPair, Verdict
from lipschitz.reporting import aggregation_words, baseline_words, failure_words, league_words
from lipschitz.reporting.answer_words import phrases
from lipschitz.reporting.document import number
from lipschitz.text import count, listing, short

_MOST_PAIRS = 3
_MOST_MEASURES = 3


def findings(study: Comparison) -> list[str]:
    """Returns a few sentences, the most important first."""
    if effects := faults.effects(study):  # then the question is what the faults do
        sentences = [
            *aggregation_words.of_faults(study, effects),
            failure_words.without_faults(study),
            baseline_words.standing(study),
        ]
    else:
        audited = [] if study.audit is None else aggregation_words.of_audit(study.audit)
        sentences = [*_ranking(study), *audited]
    return [sentence for sentence in sentences if sentence]


def outcome(study: Comparison, condition: str) -> str:
    """Returns a condition's winner, or in a word or two why it has none."""
    found = outcomes.outcome(study, condition)
    return {
        Decision.WON: str(found.winner),
        Decision.FOCUS_BEATEN: f"not {study.manifest.focus}",
        Decision.EQUIVALENT: "equivalent",
        Decision.UNDECIDED: "cannot tell",
        Decision.DIFFERENT_DATA: "different data",
    }[found.decision]


def _ranking(study: Comparison) -> Iterator[str]:
    yield _nothing_chosen(study)
    if study.runs.empty:
        has_rivals = any(outcomes.rivals(study, c) for c in study.conditions)
        if not (unchosen(study) and study.manifest.complete and not has_rivals):
            yield "No run that is compared has ended yet, so there is no answer."
        return
    if study.mixed:
        yield from _with_mixed_data(study)
        yield failure_words.outcomes(study)
        return
    if league.is_league(study):
        yield from league_words.ranking(study)
    else:
        yield from _order(study)
        yield baseline_words.standing(study)
    yield _disagreement(study)
    yield failure_words.outcomes(study)


def _with_mixed_data(study: Comparison) -> Iterator[str]:
    """Says which arms cannot be compared, and compares only those that can."""
    condition, groups = next(iter(study.mixed.items()))
    arms = " and ".join(f"({listing(group)})" if group[1:] else group[0] for group in groups)
    where = ""
    if len(study.conditions) > 1:
        where = f" in {count(len(study.mixed), 'condition')}, such as {study.title(condition)!r}"
    yield (
        f"The arms {arms} trained on different data{where}, so there is no verdict between them. "
        "To try several data sets, give every arm each of them with Study.conditions."
    )
    if len(study.conditions) == 1:
        yield from dict.fromkeys(_pair(study, x) for x in _foremost(study, verdicts(study).pairs))
    elif len(study.mixed) < len(study.conditions):
        yield from _across_conditions(study)


def _order(study: Comparison) -> Iterator[str]:
    if len(study.conditions) == 1:
        yield _medians(study, study.conditions[0])
        yield from dict.fromkeys(_pair(study, x) for x in _foremost(study, verdicts(study).pairs))
    elif len(study.arms) == 1:
        yield _lone_arm(study)
    else:
        yield from _across_conditions(study)


def _nothing_chosen(study: Comparison) -> str:
    if not unchosen(study):
        return ""
    lone = len(study.conditions) == 1
    cells = listing(arm if lone else f"{arm} ({study.title(c)})" for c, arm in unchosen(study))
    return (
        f"Every whole trial of {cells} diverged, copies or has no score, so nothing was chosen and "
        "nothing confirmed. Search gentler settings."
    )


def _foremost(study: Comparison, pairs: list[ArmPair]) -> list[ArmPair]:
    """Returns the few pairs that are put into words: those of the best arm come first."""
    leads = collections.Counter(pair.leader for pair in pairs)
    lone = study.ranking(study.conditions[0]) if len(study.conditions) == 1 else None
    order = lone or sorted(study.arms, key=lambda arm: -leads[arm])
    return sorted(pairs, key=lambda x: (order.index(x.leader), order.index(x.other)))[:_MOST_PAIRS]


def _medians(study: Comparison, condition: str) -> str:
    def result(arm: str) -> str:
        median = study.median(condition, arm)
        if math.isfinite(median):
            return f"{number(median)} for {arm}"
        diverged = (study.cell(condition, arm)["status"] == "diverged").any()
        return f"{'that of a diverged run' if diverged else 'not a number'} for {arm}"

    arms = study.ranking(condition)
    sentence = f"The median final {study.measure.label} is {listing(map(result, arms))}"
    sentence += f" ({'lower' if study.measure.lower_is_better else 'higher'} is better)"
    if math.isfinite(floor := study.floor(condition)):
        sentence += f", where real data scores {number(floor)}"
    return sentence + "."


def _pair(study: Comparison, pair: ArmPair) -> str:
    difference, leader, other = pair.difference, pair.leader, pair.other
    if study.runs["seed"].nunique() < 2 < len(study.arms):
        return "These runs cannot tell any two arms apart: that takes several seeds."
    if difference.seeds < 2:
        return f"These runs cannot tell {leader} from {other}: that takes several shared seeds."
    size = _size(study, pair)
    wins = f"{difference.wins} of {difference.seeds} seeds"
    if pair.verdict is Verdict.EQUIVALENT:
        margin = short(study.manifest.margin)
        return f"The arms {leader} and {other} are equivalent: they differ by less than {margin}."
    if pair.verdict is Verdict.COPIES:
        return f"The arm {leader} scores better than {other}, but it copies, and so cannot win."
    if pair.decided:
        return f"The arm {leader} beats {other}{size}, and is ahead on {wins}."
    if 2 * difference.wins <= difference.seeds:
        return f"These runs cannot tell {leader} from {other}: neither is steadily ahead."
    return (
        f"These runs cannot tell {leader} from {other}: the mean of {leader} is better{size}, and "
        f"it is ahead on {wins}{_outlook(study, pair)}."
    )


def _outlook(study: Comparison, pair: ArmPair) -> str:
    """Says what would show a lead. One that rests on a diverged run has no size to go by."""
    if pair.difference.has_diverged:
        return ""
    if needed := verdicts(study).seeds_needed(pair):
        seeds = max(needed, pair.difference.seeds + 1)
        return f"; about {seeds} seeds would show a lead of that size"
    if pair.difference.overlap:
        return "; no number of seeds would be likely to show that lead, which takes more data"
    return "; even a thousand seeds would not show a lead that small"


def _size(study: Comparison, pair: ArmPair) -> str:
    """Returns the size of a lead. It has none over several conditions, or if a run diverged."""
    if len(pair.conditions) > 1 or pair.difference.has_diverged:
        return ""
    size = number(pair.difference.mean, 2)
    if not all(map(math.isfinite, pair.interval)):
        return f" by {size}"
    low, high = (number(end, 2) for end in lead(study, pair)[1:])
    return f" by {size} (95% interval {low} to {high})"


def _lone_arm(study: Comparison) -> str:
    total = count(len(contenders.conditions(study)), "condition")
    span = phrases.range_of_medians(study, study.arms[0])
    return f"Over {total}, the median final {study.measure.label} runs {span}."


def _across_conditions(study: Comparison) -> Iterator[str]:
    conditions = [
        c for c in study.conditions if study.ranking(c) and len(outcomes.rivals(study, c)) > 1
    ]
    conditions = [condition for condition in conditions if condition not in study.mixed]
    if not conditions:
        yield "No condition has results of two arms, so there is nothing to compare."
        return
    if pooled := _foremost(study, verdicts(study).pooled):
        text = " ".join(dict.fromkeys(_pair(study, pair) for pair in pooled))
        which = " with the right aggregation" if verdicts(study).unpooled else ""
        yield f"All conditions{which} count together here. {text}"

    def tally(arms: list[str | None]) -> str:
        counts = collections.Counter(filter(None, arms))
        return listing(f"{arm} in {n}" for arm, n in counts.most_common())

    holders = tally([outcomes.best_median(study, c) for c in conditions]) or "no one arm in any"
    total = count(len(conditions), "condition")
    sentences = [f"The best median final {study.measure.label} belongs to {holders} of {total}."]
    if winners := tally([outcomes.outcome(study, condition).winner for condition in conditions]):
        sentences.append(f"The lead over every other arm is more than noise for {winners}.")
    decisions = collections.Counter(outcomes.outcome(study, c).decision for c in conditions)
    if alike := decisions[Decision.EQUIVALENT]:
        sentences.append(f"In {count(alike, 'condition')} the arms are equivalent.")
    if undecided := decisions[Decision.UNDECIDED]:
        sentences.append(
            f"In {count(undecided, 'condition')} these runs cannot tell which arm is best."
        )
    decided = collections.Counter((x.leader, x.other) for x in verdicts(study).pairs if x.decided)
    if decided and len(study.arms) > 2:
        wins = (f"{a} beats {b} in {n}" for (a, b), n in decided.most_common(_MOST_PAIRS))
        sentences.append(f"Pair by pair, {listing(wins)}.")
    for twins in (group for group in experiments(study) if len(group) > 1):
        sentences.append(
            f"The conditions {listing(repr(study.title(c)) for c in twins)} are one experiment "
            "with other rounding, so a lead counts only if each shows it."
        )
    yield " ".join(sentences)


def _disagreement(study: Comparison) -> str:
    if not (found := agreement.reversals(study)):
        return ""
    (ahead, behind), measures = next(iter(found.items()))
    labels = listing((measure.label for measure in measures), most=_MOST_MEASURES)
    others = (
        f", and {count(len(found) - 1, 'other pair')} can change places too"
        if len(found) > 1
        else ""
    )
    return (
        f"The measures disagree about the order: by {labels}, {behind} has a better "
        f"median than {ahead}{others}."
    )
