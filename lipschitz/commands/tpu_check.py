"""`lipschitz tpu-check`: whether an experiment's step compiles for a TPU."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from lipschitz.checks import tpu_trace
from lipschitz.checks.tpu_compiler import CompileError, Compiler, Topology
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.variant import Variant
from lipschitz.terminal import say
from lipschitz.text import count, size
from lipschitz.training import devices, validation
from lipschitz.workers import tasks
from lipschitz.workers.worker import Worker


def check(path: Path, bindings: Sequence[str], topology_name: str) -> bool:
    """Traces and compiles each distinct step, prints what that shows, and says if all passed."""
    devices.hide_gpus()
    with (
        read_experiment(path, bindings) as experiment,
        contextlib.closing(Compiler(topology_name)) as compiler,
    ):
        experiment.announce()
        topology, variants = compiler.topology(), experiment.distinct_steps()
        experiment.load_data()
        for variant in variants:
            with variant.checking(), variant.settings.applied() as (training, _):
                validation.require_fit(training, "tpu", topology.cores)
        say(
            f"{topology_name}: {count(topology.chips, 'chip')} of {topology.kind}, "
            f"{count(topology.cores, 'replica')}, {size(topology.memory)} a chip."
        )
        passed = True
        for variant in variants:
            say(f"\n{variant.name}")
            try:
                for line in _steps(experiment, variant, compiler, topology):
                    say(f"  {line}")
            except (tpu_trace.NotForTpuError, CompileError) as error:
                say(f"  FAILED. {error}")
                passed = False
    outcome = "Everything compiles" if passed else "Not everything compiles"
    say(f"\n{outcome} for {topology_name}. Nothing was run on a TPU.")
    return passed


def _steps(
    experiment: Experiment, variant: Variant, compiler: Compiler, topology: Topology
) -> Iterator[str]:
    dataset = experiment.datasets.of(variant.settings)
    with variant.settings.applied() as (training, _):
        with variant.checking():
            nodes = tpu_trace.trace(training, dataset, topology.cores)
        ops = tpu_trace.count_ops(nodes)  # before the preflight, since it names a host op better
        tasks.preflight(Worker(experiment.datasets), variant, experiment.study.select_by)
        yield (
            f"Traced under TPUStrategy: {count(ops['TPUReplicateMetadata'], 'program')}, "
            f"{count(ops['CrossReplicaSum'], 'cross-replica sum')}, no host call."
        )
        texts = tpu_trace.lower(training, dataset, topology.cores)
    cores, flops = topology.cores // topology.chips, 0.0
    for role, text in texts.items():
        program = compiler.compile(text)
        flops += program.flops * cores * (training.updates_a_step if role == "critic" else 1)
        yield (
            f"Compiled the {role} update: {size(program.memory * cores)} and "
            f"{program.flops * cores / 1e6:,.1f} MFLOP a chip, "
            f"{count(program.all_reduces, 'all-reduce')}."
        )
    yield f"A step takes {flops / 1e6:,.1f} MFLOP a chip."
