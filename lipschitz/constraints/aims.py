"""Which Lipschitz constant a constraint aims at, and by what means."""

import math
import numbers

import tensorflow as tf

from lipschitz.constraints.base import Constraint
from lipschitz.constraints.hyperparameters import held_by
from lipschitz.constraints.normalization import Normalization
from lipschitz.errors import InputError, defined_at


def constant_of(constraint: Constraint) -> float | None:
    """Returns the constant that a constraint aims at, if it aims at one."""
    link = _strictest(constraint)
    if type(link) is Constraint:  # the control, which does nothing
        return None
    constant = link.lipschitz_constant
    if isinstance(constant, tf.Variable):
        return float(constant.numpy())
    if constant is None:
        return None
    if not isinstance(constant, numbers.Real) or not 0 < constant < math.inf:
        raise InputError(
            f"{defined_at(type(link))}{type(link).__name__}.lipschitz_constant is {constant!r}. "
            "Use a number above 0, or None if the constraint aims at no constant.",
            "Training.constraint",
        )
    return float(constant)


def kind_of(constraint: Constraint, *, limits_weights: bool) -> str:
    """Returns "clipping", "normalization" or "penalty", or "" for other means to the constant."""
    link = _strictest(constraint)
    if isinstance(link, Normalization):
        return "normalization"
    if limits_weights:
        return "clipping"
    if type(link).penalty is not Constraint.penalty:
        return "penalty"
    return ""


def declares_constant(constraint: Constraint) -> bool:
    """Whether a constraint says itself what it aims at, where others leave the default."""
    owners = (constraint, *type(constraint).__mro__)
    return any("lipschitz_constant" in vars(x) for x in owners if x is not Constraint)


def links_of(constraint: Constraint) -> list[Constraint]:
    """Returns the constraints that one holds, at any depth, or else that one itself."""
    if not held_by(constraint) or declares_constant(constraint):
        return [constraint]
    return [link for held in held_by(constraint) for link in links_of(held)]


def _strictest(constraint: Constraint) -> Constraint:
    """Returns the link with the lowest constant, which is the one that a chain aims at."""
    links = links_of(constraint)
    if len(links) == 1:
        return links[0]
    return min(links, key=lambda link: constant_of(link) or math.inf)
