"""Carries out one run: trains it from wherever it had got to, and takes the scores it lacks."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from lipschitz.config import plugins
from lipschitz.config.syntax import portable
from lipschitz.constraints import aims
from lipschitz.effects import Affects
from lipschitz.evaluation.evaluator import Evaluator
from lipschitz.evaluation.networks import NotFiniteError
from lipschitz.evaluation.raw_curve import RawCurve
from lipschitz.evaluation.scorer import scorer_of
from lipschitz.measures import Scoring, columns_of
from lipschitz.store.checkpoints import Checkpoint
from lipschitz.store.metrics_log import METRICS, MetricsLog, whole_rows
from lipschitz.store.records import RAW_CURVE, DataFacts, Record, Scores, Status
from lipschitz.store.stored_gin import settings_in
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Divergence
from lipschitz.workers import frames, hosts, inputs, machine
from lipschitz.workers.job import Job
from lipschitz.workers.pauses import Pause, Pauses, curve_every, pauses, running_ahead
from lipschitz.workers.worker import Worker

_FIRST_COLUMNS = ("critic_loss", "critic_gap", "penalty", "generator_loss")
_SLOPES = ("input_gradient_norm", "input_gradient_norm_max")


def run(worker: Worker, job: Job) -> list[str]:
    """Runs a job to its end, or until it is told to stop. Returns notices for the user."""
    settings, folder = job.variant.settings, job.folder
    notices: list[str] = []
    with folder.locked(), settings.applied() as (training, evaluation):
        evaluator = worker.evaluator(settings, training, evaluation)
        evaluator.use(*worker.scoring(settings, training, evaluation, job.planned.seed))
        final = next(folder.checkpoints(), None) if job.stored().is_trained else None
        if not isinstance(final, Checkpoint) or final.step != job.planned.steps:
            if job.is_trial:
                folder.keep_final_scores()  # by which halving chose to lengthen it
            with hosts.watching(settings.devices):
                variant = job.variant
                hosts.tell(settings.devices, "prepare", variant.number, variant.swept_numbers)
                attempt = _Attempt(worker, job, training, evaluator)
                final = attempt.train(lambda: worker.terminated or job.study.stop_requested())
                notices = attempt.notices
        if final:
            score(worker, job, evaluator, final)
    return notices


def score(worker: Worker, job: Job, evaluator: Evaluator, final: Checkpoint) -> None:
    """Takes the scores that the plan asks for and that the run does not have, and stores them."""
    evaluator.load(final.state, job.planned.seed)
    stored = job.stored()
    for name, scoring in job.scorings.items():
        if scoring.stamp not in stored.stamps:
            values = {}
            with contextlib.suppress(NotFiniteError):
                values = evaluator.scores([name])
            _store(worker, job, Scores(_scoring(job, evaluator, name), final.step, {**values}))
    if job.validation and stored.lacks_validation:
        (measure,) = job.validation.measures
        scorers = worker.validation_scorers(job.variant.settings, job.planned.seed)
        scorer = scorer_of(measure.name, scorers)
        assert scorer is not None
        value = None
        with contextlib.suppress(NotFiniteError):
            value = evaluator.score_by(scorer, measure.name)
        _store(worker, job, Scores(job.validation, final.step, {measure.name: value}))


def _store(worker: Worker, job: Job, scores: Scores) -> None:
    worker.files.require(job.files)
    record = job.folder.record()
    if (with_inputs := inputs.with_inputs(record, job)) != record:
        job.folder.write_record(with_inputs)
    job.folder.write_scores([*job.folder.scores(), scores])


def _scoring(job: Job, evaluator: Evaluator, name: str) -> Scoring:
    """Adds to a planned scoring what is known only once its scorer has loaded."""
    scorer, planned = evaluator.scorers[name], job.scorings[name]
    return dataclasses.replace(planned, examples=scorer.examples(), features=scorer.features())


class _Attempt:
    """One go at training, which may begin at a checkpoint and may end before the last step."""

    def __init__(self, worker: Worker, job: Job, training: Training, evaluator: Evaluator) -> None:
        self._worker, self._job, self._folder, self._training = worker, job, job.folder, training
        self._trainer, self._evaluator = worker.trainer(job.variant.settings, training), evaluator
        self._stamps = tuple(job.scorings[name].stamp for name in job.logged)
        self._devices, self._step, self._seconds = job.variant.settings.devices, 0, 0.0
        self._sources = job.sources
        self._imports = plugins.installed().imports
        self._known = inputs.with_inputs(job.folder.record(), job)  # the record of what was read
        self._curve = None
        if job.has_curves and not training.critic_only:
            self._curve = RawCurve(evaluator.networks)
        self.notices: list[str] = []

    def train(self, should_stop: Callable[[], bool]) -> Checkpoint | None:
        """Leaves a record of how training ended, and returns the last step's checkpoint, if any."""
        with contextlib.closing(self._begin()) as log:
            coming = pauses(
                self._trainer,
                self._training,
                self._devices,
                self._seconds,
                should_stop,
                with_curve=self._curve is not None,
            )
            coming = running_ahead(coming) if self._devices.alone else coming
            with contextlib.closing(coming):
                return self._keep(coming, log)

    def _keep(self, coming: Pauses, log: MetricsLog) -> Checkpoint | None:
        """Logs, evaluates and saves at each pause."""
        finite: Checkpoint | None = None
        for pause in coming:
            step = self._step = pause.step
            self._seconds = pause.seconds
            last, divergence = step == self._training.steps, pause.divergence
            try:
                row = {} if divergence else self._observe(pause, last)
            except NotFiniteError:
                divergence = Divergence(step, "samples")
            if plugins.installed().imports != self._imports:
                # The study gave up on this thread as stuck, and no longer watches what it reads.
                return None
            self._worker.files.require(self._job.files)
            self._note_late_reads()
            if divergence:
                log.append({"step": divergence.step})
                if finite:
                    self._folder.save_checkpoint(finite, keep=1)
                self._end(log, "diverged", step=divergence.step, cause=divergence.term)
                return None
            # The checkpoint is saved before its step's row is logged and the means are cleared,
            # so a run that goes on from it logs just what an uninterrupted one would.
            finite = Checkpoint(
                step, pause.state, pause.seconds, log.last_step, log.content, self._stamps
            )
            if last or pause.stopping or self._is_checkpoint_due(step):
                log.sync()
                self._folder.save_checkpoint(finite, keep=1 if last else 2)
            if row:
                log.append({"step": step, **row})
            if last:
                if not self._job.is_trial:
                    self._folder.write_snapshot(self._evaluator.snapshot())
                as_logged = {name: float(f"{value:.9g}") for name, value in row.items()}
                self._end(log, "done", metrics=as_logged)
                return finite
        self._folder.write_record(self._record("interrupted"))
        return None

    def _is_checkpoint_due(self, step: int) -> bool:
        if step == 0:
            return not self._job.is_trial
        return step % self._training.checkpoint_every == 0

    def _note_late_reads(self) -> None:
        """Stores what the user's code has newly read, before any checkpoint that depends on it."""
        if (sources := inputs.sources_of(self._job)) != self._sources:
            self._sources = sources
            self._folder.prepare(self._job.config, sources)
        if (known := inputs.with_inputs(self._known, self._job)) != self._known:
            self._known = known
            self._folder.write_record(self._record("interrupted"))

    def _end(self, log: MetricsLog, status: Status, **fields: Any) -> None:
        log.sync()
        texts = {self._folder.config.name: self._job.config, **self._sources}
        contents = {name: text.encode() for name, text in texts.items()} | {METRICS: log.content}
        self._folder.write_final_record(self._record(status, **fields), contents)

    def _begin(self) -> MetricsLog:
        """Goes to the newest usable checkpoint, and readies the folder to go on from it."""
        job, folder, trainer = self._job, self._folder, self._trainer
        earlier, continued = self._resume()
        hosts.tell(self._devices, "restore", state=trainer.read_state())
        trainer.compile()
        # In this order, a kill at any point leaves a folder that the next command can recognise,
        # and never a record that vouches for columns which were scored otherwise.
        columns = list(dict.fromkeys([*_FIRST_COLUMNS, *trainer.logs(), *_SLOPES]))
        if self._curve:
            columns.append(RAW_CURVE)
        log = folder.open_log(
            columns, trainer.step, earlier, continued, with_events=not job.is_trial
        )
        folder.write_record(self._record("interrupted"))
        folder.prepare(job.config, job.sources)
        folder.write_snapshot(None)
        return log

    def _continued_columns(self) -> set[str]:
        """Returns the logged scores that were taken as this attempt will take them."""
        job, stored = self._job, self._job.stored()
        # If the record has been lost, only the gin file can tell how the log was scored.
        same_file = not stored.record.data and self._folder.settings() == settings_in(job.config)
        scorings = (job.scorings[name] for name in job.logged)
        known = [x for x in scorings if x.stamp in stored.logged_stamps or same_file]
        return columns_of(measure for scoring in known for measure in scoring.measures)

    def _observe(self, pause: Pause, last: bool) -> dict[str, float]:
        """Returns the row that is due at a step, which may be empty."""
        row: dict[str, float] = {}
        step = pause.step
        logging = step > 0 and (last or step % self._training.log_every == 0)
        if not self._job.has_curves and not last:
            return pause.logs if logging else {}
        evaluating = last or step % self._training.evaluate_every == 0
        if self._curve and (last or step % curve_every(self._training) == 0):
            row |= self._curve(pause.state, self._job.planned.seed)
        if logging or evaluating:
            self._evaluator.load(pause.state, self._job.planned.seed)
        if evaluating:
            row |= self._evaluator.scores(self._job.logged)
        if evaluating and not self._job.is_trial and not self._training.critic_only:
            frames.keep(self._folder, self._evaluator.networks, self._training, step)
        if logging:
            row |= pause.logs | self._evaluator.slopes()
        return row

    def _resume(self) -> tuple[bytes, set[str]]:
        """Restores a checkpoint, or else starts. Returns the log, and its scores that go on."""
        log, damaged = self._folder.log(), self._folder.record().damaged
        rows, _ = whole_rows(log)
        for checkpoint in self._folder.checkpoints():
            if not isinstance(checkpoint, Checkpoint):
                self.notices.append(f"{checkpoint} is damaged. The run goes on from before it.")
                continue
            reaches = checkpoint.step == 0 or (rows and rows[-1]["step"] >= checkpoint.logged_step)
            if checkpoint.log and checkpoint.log_stamps == self._stamps:
                scorings = (self._job.scorings[name] for name in self._job.logged)
                found = checkpoint.log, columns_of(x for each in scorings for x in each.measures)
            elif reaches and damaged != METRICS:
                found = log, self._continued_columns()
            else:
                self.notices.append(
                    f"The log of {self._folder.path} is not whole up to step {checkpoint.step}. "
                    "The run goes on from before that checkpoint."
                )
                continue
            self._trainer.restore(checkpoint.state)
            self._step, self._seconds = checkpoint.step, checkpoint.train_seconds
            return found
        self._trainer.start(self._job.planned.seed, self._training)
        return log, self._continued_columns()

    def _record(self, status: Status, **fields: Any) -> Record:
        job, dataset = self._job, self._trainer.task.dataset
        own = self._trainer.task.for_seed(job.planned.seed).dataset
        splits = {name: len(split) for name, split in own.splits.items()}
        constraint = self._training.constraint
        limits_weights = self._evaluator.networks.limits_weights
        record = Record(
            identity=job.identity,
            status=status,
            step=self._step,
            devices=str(self._devices),
            replicas=self._trainer.strategy.num_replicas_in_sync,
            train_seconds=self._seconds,
            settings=portable(job.variant.settings.affecting(Affects.TRAINING)),
            logged=tuple(_scoring(job, self._evaluator, name) for name in job.logged),
            due=tuple(scoring.stamp for scoring in job.scorings.values()),
            has_snapshot=not job.is_trial,
            no_bound=self._evaluator.networks.no_bound,
            limits_weights=limits_weights,
            lipschitz_constant=aims.constant_of(constraint),
            constraint_kind=aims.kind_of(constraint, limits_weights=limits_weights),
            notes=(*self._trainer.notes, *self._evaluator.networks.notes()),
            data=DataFacts(
                name=dataset.name,
                digest=dataset.digest,
                splits={} if self._training.critic_only else splits,
                skipped=dataset.skipped,
                warnings=dataset.warnings,
                space=own.space,
                first_space=None if own.space is dataset.space else dataset.space,
                splitting=dataset.splitting,
                is_public=dataset.is_public,
            ),
            inputs=self._known.inputs,
            unplanned_inputs=self._known.unplanned_inputs,
            versions=machine.versions(),
            hardware=machine.hardware(self._devices),
        )
        return inputs.with_inputs(dataclasses.replace(record, **fields), job)
