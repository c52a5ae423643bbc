"""Choosing devices. A TPU is reached only through stand-ins."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import tensorflow as tf
from helpers import TINY, advanced, assert_same_state, cli, draws, noise, settings, spawned, write
from tensorflow.python.framework import kernels

import lipschitz
from lipschitz import InputError, keras_adapter, runtime, tpu_host
from lipschitz.study.launch import Launch, Resources
from lipschitz.training import cluster, devices, tpu
from lipschitz.training.devices import Devices
from lipschitz.training.placement import Placement
from lipschitz.training.runtimes import with_jax
from lipschitz.training.trainer import Trainer
from lipschitz.workers import pool


def tf_config(workers=("localhost:1", "localhost:2"), job="worker", index=0, **jobs):
    return json.dumps(
        {"cluster": {"worker": workers, **jobs}, "task": {"type": job, "index": index}}
    )


@pytest.fixture
def pci(monkeypatch, tmp_path):
    """Stands in for the PCI bus, on which a cloud machine's disk is Google's too."""
    monkeypatch.setattr(tpu_host, "_PCI", tmp_path / "pci")

    def attach(slot, device):
        write(f"pci/{slot}/vendor", "0x1ae0\n")
        write(f"pci/{slot}/device", f"{device}\n")

    attach("disk", "0x001f")
    return attach


@pytest.mark.parametrize("text", ["cpu", "cpu:8", "gpu", "tpu", "tpu:my-tpu", "multi_worker"])
def test_devices_read_back_as_written(text):
    assert str(Devices.resolve(text)) == text


def test_auto_goes_by_local_signs(pci, monkeypatch):
    choose = devices.automatic_choice.__wrapped__
    monkeypatch.setattr(devices, "_gpus", list)
    assert choose()[0] == "cpu"
    monkeypatch.setattr(devices, "_gpus", lambda: ["GPU:0"])
    assert choose()[0] == "gpu"
    pci("chip", "0x0063")
    assert choose()[0] == "tpu"
    monkeypatch.setenv("TF_CONFIG", tf_config())
    with pytest.raises(InputError, match="cannot span the TPUs of several hosts"):
        choose()
    shutil.rmtree("pci/chip")
    assert choose()[0] == "multi_worker"


def test_auto_says_when_a_gpu_lacks_its_libraries(monkeypatch, tmp_path):
    choose = devices.automatic_choice.__wrapped__
    monkeypatch.setattr(devices, "_gpus", list)
    monkeypatch.setattr(devices, "_DEVICE_FILES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    write("nvidiactl", "")
    assert choose() == ("cpu", "no TPU, GPU or TF_CONFIG was found")
    write("nvidia0", "")
    assert "pip install 'tensorflow[and-cuda]'" in choose()[1]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "NVIDIA" not in choose()[1]


def test_only_this_machines_tpu_gets_jax_by_default():
    texts = ("cpu", "gpu", "tpu", "tpu:far", "multi_worker")
    assert [x for x in texts if Devices.resolve(x).uses_jax] == ["tpu"]
    assert not Devices.resolve("tpu", "tensorflow").uses_jax


@pytest.mark.parametrize("per_run", ["1", "'all'"])
def test_under_jax_only_workers_touch_the_tpu(per_run, pci, experiment_at, monkeypatch):
    for chip in range(4):
        pci(f"chip{chip}", "0x0063")
    made = []
    monkeypatch.setattr(pool, "LocalWorkers", lambda *arguments: made.append(arguments))
    monkeypatch.setattr(with_jax, "devices_of", None)
    lines = f"Training.devices = 'tpu'\nStudy.devices_per_run = {per_run}"
    Launch(experiment_at(write("e.gin", TINY + lines)), Resources(jobs=4))
    ((setup, count, *_),) = made
    assert (setup.jax_kinds, count) == ({"tpu"}, 4 if per_run == "1" else 1)
    assert "TPU_LOAD_LIBRARY" not in setup.environment()


def test_draws_need_only_kernels_that_a_gpu_has():
    def on_gpu(op):
        found = kernels.get_registered_kernels_for_op(op).kernel
        return [kernel for kernel in found if kernel.device_type in ("GPU", "DEFAULT")]

    def fits(kernel, node):
        return all(node.attr[x.name].type in x.allowed_values.list.type for x in kernel.constraint)

    if not on_gpu("Erfinv"):
        pytest.skip("This build of TensorFlow has no GPU kernels.")
    graph = tf.function(lambda: draws(2).normal("x", [3])).get_concrete_function().graph
    nodes = graph.as_graph_def().node
    assert [x.op for x in nodes if not any(fits(kernel, x) for kernel in on_gpu(x.op))] == []


def test_a_named_tpu_is_resolved_connected_and_initialised_in_turn(monkeypatch):
    calls = []

    def stand_in(owner, name):
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append((name, *a, k)) or name)

    stand_in(tf.distribute.cluster_resolver, "TPUClusterResolver")
    stand_in(tf.config, "experimental_connect_to_cluster")
    stand_in(tf.tpu.experimental, "initialize_tpu_system")
    stand_in(tf.distribute, "TPUStrategy")
    monkeypatch.delenv("CLOUDSDK_COMPUTE_ZONE", raising=False)
    monkeypatch.setenv("CLOUDSDK_CORE_PROJECT", "p")
    with pytest.raises(InputError, match="set CLOUDSDK_COMPUTE_ZONE in"):
        tpu.strategy("mine")
    assert not calls
    monkeypatch.setenv("CLOUDSDK_COMPUTE_ZONE", "z")
    assert tpu.strategy("mine") == "TPUStrategy"
    later = ("experimental_connect_to_cluster", "initialize_tpu_system", "TPUStrategy")
    assert calls == [
        ("TPUClusterResolver", "mine", {"project": "p", "zone": "z"}),
        *((name, "TPUClusterResolver", {}) for name in later),
    ]


def test_a_tpu_that_does_not_start_is_bad_input(monkeypatch, pci):
    def refuse(*_, **__):
        os.write(2, b"libtpu: /dev/accel0 is busy\n")
        raise ValueError("it is in use")

    pci("chip", "0x005e")
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", refuse)
    monkeypatch.setattr(tempfile, "tempdir", ".")
    with pytest.raises(InputError, match=r"(?s)did not start: it is in use.*/dev/accel0 is busy"):
        tpu.strategy(None)
    assert tpu_host.log().read_text() == "libtpu: /dev/accel0 is busy\n"


@pytest.mark.parametrize(
    ("device", "chips", "kind", "bounds"),
    [
        ("0x0063", 1, "v5litepod-1", "1,1,1"),
        ("0x0063", 8, "v5litepod-8", "2,4,1"),
        ("0x006f", 4, "v6e-4", "2,2,1"),
        ("0x005e", 4, "v4-8", "2,2,1"),
        ("0x0027", 4, "v3-8", "2,2,1"),
    ],
)
def test_the_tpu_is_described_from_its_chips(pci, monkeypatch, device, chips, kind, bounds):
    assert tpu_host.environment() == {"TPU_SKIP_MDS_QUERY": "1"}
    for chip in range(chips):
        pci(f"chip{chip}", device)
    assert tpu_host.environment() == {
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": kind,
        "TPU_CHIPS_PER_HOST_BOUNDS": bounds,
        "TPU_HOST_BOUNDS": "1,1,1",
        "TPU_WORKER_ID": "0",
        "TPU_WORKER_HOSTNAMES": "localhost",
    }
    slots = devices.environments(Devices("tpu"))
    assert [slot["TPU_VISIBLE_CHIPS"] for slot in slots] == list(map(str, range(chips)))
    assert {slot["TPU_CHIPS_PER_HOST_BOUNDS"] for slot in slots} == {"1,1,1"}
    monkeypatch.setenv("TPU_SKIP_MDS_QUERY", "0")  # then libtpu finds out for itself
    assert "TPU_ACCELERATOR_TYPE" not in tpu_host.environment()


def test_each_visible_gpu_is_a_slot_and_one_alone_gets_the_compiled_loop(monkeypatch):
    monkeypatch.setattr(devices, "_gpus", lambda: ["first", "second"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-ab")
    slots = devices.environments(Devices("gpu"))
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots] == ["5", "GPU-ab"]
    assert devices.sole_accelerator(Devices("gpu")) is None
    monkeypatch.setattr(devices, "_gpus", lambda: ["first"])
    assert devices.sole_accelerator(Devices("gpu")) == "GPU:0"
    assert devices.strategy_for.__wrapped__(Devices("gpu")) is tf.distribute.get_strategy()


def test_a_trainer_on_one_accelerator_keeps_its_variables_there_and_computes_the_same():
    training = settings(lipschitz.GradientPenalty(), xla=None)
    plain, placed = (Trainer(training, noise(), Placement(accelerator=x)) for x in (None, "CPU:3"))
    for trainer in (plain, placed):
        trainer.start(0)
    assert_same_state(advanced(plain, 3), advanced(placed, 3))
    held = map(keras_adapter.backend_variable, placed.variables.values())
    assert ({variable.device[-5:] for variable in held}, placed.uses_xla) == ({"CPU:3"}, True)


def test_a_worker_for_the_cpu_never_loads_libtpu():
    assert runtime.worker_environment(1).items() >= tpu_host.WITHOUT_TPU.items()
    assert not runtime.worker_environment(1, tpu=True).keys() & tpu_host.WITHOUT_TPU.keys()


@pytest.mark.slow
def test_two_builds_of_tensorflow_are_refused_with_the_remedy(monkeypatch):
    write(
        "more/tensorflow_tpu-2.20.0.dist-info/METADATA", "Name: tensorflow_tpu\nVersion: 2.20.0\n"
    )
    monkeypatch.setenv("PYTHONPATH", "more", prepend=os.pathsep)
    done = spawned("run", "quickstart")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip uninstall --yes tensorflow tensorflow-tpu && sh scripts/use-tpu" in done.stderr


@pytest.mark.parametrize(("failing", "removes"), [("-c", 0), ("download", 0), ("nothing", 1)])
def test_the_install_script_checks_before_it_removes(failing, removes, monkeypatch):
    stand_in = f'#!/bin/sh\necho "$@" >> calls\ncase " $* " in *" {failing} "*) exit 1;; esac\n'
    write("bin/python", stand_in).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    script = Path(__file__).parents[1] / "scripts" / "use-tpu-wheel.sh"
    done = subprocess.run(["sh", script], capture_output=True, text=True)
    assert (
        Path("calls").read_text().count("uninstall --quiet --yes tensorflow tensorflow-cpu")
        == removes
    )
    assert (done.returncode, "Nothing was changed" in done.stderr) == (1 - removes, not removes)


def test_runs_on_a_tpu_stay_in_this_process_which_starts_it_once(no_report, monkeypatch, capsys):
    started = []
    two = devices.strategy_for(Devices("cpu", 2))
    monkeypatch.setattr(tpu, "strategy", lambda name: started.append(name) or two)
    write("e.gin", TINY + "Training.devices = 'tpu:stand-in'\nStudy.arms = ['gp']")
    for seeds in (1, 2):
        results = lipschitz.run("e.gin", [f"Study.seeds = {seeds}"], "out", jobs=2)
    assert started == ["stand-in"]
    assert results.results[["status", "devices"]].values.tolist() == [["done", "tpu:stand-in"]] * 2
    assert "one after another" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Training.devices = 'tpu'", "e.gin:5: .* has none"),
        ("Training.devices = 'multi_worker'", "e.gin:5: TF_CONFIG is not set"),
        ("Training.devices = 'cpu:3'", "tiny.gin:5: .* such as 9"),
        ("Mlp.critic_normalization = 'batch'", "GradientPenalty would not measure"),
    ],
)
def test_nothing_is_trained_or_written_if_the_devices_do_not_fit(pci, line, message):
    with pytest.raises(InputError, match=message):
        lipschitz.run(write("e.gin", TINY + line), out="out", jobs=1)
    assert not Path("out").exists()


def test_an_absent_gpu_exits_2(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = cli("run", write("e.gin", TINY + "include 'devices/gpu.gin'"), "--out", "out")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "sees no GPU" in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster'}", "is not JSON"),
        ("[]", 'needs "cluster"'),
        (tf_config(index="0"), 'whole "index"'),
        (tf_config(index=2), "worker 2, which its cluster does not have"),
        (tf_config(job="chief"), "chief 0, which"),
        (tf_config(workers="localhost:1"), "a list of addresses"),
        (tf_config(workers=["localhost"]), "not HOST:PORT"),
        (tf_config(workers=["localhost:1"] * 2), "repeats an address"),
        (tf_config(ps=["localhost:3"]), 'has the job "ps"'),
    ],
)
def test_a_malformed_tf_config_is_explained(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(InputError, match=message):
        cluster.read()


def test_a_chief_outranks_worker_zero(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", tf_config(chief=["localhost:3"]))
    assert cluster.read().rank == 1
