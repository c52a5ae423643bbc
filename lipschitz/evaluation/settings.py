"""What is scored."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

from lipschitz.effects import Affects, Mark
from lipschitz.errors import InputError, require_at_least, require_choice
from lipschitz.evaluation.features import Features, RandomFeatures
from lipschitz.evaluation.metric import Metric
from lipschitz.evaluation.two_sample import MOST_EXAMPLES
from lipschitz.store import results

# A user's metric may not take these names, nor that of a shipped measure.
_TAKEN = {*results.RUN_COLUMNS, "step", "cost"}
_PREFIXES = ("train_", "penalty", "critic_", "generator_", "input_gradient_", "lipschitz_")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How a run is scored. A change to any of these trains nothing again.

    Attributes:
        samples: The size of the fixed subsample that is scored. It shrinks to fit a small split.
        split: The held-out split that is scored. Tuning runs always use "validation".
        metrics: Further scores, of your own.
        features: The network in whose features images are compared; None compares only pixels.
        batch_size: Images that pass through that network at once. It changes no score.
    """

    samples: Annotated[int, Mark.NEEDS_GENERATOR] = 1000
    split: str = "test"
    metrics: Annotated[Sequence[Metric], Mark.NEEDS_GENERATOR] = ()
    features: Annotated[Features | None, Mark.NEEDS_GENERATOR] = RandomFeatures()
    batch_size: Annotated[int, Affects.NOTHING, Mark.NEEDS_GENERATOR] = 100

    def __post_init__(self) -> None:
        require_at_least(2, self, "samples")
        require_at_least(1, self, "batch_size")
        names = [getattr(metric, "name", "") for metric in self.metrics]
        for name in names:
            taken = name in _TAKEN or name.startswith(_PREFIXES) or name.endswith("_floor")
            if taken or names.count(name) > 1 or not name.isidentifier():
                raise InputError(
                    f"A metric cannot be called {name!r}. Give it a name of its own, of letters, "
                    "digits and underscores.",
                    "Evaluation.metrics",
                )
        require_choice(("validation", "test"), self, "split")
        if self.samples > MOST_EXAMPLES:
            raise InputError(
                f"Evaluation.samples cannot be {self.samples}: exact W1 takes cubic time. "
                f"Use {MOST_EXAMPLES} or fewer.",
                "Evaluation.samples",
            )
