"""From a traced loop to StableHLO, which any of XLA's compilers takes."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

# Ops that call back into the host. XLA knows some of them, and then drops them without a word.
_HOST_OPS = {"EagerPyFunc", "PyFunc", "PyFuncStateless", "PrintV2", "Print", "WriteScalarSummary"}


class NotForXlaError(Exception):
    """The loop has an op that cannot be part of a compiled program. The message names it."""


@dataclasses.dataclass(frozen=True)
class Lowered:
    """A program, whose last arguments are the `captured` variables' handles and constants."""

    text: str
    captured: list[tf.Tensor]
    variables: dict[int, tf.Variable]  # by the id of their handles

    def values(self) -> list[np.ndarray]:
        """Returns what TensorFlow now holds for each of `captured`."""
        return [np.array(self.variables.get(id(x), x).numpy()) for x in self.captured]


def lower(loop: Any) -> Lowered:
    """Lowers a `tf.function` that has an input signature and is marked for XLA."""
    require_no_host_op(loop)
    arguments = tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), loop.input_signature)
    try:
        with tf.device("CPU:0"):
            text = loop.experimental_get_compiler_ir(*arguments)(stage="stablehlo")
    except (ValueError, tf.errors.OpError) as error:
        raise NotForXlaError(sentence(str(error))) from None
    # TensorFlow leaves copies in, which StableHLO has no op for. A conversion is an identity.
    text = re.sub(r"\bmhlo\.copy\b", "stablehlo.convert", text)
    traced = loop.get_concrete_function()
    return Lowered(text, traced.captured_inputs, {id(x.handle): x for x in traced.variables})


def nodes(loop: Any) -> Iterator[tf.compat.v1.NodeDef]:
    """Yields the ops of a loop's body."""
    graph = loop.get_concrete_function().graph.as_graph_def()
    for function in graph.library.function:
        yield from function.node_def


def require_no_host_op(loop: Any) -> None:
    """Checks that the loop never leaves the device."""
    for node in nodes(loop):
        if node.op in _HOST_OPS or "_xla_outside_compilation" in node.attr:
            raise NotForXlaError(f"The op {node.op} ({node.name}) runs only on the host.")


def cause(message: str) -> str:
    """Returns the gist of an error of XLA's."""
    if match := re.search(r"No registered '(\w+)' OpKernel.*?\{\{node ([^}]+)", message, re.DOTALL):
        return f"the op {match[1]} ({match[2]}) has no XLA kernel"
    return " ".join(message.split())[:300]


def sentence(message: str) -> str:
    """Returns the same as a sentence."""
    gist = cause(message)
    return f"{gist[:1].upper()}{gist[1:]}."
