"""`lipschitz tpu-check`: whether an experiment's step compiles for a TPU."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from lipschitz.checks import tpu_trace
from lipschitz.checks.tpu_compiler import CompileError, Compiler, Topology
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.variant import Variant
from lipschitz.study import arrangement
from lipschitz.terminal import say
from lipschitz.text import count, size
from lipschitz.training import devices, validation
from lipschitz.training.trainer import Trainer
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
        alone = experiment.study.devices_per_run == 1 or (
            arrangement.is_automatic(experiment)
            and arrangement.are_small(Worker(experiment.datasets), variants)
        )
        for variant in variants:
            with variant.checking(), variant.settings.applied() as (training, _):
                validation.require_fit(training, "tpu", 1 if alone else topology.cores)
        say(
            f"{topology_name}: {count(topology.chips, 'chip')} of {topology.kind}, "
            f"{count(topology.cores, 'core')}, {size(topology.memory)} a chip."
        )
        say("Each chip would take runs of its own." if alone else "A run would use every core.")
        passed, steps = True, _alone if alone else _replicated
        for variant in variants:
            say(f"\n{variant.name}")
            try:
                for line in steps(experiment, variant, compiler, topology):
                    say(f"  {line}")
            except (tpu_trace.NotForTpuError, CompileError) as error:
                say(f"  FAILED. {error}")
                passed = False
    outcome = "Everything compiles" if passed else "Not everything compiles"
    say(f"\n{outcome} for {topology_name}. Nothing was run on a TPU.")
    return passed


def _alone(
    experiment: Experiment, variant: Variant, compiler: Compiler, topology: Topology
) -> Iterator[str]:
    dataset = experiment.datasets.of(variant.settings)
    with variant.settings.applied() as (training, _):
        with variant.checking():
            validation.trace(trainer := Trainer(training, dataset))
        tpu_trace.count_ops(trainer)  # before the preflight, since it names a host op better
        tasks.preflight(Worker(experiment.datasets), variant, experiment.study.select_by)
        yield "Traced for one chip: no host call."
        text = tpu_trace.lower_loop(training, dataset)
    program = compiler.compile(text, one_core=True)
    yield (
        f"Compiled the whole loop as one program: {size(program.memory)}, "
        f"{count(program.collectives, 'collective')}."
    )


def _replicated(
    experiment: Experiment, variant: Variant, compiler: Compiler, topology: Topology
) -> Iterator[str]:
    dataset = experiment.datasets.of(variant.settings)
    with variant.settings.applied() as (training, _):
        with variant.checking():
            traced = tpu_trace.trace(training, dataset, topology.cores)
        ops = tpu_trace.count_ops(traced)  # before the preflight, since it names a host op better
        select_by = experiment.study.select_by
        tasks.preflight(Worker(experiment.datasets), variant, select_by, topology.cores)
        yield (
            f"Traced under TPUStrategy: {count(ops['TPUReplicateMetadata'], 'program')}, "
            f"{count(ops['CrossReplicaSum'], 'cross-replica sum')}, no host call."
        )
        formed = count(tpu_trace.cluster(traced), "program")
        yield f"The first phase of TensorFlow's rewrite for a TPU forms {formed}."
        texts = tpu_trace.lower(training, dataset, topology.cores)
    cores, flops = topology.cores // topology.chips, 0.0
    for role, text in texts.items():
        program = compiler.compile(text)
        flops += program.flops * cores * (training.updates_a_step if role == "critic" else 1)
        yield (
            f"Compiled the {role} update: {size(program.memory * cores)} and "
            f"{program.flops * cores / 1e6:,.1f} MFLOP a chip, "
            f"{count(program.collectives, 'all-reduce')}."
        )
    yield f"A step takes {flops / 1e6:,.1f} MFLOP a chip."
