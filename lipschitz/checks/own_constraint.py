"""`lipschitz.check_constraint`: the checks of `lipschitz check`, for a user's own tests."""

from lipschitz.checks import conformance
from lipschitz.checks.process import with_cpu_replicas
from lipschitz.constraints.base import Constraint
from lipschitz.data.scaling import as_dataset
from lipschitz.errors import InputError
from lipschitz.networks.mlp import Mlp
from lipschitz.training.settings import Training


def check_constraint(constraint: Constraint) -> None:
    """Raises AssertionError, with what to change, unless the constraint passes every check.

    The checks use a small MLP on the digits, in a process of their own.

    Args:
        constraint: An instance of your class.

    Example:
        >>> import lipschitz
        >>> check_constraint(lipschitz.WeightClipping())
    """
    if not isinstance(constraint, Constraint):
        raise InputError(f"{constraint!r} is no instance of lipschitz.Constraint. Pass one.")
    outcomes = with_cpu_replicas(conformance.REPLICAS, _check, constraint)
    if failures := [f"{name}: {problem}" for name, problem in outcomes if problem]:
        raise AssertionError("\n".join([f"{type(constraint).__name__} fails:", *failures]))


def _check(constraint: Constraint) -> list[tuple[str, str]]:
    network = Mlp(width=16, depth=2)
    training = Training(constraint=constraint, generator=network, critic=network, critic_steps=2)
    return list(conformance.run_checks(training, as_dataset(training.data)))
