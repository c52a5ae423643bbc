"""Everything that says how one run trains."""

import dataclasses
from collections.abc import Callable
from typing import Annotated

from lipschitz.augmentation.base import Augmentation
from lipschitz.constraints.base import Constraint
from lipschitz.data.base import DataSource
from lipschitz.data.digits import Digits
from lipschitz.data.known import KnownPair
from lipschitz.effects import Affects, Mark, Neutral
from lipschitz.errors import (
    InputError,
    require_at_least,
    require_choice,
    require_fraction,
    require_positive,
)
from lipschitz.networks.base import Architecture
from lipschitz.networks.mlp import Mlp
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.devices import RUNTIMES, Devices
from lipschitz.training.losses import Loss, Wasserstein
from lipschitz.training.optimizers import Adam, Optimizer
from lipschitz.training.warmup import CriticWarmup

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16", "float64": "float64"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """The settings of a run, apart from its seed.

    `effects.py` explains the marks on the fields.

    Attributes:
        constraint: What keeps the critic Lipschitz.
        data: Where the examples come from.
        generator: An architecture, or a function from (latent_size, shape) to a Keras model.
        critic: An architecture, or a function from a shape to a Keras model.
        latent_size: The number of standard normal values that the generator takes.
        generator_average: The decay of a moving average of the generator's weights, which is then
            what is scored, sampled and exported. After each step, average = decay * average +
            (1 - decay) * weights. It has batch-norm statistics of its own. None keeps no average.
        average_warmup: Whether the decay after t steps is at most t / (t + 9). The average then
            forgets the first weights at once, and covers about the last tenth of a short run.
        augment: Changes every example that the critic sees in training, in both updates.
        loss: The adversarial loss.
        optimizer: For both networks.
        learning_rate: A number, @LinearDecay(), or a function of the step.
        critic_learning_rate: Replaces `learning_rate` for the critic.
        steps: Generator updates, or critic updates where only the critic trains. Nothing in a step
            reads this, so a run can be lengthened.
        critic_steps: Critic updates before each generator update.
        critic_warmup: Gives some steps more critic updates than that, as Arjovsky et al. do. It
            makes budgets unequal unless every arm has it.
        batch_size: Examples in an update, over all replicas together.
        log_every: Steps between rows of metrics.csv.
        evaluate_every: Steps between measurements of sample quality.
        checkpoint_every: Steps between checkpoints.
        devices: "auto", "cpu", "cpu:N", "gpu", "tpu", "tpu:NAME" or "multi_worker".
        runtime: What runs the traced step: "tensorflow" or "jax". None is "jax" on this machine's
            TPU, and "tensorflow" elsewhere.
        xla: Whether TensorFlow runs one replica compiled by XLA. None does unless there are
            convolutions, which XLA runs slowly on a CPU.
        precision: "float32", "bfloat16" (for the operands of products) or "float64".
        aggregation: How replicas combine their terms. Bind a faulty one only to study the fault.
        allow_critic_batch_norm: Accepts batch norm in a critic under a per-example penalty, and
            any other layer that mixes the examples of a batch.
    """

    constraint: Constraint
    data: DataSource = Digits()
    generator: Annotated[Architecture | Callable, Mark.NEEDS_GENERATOR] = Mlp()
    critic: Architecture | Callable = Mlp()
    latent_size: Annotated[int, Mark.NEEDS_GENERATOR] = 32
    generator_average: Annotated[float | None, Neutral(None), Mark.NEEDS_GENERATOR] = None
    average_warmup: Annotated[bool, Neutral(False), Mark.NEEDS_GENERATOR, Mark.NEEDS_AVERAGE] = True
    augment: Annotated[Augmentation | None, Neutral(None)] = None
    loss: Annotated[Loss, Neutral(Wasserstein())] = Wasserstein()
    optimizer: Optimizer = Adam()
    learning_rate: Annotated[float | Callable, Mark.IN_VARIABLE] = 1e-4
    critic_learning_rate: Annotated[float | Callable | None, Mark.IN_VARIABLE] = None
    steps: Annotated[int, Affects.NOTHING] = 2000
    critic_steps: Annotated[int, Mark.NEEDS_GENERATOR] = 5
    critic_warmup: Annotated[CriticWarmup | None, Neutral(None)] = None
    batch_size: int = 64
    log_every: Annotated[int, Affects.NOTHING] = 50
    evaluate_every: Annotated[int, Affects.NOTHING] = 500
    checkpoint_every: Annotated[int, Affects.NOTHING] = 1000
    devices: Annotated[str, Affects.TRACE] = "auto"
    runtime: Annotated[str | None, Affects.TRACE] = None
    xla: Annotated[bool | None, Affects.TRACE] = None
    precision: str = "float32"
    aggregation: Aggregation = Aggregation()
    allow_critic_batch_norm: Annotated[bool, Affects.NOTHING] = False

    def __post_init__(self) -> None:
        require_at_least(1, self, "latent_size", "steps", "critic_steps", "batch_size")
        require_at_least(1, self, "log_every", "evaluate_every", "checkpoint_every")
        rates = ("learning_rate", "critic_learning_rate")
        require_positive(self, *(name for name in rates if not callable(getattr(self, name))))
        if self.generator_average is not None:
            require_fraction(self, "generator_average")
        require_choice(_POLICIES, self, "precision")
        if self.runtime is not None:
            require_choice(RUNTIMES, self, "runtime")
        Devices.parse(self.devices)
        if self.critic_warmup and self.critic_only:
            raise InputError(
                f"Only the critic trains on {self.data}, so it cannot warm up. Bind None.",
                "Training.critic_warmup",
            )

    @property
    def policy(self) -> str:
        """The Keras dtype policy of the layers that multiply matrices."""
        return _POLICIES[self.precision]

    @property
    def dtype(self) -> str:
        """The dtype of weights, and of all outside the networks: norms, penalties and sums."""
        return "float64" if self.precision == "float64" else "float32"

    @property
    def critic_only(self) -> bool:
        """Whether the data gives both sides, so that there is no generator."""
        return isinstance(self.data, KnownPair)

    @property
    def updates_a_step(self) -> int:
        """The critic updates in a step, apart from warm-up."""
        return 1 if self.critic_only else self.critic_steps

    def updates_in(self, step: int) -> int:
        """Returns the critic updates in the step with this number, counted from 0."""
        warmup = self.critic_warmup
        return warmup.updates if warmup and warmup.covers(step) else self.updates_a_step

    @property
    def rates(self) -> dict[str, float | Callable]:
        """The learning rate of each network that trains."""
        critic = {"critic": self.critic_learning_rate or self.learning_rate}
        return critic if self.critic_only else critic | {"generator": self.learning_rate}
