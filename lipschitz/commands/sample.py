"""Generates examples from a stored run, or from a study's baseline."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipschitz.commands.choice import Choice
from lipschitz.commands.stored import require_generator, stored_networks
from lipschitz.commands.stored_baseline import BaselineSampler
from lipschitz.data.rules.redrawing import Redrawer
from lipschitz.data.space import Space
from lipschitz.errors import InputError, suggestion
from lipschitz.evaluation.networks import Sampler
from lipschitz.store import outputs, samples
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.samples import Samples
from lipschitz.terminal import progress_bar

_MOST_AT_ONCE = 2**13
_MOST_VALUES_AT_ONCE = 2**19


def sample(choice: Choice, count: int, seed: int, label: object = None) -> tuple[Samples, Space]:
    """Returns generated examples in the data's own units and shape."""
    with _sampler(choice) as (sampler, space):
        chunks = _chunks(sampler, space, count, seed, _class(space, choice.run, label))
        examples, labels = zip(*chunks, strict=True)
    return Samples(np.concatenate(examples), np.concatenate(labels)), space


def write_sample(choice: Choice, count: int, seed: int, out: Path, label: object = None) -> None:
    """Writes generated examples to a file, a chunk at a time, and shows how far that is."""
    with _sampler(choice) as (sampler, space), progress_bar("Sampling", count) as advance:

        def counted() -> Iterator[Samples]:
            for chunk in _chunks(sampler, space, count, seed, _class(space, choice.run, label)):
                yield chunk
                advance(len(chunk.labels))

        samples.write_samples(out, counted(), count, space)
    if out.suffix.lower() == ".npy" and not space.classes:
        outputs.labels_file(out).remove_if_ours(outputs.inputs_around(choice.run))


@contextlib.contextmanager
def _sampler(choice: Choice) -> Iterator[tuple[Sampler | BaselineSampler, Space]]:
    if choice.baseline:
        baseline = BaselineSampler(choice.baseline, RunFolder(choice.run))
        yield baseline, baseline.space
        return
    with stored_networks(choice.run) as (gan, space):
        require_generator(gan, choice.run)
        yield Sampler(gan), space


def _chunks(
    sampler: Sampler | BaselineSampler, space: Space, count: int, seed: int, label: int | None
) -> Iterator[Samples]:
    fitting = max(_MOST_VALUES_AT_ONCE // math.prod(space.network_shape), 1)
    size = min(_MOST_AT_ONCE, 2 ** int(math.log2(fitting)))
    redrawer = Redrawer(space, functools.partial(sampler.spare, seed), size)
    for examples, labels in sampler.chunks(seed, count, size, label):
        yield Samples(redrawer.valid_rows(examples, labels), labels)


def _class(space: Space, path: Path, label: object) -> int | None:
    """Returns the place of a class that the user names."""
    if label is None:
        return None
    if not space.classes:
        raise InputError(
            f"{path} was trained without labels. Bind FileData.label, and train again."
        )
    values, word = space.classes.values, str(label).strip()
    if word not in values:
        raise InputError(f"There is no class {word!r}. {suggestion(word, values)}")
    return values.index(word)
