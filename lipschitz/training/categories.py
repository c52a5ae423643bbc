"""The generator's last step for a table: from logits to one-hot categories.

A category is drawn by adding Gumbel noise to its logits (Jang, Gu and Poole 2017). That noise comes
from latents of its own, so a generator stays a function of its latents alone.
"""

import math
from collections.abc import Sequence
from typing import Any

from keras import ops

TEMPERATURE = 0.2
_TAIL = 1e-7


def noise_width(spans: Sequence[slice]) -> int:
    """Returns the number of latents that these categories take."""
    return sum(span.stop - span.start for span in spans)


def gumbel(normal: Any) -> Any:
    """Returns Gumbel noise from standard normal noise."""
    uniform = ops.clip((1 + ops.erf(normal / math.sqrt(2))) / 2, _TAIL, 1 - _TAIL)
    return -ops.log(-ops.log(uniform))


def choose(outputs: Any, normal: Any, spans: Sequence[slice], *, soft: bool) -> Any:
    """Replaces the logits in each span by a one-hot draw, or by a soft one that has a gradient."""
    parts, done, used, noise = [], 0, 0, gumbel(normal)
    for span in spans:
        width = span.stop - span.start
        logits = outputs[:, span] + noise[:, used : used + width]
        if soft:
            drawn = ops.softmax(logits / TEMPERATURE)
        else:
            drawn = ops.one_hot(ops.argmax(logits, axis=1), width, dtype=logits.dtype)
        parts += [outputs[:, done : span.start], drawn] if done < span.start else [drawn]
        done, used = span.stop, used + width
    return ops.concatenate(parts + [outputs[:, done:]] * (done < outputs.shape[1]), axis=1)
