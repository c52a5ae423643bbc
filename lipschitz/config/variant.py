"""A run without its seed."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lipschitz.config.run_settings import RunSettings, own_names
from lipschitz.config.syntax import Origin, leaves, located, plain_values
from lipschitz.errors import blaming_input
from lipschitz.text import assignments


@dataclasses.dataclass(frozen=True, kw_only=True)
class Variant:
    """An arm in a condition at a sweep point.

    Attributes:
        number: Its place among the experiment's variants, by which several hosts name it. A point
            that widening adds has the number of the variant that it was moved from.
        arm: The gin scope.
        label: The condition as one line of text, or "".
        point: The sweep point's bindings.
        varied: Those and the condition's.
        settings: All the settings.
        origins: The line that gave each bound setting its value.
        file: The experiment's file.
    """

    number: int
    arm: str
    label: str
    point: dict[str, Any]
    varied: dict[str, Any]
    settings: RunSettings
    origins: dict[str, Origin]
    file: Path

    @property
    def name(self) -> str:
        """The variant in one line."""
        return ", ".join(
            filter(None, [self.arm, self.label, assignments(plain_values(self.point))])
        )

    def moved(self, numbers: dict[str, Any]) -> "Variant":
        """Returns this variant with other values for some of its swept numbers."""
        return dataclasses.replace(
            self,
            point=self.point | numbers,
            varied=self.varied | numbers,
            settings=self.settings.changed(numbers),
        )

    @property
    def swept_numbers(self) -> dict[str, Any]:
        """The part of its point that `moved` can change."""
        return {key: x for key, x in self.point.items() if type(x) in (int, float)}

    @contextlib.contextmanager
    def checking(self, doing: str = "") -> Iterator[None]:
        """Restates an error that the user's input caused in the block, at the line to blame."""
        values = self.settings.values
        own = bool(own_names(values)) or any(isinstance(x, Path) for x in leaves(values))
        doing = doing or f"Setting up the arm {self.arm}"
        with located(self.origins, self.file), blaming_input(doing, own_parts=own):
            yield
