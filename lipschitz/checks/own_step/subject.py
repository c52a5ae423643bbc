"""What a user hands to an audit."""

import dataclasses
from collections.abc import Callable
from typing import Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserStep:
    """The arguments of `audit_step`. With no `step`, what `build` returns has a `train_step`."""

    build: Callable[[], Any]
    real: Any
    step: Callable[..., Any] | None = None
    latent_size: int | None = None
    logged: Callable[[Any], Any] | None = None
    reduce: str = "sum"
