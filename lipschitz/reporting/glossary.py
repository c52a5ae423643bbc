"""Explains the terms that page one uses, and no others."""

import re
from collections.abc import Iterable, Iterator

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.measures import Measure
from lipschitz.reporting.document import Block, Figure, Glossary, Paragraph, Points, Table
from lipschitz.store import baselines

_MOST_ARMS = 6
# By term: a pattern that finds it on the page, and its meaning.
_TERMS = {
    "arm": ("arms?", "One way of training the critic, which scores examples for the generator."),
    "step": ("steps?", "One update of the generator, with the critic's updates before it."),
    "seed": (
        "seeds?",
        "One repeat. It gives every arm the same examples, first weights and batches.",
    ),
    "condition": ("conditions?", "A setting under which the arms are compared separately."),
    "tuning": ("tuning|trial", "The search for an arm's settings, on other seeds and other data."),
    "held-out": ("held-out", "Real examples that the run was not trained on."),
    "beats": (
        "beats?|beaten|noise",
        "Leads by more than the luck of the seeds explains, at the 5% level.",
    ),
    "cannot tell": (
        "cannot tell|cannot be told",
        "The lead may be noise. That does not make the arms equal.",
    ),
    "equivalent": ("equivalent", "Shown to differ by less than the margin that the study set."),
    "real data": (
        "real data|floor",
        "The floor: training examples, scored in place of a perfect generator's samples.",
    ),
    "fitted baseline": (
        "baselines?",
        "One of four simple models of the training data, scored as an arm is: "
        f"{', '.join(baselines.FITTED[:-1])} or {baselines.FITTED[-1]}.",
    ),
    "diverged": ("diverged?", "A loss, a weight or a sample stopped being finite."),
    "collapsed": (
        "collapsed",
        "The samples reach at most half of the data or its modes, or lie flat.",
    ),
    "dead critic": ("dead", "Its gradient has vanished at most points, so it teaches nothing."),
    "settings that work": (
        "settings (that|known to) work",
        "Those of an arm's first trials that end near the best trial, or pass Study.threshold.",
    ),
    "Lipschitz constant": (
        "Lipschitz constant",
        "The critic's steepest slope anywhere: from one that was found, to a certified bound.",
    ),
    "replica": ("replicas?", "A device that computes one part of each batch."),
    "aggregation": (
        "aggregation|conventions?",
        "How replicas' losses and gradients are combined. A fault is a wrong convention for it.",
    ),
}


def glossary(study: Comparison, page: Iterable[Block]) -> Glossary:
    """Returns the meaning of each measure and term that these blocks mention."""
    text, used = " ".join(part for block in page for part in _texts(block)), set()
    # Longer labels first, so that "debiased W1" is not also taken for "W1".
    for measure in sorted(study.scored.values(), key=lambda measure: -len(measure.label)):
        text, found = _pattern(re.escape(measure.label)).subn("", text)
        if found and (measure.meaning or measure.ranks):
            used.add(measure.name)
    entries = _arms(study)
    entries += [(x.label, _meaning(x)) for name, x in study.scored.items() if name in used]
    entries += [(term, words) for term, (x, words) in _TERMS.items() if _pattern(x).search(text)]
    return Glossary(entries)


def _arms(study: Comparison) -> list[tuple[str, str]]:
    """Says what each arm is, if they are few."""
    entries = []
    varied = {key.split("/")[-1] for keys in study.manifest.conditions.values() for key in keys}
    for arm in study.manifest.arms if len(study.arms) <= _MOST_ARMS else ():
        chosen = study.chosen(study.conditions[0], arm.name) if len(study.conditions) == 1 else {}
        fixed = {key: value for key, value in arm.differences.items() if key not in varied}
        if settings := brief(arm.constraint | chosen | fixed):
            entries.append((arm.name, f"{settings}."))
    return entries


def _pattern(words: str) -> re.Pattern:
    return re.compile(rf"(?<!\w)(?:{words})(?!\w)", re.IGNORECASE)


def _meaning(measure: Measure) -> str:
    better = "lower" if measure.lower_is_better else "higher"
    return measure.meaning or f"A score of the samples, of which {better} is better."


def _texts(block: Block) -> Iterator[str]:
    match block:
        case Paragraph():
            yield block.text
        case Points():
            yield from block.items
        case Figure():
            yield block.caption
        case Table():
            yield from (block.caption, *map(str, block.rows.columns))
            yield from block.rows.select_dtypes(exclude="number").astype(str).to_numpy().flat
