import importlib.util
import re
import subprocess

import keras
import pytest
import tensorflow as tf
from helpers import TINY, cli, command, lowered, noise, settings, under_tpu_strategy, write
from isolation import isolated

from lipschitz import GradientPenalty, OneSidedGradientPenalty, WeightClipping
from lipschitz.checks import precision, tpu_compiler, tpu_trace
from lipschitz.checks.tpu_compiler import Topology
from lipschitz.commands import tpu_check
from lipschitz.training.runtimes import lowering, pjrt

needs_libtpu = pytest.mark.skipif(
    not importlib.util.find_spec("libtpu"), reason="needs the extra tpu"
)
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
    traced = under_tpu_strategy(settings(constraint, precision="bfloat16"), noise())
    ops = tpu_trace.count_ops(traced)
    assert tpu_trace.cluster(traced) == 2
    # Each network has six variables, whose gradients are summed once, as are its logs.
    assert (ops["TPUReplicateMetadata"], ops["CrossReplicaSum"]) == (2, 2 * (6 + 1))
    assert not [op for op in ops if "Random" in op]


def test_all_that_the_audit_runs_is_traced_and_rewritten_under_tpu_strategy():
    """The audit calls two functions: the trainer's loop, which is tested above, and this one."""
    with tpu_trace.absent_tpu(4) as placement:
        product = precision.Product(placement, settings(GradientPenalty()), xla=False)
        assert tpu_trace.cluster(product.runtime.loop) == 1


def test_the_lowered_loop_holds_the_all_reduces_and_static_shapes():
    text = lowered(settings(GradientPenalty()), noise(), cores=4)
    assert '"stablehlo.all_reduce"' in text
    assert "stablehlo.replica_id" in text
    assert "dense<[[0, 1, 2, 3]]>" in text
    assert "tensor<?" not in text


class CpuCompiler:
    """Stands in for the TPU compiler with JAX's for the CPU."""

    def __init__(self, topology):
        self.close = list

    def topology(self):
        return Topology(kind="stand-in", cores=4, chips=4, memory=2**34)

    def compile(self, text, cores):
        return tpu_compiler._compile("stand-in", text, cores)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("binding", "alone"),
    [
        ("Training.devices = 'auto'", True),
        ("Training.runtime = 'tensorflow'", False),
        pytest.param("Training.devices = 'tpu'", False, marks=pytest.mark.thorough),
        pytest.param("Training.aggregation = @LocalMean()", False, marks=pytest.mark.thorough),
    ],
)
def test_the_arrangement_that_would_be_used_is_the_one_checked(binding, alone, monkeypatch):
    monkeypatch.setattr(tpu_check, "Compiler", CpuCompiler)
    monkeypatch.setattr(pjrt, "compile_only", lambda text, on: pjrt.Loop(text, [], on)._program)
    monkeypatch.setattr(tpu_compiler, "_devices", lambda _: pjrt.devices("cpu"))
    done = cli("tpu-check", write("e.gin", TINY + "Study.arms = ['gp']"), "-b", binding)
    assert done.returncode == 0
    assert ("a core, 0 collectives." in done.stdout) == alone
    assert ("the rewrite forms 2 programs" in done.stdout) == ("tensorflow" in binding)


@needs_libtpu
@pytest.mark.slow
@pytest.mark.parametrize("topology", ["v4:2x2x1", "v5e:2x2", "v6e:2x2"])
def test_the_loop_of_one_chip_compiles_with_no_collective(topology):
    line = command(
        "tpu-check", write("e.gin", TINY + "Study.arms = ['gp']"), "--topology", topology
    )
    with isolated() as enter:
        done = subprocess.run([*enter, *line], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(
        r"the whole loop as one program: [\d.]+ MiB a core, 0 collectives", done.stdout
    )


def test_an_op_without_an_xla_kernel_is_named():
    class Textual(keras.Layer):
        def call(self, x):
            return x + tf.strings.to_number(tf.strings.as_string(x))

    def critic(shape):
        return keras.Sequential([Textual(), keras.layers.Dense(1)])

    with pytest.raises(lowering.NotForXlaError, match=r"The op (AsString|StringToNumber) "):
        lowered(settings(WeightClipping(), critic=critic), noise(), cores=4)


@needs_libtpu
@pytest.mark.slow
def test_the_command_compiles_with_no_network_and_fails_a_host_op_by_name():
    write("host_only.py", HOST_ONLY)
    write(
        "e.gin",
        TINY
        + "Study.devices_per_run = 'all'\nimport host_only\nclipping/Training.critic = @critic",
    )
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
    assert re.search(r"one program: [\d.]+ MiB a core, [1-9]\d* collective", gp)
    assert (unknown.returncode, unknown.stderr.count("\n")) == (2, 1)
    assert "knows no topology 'v9:2x2'" in unknown.stderr
