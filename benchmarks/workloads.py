"""The three pieces of work on which throughput is compared, and what the trainer makes of each."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from benchmarks.peers import BATCHES

_STUDY = """
include 'constraints/gp.gin'
Study.arms = ['gp']
Study.seeds = 4
Training.steps = 1000000
"""
_MLP = "include 'data/eight_gaussians.gin'\nMlp.depth = 3\n"
_CONVNET = """
include 'networks/dcgan.gin'
FileData.path = 'images.npy'
Training.latent_size = 128
Training.batch_size = 50
"""


@dataclasses.dataclass(frozen=True)
class Workload:
    """A study, the steps that a peer does in one call, and the length of a measurement.

    A slow study logs more often than by default, or its progress could not be seen in that time.
    """

    name: str
    text: str
    steps_a_call: int
    seconds: float


DENSE = (
    Workload("3x64 MLP, batch 256", f"{_STUDY}{_MLP}Mlp.width = 64", 50, 7),
    Workload(
        "3x512 MLP, batch 256", f"{_STUDY}{_MLP}Mlp.width = 512\nTraining.log_every = 10", 5, 8
    ),
)
CONVNET = Workload("MNIST convnet, batch 50", f"{_STUDY}{_CONVNET}Training.log_every = 4", 1, 22)


def write_images(folder: Path) -> None:
    """Writes noise in MNIST's shape. What the pixels show makes no difference to the time."""
    np.save(folder / "images.npy", np.random.RandomState(0).randint(0, 256, (500, 28, 28), "uint8"))


def write_reference(experiment: Path, path: Path) -> float:
    """Saves weights, batches, and the trainer's losses and gradients. Returns a step's FLOPs."""
    from lipschitz.config.experiment import read_experiment  # which starts TensorFlow

    # isort: split
    import tensorflow as tf

    from lipschitz.training.trainer import Trainer

    with read_experiment(experiment) as read, read.variants[0].settings.applied() as (training, _):
        trainer = Trainer(training, read.datasets.of(read.variants[0].settings))
        trainer.start(0)

    @tf.function(jit_compile=trainer.uses_xla, autograph=False)
    def update(real: tf.Tensor, number: tf.Tensor) -> tuple[list, list]:
        draws = trainer.draws(number)
        latents = draws.normal("latents", [training.latent_size])
        shares = draws.within("constraint").uniform("interpolation", [1] * (len(real.shape) - 1))
        critic = trainer.algorithm.critic({"real": real}, draws, trainer.iteration)
        generator = trainer.algorithm.generator({"real": real}, draws, trainer.iteration)
        losses = critic.logs["critic_loss"], generator.logs["generator_loss"]
        return [real, latents, shares], [
            losses[0],
            *critic.gradients,
            losses[1],
            *generator.gradients,
        ]

    groups = {role: model.get_weights() for role, model in trainer.gan.models.items()}
    for number, real in enumerate(trainer.next_batches(BATCHES)["real"]):
        groups[f"batch {number}"], groups[f"expected {number}"] = update(real, tf.constant(number))
    groups["data"] = [trainer.task.dataset.splits["train"][:].astype(np.float32)]
    np.savez(path, **{f"{key}/{n}": x for key, xs in groups.items() for n, x in enumerate(xs)})

    def flops(role: str) -> int:
        """Of one forward pass: a kernel is applied at each place of the coarser side."""
        layers = [layer for layer in trainer.gan.models[role].layers if layer.weights]
        places = [min(math.prod(x.shape[1:-1]) for x in (y.input, y.output)) for y in layers]
        sizes = [math.prod(layer.kernel.shape) for layer in layers]
        return 2 * training.batch_size * int(np.dot(places, sizes))

    # A critic update is three passes on real examples, three on fakes and four for the penalty.
    generating, judging = flops("generator"), flops("critic")
    return training.critic_steps * (generating + 10 * judging) + 3 * generating + 2 * judging
