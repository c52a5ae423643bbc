"""A traced function under names that follow from what it computes, and from nothing else.

TensorFlow numbers its functions, and Keras its layers, in the order in which a process makes them.
XLA looks its compiled programs up by those names, so it would never know a program again.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.python.eager import context

from lipschitz.training.transposes import copy_transposes

_ATTRIBUTES_WITH_NAMES = ("_class", "_gradient_op_type", "_user_specified_name")
_MOST_IN_A_SHAPE = 8


class Program:
    """Runs a traced function that returns nothing. Equal programs are compiled once in a process.

    Attributes:
        name: Has a hash of all that it computes.
        has_arrays: Whether it holds constants other than single numbers and shapes.
    """

    def __init__(self, traced: Any) -> None:
        """`traced` is a concrete function."""
        self._traced = traced  # which keeps its variables alive
        library = traced.graph.as_graph_def(add_shapes=True).library.function
        self._originals = {function.signature.name: function for function in library}
        self._renamed: dict[str, FunctionDef] = {}
        top = self._add(traced.function_def)
        self.name = top.signature.name
        self._outputs = len(top.signature.output_arg)
        self.has_arrays = any(map(_is_array, self._constants()))
        self._originals.clear()
        self._renamed.clear()

    def __call__(self, *arguments: Any) -> None:
        """Takes what the traced function takes."""
        specs = tf.nest.flatten(self._traced.structured_input_signature)
        values = zip(tf.nest.flatten(arguments), specs, strict=True)
        inputs = [tf.convert_to_tensor(value, spec.dtype) for value, spec in values]
        context.context().call_function(
            self.name.encode(), inputs + self._traced.captured_inputs, self._outputs
        )

    def _add(self, original: FunctionDef) -> FunctionDef:
        """Gives TensorFlow a renamed copy of a function, and of all that it calls."""
        if original.signature.name in self._renamed:
            return self._renamed[original.signature.name]
        function = self._renamed[original.signature.name] = _with_numbered_nodes(original)
        copy_transposes(function)
        for node in function.node_def:
            if node.op in self._originals:
                node.op = self._add(self._originals[node.op]).signature.name
            for called in _functions_in(node.attr):
                called.name = self._add(self._originals[called.name]).signature.name
        function.signature.name = ""
        digest = hashlib.sha256(function.SerializeToString(deterministic=True)).hexdigest()
        function.signature.name = f"program_{digest}"
        if not context.context().has_function(function.signature.name):
            context.context().add_function_def(function)
        return function

    def _constants(self) -> Iterator[np.ndarray]:
        for function in self._renamed.values():
            for node in function.node_def:
                if node.op == "Const":
                    yield tf.make_ndarray(node.attr["value"].tensor)


def _is_array(constant: np.ndarray) -> bool:
    """Whether a constant is more than one number, or a shape."""
    if constant.dtype.kind in "iu" and constant.size <= _MOST_IN_A_SHAPE:
        return False
    return bool((constant.ravel() != constant.ravel()[:1]).any())


def _functions_in(attributes: Mapping[str, Any]) -> Iterator[Any]:
    for value in attributes.values():
        if value.HasField("func"):
            yield value.func
        elif value.HasField("list"):
            yield from value.list.func


def _with_numbered_nodes(original: FunctionDef) -> FunctionDef:
    """Returns a copy whose arguments, nodes and results are named by their places."""
    function = FunctionDef()
    function.CopyFrom(original)
    signature = function.signature
    named = [*signature.input_arg, *function.node_def]
    names = {item.name: f"n{place:06d}" for place, item in enumerate(named)}

    def renamed(source: str) -> str:
        """A source is "name", "name:output:index", or "^name" if it is only waited for."""
        name, colon, output = source.removeprefix("^").partition(":")
        mark = "^" if source.startswith("^") else ""
        return mark + names[name] + colon + output

    for item in named:
        item.name = names[item.name]
    for node in function.node_def:
        sources = list(map(renamed, node.input))
        awaited = sorted(source for source in sources if source.startswith("^"))
        node.input[:] = [source for source in sources if not source.startswith("^")] + awaited
        node.ClearField("experimental_debug_info")
    for holder in [*function.node_def, *function.arg_attr.values()]:
        for name in _ATTRIBUTES_WITH_NAMES:
            if name in holder.attr:
                del holder.attr[name]

    function.ClearField("ret")
    for place, result in enumerate(signature.output_arg):
        source = original.ret[result.name]
        result.name = f"result{place}"
        function.ret[result.name] = renamed(source)
    function.ClearField("control_ret")
    signature.control_output[:] = sorted({names[x] for x in original.control_ret.values()})
    function.control_ret.update({name: name for name in signature.control_output})
    return function
