"""`lipschitz tpu-check`: whether an experiment's step compiles for a TPU."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from lipschitz.checks import tpu_trace
from lipschitz.checks.tpu_compiler import CompileError, Compiler
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.variant import Variant
from lipschitz.study import arrangement
from lipschitz.terminal import say
from lipschitz.text import count, size
from lipschitz.training import devices, validation
from lipschitz.training.placement import Placement
from lipschitz.training.runtimes import lowering
from lipschitz.training.trainer import Trainer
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
        alone = alone and all(
            x.settings.values["Training.runtime"] != "tensorflow" for x in variants
        )
        cores = 1 if alone else topology.cores
        for variant in variants:
            with variant.checking(), variant.settings.applied() as (training, _):
                validation.require_fit(training, "tpu", cores)
        say(
            f"{topology_name}: {count(topology.chips, 'chip')} of {topology.kind}, "
            f"{count(topology.cores, 'core')}, {size(topology.memory)} a chip."
        )
        say("Each chip would take runs of its own." if alone else "A run would use every core.")
        passed = True
        for variant in variants:
            say(f"\n{variant.name}")
            try:
                for line in _checks(experiment, variant, compiler, cores):
                    say(f"  {line}")
            except (lowering.NotForXlaError, CompileError) as error:
                say(f"  FAILED. {error}")
                passed = False
    outcome = "Everything compiles" if passed else "Not everything compiles"
    say(f"\n{outcome} for {topology_name}. Nothing was run on a TPU.")
    return passed


def _checks(
    experiment: Experiment, variant: Variant, compiler: Compiler, cores: int
) -> Iterator[str]:
    """Takes a step the way of a run on so many cores, as far as that goes with no TPU."""
    dataset = experiment.datasets.of(variant.settings)
    with variant.settings.applied() as (training, _):
        with variant.checking():
            trainer = Trainer(training, dataset, Placement.for_jax("tpu", cores))
            validation.trace(trainer)
        lowering.require_no_host_op(trainer.loop)  # before the preflight, as it names one better
        with variant.checking():
            validation.preflight(Trainer(training, dataset), cores)
        yield f"Traced for {count(cores, 'core')}: no host call."
        if training.runtime == "tensorflow":
            with tpu_trace.absent_tpu(cores) as placement:
                loop = Trainer(training, dataset, placement).loop
                sums = count(tpu_trace.count_ops(loop)["CrossReplicaSum"], "cross-replica sum")
            programs = count(tpu_trace.cluster(loop), "program")
            yield f"Under TPUStrategy, the first phase of the rewrite forms {programs} with {sums}."
        text = lowering.lower(trainer.loop).text
    program = compiler.compile(text, cores)
    yield (
        f"Compiled the whole loop as one program: {size(program.memory)} a core, "
        f"{count(program.collectives, 'collective')}."
    )
