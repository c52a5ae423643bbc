"""A sentence or two for each kind of doubt. Those with a remedy end so that its command follows."""

import functools
from typing import NamedTuple

from lipschitz.analysis import doubts
from lipschitz.analysis.actions import Watch
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import is_league
from lipschitz.measures import CLOSENESS, CLOSENESS_LIMIT, COPY_SHARE
from lipschitz.reporting.failure_words import shares_of
from lipschitz.text import count, duration, listing

_MOST_FILES = 3


class Words(NamedTuple):
    """What is doubted, and what to do about it."""

    doubt: str
    advice: str = ""


@functools.singledispatch
def words(doubt: doubts.Doubt, study: Comparison, most: int | None) -> Words:
    """Returns a doubt's words, in which a list has at most `most` items."""
    raise NotImplementedError(type(doubt))


@words.register
def _(doubt: doubts.TunedElsewhere, study: Comparison, most: int | None) -> Words:
    return Words(
        f"These settings were tuned for {doubt.tuned_for}, not for "
        f"{listing(doubt.data, most=most)}, so the comparison is not fair.",
        "Tune them on that data",
    )


@words.register
def _(doubt: doubts.SmallBudget, study: Comparison, most: int | None) -> Words:
    budget = duration(doubt.seconds)
    text = f"The budget of {budget} cut training or tuning short."
    if doubt.is_undecided:
        text = f"Within the budget of {budget}, some arms could not be told apart."
    return Words(text, "Build on it with more time")


@words.register
def _(doubt: doubts.Unfinished, study: Comparison, most: int | None) -> Words:
    runs = "tuning has not ended"
    if doubt.missing:
        states = {"interrupted": "still due"}  # That status also stands for a run not yet begun.
        parts = listing(
            f"{n:,} {states.get(status, status)}" for status, n in doubt.missing.items()
        )
        runs = f"of {count(doubt.runs, 'run')}, {parts}"
    if isinstance(doubt.remedy, Watch):
        ended = doubt.runs - sum(doubt.missing.values())
        return Words(f"This study is still running, and {count(ended, 'run')} ended.", "Look again")
    text = f"This study is unfinished: {runs}."
    if doubt.damaged:
        text += f" Missing or damaged: {listing(doubt.damaged, most=_MOST_FILES + 1)}."
    return Words(text, "Go on with it")


@words.register
def _(doubt: doubts.FaultyAggregation, study: Comparison, most: int | None) -> Words:
    return Words(
        f"This study trains with faulty aggregation on purpose: {listing(doubt.names, most=most)}. "
        "Such runs show the fault, not the constraint's merit.",
        "Train without it",
    )


@words.register
def _(doubt: doubts.DoubtfulData, study: Comparison, most: int | None) -> Words:
    each = [f"{name}: {text}" for name, texts in doubt.warnings.items() for text in texts]
    return Words(" ".join(each[:1] if most else each), "If you change the data, run again")


@words.register
def _(doubt: doubts.OneSeed, study: Comparison, most: int | None) -> Words:
    return Words("With one seed, any lead may be luck.", "Add seeds")


@words.register
def _(doubt: doubts.DeadCritics, study: Comparison, most: int | None) -> Words:
    kind = "tuning runs" if doubt.are_trials else "runs"
    return Words(
        f"Some {kind} ended with a dead critic: {shares_of(doubt.failures, 'dead', most)}. They "
        "stay in the comparison, but show a failure to train more than the constraint's merit.",
        "A leaky activation or tuned rates may cure that",
    )


@words.register
def _(doubt: doubts.Copying, study: Comparison, most: int | None) -> Words:
    shares = _runs_by_arm(doubt.runs, most)
    return Words(
        f"Some runs are copying the training set: {shares}. Of their samples, {doubt.share:.0%} "
        f"are copies, against {doubt.chance:.0%} of held-out examples.",
        "See whether shorter runs do",
    )


@words.register
def _(doubt: doubts.UnequalBudgets, study: Comparison, most: int | None) -> Words:
    budgets = listing((f"{count(n, 'run')} for {x}" for x, n in doubt.budgets.items()), most=most)
    return Words(
        f"The tuning budgets are unequal, which favours the arm that got more: {budgets}.",
        "Tune them alike",
    )


@words.register
def _(doubt: doubts.UnequalArms, study: Comparison, most: int | None) -> Words:
    return Words(
        f"The arms also differ in {listing(doubt.settings, most=most)}, which may explain a lead.",
        "Make those equal in this file, and run it" if doubt.needs_edit else "Tune them alike",
    )


@words.register
def _(doubt: doubts.OneSplit, study: Comparison, most: int | None) -> Words:
    return Words(
        "Every seed was scored on the same held-out examples. The intervals leave out the luck of "
        "that split, so a lead may not hold on fresh data.",
        "Give each seed its own",
    )


@words.register
def _(doubt: doubts.StillImproving, study: Comparison, most: int | None) -> Words:
    arms = listing(dict.fromkeys(cell.arm for cell in doubt.cells), most=most)
    if is_league(study) and not most:
        by_condition = {
            c: listing(x.arm for x in doubt.cells if x.condition == c) for c, _ in doubt.cells
        }
        arms = ", and of ".join(f"{own} on {study.title(c)}" for c, own in by_condition.items())
    return Words(f"The runs of {arms} were still improving at their end.", "Train twice as long")


@words.register
def _(doubt: doubts.AtAnEdge, study: Comparison, most: int | None) -> Words:
    choices = listing((f"{key} for {arm}" for arm, key in doubt.choices), most=most)
    return Words(f"Tuning chose a value at the edge of those tried: {choices}.", "Search further")


@words.register
def _(doubt: doubts.FewSeeds, study: Comparison, most: int | None) -> Words:
    first, second = (arm for arm in study.arms if arm in (doubt.pair.leader, doubt.pair.other))
    return Words(f"About {doubt.seeds} seeds might tell {first} from {second}.", "Add them")


@words.register
def _(doubt: doubts.Disqualified, study: Comparison, most: int | None) -> Words:
    def described(copier: doubts.Copier) -> str:
        name = f"the baseline {copier.name}" if copier.is_baseline else copier.name
        where = f" in {study.title(copier.condition)}" if len(study.conditions) > 1 else ""
        evidence = f"{copier.scores[COPY_SHARE]:.0%} copies"
        if copier.scores[CLOSENESS] > copier.scores[CLOSENESS_LIMIT]:
            evidence = (
                f"a train closeness of {copier.scores[CLOSENESS]:.2f}, where 0.5 is no copying"
            )
        return f"{name}{where} ({evidence})"

    return Words(
        f"The samples of {listing(map(described, doubt.copiers), most=most)} replay the training "
        "set. What copies is never named the best."
    )


@words.register
def _(doubt: doubts.SomeRunsTooClose, study: Comparison, most: int | None) -> Words:
    return Words(
        "Some runs lie so close to the training set that they are over the limit for copying: "
        f"{_runs_by_arm(doubt.runs, most)}. An arm is judged by its median, so these still count."
    )


@words.register
def _(doubt: doubts.Unscored, study: Comparison, most: int | None) -> Words:
    return Words(
        f"The {study.measure.label} is not a number in {count(doubt.runs, 'finished run')}. "
        "Such a run ranks last, as a diverged one does."
    )


@words.register
def _(doubt: doubts.FewImages, study: Comparison, most: int | None) -> Words:
    return Words(
        f"Only {doubt.images:,} images are scored in {doubt.features:,} features, so the "
        "Fr\N{LATIN SMALL LETTER E WITH ACUTE}chet distance is strongly biased.",
        "Go by the kernel distance",
    )


@words.register
def _(doubt: doubts.MissingCurves, study: Comparison, most: int | None) -> Words:
    measures = listing((measure.label for measure in doubt.runs), most=most)
    return Words(
        f"There is no curve of {measures} for {count(max(doubt.runs.values()), 'run')}: that was "
        "scored from the stored weights, and not from the start of training."
    )


def _runs_by_arm(runs: dict[str, tuple[int, int]], most: int | None) -> str:
    return listing((f"{n} of {total} for {arm}" for arm, (n, total) in runs.items()), most=most)
