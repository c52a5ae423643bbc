import contextlib

import hypothesis
import pytest

from lipschitz import runtime

runtime.collect_garbage_rarely()
runtime.import_tensorflow()

from lipschitz.config.experiment import read_experiment  # noqa: E402
from lipschitz.reporting import report  # noqa: E402
from lipschitz.training import devices, tpu  # noqa: E402
from lipschitz.workers import pool  # noqa: E402

devices.configure_process(threads=1, cpu_replicas=8)
devices.hide_gpus()

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=3, help="how many test_crashes puts a study to")


@pytest.fixture(autouse=True)
def _without_worker_processes(request, monkeypatch):
    """Each would spend many seconds on importing TensorFlow."""
    if not request.node.get_closest_marker("processes"):
        monkeypatch.setattr(
            pool, "LocalWorkers", lambda setup, *_: pool.ThisProcess(setup.datasets)
        )


@pytest.fixture
def experiment_at():
    """Reads experiments, whose plugins stay imported until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(read_experiment(*arguments))


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda *_: [])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TF_CONFIG", raising=False)
    monkeypatch.setattr(tpu, "_started", set())
