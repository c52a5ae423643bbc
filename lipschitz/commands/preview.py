"""`lipschitz run --dry-run`: what a command would do. It trains nothing and writes nothing."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from lipschitz.commands.run import output_folder
from lipschitz.config.experiment import read_experiment
from lipschitz.effects import Affects
from lipschitz.store.run import Run
from lipschitz.store.run_folder import RunFolder, settings_in
from lipschitz.study import disk
from lipschitz.study.plan import Plan
from lipschitz.terminal import say
from lipschitz.text import count, listing, size
from lipschitz.training import devices
from lipschitz.workers import machine
from lipschitz.workers.job import Job

_MOST_REASONS = 20


def preview(path: Path, bindings: Sequence[str], out: str | Path | None) -> None:
    """Prints the plan, what of it is done, the stored runs that it leaves out, and its size."""
    folder = output_folder(path, out)
    devices.hide_gpus()
    with read_experiment(path, bindings) as experiment:
        experiment.keep_scaling(folder.stored_scaling())
        experiment.keep_measure(folder.stored_measure())
        experiment.announce()
        experiment.load_data()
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

    yield from _stale(plan, known + [job for choices in unsettled for job in choices])

    waiting = [job for job, run in zip(jobs, runs, strict=True) if not run.is_trained]
    needed = disk.bytes_needed(waiting, plan.experiment.datasets)
    free = machine.free_disk(plan.folder.path)
    yield f"\nThe work left needs about {size(needed)} of disk, and {size(free)} is free."
    if needed > free:
        yield "Warning: that is not enough. Free some space, or choose another folder."


def _row(run: Run) -> dict[str, object]:
    planned = run.planned
    return {
        **{"phase": planned.phase, "condition": planned.condition, "arm": planned.arm, "runs": 1},
        "done": int(run.has_ended),
        "to score": int(run.is_trained and not run.has_ended),
        "to train": int(not run.is_trained),
        "steps left": 0 if run.is_trained else planned.steps - run.folder.stored_steps(),
    }


def _stale(plan: Plan, jobs: list[Job]) -> Iterator[str]:
    """Says why each stored run is none of `jobs`, by how it differs from the nearest of them."""
    peers: dict[tuple[str, ...], list[Job]] = collections.defaultdict(list)
    for job in jobs:
        peers[f"runs/{job.planned.arm}", f"seed{job.planned.seed}"].append(job)
    reasons = collections.defaultdict(list)
    for name in sorted(plan.folder.stored_runs() - {job.planned.run for job in jobs}):
        run, reason = plan.folder.run(name), "the plan no longer has this arm with this seed"
        if changes := [(_changes(plan, run, x), x) for x in peers[tuple(name.split("-")[:2])]]:
            fewest, nearest = min(changes, key=lambda pair: len(pair[0]))
            reason = listing(fewest) or _other_reason(plan, run, nearest)
        reasons[reason].append(name)
    if reasons:
        total = count(sum(map(len, reasons.values())), "stored run")
        yield f"\nStale, and so kept on disk but not used: {total}."
    for reason, names in list(reasons.items())[:_MOST_REASONS]:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        yield f"  {names[0]}{more}: {reason}"
    if len(reasons) > _MOST_REASONS:
        yield f"  and others, for {count(len(reasons) - _MOST_REASONS, 'more reason')}"


def _changes(plan: Plan, run: RunFolder, job: Job) -> list[str]:
    """Returns the settings and the modules that the job trains with and the stored run did not."""
    old, new = run.settings(), settings_in(job.config)
    values, code = job.variant.settings.affecting(Affects.TRAINING), plan.jobs.identities.code
    counted = {*values, *job.variant.varied, *run.record().settings}
    changes = [
        f"{key} was {old[key]} and is {text}"
        for key, text in new.items()
        if key in counted and old.get(key, text) != text
    ]
    then, now = code(values, job.sources | run.sources()), code(values)
    return changes + [
        f"the code of {path} has changed" for path in now if then.get(path) != now[path]
    ]


def _other_reason(plan: Plan, run: RunFolder, job: Job) -> str:
    record, dataset = run.record(), plan.experiment.datasets.of(job.variant.settings)
    if (steps := run.stored_steps()) > job.planned.steps:
        return f"it has {count(steps, 'step')}, more than the {job.planned.steps:,} asked for"
    if record.data and record.data.digest != dataset.digest:
        return "the content of the data has changed"
    if job.folder.stored_steps() >= steps and job.folder.config.exists():
        return f"{job.planned.run} has the same settings, and has come at least as far"
    older = record.versions.get("lipschitz") not in (None, machine.versions()["lipschitz"])
    release = ", or this release computes otherwise" if older else ""
    return f"a file that it reads has changed, or what a condition varies{release}"
