"""Marks with which a setting's own field says what the setting affects.

    steps: Annotated[int, Affects.NOTHING] = 2000
    critic_warmup: Annotated[CriticWarmup | None, Neutral(None)] = None

A field without a mark affects what its parent does: under `Training` that is training, and under
`Evaluation` it is scoring. Identity, the reuse of traces and the notices all follow from the marks.
"""

import dataclasses
import enum


class Affects(enum.Enum):
    """What has to be done again when a setting changes."""

    TRAINING = "a new run is trained"
    SCORING = "the stored weights are scored again"
    TRACE = "the step is traced again, and only its rounding may change"
    NOTHING = "a stored run goes on under the new value"


@dataclasses.dataclass(frozen=True)
class Neutral:
    """The value at which a setting changes nothing, and so is left out of a run's identity.

    Every option that a release adds needs one, or it would make all stored runs stale.
    """

    value: object


class Mark(enum.Enum):
    """What else is true of a setting."""

    NEEDS_GENERATOR = "it has no effect where only the critic trains"
    NEEDS_AVERAGE = "it has no effect where no average of the generator is kept"
    IN_VARIABLE = "a number is held in a variable, so another number needs no new trace"
