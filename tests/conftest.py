import collections
import contextlib
import gc
import hashlib
import os
import weakref

import hypothesis
import pytest

from lipschitz import runtime
from lipschitz.workers import forking

# The tests' steps are few and tiny, so compiling them well would take far longer than running them.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
# As in a worker. Otherwise BLAS's idle threads spin on the core of the other test process.
os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
os.environ["LIPSCHITZ_CACHE"] = ""  # No test leaves anything in the home folder.
runtime.collect_garbage_rarely()
forking.import_once()
runtime.import_tensorflow()

import cloudpickle  # noqa: E402
import matplotlib  # noqa: E402
import tensorflow as tf  # noqa: E402

from lipschitz.config.experiment import read_experiment  # noqa: E402
from lipschitz.config.run_settings import own_names  # noqa: E402
from lipschitz.config.syntax import render  # noqa: E402
from lipschitz.evaluation import mixture_search  # noqa: E402
from lipschitz.reporting import rendering, report  # noqa: E402
from lipschitz.study.plan import Plan  # noqa: E402
from lipschitz.training import devices, tpu, validation  # noqa: E402
from lipschitz.training.runtimes import pjrt  # noqa: E402
from lipschitz.workers import pool  # noqa: E402
from lipschitz.workers.worker import Worker  # noqa: E402

devices.configure_process(threads=1, cpu_replicas=8)
devices.hide_gpus()
pjrt.configure(["cpu"], cpu_devices=8)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=2, help="how many test_crashes puts a study to")
    parser.addoption("--thorough", action="store_true", help="also run the tests so marked")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        left_out = [item for item in items if item.get_closest_marker("thorough")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    gc.freeze()  # or each collection walks through the graphs of all earlier tests
    # Optimizing a graph takes longer than the few steps for which most tests run it.
    is_skipped = not item.get_closest_marker("optimized")
    options = {"disable_meta_optimizer": is_skipped}
    tf.config.optimizer.set_experimental_options(options)
    # TensorFlow remembers them by thread.
    pool._own_thread().submit(tf.config.optimizer.set_experimental_options, options).result()


_TRACES = collections.defaultdict(collections.OrderedDict)
_PASSED = weakref.WeakKeyDictionary()  # the replicas that each trainer's preflight has passed for


def preflight_once(trainer, replicas=1, preflight=validation.preflight):
    if replicas not in _PASSED.setdefault(trainer, set()):
        preflight(trainer, replicas)
        _PASSED[trainer].add(replicas)


class SharingWorker(Worker):
    """Keeps traces from one test to the next, unless they hold a test's own code or files."""

    def trainer(self, settings, training):
        return Worker.trainer(self._keeper(settings), settings, training)

    def evaluator(self, settings, training, evaluation):
        return Worker.evaluator(self._keeper(settings), settings, training, evaluation)

    def _keeper(self, settings):
        if own_names(settings.values) or "path" in render(settings.values):
            return self
        keeper = Worker(self.datasets)
        # A function stays as it was optimized at its first call.
        options = tf.config.optimizer.get_experimental_options()
        keeper._kept = _TRACES[options["disable_meta_optimizer"]]
        return keeper


@pytest.fixture(autouse=True)
def _without_worker_processes(request, monkeypatch):
    """Each would trace every step anew."""
    if not request.node.get_closest_marker("processes"):
        monkeypatch.setattr(
            pool, "LocalWorkers", lambda setup, *_: pool.ThisProcess(setup.datasets)
        )
        monkeypatch.setattr(rendering, "spare_cores", lambda: 0)
        if not request.node.get_closest_marker("own_traces"):
            monkeypatch.setattr(pool, "Worker", SharingWorker)
            monkeypatch.setattr(validation, "preflight", preflight_once)


_PICTURES = {}


def draw_once(figure, draw=rendering._draw):
    style = sorted((key, repr(value)) for key, value in dict.items(matplotlib.rcParams))
    drawn = cloudpickle.dumps([figure.name, figure.draw, figure.data.to_dict("split"), style])
    if (key := hashlib.sha256(drawn).digest()) not in _PICTURES:
        _PICTURES[key] = draw(figure)
    return _PICTURES[key]


@pytest.fixture(autouse=True)
def _with_shared_pictures(request, monkeypatch):
    """Many reports have figures of the same data. A test that heeds warnings draws its own."""
    if not any(map(request.node.get_closest_marker, ("processes", "filterwarnings"))):
        monkeypatch.setattr(rendering, "_draw", draw_once)


@pytest.fixture(autouse=True)
def _with_a_short_search(request, monkeypatch):
    """A mixture of many components takes seconds to fit."""
    if not request.node.get_closest_marker("whole_search"):
        monkeypatch.setattr(mixture_search, "COMPONENTS", (1, 2))
        monkeypatch.setattr(mixture_search, "REGULARIZATIONS", ())


@pytest.fixture
def experiment_at():
    """Reads experiments, whose plugins stay imported until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(read_experiment(*arguments))


@pytest.fixture
def no_report(monkeypatch):
    """Leaves out the report, and the baselines that only it shows."""
    monkeypatch.setattr(report, "write_report", lambda *_: [])
    monkeypatch.setattr(Plan, "baselines", lambda _: [])


@pytest.fixture
def page_one_only(monkeypatch):
    """Leaves out the report's other pages, whose figures take seconds to draw."""
    monkeypatch.setattr(report, "_MAIN_TEXT", report._MAIN_TEXT[:1])
    monkeypatch.setattr(report, "_APPENDIX", ())


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # No test cuts the power.
    monkeypatch.delenv("TF_CONFIG", raising=False)
    monkeypatch.setattr(tpu, "_started", set())
