"""The quickstart's steps under both runtimes, each on one core in a worker of its kind."""

import contextlib
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from lipschitz.config.experiment import read_experiment

# isort: split
from lipschitz.config.variant import Variant
from lipschitz.study.launch import Resources, launched
from lipschitz.workers.worker import Worker

_RUNTIMES = ("tensorflow", "jax")
_ROUNDS = 7
_STEPS = 200


def _steps_a_second(worker: Worker, variant: Variant) -> float:
    """Times the calls of a run, with all that the host reads between them."""
    core = {min(os.sched_getaffinity(0))}
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), core)
    with variant.settings.applied() as (training, _):
        trainer = worker.trainer(variant.settings, training)
        trainer.compile()
        trainer.start(0, training)
        began = time.perf_counter()
        while trainer.step < _STEPS:
            trainer.advance(_STEPS)
            trainer.read_state()
            trainer.logs()
            trainer.clear_logs()
        return _STEPS / (time.perf_counter() - began)


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each arm. The runtimes take turns, after a round that warms them up."""
    with contextlib.ExitStack() as stack:
        sides = []
        for runtime in _RUNTIMES:
            bindings = [f"Training.runtime = {runtime!r}", "Training.devices = 'cpu'"]
            experiment = stack.enter_context(read_experiment("quickstart", bindings))
            launch = stack.enter_context(launched(experiment, Resources(jobs=1)))
            sides.append((launch.workers, experiment.variants))
        for number, variant in enumerate(sides[0][1]):
            _, *rounds = (
                [workers.call(_steps_a_second, variants[number]) for workers, variants in sides]
                for _ in range(1 + _ROUNDS)
            )
            ratios = [jax / default for default, jax in rounds]
            default, jax = map(statistics.median, zip(*rounds, strict=True))
            yield {
                "Arm": variant.arm,
                "Steps a second, TensorFlow": default,
                "Steps a second, JAX": jax,
                "Ratio": statistics.median(ratios),
                "Least ratio": min(ratios),
                "Most ratio": max(ratios),
            }
