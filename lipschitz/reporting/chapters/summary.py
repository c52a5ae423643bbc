"""Page one: the answer, one figure, samples, a small table, and the gravest doubts."""

import dataclasses
import functools
from collections.abc import Iterator

from lipschitz.analysis import faults
from lipschitz.analysis.axis import numeric_axis
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import is_league
from lipschitz.reporting.answer_words.phrases import places
from lipschitz.reporting.chapters import best_samples, diagnostics, overview, score_figures
from lipschitz.reporting.conclusion import Conclusion, conclusion
from lipschitz.reporting.document import Advice, Answer, Block, Figure, Paragraph, Table
from lipschitz.reporting.drawings import page_one
from lipschitz.text import count

_MOST_NAMES = 3  # in a list within a doubt
_MOST_WORDS = 300
_UNCOUNTED_WORDS = 70  # for the figures' labels, the captions' numbers and the footer


def subtitle(study: Comparison) -> str:
    """Returns the study's size in one line."""
    runs = [run for run in study.manifest.runs if run.phase == "confirm"] or study.manifest.runs
    data = list(dict.fromkeys(data.name for data in study.data))
    steps = sorted({run.steps for run in runs})
    parts = data if len(data) == 1 else []
    if len(study.conditions) > 1:
        parts.append(places(study, len(study.conditions)))
    parts.append(count(len(study.arms), "arm"))
    parts.append(count(len({run.seed for run in runs}), "seed"))
    parts.append((f"{steps[0]:,} to " if len(steps) > 1 else "") + count(steps[-1], "step"))
    return ", ".join(parts)


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the first page."""
    found = conclusion(study, most=_MOST_NAMES, is_kept=True)
    page: list[Block] = [Answer(found.answer)]
    if len(study.runs):
        for figure in (_figure(study), best_samples.figure(study)):
            if figure:
                draw = functools.partial(page_one.legible, draw=figure.draw)
                page.append(dataclasses.replace(figure, draw=draw))
        page.append(overview.table(study))
    yield from page
    heading = Paragraph(f"{study.manifest.title} {subtitle(study)}")
    room = _MOST_WORDS - _UNCOUNTED_WORDS - sum(map(_words, [heading, *page, found.next_step]))
    yield from _what_to_do(found, room)


def _figure(study: Comparison) -> Figure | None:
    """Returns the figure that answers the study's own question."""
    if study.manifest.diagnostic and (figure := diagnostics.leading(study)):
        return figure
    if len(study.conditions) == 1 or is_league(study) or faults.effects(study):
        return overview.figure(study)
    if (axis := numeric_axis(study)) and len(axis.curves) <= score_figures.MOST_PANELS:
        return score_figures.over_axis(study, axis)
    return score_figures.by_condition(study)


def _words(block: Block) -> int:
    match block:
        case Answer():
            texts = block.sentences
        case Advice():
            texts = [block.text, block.command]
        case Paragraph():
            texts = [block.text]
        case Figure():
            texts = [block.caption]
        case Table():
            cells = block.rows.head(block.most_rows).to_numpy(str).flat
            texts = [block.caption, *block.rows.columns, *cells]
        case _:
            texts = []
    return len(" ".join(texts).split())


def _what_to_do(found: Conclusion, room: int) -> Iterator[Block]:
    """Yields the gravest doubt, and as many others as `room` has words for."""
    shown: list[Advice] = []
    for doubt in found.doubts:
        room -= _words(doubt)
        if shown and room < 0:
            break
        shown.append(doubt)
    yield from shown
    if left_out := len(found.doubts) + len(found.warnings) - len(shown):
        kind = "more doubt" if shown else "doubt"
        yield Paragraph(f"The next page has {count(left_out, kind)}.")
    if all(doubt.command != found.next_step.command for doubt in shown):
        yield found.next_step
