"""The shape and units of one example."""

import dataclasses
from typing import Literal

import numpy as np


@dataclasses.dataclass(frozen=True, kw_only=True)
class Space:
    """Converts between the data's own units and the networks': own = offset + scale * network.

    Attributes:
        kind: "table" for rows of numbers; "image" for pictures, which networks see in [-1, 1].
        shape: Of one example, as the data has it.
        offset: One value for all, or one for each place along the last axis.
        scale: Likewise. Zero marks a constant column.
        columns: A table's column names.
    """

    kind: Literal["table", "image"]
    shape: tuple[int, ...]
    offset: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)
    columns: tuple[str, ...] = ()

    @property
    def column_names(self) -> list[str]:
        """A name for each value of an example: the table's own, or else "x_ROW_COLUMN"."""
        places = np.ndindex(self.shape)
        return list(self.columns) or ["_".join(map(str, ["x", *place])) for place in places]

    @property
    def is_table(self) -> bool:
        """Whether an example is one row."""
        return self.kind == "table" and len(self.shape) == 1

    @property
    def network_shape(self) -> tuple[int, ...]:
        """The shape that networks see, in which an image always has a channel axis."""
        return (*self.shape, 1) if self.kind == "image" and len(self.shape) == 2 else self.shape

    def to_network(self, examples: np.ndarray) -> np.ndarray:
        """Scales examples for the networks, as float32."""
        scale = np.where(np.equal(self.scale, 0), 1, self.scale)
        scaled = (examples - np.asarray(self.offset)) / scale
        return scaled.astype(np.float32).reshape(-1, *self.network_shape)

    def to_data(self, examples: np.ndarray) -> np.ndarray:
        """Returns generated examples in the data's own units and shape."""
        return examples.reshape(-1, *self.shape) * np.asarray(self.scale) + np.asarray(self.offset)
