"""The scores of the baselines, in a folder for each data set and way of scoring it."""

import dataclasses
from pathlib import Path

from lipschitz.errors import InputError
from lipschitz.store import files

REAL = "real data"
GAUSSIAN = "one Gaussian"
MIXTURE = "Gaussian mixture"
COLUMNS = "independent columns"
CENTROIDS = "k-means centroids"
FITTED = (MIXTURE, GAUSSIAN, COLUMNS, CENTROIDS)
ALL = (*FITTED, REAL)


@dataclasses.dataclass(frozen=True)
class BaselineScores:
    """What one baseline scores.

    Attributes:
        values: By measure: the median of the draws, or for real data the floor that runs have.
        draws: By measure: the score of each fresh sample.
        failures: The error of each scorer that raised one, by its name.
    """

    values: dict[str, float | None] = dataclasses.field(default_factory=dict)
    draws: dict[str, list[float | None]] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class BaselineFolder:
    """Holds a file for each baseline that has been scored."""

    path: Path

    def read(self, name: str) -> BaselineScores | None:
        """Returns a baseline's scores; None if they are missing or damaged, and so still due."""
        try:
            return files.read_json(self._file(name), BaselineScores)
        except (FileNotFoundError, InputError):
            return None

    def write(self, name: str, scores: BaselineScores) -> None:
        """Replaces a baseline's scores."""
        self.path.mkdir(parents=True, exist_ok=True)
        files.write_json(self._file(name), scores)

    def _file(self, name: str) -> Path:
        return self.path / f"{name.lower().replace(' ', '_')}.json"
