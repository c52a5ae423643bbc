"""What is measured of a run, and under which settings."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

DEFAULT_MEASURE = "w1_debiased"
CLOSENESS = "train_closeness"
CLOSENESS_LIMIT = "train_closeness_limit"
COPY_SHARE = "copy_share"
COPY_CHANCE = "copy_share_floor"
COPYING_SCORES = (CLOSENESS, CLOSENESS_LIMIT, COPY_SHARE, COPY_CHANCE)
_MOST_COPIES = 0.5  # as a share of the samples, beyond what chance gives


@dataclasses.dataclass(frozen=True)
class Measure:
    """A column of results.csv that evaluation fills in.

    Attributes:
        name: The column.
        label: Its name in a report.
        lower_is_better: Which way it ranks.
        ranks: Whether it measures quality, and so may select settings and rank arms. A diagnostic,
            such as the critic's slope, does not.
        costly: Whether it is taken only at the end of confirming runs, unless it selects.
        least: The lowest value that it can take, if there is one.
        most: And the highest.
        ideal: For a measure that is best at neither end, the value of a perfect generator.
        headline: Whether a report's findings show it beside the measure that ranks.
        meaning: A sentence that explains it to a report's reader.
    """

    name: str
    label: str
    lower_is_better: bool = True
    ranks: bool = True
    costly: bool = False
    least: float | None = None
    most: float | None = None
    ideal: float | None = None
    headline: bool = False
    meaning: str = ""

    @property
    def sign(self) -> int:
        """The factor that turns the measure into a cost, of which less is better."""
        return 1 if self.lower_is_better else -1

    @property
    def floor(self) -> str:
        """The column with what real data scores, where there is one."""
        return f"{self.name}_floor"

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of its values, which may be infinite."""
        return (
            -math.inf if self.least is None else self.least,
            math.inf if self.most is None else self.most,
        )


def is_copying(values: Mapping[str, Any]) -> bool:
    """Whether some scores show that their samples replay the training set, with noise or not."""
    closeness, limit, copies, chance = (
        math.nan if values.get(name) is None else values[name] for name in COPYING_SCORES
    )
    return bool(closeness > limit or copies - chance > _MOST_COPIES)


def share(name: str, label: str, **fields: Any) -> Measure:
    """Returns a measure that lies from 0 to 1."""
    return Measure(name, label, least=0, most=1, **fields)


@dataclasses.dataclass(frozen=True)
class FeatureNetwork:
    """The network in whose features images were compared, and the number of those features."""

    name: str
    count: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scoring:
    """Some measures that are taken together, and all that decides their values but the weights.

    Attributes:
        stamp: A hash of the settings, files and code. Scores are comparable if stamps are equal.
        measures: What is measured.
        settings: The settings that count, as gin text by binding.
        split: The held-out split that is scored.
        examples: How many held-out examples are scored; 0 for measures that score none.
        features: The network in which images are compared, if they are.
    """

    stamp: str
    measures: tuple[Measure, ...]
    settings: dict[str, str] = dataclasses.field(default_factory=dict)
    split: str = "test"
    examples: int = 0
    features: FeatureNetwork | None = None

    @property
    def columns(self) -> set[str]:
        """The columns that the scores may fill."""
        return columns_of(self.measures)


def columns_of(measures: Iterable[Measure]) -> set[str]:
    """Returns the columns of some measures and of their floors."""
    return {column for measure in measures for column in (measure.name, measure.floor)}
