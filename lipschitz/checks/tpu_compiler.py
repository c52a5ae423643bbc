"""Google's TPU compiler, which JAX and libtpu can run on a host that has no TPU.

It runs in a process of its own, since libtpu reads the environment once, and must not meet
TensorFlow. This module imports neither at its top.
"""

import dataclasses
import importlib.util
import re
from collections.abc import Callable
from typing import Any

from lipschitz.errors import InputError, WorkerDiedError
from lipschitz.runtime import muted_stderr
from lipschitz.workers import processes

# With these, libtpu describes a made-up host and asks no metadata server about the real one.
_ENVIRONMENT = {
    "TPU_SKIP_MDS_QUERY": "1",
    "JAX_PLATFORMS": "cpu",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_LOG_DIR": "disabled",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
}
_COLLECTIVE = r" (?:all-(?:reduce|gather|to-all)|reduce-scatter|collective-permute)(?:-start)?\("


@dataclasses.dataclass(frozen=True, kw_only=True)
class Topology:
    """A slice of TPUs. `memory` is in bytes a core; a chip has one core or two."""

    kind: str
    cores: int
    chips: int
    memory: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Program:
    """What the compiler says of a program, for one core."""

    memory: int
    collectives: int


class CompileError(Exception):
    """The TPU compiler refused a program."""


class Compiler:
    """Compiles for one topology, such as "v5e:2x2". Close it afterwards."""

    def __init__(self, topology: str) -> None:
        if not all(importlib.util.find_spec(name) for name in ("jax", "libtpu")):
            raise InputError(
                "tpu-check needs the TPU compiler, which is an extra for Linux on x86-64. "
                "In the project's folder, run: pip install '.[tpu]'"
            )
        self._name = topology
        self._child = processes.Child(environment=_ENVIRONMENT)

    def close(self) -> None:
        """Ends the compiler's process."""
        self._child.close()

    def topology(self) -> Topology:
        """Describes the slice."""
        return self._call(_describe)

    def compile(self, stablehlo: str, cores: int) -> Program:
        """Compiles a program with a replica on each of so many cores."""
        return self._call(_compile, stablehlo, cores)

    def _call(self, function: Callable, *arguments: object) -> Any:
        try:
            return self._child.call(function, self._name, *arguments)
        except WorkerDiedError:
            raise CompileError("The compiler crashed; LIPSCHITZ_VERBOSE=1 shows why.") from None


def _devices(topology: str) -> list[Any]:
    with muted_stderr():
        from jax.experimental import topologies

        try:
            return topologies.get_topology_desc(topology, "tpu").devices
        except RuntimeError as error:
            raise InputError(
                f"The TPU compiler knows no topology {topology!r} "
                f"({str(error).removeprefix('INVALID_ARGUMENT: ')}). "
                "Write GENERATION:CHIPS, such as v4:2x2x1, v5e:2x2 or v6e:2x4."
            ) from None


def _describe(topology: str) -> Topology:
    devices = _devices(topology)
    chips = len({tuple(device.coords) for device in devices})
    return Topology(
        kind=devices[0].device_kind,
        cores=len(devices),
        chips=chips,
        memory=devices[0].device_memory_bytes_limit,
    )


def _compile(topology: str, stablehlo: str, cores: int) -> Program:
    devices = _devices(topology)[:cores]
    from lipschitz.training.runtimes import pjrt

    try:
        with muted_stderr():
            program = pjrt.compile_only(stablehlo, devices)
    except RuntimeError as error:
        raise CompileError(str(error).strip()[:600]) from None
    sizes, text = program.get_compiled_memory_stats(), program.hlo_modules()[0].to_string()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return Program(
        memory=held + sizes.temp_size_in_bytes + sizes.generated_code_size_in_bytes,
        collectives=len(re.findall(_COLLECTIVE, text)),
    )
