"""`lipschitz audit --bundle`: writes an audit that any machine with JAX can run."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from lipschitz.checks.bundle import packing
from lipschitz.config.experiment import read_experiment
from lipschitz.config.variant import Variant
from lipschitz.errors import InputError
from lipschitz.store import files, ownership
from lipschitz.terminal import say
from lipschitz.text import count, size
from lipschitz.training import validation
from lipschitz.training.runtimes.lowering import NotForXlaError
from lipschitz.training.trainer import Trainer
from lipschitz.workers import pool
from lipschitz.workers.worker import Worker


def write_bundle(path: Path, bindings: Sequence[str], out: Path) -> None:
    """Bundles each distinct step. It works on the CPU, whatever devices the experiment names."""
    with read_experiment(path, bindings) as experiment:
        ownership.require_replaceable(out, (".zip",), experiment.inputs())
        experiment.announce()
        experiment.load_data()
        setup = pool.Setup(experiment.plugins, experiment.datasets, cpu_replicas=1)
        with contextlib.closing(pool.LocalWorkers(setup)) as workers:
            made = workers.each(_program, experiment.distinct_steps())
            programs = {variant.number: future.result() for variant, future in made}
    with files.replacing(out) as file:
        packing.pack([programs[number] for number in sorted(programs)], file)
    say(f"Wrote {out}: {count(len(programs), 'program')} in {size(out.stat().st_size)}.")
    say(f"It holds none of the data's examples. On a machine with JAX, run: python {out.name}")


def _program(worker: Worker, variant: Variant) -> packing.Program:
    dataset = worker.datasets.of(variant.settings)
    with variant.checking("Tracing the training step"), variant.settings.applied() as (training, _):
        validation.preflight(Trainer(training, dataset))
        try:
            return packing.program_of(training, dataset, variant.name)
        except NotForXlaError as error:
            raise InputError(f"A bundle holds only what XLA compiles. {error}") from None
