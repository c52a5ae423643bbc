"""`lipschitz audit --bundle`, and the script in the bundle."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, cli, write

pytestmark = pytest.mark.slow

TABLE = TINY.replace("include 'data/eight_gaussians.gin'", "FileData.path = 'rows.npy'")


def run_with_jax_alone(bundle):
    for name in ("tensorflow", "keras", "lipschitz"):
        write(f"hidden/{name}.py", "raise ImportError('It is not installed.')")
    environment = os.environ | {"PYTHONPATH": str(Path("hidden").absolute())}
    environment["JAX_PLATFORMS"] = "cpu"
    line = [sys.executable, bundle]
    return subprocess.run(line, env=environment, capture_output=True, text=True)


def contents(path):
    with zipfile.ZipFile(path) as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def bundle_of(rows, name):
    np.save("rows.npy", rows)
    done = cli("audit", write("e.gin", TABLE), "-b", "Study.arms = ['gp']", "--bundle", name)
    assert done.returncode == 0, done
    return contents(name)


def test_it_passes_with_jax_alone_owes_nothing_to_the_rows_and_fails_a_changed_result():
    first, second = np.random.RandomState(0).normal(size=(2, 60, 3))
    files = bundle_of(first, "audit.zip")
    done = run_with_jax_alone("audit.zip")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Passed."), done
    assert "gp: agrees" in done.stdout
    assert "steps a second" in done.stdout
    assert str(Path.cwd()).encode() not in b"".join(files.values())

    arrays = dict(np.load(io.BytesIO(files["0.npz"])))
    np.testing.assert_equal(dict(np.load(io.BytesIO(bundle_of(second, "b.zip")["0.npz"]))), arrays)

    arrays["critic gradient"] *= 1.01
    np.savez(changed := io.BytesIO(), **arrays)
    with zipfile.ZipFile("changed.zip", "w") as bundle:
        for name, content in (files | {"0.npz": changed.getvalue()}).items():
            bundle.writestr(name, content)
    done = run_with_jax_alone("changed.zip")
    assert done.returncode == 1
    assert "gp: MISMATCH in critic gradient." in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--bundle", "e.gin"], "ends in .zip"),
        (["--bundle", "missing/a.zip"], "there is no folder missing"),
        (["--bundle", "a.zip", "--out", "out"], "no --out"),
    ],
)
def test_a_bad_place_is_refused(words, message):
    done = cli("audit", write("e.gin", TINY), *words)
    assert done.returncode == 2
    assert message in done.stderr
