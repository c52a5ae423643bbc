"""Child processes that die, at any moment. None has to import TensorFlow, so these are quick."""

import concurrent.futures as futures
import functools
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from lipschitz import runtime
from lipschitz.errors import InputError, StudyError, WorkerDiedError
from lipschitz.workers import forking
from lipschitz.workers.processes import TRIES, Child

needs_fork = pytest.mark.skipif(not forking.IS_SAFE, reason="Only Linux forks its workers.")


@pytest.fixture(params=["spawned", "forked"])
def new_child(request):
    if request.param == "spawned":
        return Child
    return functools.partial(Child, environment=runtime.worker_environment(1), forked=True)


def dying(times):
    """Returns a function that kills its process the first so many times that it is called."""

    def die(*_):
        with Path("calls").open("a") as file:
            file.write("x")
        if len(Path("calls").read_text()) <= times:
            os.kill(os.getpid(), signal.SIGKILL)
        return "survived"

    return die


def test_a_process_that_is_killed_while_it_starts_is_replaced(new_child, capsys):
    with new_child(functools.partial(dying(2), bytes(10**7))) as child:
        assert child.call(abs, -1) == 1
    assert capsys.readouterr().out.count("a worker was ended by SIGKILL") == 2


def test_a_process_that_never_reads_a_large_start_ends_the_study_with_the_cause():
    broken = Child(functools.partial(len, bytes(10**7)), {"PYTHONHOME": "nowhere"})
    with broken, pytest.raises(StudyError, match=r"No worker could start.*exited with status 1"):
        broken.call(abs, -1)


def test_a_task_that_kills_each_process_fails_alone(new_child):
    with new_child() as child:
        with pytest.raises(WorkerDiedError, match="SIGKILL, as happens when memory is short"):
            child.call(dying(TRIES + 1))
        assert Path("calls").read_text() == "x" * TRIES
        assert child.call(dying(TRIES + 1)) == "survived"


def test_errors_come_back_also_if_they_would_exit_or_cannot_be_pickled():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def throw(kind, *arguments):
        raise kind(*arguments)

    with Child() as child:
        first = child.call(os.getpid)
        with pytest.raises(InputError, match="bad") as caught:
            child.call(throw, InputError, "bad", "Training.steps")
        assert caught.value.setting == "Training.steps"
        with pytest.raises(RuntimeError, match="SystemExit: 3"):
            child.call(sys.exit, 3)
        with pytest.raises(RuntimeError, match="Odd: ab"):
            child.call(throw, Odd, "a", "b")
        assert child.call(os.getpid) == first


def test_closing_ends_a_busy_process_and_starts_no_other(new_child, capsys):
    child = new_child()
    pid = child.call(os.getpid)
    with pytest.raises(futures.CancelledError):
        child.call(time.sleep, 1000, waiting=child.close)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert capsys.readouterr().out == ""


def test_a_process_that_has_grown_is_renewed_and_set_up_again(new_child, monkeypatch):
    monkeypatch.setattr("lipschitz.workers.processes._LEAST_ROOM", 10**7)
    with new_child(dying(0)) as child:
        first = child.call(os.getpid)
        child.call(lambda: setattr(sys, "hoard", b"x" * 10**8))
        assert child.call(os.getpid) != first
    assert Path("calls").read_text() == "xx"


@needs_fork
def test_a_copy_starts_fresh_with_tensorflow_and_in_the_present_surroundings(monkeypatch):
    def look():
        from tensorflow.python.eager import context

        seen = hasattr(sys, "mark"), context.context_safe()
        sys.mark = True
        return seen, os.environ["OMP_NUM_THREADS"], os.environ["LATE"], Path.cwd(), sys.path[0]

    monkeypatch.setenv("LATE", "yes")
    monkeypatch.syspath_prepend("late")
    for _ in range(2):
        with Child(environment=runtime.worker_environment(1), forked=True) as child:
            assert child.call(lambda: "keras" in sys.modules)
            assert child.call(look) == ((False, None), "1", "yes", Path.cwd(), "late")


@needs_fork
@pytest.mark.slow
@pytest.mark.thorough
def test_a_copy_outlives_its_template_and_a_new_template_takes_over():
    with Child(environment=runtime.worker_environment(1), forked=True) as child:
        copy, template = child.call(os.getpid), psutil.Process(child.call(os.getppid))
        template.kill()
        assert child.call(os.getpid) == copy
        assert child.call(dying(1)) == "survived"
        assert child.call(os.getppid) not in (template.pid, os.getpid())
