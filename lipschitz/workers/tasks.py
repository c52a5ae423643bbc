"""What a worker is asked to do."""

import dataclasses
import traceback

from lipschitz.config.run_settings import RunSettings
from lipschitz.errors import InputError, ends_the_study, from_user_code, suggestion
from lipschitz.evaluation.judges import judge_for
from lipschitz.study.plan import Job
from lipschitz.training import validation
from lipschitz.training.devices import Devices, strategy_for
from lipschitz.training.trainer import Trainer
from lipschitz.workers import runner, traces

_terminated = False


def terminate(*_: object) -> None:
    """Makes the run in this process save itself and return. It serves as a signal handler."""
    global _terminated
    _terminated = True


def resume() -> None:
    """Undoes `terminate`, for the runs to come."""
    global _terminated
    _terminated = False


def count_replicas(devices: Devices) -> int:
    """Starts the devices, and returns their number of replicas."""
    return strategy_for(devices).num_replicas_in_sync


def rehearse(recipe: RunSettings, select_by: str) -> None:
    """Raises InputError for all that can be found wrong with a recipe without training."""
    try:
        with recipe.applied() as (training, evaluation):
            dataset = recipe.dataset()
            plain = recipe.devices == Devices("cpu")  # then the runs take this trace over
            trainer = traces.trainer(recipe, training) if plain else Trainer(training, dataset)
            validation.rehearse(trainer)
            few = dataclasses.replace(evaluation, samples=8)
            offered = judge_for(trainer.gan, few, dataset).measures
            if select_by not in offered:
                raise InputError(
                    f"Study.select_by is {select_by!r}, which {dataset.name} is not scored by. "
                    + suggestion(select_by, offered),
                    "Study.select_by",
                )
    except Exception as error:
        raise from_user_code(error, "Tracing the training step") from None


def train(job: Job) -> list[str]:
    """Runs a job, and returns notices for the user. A crash fails this run alone."""
    job.study.require_shared()
    try:
        return runner.run(job, lambda: _terminated or job.study.stop_requested())
    except Exception as error:
        if ends_the_study(error):
            raise
        record_failure(job, error)
        return []
    finally:
        resume()


def record_failure(job: Job, error: BaseException) -> None:
    """Marks a run as failed. Its checkpoints stay, and the next command tries it again."""
    folder = job.study.run(job.planned.run)
    folder.prepare(job.config, {})
    cause = "".join(traceback.format_exception(error))
    folder.write_failure(cause)
    summary = f"{type(error).__name__}: {str(error).strip()}"[:600]
    folder.write_record(dataclasses.replace(folder.record(), status="failed", cause=summary))
