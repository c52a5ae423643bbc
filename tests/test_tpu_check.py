import importlib.util
import re
import subprocess

import keras
import pytest
import tensorflow as tf
from helpers import TINY, command, noise, settings, write
from isolation import isolated

from lipschitz import GradientPenalty, OneSidedGradientPenalty, WeightClipping
from lipschitz.checks import tpu_trace
from lipschitz.networks.mlp import Mlp

HOST_ONLY = """
import gin, keras, tensorflow as tf

class Chatty(keras.Layer):
    def call(self, x):
        zeros = tf.numpy_function(lambda x: 0 * x, [tf.stop_gradient(x)], x.dtype)
        return x + tf.ensure_shape(zeros, x.shape)

@gin.configurable
def critic(shape):
    return keras.Sequential([Chatty(name="chatty"), keras.layers.Dense(1)])
"""


@pytest.mark.parametrize(
    "constraint", [WeightClipping(), GradientPenalty(), OneSidedGradientPenalty()]
)
def test_the_loop_traces_under_tpu_strategy(constraint):
    nodes = tpu_trace.trace(settings(constraint, precision="bfloat16"), noise(), cores=4)
    ops = tpu_trace.count_ops(nodes)
    # Each network has six variables, whose gradients are summed once, as are its logs.
    assert (ops["TPUReplicateMetadata"], ops["CrossReplicaSum"]) == (2, 2 * (6 + 1))
    assert not [op for op in ops if "Random" in op]


def test_the_lowered_programs_hold_the_all_reduces_and_static_shapes():
    generator = Mlp(width=8, depth=1, generator_normalization="batch")
    texts = tpu_trace.lower(settings(GradientPenalty(), generator=generator), noise(), cores=4)
    assert texts["critic"].count('"stablehlo.all_reduce"') == 6 + 1 + 3  # batch norm has three
    for text in texts.values():
        assert "stablehlo.replica_id" in text
        assert "dense<[[0, 1, 2, 3]]>" in text
        assert "tensor<?" not in text


def test_an_op_without_an_xla_kernel_is_named():
    class Textual(keras.Layer):
        def call(self, x):
            return x + tf.strings.to_number(tf.strings.as_string(x))

    def critic(shape):
        return keras.Sequential([Textual(), keras.layers.Dense(1)])

    with pytest.raises(tpu_trace.NotForTpuError, match=r"The op (AsString|StringToNumber) "):
        tpu_trace.lower(settings(WeightClipping(), critic=critic), noise(), cores=4)


@pytest.mark.skipif(not importlib.util.find_spec("libtpu"), reason="needs the extra tpu-check")
def test_the_command_compiles_with_no_network_and_fails_a_host_op_by_name():
    write("host_only.py", HOST_ONLY)
    write("e.gin", TINY + "import host_only\nclipping/Training.critic = @critic")
    with isolated() as enter:
        done, sound, unknown = (
            subprocess.run(
                [*enter, *command("tpu-check", "e.gin", *options)], capture_output=True, text=True
            )
            for options in (
                ["-b", "Study.arms = ['clipping']"],
                ["-b", "Study.arms = ['gp']"],
                ["--topology", "v9:2x2"],
            )
        )
    assert (sound.returncode, sound.stderr) == (0, "")
    assert sound.stdout.endswith("Everything compiles for v5e:2x2. Nothing was run on a TPU.\n")
    assert (done.returncode, done.stderr) == (1, "")
    clipping, gp = done.stdout, sound.stdout
    assert re.search(r"FAILED. The op PyFunc \(.*chatty.*\) runs only on the host", clipping)
    assert re.search(
        r"Compiled the critic update: [\d.]+ MiB and .*FLOP a chip, [1-9]\d* all-reduce", gp
    )
    assert (unknown.returncode, unknown.stderr.count("\n")) == (2, 1)
    assert "knows no topology 'v9:2x2'" in unknown.stderr
