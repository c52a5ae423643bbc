"""Compiled programs are kept between processes, and no entry can change a result."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import advanced, assert_same_state, linear_critic, noise, run, settings

from lipschitz import GradientPenalty, runtime
from lipschitz.data.base import Dataset
from lipschitz.data.space import Space
from lipschitz.networks.mlp import Mlp
from lipschitz.training import compile_cache
from lipschitz.training.program import Program
from lipschitz.training.trainer import Trainer
from lipschitz.workers import forking, processes

pytestmark = pytest.mark.skipif(
    not forking.IS_SAFE or not compile_cache._can_save(), reason="No programs are kept here."
)

ENTRY = Path("cache", "0" * 64 + ".compiled")


def test_a_step_has_one_name_whatever_was_traced_before_and_another_step_has_another():
    def name(**changes):
        data = Dataset(name="x", examples=np.eye(30, 3), space=Space(kind="table", shape=(3,)))
        trainer = Trainer(settings(GradientPenalty(), xla=True, **changes), data)
        program = Program(trainer.loop.get_concrete_function())
        assert not program.has_arrays
        return program.name

    assert name(generator_average=0.9) == name(generator_average=0.9) != name(generator_average=0.8)


def in_a_worker(factor):
    """Returns the result of a small program, and whether it was loaded and not compiled."""

    def work():
        compile_cache.use(Path.cwd(), 1)
        total = tf.Variable([1.0, 2.0])

        @tf.function(jit_compile=True, autograph=False)
        def multiply(x):
            total.assign(total * x * factor)

        program = Program(multiply.get_concrete_function(tf.TensorSpec([])))
        with compile_cache.keeping(program):
            given = {path: path.stat().st_ino for path in Path().glob("tmp*/*")}
            program(10.0)
            is_loaded = given == {path: path.stat().st_ino for path in Path().glob("tmp*/*")}
        return total.numpy().tolist(), is_loaded

    with processes.Child(environment=runtime.worker_environment(1), forked=True) as child:
        return child.call(work)


@pytest.mark.slow
def test_another_process_loads_a_program_unless_its_entry_is_cut(monkeypatch):
    monkeypatch.setenv(compile_cache.VARIABLE, "cache")
    assert in_a_worker(2) == ([20, 40], False)
    assert in_a_worker(2) == ([20, 40], True)
    (entry,) = Path("cache").iterdir()
    assert entry.parent.stat().st_mode & 0o077 == entry.stat().st_mode & 0o077 == 0
    os.truncate(entry, entry.stat().st_size - 1)
    assert in_a_worker(2) == ([20, 40], False)
    assert in_a_worker(2) == ([20, 40], True)
    assert in_a_worker(3) == ([30, 60], False)


@pytest.mark.slow
def test_a_program_with_an_array_in_it_lasts_no_longer_than_its_command(monkeypatch):
    monkeypatch.setenv(compile_cache.VARIABLE, "cache")
    assert in_a_worker([2, 3]) == ([20, 60], False)
    assert in_a_worker([2, 3]) == ([20, 60], True)
    assert not Path("cache").exists()


@pytest.mark.slow
def test_a_folder_that_others_may_write_to_is_not_used(monkeypatch):
    monkeypatch.setenv(compile_cache.VARIABLE, "cache")
    Path("cache").mkdir()
    Path("cache").chmod(0o1777)
    assert in_a_worker(2) == ([20, 40], False)
    assert in_a_worker(2) == ([20, 40], True)
    assert not list(Path("cache").iterdir())


def critic_of(width, **options):
    network = Mlp(width=width, depth=2, **options)
    return settings(GradientPenalty(), xla=True, critic=network, batch_size=64)


def test_the_cache_suits_only_steps_that_are_known_to_leave_onednn_out():
    space = noise().space
    assert compile_cache.suits(critic_of(255), space)
    assert compile_cache.suits(critic_of(8, critic_normalization="batch"), space)
    assert not compile_cache.suits(critic_of(256), space)
    assert not compile_cache.suits(critic_of(8, critic_width=256), space)
    assert not compile_cache.suits(critic_of(128), noise((512,)).space)
    assert not compile_cache.suits(critic_of(8, critic_normalization="layer"), space)
    assert not compile_cache.suits(settings(GradientPenalty(), critic=linear_critic(1)), space)


@pytest.mark.slow
@pytest.mark.parametrize("own_flags", ["", runtime._XLA_ON_ONEDNN], ids=["ours", "the user's"])
def test_a_large_product_does_not_crash_a_worker_that_has_the_cache(own_flags):
    def work():
        os.environ["XLA_FLAGS"] += f" {own_flags}"
        compile_cache.use(Path.cwd(), 1)
        square = tf.function(lambda x: x @ x, jit_compile=True, autograph=False)
        return square(tf.ones([256, 256])).numpy().mean()

    with processes.Child(environment=runtime.worker_environment(1), forked=True) as child:
        assert child.call(work) == 256


@pytest.mark.slow
@pytest.mark.processes
def test_a_study_of_small_networks_leaves_its_step_in_the_cache(no_report, monkeypatch):
    monkeypatch.setenv(compile_cache.VARIABLE, str(Path("cache").absolute()))
    run("out", "Training.xla = True", "Study.arms = ['clipping']", "Study.seeds = 1")
    assert len(list(Path("cache").iterdir())) == 1


@pytest.mark.slow
def test_a_run_that_goes_on_with_a_loaded_step_is_that_of_no_cache_bit_for_bit(monkeypatch):
    monkeypatch.setenv(compile_cache.VARIABLE, "cache")

    def work(saved, steps, *, cached):
        if cached:
            compile_cache.use(Path.cwd(), 1)
        trainer = Trainer(critic_of(255), noise())
        trainer.start(0)
        if saved:
            trainer.restore(saved)
        trainer.compile()  # as every worker does; it copies transposes, which can round differently
        return advanced(trainer, steps)

    def in_a_new_worker(*arguments, **options):
        with processes.Child(environment=runtime.worker_environment(1), forked=True) as child:
            return child.call(functools.partial(work, *arguments, **options))

    halfway = in_a_new_worker(None, 3, cached=True)
    (entry,) = Path("cache").iterdir()
    written = entry.stat().st_ino
    resumed = in_a_new_worker(halfway, 6, cached=True)
    assert entry.stat().st_ino == written
    assert_same_state(resumed, in_a_new_worker(None, 6, cached=False))


@pytest.mark.parametrize("fault", ["a bit", "name", "rights", "owner", "folder", "link"])
def test_an_entry_is_refused_unless_it_is_whole_and_the_users_alone(fault, monkeypatch):
    entry = ENTRY
    entry.parent.mkdir(mode=0o700)
    compile_cache.write(entry, "name", b"code\nmore")
    assert compile_cache.read(entry) == ("name", b"code\nmore")
    if fault == "a bit":
        entry.write_bytes(entry.read_bytes().replace(b"code", b"codd"))
    elif fault == "name":
        entry = entry.rename(entry.with_stem("1" * 64))
    elif fault == "rights":
        entry.chmod(0o620)
    elif fault == "folder":
        entry.parent.chmod(0o770)
    elif fault == "link":
        entry.symlink_to(entry.rename("elsewhere").absolute())
    else:
        owner = entry.stat().st_uid
        monkeypatch.setattr(os, "getuid", lambda: owner + 1)
    assert compile_cache.read(entry) is None


def test_the_entries_that_were_used_longest_ago_make_room_and_other_files_stay(monkeypatch):
    monkeypatch.setattr(compile_cache, "_MOST_BYTES", 2500)
    entries = [ENTRY.with_stem(digit * 64) for digit in "012"]
    ENTRY.parent.mkdir()
    (other := ENTRY.with_stem("mine")).write_bytes(bytes(5000))
    for entry, used in zip(entries, (20, 10, 30), strict=True):
        compile_cache.write(entry, "name", bytes(1000))
        os.utime(entry, (used, used))
    assert set(ENTRY.parent.iterdir()) == {entries[0], entries[2], other}
