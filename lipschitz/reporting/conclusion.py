"""What page one, the terminal, a notebook and `status` all end with."""

import dataclasses

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.doubts import Doubt, doubts
from lipschitz.analysis.next_step import next_step
from lipschitz.reporting import action_words, doubt_words
from lipschitz.reporting.answer_words import whole
from lipschitz.reporting.document import Advice

_MOST_DOUBTS = 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conclusion:
    """A study's answer, and what to do about it.

    Attributes:
        doubts: The gravest of those that could change the answer.
        warnings: All other doubts.
    """

    answer: list[str]
    doubts: list[Advice]
    warnings: list[Advice]
    next_step: Advice

    def lines(self) -> list[str]:
        """Returns all but the warnings, for a terminal."""
        lines = list(self.answer)
        for doubt in self.doubts:
            lines.append(f"Doubt: {doubt.text}")
            lines.append(f"  {doubt.command}")
        return [*lines, self.next_step.text, f"  {self.next_step.command}"]


def conclusion(study: Comparison, *, most: int | None = None, is_kept: bool = False) -> Conclusion:
    """Returns a study's conclusion.

    Args:
        study: The study.
        most: How many arms or settings a doubt may name.
        is_kept: Whether it goes into a report, which may be passed on.
    """

    def advice(doubt: Doubt) -> Advice:
        words = doubt_words.words(doubt, study, most)
        if not doubt.remedy:
            return Advice(words.doubt, is_doubt=True)
        command = action_words.command(doubt.remedy, is_kept=is_kept)
        return Advice(f"{words.doubt} {words.advice}:", command, is_doubt=True)

    found = doubts(study)
    foremost = [doubt for doubt in found if doubt.remedy][:_MOST_DOUBTS]
    action = next_step(study)
    command = action_words.command(action, is_kept=is_kept)
    return Conclusion(
        answer=whole.sentences(study),
        doubts=[advice(doubt) for doubt in foremost],
        warnings=[advice(doubt) for doubt in found if doubt not in foremost],
        next_step=Advice(f"Next, {action_words.purpose(action)}:", command),
    )


def warning_lines(warnings: list[Advice]) -> list[str]:
    """Returns some doubts for a terminal, each with its command if it has one."""
    lines = []
    for warning in warnings:
        lines.append(f"Warning: {warning.text}")
        if warning.command:
            lines.append(f"  {warning.command}")
    return lines
