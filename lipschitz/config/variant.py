"""A run without its seed."""

import dataclasses
from typing import Any

from lipschitz.config.run_settings import RunSettings, plain
from lipschitz.text import assignments


@dataclasses.dataclass(frozen=True)
class Variant:
    """An arm in a condition at a sweep point.

    Attributes:
        arm: The gin scope.
        label: The condition as one line of text, or "".
        point: The sweep point's bindings.
        varied: Those and the condition's.
        recipe: All the settings.
    """

    arm: str
    label: str
    point: dict[str, Any]
    varied: dict[str, Any]
    recipe: RunSettings

    @property
    def name(self) -> str:
        """The variant in one line."""
        point = assignments({key: plain(value) for key, value in self.point.items()})
        return ", ".join(filter(None, [self.arm, self.label, point]))
