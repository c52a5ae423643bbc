"""Carries out one run: trains, logs, evaluates and saves, from wherever it had got to."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from lipschitz.errors import InputError
from lipschitz.evaluation.evaluator import Evaluator
from lipschitz.measures import MEASURES
from lipschitz.store.run_folder import Checkpoint, Record
from lipschitz.study.identity import fingerprint
from lipschitz.study.plan import Job
from lipschitz.training import state
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Divergence, Trainer
from lipschitz.workers import hosts, machine, traces

_FIRST_COLUMNS = ("critic_loss", "critic_gap", "penalty", "generator_loss")


def run(job: Job, should_stop: Callable[[], bool]) -> list[str]:
    """Runs a job to its end, or until `should_stop`. Returns notices for the user."""
    sources = {source.path: source.text for source in job.recipe.sources().values()}
    folder, devices = job.study.run(job.planned.run), job.recipe.devices
    with folder.locked(), job.recipe.applied() as (training, evaluation), hosts.watching(devices):
        folder.prepare(job.config, sources)
        hosts.tell(devices, "prepare", fingerprint(job.recipe))
        trainer = traces.trainer(job.recipe, training)
        evaluator = traces.evaluator(job.recipe, training, evaluation)
        attempt = _Attempt(job, training, trainer, evaluator)
        attempt.train(should_stop)
    return attempt.notices


class _Attempt:
    """One go at a run, which may begin at a checkpoint and may end before the last step."""

    def __init__(
        self, job: Job, training: Training, trainer: Trainer, evaluator: Evaluator
    ) -> None:
        self._job, self._training = job, training
        self._trainer, self._evaluator = trainer, evaluator
        self._folder = job.study.run(job.planned.run)
        self._devices, self._seconds = job.recipe.devices, 0.0
        self.notices: list[str] = []

    def train(self, should_stop: Callable[[], bool]) -> None:
        """Trains, and leaves a record of how that ended."""
        training, trainer = self._training, self._trainer
        trainer.start(self._job.planned.seed, training)
        self._resume()
        hosts.tell(self._devices, "restore", state=trainer.read_state())
        trainer.compile()
        self._write_record("interrupted")
        self._folder.write_snapshot(None)
        intervals = (training.log_every, training.evaluate_every, training.checkpoint_every)
        finite: Checkpoint | None = None
        with contextlib.closing(self._folder.open_log(self._columns(), trainer.step)) as log:
            while True:
                step, stopping = trainer.step, should_stop()
                last, saved = step == training.steps, trainer.read_state()
                divergence = trainer.divergence() or _broken_variables(saved, step)
                row = None if divergence else self._observe(saved, step, last)
                if row is None:
                    step, term = divergence or Divergence(step, "samples")
                    log.append({"step": step, term: math.nan})
                    log.sync()
                    self._write_record("diverged", step=step, cause=term)
                    if finite:
                        self._folder.save_checkpoint(finite, keep=1)
                    return
                # A checkpoint comes before its step's row and before the means are cleared. So a
                # longer run that starts from it logs just what it would have logged anyway.
                finite = Checkpoint(step, saved, self._seconds)
                if last or stopping or step % training.checkpoint_every == 0:
                    log.sync()
                    self._folder.save_checkpoint(finite, keep=1 if last else 2)
                if row:
                    log.append({"step": step, **row})
                if last:
                    log.sync()
                    self._folder.write_snapshot(self._evaluator.snapshot())
                    self._write_record(
                        "done", metrics={k: float(f"{v:.9g}") for k, v in row.items()}
                    )
                    return
                if stopping:
                    self._write_record("interrupted")
                    return
                if step % training.log_every == 0:
                    trainer.clear_logs()
                self._advance(min(training.steps, *(step + n - step % n for n in intervals)))

    def _advance(self, limit: int) -> None:
        began = time.perf_counter()
        hosts.tell(self._devices, "advance", limit)
        self._trainer.advance(limit)
        _ = self._trainer.step  # waits for the device
        self._seconds += time.perf_counter() - began

    def _observe(self, saved: state.State, step: int, last: bool) -> dict[str, float] | None:
        """Returns the row that is due, perhaps empty; or None if samples are not finite."""
        row: dict[str, float] = {}
        logging = step > 0 and (last or step % self._training.log_every == 0)
        evaluating = last or step % self._training.evaluate_every == 0
        if logging or evaluating:
            self._evaluator.load(saved, self._job.planned.seed)
        if evaluating:
            if (quality := self._evaluator.quality()) is None:
                return None
            row |= quality
        if logging:
            row |= self._trainer.logs() | self._evaluator.slopes()
        return row

    def _columns(self) -> list[str]:
        return list(
            dict.fromkeys([*_FIRST_COLUMNS, *self._trainer.logs(), *self._evaluator.columns])
        )

    def _resume(self) -> None:
        for checkpoint in self._folder.checkpoints() if self._folder.has_log() else ():
            if isinstance(checkpoint, InputError):
                self.notices.append(f"{checkpoint} The run goes on from before it.")
                continue
            if self._folder.logged_step() < checkpoint.logged_step:
                self.notices.append(
                    f"The log of {self._folder.path} ends before step {checkpoint.step}. "
                    "The run goes on from before that checkpoint."
                )
                continue
            self._trainer.restore(checkpoint.state)
            self._seconds = checkpoint.train_seconds
            return

    def _write_record(self, status: Any, **fields: Any) -> None:
        dataset, devices = self._trainer.task.dataset, self._devices
        record = Record(
            status=status,
            step=self._trainer.step,
            devices=str(devices),
            replicas=self._trainer.strategy.num_replicas_in_sync,
            train_seconds=self._seconds,
            data={
                "name": dataset.name,
                "digest": dataset.digest,
                **self._evaluator.judge.facts,
                "measures": {
                    k: v for k, v in self._evaluator.judge.measures.items() if k not in MEASURES
                },
                "no_bound": self._evaluator.no_bound,
                "skipped": dataset.skipped,
                "space": dataclasses.asdict(dataset.space),
            },
            versions=machine.versions(),
            hardware=machine.hardware(devices.kind),
        )
        self._folder.write_record(dataclasses.replace(record, **fields))


def _broken_variables(saved: state.State, step: int) -> Divergence | None:
    """Finds what the losses have not shown yet: the last update may have broken a weight."""
    broken = (name for name, array in saved.items() if not np.isfinite(array).all())
    return next((Divergence(step, f"{name.partition('/')[0]}_variables") for name in broken), None)
