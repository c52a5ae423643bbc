"""Speeds up the gradient of a small dense kernel under XLA on the CPU.

That gradient is a product whose left matrix is transposed, which XLA's fast kernels do not take.
Copying the transpose first costs less than the slow kernel does. XLA would fold the copy back into
the product, so a barrier stands between the two.
"""

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

FLOPS_FOR_ONEDNN = 2**24  # from which XLA hands a product of matrices over
_NARROWEST = 16  # A narrower result is not worth the copy.


def copy_transposes(function: FunctionDef) -> None:
    """Rewrites a function's products in place. Its nodes must have their `_output_shapes`."""
    nodes = {node.name: node for node in function.node_def}
    for node in nodes.values():
        if _gains(node, nodes):
            node.input[0] = _transposed(function, node.input[0], node.name)
            node.attr["transpose_a"].b = False


def _gains(node: NodeDef, nodes: dict[str, NodeDef]) -> bool:
    if node.op != "MatMul" or node.attr["T"].type != tf.float32.as_datatype_enum:
        return False
    source = nodes.get(node.input[0].partition(":")[0])
    if not node.attr["transpose_a"].b or source is None or len(_shape(source)) != 2:
        return False
    rows, columns = _shape(node)
    flops = 2 * _shape(source)[0] * rows * columns
    return min(rows, columns) >= _NARROWEST and 0 < flops < FLOPS_FOR_ONEDNN


def _shape(node: NodeDef) -> list[int]:
    """Returns the sizes of a node's only result, or none if it has several."""
    shapes = node.attr["_output_shapes"].list.shape
    return [dimension.size for dimension in shapes[0].dim] if len(shapes) == 1 else []


def _transposed(function: FunctionDef, source: str, name: str) -> str:
    """Adds the nodes that copy a matrix's transpose, and returns their result."""
    axes = function.node_def.add(name=f"{name}/axes", op="Const")
    axes.attr["dtype"].type = tf.int32.as_datatype_enum
    axes.attr["value"].tensor.CopyFrom(tf.make_tensor_proto([1, 0], tf.int32))

    transpose = function.node_def.add(name=f"{name}/transpose", op="Transpose")
    transpose.input[:] = [source, f"{axes.name}:output:0"]
    transpose.attr["T"].type = tf.float32.as_datatype_enum
    transpose.attr["Tperm"].type = tf.int32.as_datatype_enum

    barrier = function.node_def.add(name=f"{name}/barrier", op="XlaOptimizationBarrier")
    barrier.input[:] = [f"{transpose.name}:y:0"]
    barrier.attr["T"].list.type[:] = [tf.float32.as_datatype_enum]
    return f"{barrier.name}:output:0"
