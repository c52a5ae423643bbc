"""DINOv2 beside its reference. Only `tox -e pretrained` runs this, as it needs PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from lipschitz.evaluation.pretrained import _DEFAULT, _DEFAULT_REVISION, Pretrained

# In a process of its own, since PyTorch and TensorFlow do not always load side by side.
REFERENCE = f"""
import numpy as np, torch, transformers
model = transformers.Dinov2Model.from_pretrained({_DEFAULT!r}, revision={_DEFAULT_REVISION!r})
with torch.no_grad():
    for name, pixels in np.load("pixels.npz").items():
        np.save(name, model.eval()(torch.tensor(pixels).permute(0, 3, 1, 2)).pooler_output.numpy())
"""


def test_the_features_agree_with_transformers():
    random = np.random.RandomState(0)
    pixels = {size: random.normal(size=(2, size, size, 3)).astype("f4") for size in (56, 112, 224)}
    np.savez("pixels", **{f"at_{size}": x for size, x in pixels.items()})
    subprocess.run([sys.executable, "-c", REFERENCE], check=True)
    for size, x in pixels.items():
        ours, theirs = Pretrained(size=size).network()(tf.constant(x)), np.load(f"at_{size}.npy")
        print(size, np.abs(ours - theirs).max())
        assert ours.numpy() == pytest.approx(theirs, abs=1e-4, rel=0)
