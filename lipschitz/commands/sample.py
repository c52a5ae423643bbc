"""Generates examples from a stored run."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipschitz.commands.stored import require_generator, stored_networks
from lipschitz.data.rules.redrawing import Redrawer
from lipschitz.data.space import Space
from lipschitz.errors import InputError, suggestion
from lipschitz.evaluation.networks import Sampler
from lipschitz.store import outputs, samples
from lipschitz.store.samples import Samples
from lipschitz.terminal import progress_bar
from lipschitz.training.gan import Gan

_MOST_AT_ONCE, _MOST_VALUES_AT_ONCE = 2**13, 2**19


def sample(path: Path, count: int, seed: int, label: object = None) -> tuple[Samples, Space]:
    """Returns generated examples in the data's own units and shape."""
    with stored_networks(path) as (gan, space):
        examples, labels = zip(*_chunks(gan, path, count, seed, label), strict=True)
    return Samples(np.concatenate(examples), np.concatenate(labels)), space


def write_sample(path: Path, count: int, seed: int, out: Path, label: object = None) -> None:
    """Writes generated examples to a file, a chunk at a time, and shows how far that is."""
    with stored_networks(path) as (gan, space), progress_bar("Sampling", count) as advance:

        def counted() -> Iterator[Samples]:
            for chunk in _chunks(gan, path, count, seed, label):
                yield chunk
                advance(len(chunk.labels))

        samples.write_samples(out, counted(), count, space)
    if out.suffix.lower() == ".npy" and not space.classes:
        outputs.labels_file(out).remove_if_ours(outputs.inputs_around(path))


def _chunks(gan: Gan, path: Path, count: int, seed: int, label: object) -> Iterator[Samples]:
    require_generator(gan, path)
    fitting = max(_MOST_VALUES_AT_ONCE // math.prod(gan.shape), 1)
    size = min(_MOST_AT_ONCE, 2 ** int(math.log2(fitting)))
    sampler = Sampler(gan)
    redrawer = Redrawer(gan.space, functools.partial(sampler.spare, seed), size)
    for examples, labels in sampler.chunks(seed, count, size, _class(gan.space, path, label)):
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
