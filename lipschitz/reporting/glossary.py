"""The last chapter: what the study's arms, measures and terms mean."""

from collections.abc import Iterator

from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.measures import Measure
from lipschitz.reporting.document import Block, Glossary, Heading
from lipschitz.store import baselines

_ALWAYS = {
    "arm": "One way of training the critic, which scores examples for the generator.",
    "step": "One update of the generator, with the critic's updates before it.",
    "seed": "One repeat. It gives every arm the same examples, first weights and batches.",
    "held-out": "Real examples that the run was not trained on.",
    "real data": "The floor: training examples, scored in place of a perfect generator's samples.",
    "beats": "Leads by more than the luck of the seeds explains, at the 5% level.",
    "cannot tell": "The lead may be noise. That does not make the arms equal.",
    "failed run": "One that diverged, collapsed or ended with a dead critic.",
    "diverged": "A loss, a weight or a sample stopped being finite.",
    "collapsed": (
        "The samples reach, or come near, at most half of the data or its modes, or they lie flat."
    ),
    "dead critic": "Its gradient has vanished at most points, so it teaches nothing.",
    "oscillation": (
        "How much the generator's score moves to and fro in the later half of training. A relative "
        "one is a multiple of the mean on the same data."
    ),
    "Lipschitz constant": (
        "The critic's steepest slope anywhere: from one that was found, to a certified bound."
    ),
}
_WITH_CONDITIONS = {
    "condition": "A setting under which the arms are compared separately.",
    "mean rank": "An arm's place among the arms on one seed and condition, on average. 1 is best.",
}
_WITH_TUNING = {
    "tuning": "The search for an arm's settings, on other seeds and other data.",
    "settings that work": (
        "Those of an arm's first trials that end near the best trial, or pass Study.threshold."
    ),
}
_WITH_MARGIN = {"equivalent": "Shown to differ by less than the margin that the study set."}
_WITH_BASELINES = {
    "simple model": "The fitted baseline with the best score, of those that do not copy.",
    "fitted baseline": (
        "One of four simple models of the training data, scored as an arm is: "
        f"{', '.join(baselines.FITTED[:-1])} or {baselines.FITTED[-1]}."
    ),
}
_WITH_REPLICAS = {
    "replica": "A device that computes one part of each batch.",
    "aggregation": "How replicas' losses and gradients are combined.",
    "fault": "A wrong way of combining replicas' losses or gradients.",
}


def all_terms() -> dict[str, str]:
    """Returns every term that a report may explain, for the manual."""
    of_some = _WITH_CONDITIONS | _WITH_TUNING | _WITH_MARGIN | _WITH_BASELINES | _WITH_REPLICAS
    return _ALWAYS | of_some


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the glossary."""
    yield Heading("Glossary")
    yield glossary(study)


def glossary(study: Comparison) -> Glossary:
    """Returns the meaning of each arm, and of each measure and term that the study has."""
    terms = dict(_ALWAYS)
    if len(study.conditions) > 1:
        terms |= _WITH_CONDITIONS
    if any(run.phase == "tune" for run in study.manifest.runs):
        terms |= _WITH_TUNING
    if study.manifest.margin:
        terms |= _WITH_MARGIN
    if Baselines(study):
        terms |= _WITH_BASELINES
    if study.manifest.faults or study.audit is not None:
        terms |= _WITH_REPLICAS | study.manifest.faults
    measures = [
        (measure.label, _meaning(measure))
        for name, measure in study.scored.items()
        if (measure.meaning or measure.ranks) and name in study.ended
    ]
    return Glossary([*_arms(study), *measures, *terms.items()])


def _arms(study: Comparison) -> list[tuple[str, str]]:
    entries = []
    varied = {key.split("/")[-1] for keys in study.manifest.conditions.values() for key in keys}
    for arm in study.manifest.arms:
        chosen = study.chosen(study.conditions[0], arm.name) if len(study.conditions) == 1 else {}
        fixed = {key: value for key, value in arm.differences.items() if key not in varied}
        if settings := brief(arm.constraint | chosen | fixed):
            entries.append((arm.name, f"{settings}."))
    return entries


def _meaning(measure: Measure) -> str:
    better = "lower" if measure.lower_is_better else "higher"
    return measure.meaning or f"A score of the samples, of which {better} is better."
