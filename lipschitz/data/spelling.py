"""How a file writes a column's numbers. It is presentation, and no part of the data's digest."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spelling:
    """A way to write numbers, always with a decimal point.

    Attributes:
        positive: What stands around the digits, for which it has "{}", as in "${}" or "{}%".
        negative: The same for a number below 0, as in "-${}" or "$({})".
        decimals: How many every number has; None if that varies.
        groups_thousands: Whether commas part the thousands.
    """

    positive: str = "{}"
    negative: str = "-{}"
    decimals: int | None = None
    groups_thousands: bool = False

    def written(self, values: np.ndarray, decimals: int | None) -> list[str]:
        """Returns numbers as text. `decimals` is how many they are rounded to, if they are."""
        style = "," if self.groups_thousands else ""
        if self.decimals is not None:
            decimals = max(self.decimals, decimals or 0)
            values = values.round(decimals)
        if self.decimals is not None or decimals == 0:
            style += f".{decimals}f"
        return [self.around(x, format(abs(x), style)) for x in values.tolist()]

    def around(self, value: float, digits: str) -> str:
        """Returns a number's digits with its sign and its unit."""
        return (self.negative if value < 0 else self.positive).format(digits)
