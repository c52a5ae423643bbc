"""What the TPU compiler says of a step under each shipped constraint. Nothing runs on a TPU."""

import contextlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cpu_costs import every_constraint
from lipschitz.config.experiment import read_experiment

# isort: split
from lipschitz.checks import tpu_trace
from lipschitz.checks.tpu_compiler import Compiler

TOPOLOGY = "v5e:2x2"


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each arm, at the default settings, with figures for one chip."""
    if not importlib.util.find_spec("libtpu"):
        print("tpu_costs is left as it was, since libtpu is not installed.")
        return
    with (
        contextlib.closing(Compiler(TOPOLOGY)) as compiler,
        read_experiment(every_constraint(scratch)) as experiment,
    ):
        cores = compiler.topology().cores
        for variant in experiment.variants:
            with variant.settings.applied() as (training, _):
                texts = tpu_trace.lower(training, experiment.datasets.of(variant.settings), cores)
            critic, generator = (compiler.compile(texts[role]) for role in ("critic", "generator"))
            yield {
                "Arm": variant.arm,
                "MFLOP a step": round(
                    (training.critic_steps * critic.flops + generator.flops) / 1e6
                ),
                "MiB": max(critic.memory, generator.memory) / 2**20,
            }
