"""bfloat16 is for the operands of products alone, and is suggested only where it is faster."""

import numpy as np
import pytest
from helpers import TINY, cli, make_gan, settings, write

from lipschitz import GradientPenalty
from lipschitz.networks.mlp import Mlp
from lipschitz.study import bfloat16
from lipschitz.workers import machine

LARGE = "Mlp.width = 256\nMlp.depth = 2\nTraining.batch_size = 256\nTraining.xla = True\n"


def test_only_layers_that_multiply_matrices_compute_in_bfloat16():
    network = Mlp(width=8, depth=1, critic_normalization="layer")
    gan = make_gan(settings(GradientPenalty(), critic=network, precision="bfloat16"), (3,))
    dtypes = [(type(layer).__name__, layer.compute_dtype) for layer in gan.critic.layers[2:]]
    assert dtypes == [
        ("Dense", "bfloat16"),
        ("GroupNormalization", "float32"),
        ("Rectifier", "float32"),
        ("Dense", "float32"),
    ]


def test_a_large_offset_of_the_scores_does_not_round_their_differences_away():
    gan = make_gan(settings(GradientPenalty(), precision="bfloat16"), (3,))
    examples = np.eye(3, dtype="float32")
    before = gan.score()(examples).numpy()
    gan.critic.layers[-1].bias.assign([1000.0])
    np.testing.assert_allclose(gan.score()(examples) - 1000, before, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("has_instructions", "lines", "seconds", "is_suggested"),
    [
        (True, LARGE, 1, True),
        (True, LARGE, 2, False),
        (False, LARGE, 1, False),
        (True, "", 1, False),
    ],
    ids=["faster", "hardly faster", "no instructions", "small networks"],
)
def test_it_is_suggested_only_where_the_probe_finds_it_faster(
    has_instructions, lines, seconds, is_suggested, no_report, monkeypatch
):
    def timed(batch, kernel, dtype, measure=bfloat16._seconds):
        assert (batch.shape, kernel.shape) == ((256, 256), (256, 256))
        assert measure(batch, kernel, dtype) > 0
        return {"float32": 2.5, "bfloat16": seconds}[dtype]

    monkeypatch.setattr(machine, "has_bfloat16", lambda: has_instructions)
    monkeypatch.setattr(bfloat16, "_seconds", timed)
    path = write("e.gin", f"{TINY}Study.arms = ['clipping']\nStudy.seeds = 1\n{lines}")
    done = cli("run", path, "--out", "out")
    assert done.returncode == 0, done.stderr
    assert ("2.5 times as fast" in " ".join(done.stdout.split())) == is_suggested
    assert ("'bfloat16'" in done.stdout) == is_suggested
