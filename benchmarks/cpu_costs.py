"""The CPU time of a step under each shipped constraint, at the default settings."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipschitz import runtime, shipped_files
from lipschitz.workers import processes

_ROUNDS, _STEPS = 5, 20


def every_constraint(folder: Path) -> Path:
    """Writes an experiment with an arm for each block under constraints/, and a warm Bjorck."""
    blocks = [name for name in shipped_files.blocks() if name.startswith("constraints/")]
    lines = [f"include '{name}'" for name in blocks]
    lines += ["bjorck_warm/Training.constraint = @BjorckGroupSort()"]
    lines += ["bjorck_warm/BjorckGroupSort.warm_start = True"]
    lines.append(f"Study.arms = {[*(Path(name).stem for name in blocks), 'bjorck_warm']}")
    (path := folder / "constraints.gin").write_text("\n".join(lines))
    return path


def _convolutional(folder: Path) -> Path:
    """Writes an experiment with what `compare` trains on Fashion-MNIST, under some constraints."""
    arms = ["gp", "spectral_norm", "almost_orthogonal"]
    lines = [f"include 'constraints/{arm}.gin'" for arm in arms]
    lines += [
        "include 'data/fashion_mnist.gin'",
        "include 'designs/images.gin'",
        "FashionMnist.count = 1000",
        "operator_norm/Training.constraint = @SpectralNormalization()",
        "operator_norm/SpectralNormalization.operator = True",
        "augmented_gp/Training.constraint = @GradientPenalty()",
        "augmented_gp/Training.augment = @DiffAugment()",
        f"Study.arms = {[*arms, 'operator_norm', 'augmented_gp']}",
    ]
    (path := folder / "convolutional.gin").write_text("\n".join(lines))
    return path


def _milliseconds(path: Path) -> dict[str, float]:
    from lipschitz.config.experiment import read_experiment
    from lipschitz.training import devices
    from lipschitz.training.trainer import Trainer

    devices.configure_process(threads=1, cpu_replicas=1)
    trainers, times = {}, {}
    with read_experiment(path) as experiment:
        variants = experiment.variants
    for variant in variants:
        with variant.settings.applied() as (training, _):
            trainers[variant.arm] = trainer = Trainer(
                training, experiment.datasets.of(variant.settings)
            )
            trainer.start(0)
            trainer.compile()
    for _ in range(_ROUNDS):
        for arm, trainer in trainers.items():
            began, first = time.process_time(), trainer.step
            trainer.advance(first + _STEPS)
            steps = trainer.step - first
            times.setdefault(arm, []).append(1e3 * (time.process_time() - began) / steps)
    return {arm: float(np.median(values)) for arm, values in times.items()}


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each arm. The arms take turns, on one thread of a worker's kind."""
    experiments = {"dense": every_constraint(scratch), "convolutional": _convolutional(scratch)}
    for networks, path in experiments.items():
        with processes.Child(environment=runtime.worker_environment(1)) as child:
            times = child.call(_milliseconds, path)
        for arm, value in times.items():
            yield {"Networks": networks, "Arm": arm, "CPU ms a step": value}
