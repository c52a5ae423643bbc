"""The real examples that a report shows: of public data, or if `Study.show_real` asks for them."""

import numpy as np

from lipschitz.data.tasks import Generation, Task, task_for
from lipschitz.evaluation import snapshot
from lipschitz.evaluation.neighbours import nearest
from lipschitz.study.plan import Plan
from lipschitz.workers.job import Job

_NEIGHBOURS_KEPT = 12


def update(plan: Plan) -> None:
    """Gives the compared runs the real examples that they may have, and takes away any others."""
    experiment = plan.experiment
    show_real = experiment.study.show_real
    if not show_real:
        for run in map(plan.folder.run, plan.folder.stored_runs()):
            if not run.has_public_data():
                run.write_real_examples(None)
    for job in plan.confirming():
        dataset = experiment.datasets.of(job.variant.settings)
        is_due = job.stored().status == "done" and not job.folder.real_examples()
        if is_due and (show_real or dataset.is_public):
            with job.variant.settings.applied() as (training, _):
                task = task_for(training.data, dataset).for_seed(job.planned.seed)
                job.folder.write_real_examples(_examples(task, job))


def _examples(task: Task, job: Job) -> dict[str, np.ndarray]:
    """Returns real examples in the data's units; of images, also those nearest to the samples."""
    split = job.variant.settings.values["Evaluation.split"]
    arrays = {"real": snapshot.real_examples(task, job.planned.seed, split)}
    space = task.dataset.space
    samples = job.folder.snapshot().get("samples")
    if isinstance(task, Generation) and space.kind == "image" and samples is not None:
        train = task.dataset.splits["train"]
        places, _ = nearest(space.to_network(samples[:_NEIGHBOURS_KEPT]), train)
        arrays["nearest"] = space.to_data(train[places])
    return arrays
