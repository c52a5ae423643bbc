import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from lipschitz.training.program import Program


def operations(name):
    function = context.context().get_function_def(name)
    called = [x.func.name for node in function.node_def for x in node.attr.values() if x.func.name]
    return [node.op for node in function.node_def] + [x for f in called for x in operations(f)]


@pytest.mark.parametrize(
    ("examples", "inputs", "outputs", "copies"),
    [(40, 24, 16, 1), (40, 24, 1, 0), (2048, 64, 64, 0)],
    ids=["small", "narrow", "for oneDNN"],
)
def test_only_a_small_kernels_gradient_is_rewritten_and_it_keeps_its_value(
    examples, inputs, outputs, copies
):
    random = np.random.RandomState(0)
    x = random.randint(-3, 4, (examples, inputs)).astype(np.float32)
    y = random.randint(-3, 4, (examples, outputs)).astype(np.float32)
    total = tf.Variable(tf.zeros([inputs, outputs]))

    @tf.function(jit_compile=True, autograph=False)
    def add_twice(x, y):
        def add(count):
            total.assign_add(tf.matmul(2 * x, y, transpose_a=True))
            return [count + 1]

        tf.while_loop(lambda count: count < 2, add, [0])

    program = Program(add_twice.get_concrete_function(x, y))
    program(x, y)
    assert operations(program.name).count("XlaOptimizationBarrier") == copies
    assert np.array_equal(total.numpy(), 4 * x.T @ y)
