"""The speed of bfloat16 over that of float32, on one thread of a worker's kind."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workloads
from lipschitz import runtime
from lipschitz.workers import processes

_ROUNDS = 3
_PRECISIONS = ("float32", "bfloat16")


def _steps_a_second(path: Path, steps: int) -> list[list[float]]:
    """Returns the speed of each precision in each round. They take turns."""
    from lipschitz.config.experiment import read_experiment
    from lipschitz.training import devices
    from lipschitz.training.trainer import Trainer

    devices.configure_process(threads=1, cpu_replicas=1)
    trainers = []
    for precision in _PRECISIONS:
        with read_experiment(path, [f"Training.precision = {precision!r}"]) as experiment:
            settings = experiment.variants[0].settings
            with settings.applied() as (training, _):
                trainers.append(Trainer(training, experiment.datasets.of(settings)))
                trainers[-1].start(0)
                trainers[-1].compile()

    def speed(trainer: Trainer) -> float:
        began = time.process_time()
        first = trainer.step
        trainer.advance(first + steps)
        return (trainer.step - first) / (time.process_time() - began)

    return [list(map(speed, trainers)) for _ in range(_ROUNDS)]


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for the large dense networks, and one for the convolutional ones."""
    workloads.write_images(scratch)
    for workload in (workloads.DENSE[-1], workloads.CONVNET):
        (path := scratch / "precision.gin").write_text(workload.text)
        with processes.Child(environment=runtime.worker_environment(1), forked=True) as child:
            rounds = child.call(_steps_a_second, path, workload.steps_a_call)
        single, half = map(statistics.median, zip(*rounds, strict=True))
        yield {
            "Work": workload.name,
            "Steps a second, float32": single,
            "Steps a second, bfloat16": half,
            "Ratio": statistics.median(second / first for first, second in rounds),
        }
