"""Refuses a study whose arms, or whose trials, would be compared on different data."""

from collections.abc import Hashable

from lipschitz.config.experiment import Experiment
from lipschitz.config.syntax import owner, render
from lipschitz.config.variant import Variant
from lipschitz.errors import InputError


def require_same_data(experiment: Experiment) -> None:
    """Checks that all the runs of each condition have the same examples, split and scaling."""
    firsts: dict[str, Variant] = {}
    for variant in experiment.variants:
        first = firsts.setdefault(variant.label, variant)
        if _data(experiment, variant) != _data(experiment, first):
            raise _refusal(first, variant)


def _data(experiment: Experiment, variant: Variant) -> Hashable:
    """Goes by content, so two copies of a file are the same data."""
    settings = variant.settings
    # A known pair draws its examples afresh, so its settings decide them too.
    drawn = settings.part("Training.data") if settings.is_known_pair else {}
    source = settings.values["Training.data"].name
    own = {key: value for key, value in drawn.items() if owner(key) == source}
    return experiment.datasets.of(settings).digest, render(own)


def _refusal(first: Variant, second: Variant) -> InputError:
    keys = [*first.settings.part("Training.data"), *second.settings.part("Training.data")]
    keys += [key for key in second.settings.values if key not in keys and key in second.origins]
    differing = (x for x in keys if first.settings.values.get(x) != second.settings.values.get(x))
    key = next(differing, "Training.data")
    origins = [x.origins[key] for x in (second, first) if key in x.origins]
    place = max(origins, key=lambda origin: not origin.is_suggestion, default=second.file)
    if first.arm == second.arm:
        who = f"The trials of the arm {first.arm}"
    else:
        who = f"The arms {first.arm} and {second.arm}"
    where = f" in the condition {first.label}" if first.label else ""
    return InputError(
        f"{place}: {who} would train on different data{where}, since they differ in {key}. Their "
        "scores could not be compared. To try several data sets, or ways of reading one, give "
        f"every arm each of them: Study.conditions = {{{key!r}: [...]}}"
    )
