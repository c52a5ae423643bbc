"""`lipschitz tpu-check`: whether an experiment's step compiles for a TPU."""

import contextlib
from collections.abc import Iterator

from lipschitz.checks import tpu_trace
from lipschitz.checks.tpu_compiler import CompileError, Compiler, Topology
from lipschitz.config.experiment import Experiment
from lipschitz.config.run_settings import RunSettings
from lipschitz.terminal import say
from lipschitz.text import count, size
from lipschitz.training import devices, validation
from lipschitz.workers import tasks


def check(experiment: Experiment, topology_name: str) -> bool:
    """Traces and compiles each distinct step, prints what that shows, and says if all passed."""
    experiment.announce()
    devices.hide_gpus()
    with contextlib.closing(Compiler(topology_name)) as compiler:
        topology, variants = compiler.topology(), experiment.distinct_steps()
        for variant in variants:
            with experiment.blaming(variant.arm, variant.varied):
                with variant.recipe.applied() as (training, _):
                    validation.require_fit(training, "tpu", topology.cores)
                variant.recipe.dataset()
        say(
            f"{topology_name}: {count(topology.chips, 'chip')} of {topology.kind}, "
            f"{count(topology.cores, 'replica')}, {size(topology.memory)} a chip."
        )
        passed = True
        for variant in variants:
            say(f"\n{variant.name}")
            with experiment.blaming(variant.arm, variant.varied):
                try:
                    for line in _steps(
                        variant.recipe, experiment.study.select_by, compiler, topology
                    ):
                        say(f"  {line}")
                except (tpu_trace.NotForTpuError, CompileError) as error:
                    say(f"  FAILED. {error}")
                    passed = False
    outcome = "Everything compiles" if passed else "Not everything compiles"
    say(f"\n{outcome} for {topology_name}. Nothing was run on a TPU.")
    return passed


def _steps(
    recipe: RunSettings, measure: str, compiler: Compiler, topology: Topology
) -> Iterator[str]:
    with recipe.applied() as (training, _):
        ops = tpu_trace.trace(training, recipe.dataset(), topology.cores)
        tasks.rehearse(recipe, measure)  # after the trace, which has the better word on a host op
        yield (
            f"Traced under TPUStrategy: {count(ops['TPUReplicateMetadata'], 'program')}, "
            f"{count(ops['CrossReplicaSum'], 'cross-replica sum')}, no host call."
        )
        texts = tpu_trace.lower(training, recipe.dataset(), topology.cores)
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
