"""`lipschitz run --dry-run`: what a command would do. It trains nothing and writes nothing."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from lipschitz.commands.run import output_folder, prepare
from lipschitz.config.experiment import read_experiment
from lipschitz.store.run import Run
from lipschitz.study import disk, estimate, stale
from lipschitz.study.plan import Plan
from lipschitz.terminal import say
from lipschitz.text import count, size
from lipschitz.training import devices
from lipschitz.workers import machine


def preview(path: Path, bindings: Sequence[str], out: str | Path | None) -> None:
    """Prints the plan, what of it is done, the stored runs that it leaves out, and its size."""
    folder = output_folder(path, out)
    devices.hide_gpus()
    with read_experiment(path, bindings) as experiment:
        experiment.announce()
        prepare(experiment, folder)
        for line in _lines(Plan(experiment, folder, lambda place: place.cpu_replicas)):
            say(line)


def _lines(plan: Plan) -> Iterator[str]:
    known, unsettled = plan.tuning.jobs + plan.confirming(), plan.unsettled()
    # Of the jobs that tuning may choose, one that is still to be trained stands for all.
    jobs = known + [min(choices, key=lambda job: job.stored().is_trained) for choices in unsettled]
    runs = [job.stored() for job in jobs]
    table = pd.DataFrame(map(_row, runs)).groupby(["phase", "condition", "arm"], sort=False).sum()
    done, scored, trained = table[["done", "to score", "to train"]].sum()
    yield f"{count(len(runs), 'run')} into {plan.folder.path}, of which {done:,} done."
    yield f"{count(trained, 'run')} will be trained, and {scored:,} only scored."
    if unsettled:
        yield (
            f"Tuning has yet to choose the settings of {count(len(unsettled), 'run')}. "
            "Where the folder holds what it chooses, that is reused."
        )
    if unsettled and any(sweep.widen for sweep in plan.experiment.sweeps.values()):
        yield "Sweep.widen may add more tuning runs."
    if more := plan.tuning.steps_to_come():
        yield f"Sweep.halving will lengthen the best trials, by {count(more, 'step')} in all."
    if len(plan.experiment.conditions) == 1:
        table = table.droplevel("condition")
    yield "\n" + table.reset_index().to_string(index=False)

    yield from stale.stale_runs(plan, known + [job for choices in unsettled for job in choices])

    yield from _time(plan)
    waiting = [job for job, run in zip(jobs, runs, strict=True) if not run.is_trained]
    needed = disk.bytes_needed(waiting, plan.experiment.datasets)
    free = machine.free_disk(plan.folder.path)
    yield f"The work left needs about {size(needed)} of disk, and {size(free)} is free."
    if needed > free:
        yield "Warning: that is not enough. Free some space, or choose another folder."


def _time(plan: Plan) -> Iterator[str]:
    experiment = plan.experiment
    workers = machine.worker_count(experiment.study.threads, experiment.datasets)
    costs = functools.partial(estimate.without_worker, experiment.datasets)
    yield ""
    if seconds := estimate.seconds_left(plan, workers, costs):
        here = f"{count(workers, 'worker')} on this machine's CPU"
        yield f"The work left takes roughly {estimate.roughly(seconds)}, with {here}."


def _row(run: Run) -> dict[str, object]:
    planned = run.planned
    return {
        **{"phase": planned.phase, "condition": planned.condition, "arm": planned.arm, "runs": 1},
        "done": int(run.has_ended),
        "to score": int(run.is_trained and not run.has_ended),
        "to train": int(not run.is_trained),
        "steps left": 0 if run.is_trained else planned.steps - run.folder.stored_steps(),
    }
