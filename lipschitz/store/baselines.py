"""The scores of the baselines, in a folder for each data set and way of scoring it."""

import dataclasses
from pathlib import Path
from typing import TypeVar

from lipschitz.errors import InputError
from lipschitz.store import files, migrations

REAL = "real data"
GAUSSIAN = "one Gaussian"
MIXTURE = "Gaussian mixture"
COLUMNS = "independent columns"
CENTROIDS = "k-means centroids"
FITTED = (MIXTURE, GAUSSIAN, COLUMNS, CENTROIDS)
ALL = (*FITTED, REAL)
_CHOICE = "mixture_settings.json"

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Mixture:
    """The settings of the Gaussian mixture. `regularization` is added to each variance."""

    components: int = 1
    regularization: float = 1e-6


@dataclasses.dataclass(frozen=True)
class BaselineScores:
    """What one baseline scores on one seed's examples.

    Attributes:
        values: By measure. For real data they are the floors that the seed's runs have.
        draws: For real data, by measure: the score of each of a few samples.
        failures: The error of each scorer that raised one, by its name.
        validation: For a fitted baseline, the study's measure on the validation split.
    """

    values: dict[str, float | None] = dataclasses.field(default_factory=dict)
    draws: dict[str, list[float | None]] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    validation: float | None = None


@dataclasses.dataclass(frozen=True)
class BaselineFolder:
    """Holds a file for each baseline and seed, and one with the mixture's tuned settings.

    Reading gives None for a file that is missing or damaged, and so still due.
    """

    path: Path

    def read(self, name: str, seed: int) -> BaselineScores | None:
        """Returns a baseline's scores."""
        return _read(migrations.baseline_file(self._file(name, seed)), BaselineScores)

    def write(self, name: str, seed: int, scores: BaselineScores) -> None:
        """Replaces a baseline's scores."""
        _write(self._file(name, seed), scores)

    def mixture(self) -> Mixture | None:
        """Returns the settings that were chosen for the mixture."""
        return _read(self.path / _CHOICE, Mixture)

    def write_mixture(self, mixture: Mixture) -> None:
        """Replaces those."""
        _write(self.path / _CHOICE, mixture)

    def _file(self, name: str, seed: int) -> Path:
        return self.path / f"{name.lower().replace(' ', '_')}-seed{seed}.json"


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return files.read_json(path, kind)
    except (FileNotFoundError, InputError):
        return None


def _write(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_json(path, value)
