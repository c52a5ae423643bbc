"""Makes a bundle's files: the programs, their inputs, the CPU's results and the script."""

import dataclasses
import io
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any, BinaryIO, cast

import numpy as np

from lipschitz import keras_adapter
from lipschitz.checks import audit, observation
from lipschitz.data.base import Dataset
from lipschitz.data.tasks import Batch, Task
from lipschitz.training.placement import Placement
from lipschitz.training.runtimes import lowering
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Trainer

_CODE = {
    "__main__.py": "checks/bundle/script.py",
    "pjrt.py": "training/runtimes/pjrt.py",
    "tpu_host.py": "tpu_host.py",
}
_STORED_BATCHES = 2


@dataclasses.dataclass(frozen=True)
class Program:
    """One step's part of a bundle. The script shows how it is read."""

    text: str
    arrays: dict[str, np.ndarray]
    description: dict[str, Any]


class _Noise(Task):
    """Stands in for a task with batches of its shapes, so that nothing comes from the data."""

    def __init__(self, like: Task) -> None:
        super().__init__(like.dataset)
        self._sides = [name for name in like.batches(0, 1, range(1)) if name != "labels"]

    def batches(self, seed: int, size: int, numbers: range) -> Batch:
        drawn = [self._batch(number, size) for number in numbers]
        return cast(Batch, {name: np.stack([x[name] for x in drawn]) for name in drawn[0]})

    def held_out(self, seed: int, split: str, count: int) -> Batch:
        return cast(Batch, self._batch(0, count))

    def probes(self, seed: int, split: str, count: int) -> Batch:
        return self.held_out(seed, split, count)

    def _batch(self, number: int, size: int) -> dict[str, np.ndarray]:
        space = self.dataset.space
        random = np.random.RandomState(number)
        batch = {side: random.uniform(-1, 1, (size, *space.network_shape)) for side in self._sides}
        if space.classes:
            batch["labels"] = space.one_hot(random.randint(space.class_count, size=size))
        return batch


def program_of(training: Training, dataset: Dataset, name: str) -> Program:
    """Lowers the loop of one device, and takes its results from TensorFlow on the CPU."""
    cpu = Trainer(dataclasses.replace(training, xla=False), dataset)
    cpu.task = _Noise(cpu.task)
    start = audit.warm_state(cpu)
    truth = observation.observe(cpu, start)

    traced = Trainer(training, dataset, Placement.for_jax("cpu", 1))
    traced.restore(start)
    traced.clear_logs()
    lowered = lowering.lower(traced.loop)
    values = lowered.values()
    places = {id(handle): place for place, handle in enumerate(lowered.captured)}

    def places_of(variables: Sequence[Any]) -> list[int]:
        return [places[id(keras_adapter.backend_variable(x).handle)] for x in variables]

    cpu.restore(start)
    arrays = {f"value {place}": value for place, value in enumerate(values)}
    arrays |= {f"feed {key}": x for key, x in cpu.next_batches(_STORED_BATCHES).items()}
    results = []
    for result, variables, expected, compared in _results(traced, truth):
        arrays[result["name"]] = expected[compared].astype(training.dtype)
        arrays[f"compared {result['name']}"] = compared
        results.append(result | {"places": places_of(variables)})
    description = {
        "name": name,
        "values": len(values),
        "feed": [[key, traced.feed[key].shape] for key in sorted(traced.feed)],
        "updates": training.updates_a_step,
        "products": training.precision,
        "results": results,
    }
    return Program(_without_locations(lowered.text), arrays, description)


def _results(trainer: Trainer, truth: observation.Observation) -> Iterator[tuple]:
    """Yields each result, the variables whose change it is, its value, and where that counts."""
    for role, model in trainer.gan.models.items():
        exact = {"updates": observation.UPDATES[role], "allowance": 1, "most": audit.MOST_TOLERANCE}
        gradient = truth.gradients[role]
        everywhere = np.ones(len(gradient), bool)
        yield exact | {"name": f"{role} gradient"}, trainer.gradients[role], gradient, everywhere
        rounded = exact | {"name": f"{role} weights", "allowance": audit.WEIGHT_ALLOWANCE}
        (update,) = truth.updates[role]
        yield rounded, model.trainable_weights, update, audit.is_driven(gradient)


def _without_locations(text: str) -> str:
    """They are most of the text, and may name the user's files."""
    text = re.sub(r"(?m)^#loc\d* = .*\n", "", text)
    return re.sub(r' loc\((#loc\d*|"[^"]*"|unknown)\)', "", text)


def pack(programs: Sequence[Program], file: BinaryIO) -> None:
    """Writes a zip file that Python can run."""
    contents: dict[str, Any] = {
        "tolerance": {
            "least": audit.HARDWARE_TOLERANCE,
            "amplification": audit.AMPLIFICATION,
            "most": audit.MOST_TOLERANCE,
        },
        "programs": [],
    }
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, source in _CODE.items():
            bundle.writestr(name, resources.files("lipschitz").joinpath(source).read_bytes())
        for number, program in enumerate(programs):
            names = {"text": f"{number}.mlir", "arrays": f"{number}.npz"}
            arrays = io.BytesIO()
            np.savez(arrays, **cast(Any, program.arrays))
            bundle.writestr(names["arrays"], arrays.getvalue())
            bundle.writestr(names["text"], program.text)
            contents["programs"].append(program.description | names)
        bundle.writestr("contents.json", json.dumps(contents, indent=1))
