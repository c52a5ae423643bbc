"""`lipschitz.score`: the measures of a report, for any two arrays."""

import numpy as np
from numpy.typing import ArrayLike

from lipschitz.errors import InputError
from lipschitz.evaluation import two_sample
from lipschitz.evaluation.neighbours import copy_share, train_closeness


def score(
    real: ArrayLike, generated: ArrayLike, *, train: ArrayLike | None = None
) -> dict[str, float]:
    """Compares generated examples with real ones. It needs no TensorFlow.

    Distances are Euclidean, in the units that you give: standardise a table's columns first.

    Args:
        real: Held-out examples, [count, ...].
        generated: Examples of the same shape. If there are fewer, a fixed subsample of `real` is
            scored. Several times as many, up to 16, make `w1_debiased` more precise.
        train: The examples that the generator was trained on, to test for copying.

    Returns:
        `w1_debiased`, `w1`, `nn_accuracy_real`, `nn_accuracy_generated`, `density` and `coverage`.
        With `train`, also `copy_share`, and as `copy_share_floor` the same for `real`; and
        `train_closeness`, which shows copying if it is above `train_closeness_limit`.

    Raises:
        InputError: The arrays are not finite numbers of one shape, or both have over 20,000 rows.

    Example:
        >>> real, other = np.random.RandomState(0).normal(size=(2, 400, 16))
        >>> blurred = 0.7 * other
        >>> score(real, blurred)["w1"] < score(real, other)["w1"]
        True
        >>> score(real, blurred)["w1_debiased"] < score(real, other)["w1_debiased"]
        False
    """
    real = _examples("real", real)
    generated = _examples("generated", generated, real)
    if (size := min(len(real), len(generated))) > two_sample.MOST_EXAMPLES:
        raise InputError(
            f"Cannot score {size:,} examples: exact W1 takes cubic time. "
            f"Give {two_sample.MOST_EXAMPLES:,} real ones or fewer."
        )
    # Shuffled, since a part of an array that is sorted by class would not stand for the whole.
    held_out = _shuffled(real, two_sample.MOST_EXAMPLES)
    real = held_out[:size]
    generated = _shuffled(generated, size * two_sample.MOST_DRAWS)
    scores = {
        "w1_debiased": two_sample.DebiasedW1(real)(generated),
        "w1": two_sample.w1(real, generated[:size]),
        **two_sample.neighbour_scores(real, generated[:size]),
    }
    if train is not None:
        train = _examples("train", train, real)
        scores["copy_share"] = copy_share(generated[:size], train)
        scores["copy_share_floor"] = copy_share(real, train)
        scores |= train_closeness(generated, _shuffled(train, len(train)), held_out)
    return scores


def _examples(name: str, values: ArrayLike, real: np.ndarray | None = None) -> np.ndarray:
    try:
        examples = np.atleast_1d(np.asarray(values, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` is not an array of numbers: {error}.") from None
    if len(examples) < 2 or not examples.size:
        raise InputError(f"`{name}` has the shape {examples.shape}. Give at least two examples.")
    if not np.isfinite(examples).all():
        raise InputError(f"`{name}` has values that are missing or infinite.")
    if real is not None and examples[0].squeeze().shape != real[0].squeeze().shape:
        raise InputError(
            f"An example of `{name}` has the shape {examples.shape[1:]}, and one of `real` "
            f"has {real.shape[1:]}."
        )
    return examples


def _shuffled(examples: np.ndarray, most: int) -> np.ndarray:
    return examples[np.random.RandomState(0).permutation(len(examples))[:most]]
