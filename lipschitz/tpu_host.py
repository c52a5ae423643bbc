"""What a TPU VM looks like from inside, before TensorFlow is imported."""

import importlib.metadata
import importlib.util
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

_PCI = Path("/sys/bus/pci/devices")
_GOOGLE = "0x1ae0"
_V2_SUBSYSTEM = "0x004e"  # v2 and v3 share a device number
_BOUNDS = {1: "1,1,1", 2: "1,2,1", 4: "2,2,1", 8: "2,4,1"}  # how so many chips are laid out
_FIRST_PORT = 8476
_LINES_SHOWN = 12

LOGS = "lipschitz-libtpu-*.log"  # in the folder for temporary files, with each process's id
# A process with these never loads libtpu, whose lock its parent may hold.
WITHOUT_TPU = {"TF_PLUGGABLE_DEVICE_LIBRARY_PATH": "", "TPU_LOAD_LIBRARY": "0"}
_MLIR_BRIDGE = "--tf_mlir_enable_mlir_bridge=true"  # the rewrite that `tpu-check` tries


class _Generation(NamedTuple):
    """How an accelerator type is written: "v4-8" is four chips, which count two cores each."""

    name: str
    counted: int


# By PCI device number, with None for a TPU of no known name. Google's disks have other numbers.
_GENERATIONS = {
    0x27: _Generation("v3", 2),
    0x5E: _Generation("v4", 2),
    0x62: _Generation("v5p", 2),
    0x63: _Generation("v5litepod", 1),
    0x6F: _Generation("v6e", 1),
    0x76: _Generation("tpu7x", 2),
    **dict.fromkeys([0x56, 0x7C, 0x83]),
}


def chips() -> list[Path]:
    """Returns the folder of each TPU chip on this machine's PCI bus."""
    return [
        vendor.parent
        for vendor in sorted(_PCI.glob("*/vendor"))
        if vendor.read_text().strip() == _GOOGLE and _number(vendor.parent) in _GENERATIONS
    ]


def is_attached() -> bool:
    """Whether this machine has a TPU."""
    return bool(chips())


def has_tpu_wheel() -> bool:
    """Whether TensorFlow is the build tensorflow-tpu, whose XLA cannot compile for the CPU."""
    return any(True for _ in importlib.metadata.distributions(name="tensorflow_tpu"))


def log() -> Path:
    """Returns the file that keeps what libtpu prints in this process."""
    return Path(tempfile.gettempdir(), LOGS.replace("*", str(os.getpid())))


def last_messages() -> str:
    """Returns the end of that file as a paragraph, or nothing if it is empty."""
    lines = log().read_text(errors="replace").splitlines() if log().exists() else []
    if not lines:
        return ""
    shown = "".join(f"  {line}\n" for line in lines[-_LINES_SHOWN:])
    return f"The last of libtpu's messages in {log()} are:\n{shown}"


def environment() -> dict[str, str]:
    """Returns the variables that must be set, unless the user has, before TensorFlow starts."""
    variables = {"TPU_SKIP_MDS_QUERY": "1"}  # libtpu would ask the cloud's metadata server
    if not (found := chips()):
        return variables
    if os.environ.get("TPU_SKIP_MDS_QUERY", "1").lower() not in ("0", "false"):
        variables |= _description(found)
    libtpu = importlib.util.find_spec("libtpu") if has_tpu_wheel() else None
    if libtpu and libtpu.origin:
        variables |= {
            "PJRT_DEVICE": "TPU",
            "TF_XLA_FLAGS": _MLIR_BRIDGE,
            "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true",
            "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": str(Path(libtpu.origin).with_name("libtpu.so")),
        }
    return variables


def chip_environments() -> list[dict[str, str]]:
    """Returns, for each chip that this process may use, the variables of a process that owns it."""
    visible = os.environ.get("TPU_VISIBLE_CHIPS")
    numbers = map(int, visible.split(",")) if visible else range(len(chips()))
    bounds = ("CHIPS_PER_HOST", "HOST", "CHIPS_PER_PROCESS", "PROCESS")
    return [
        {
            "TPU_VISIBLE_CHIPS": str(number),
            **{f"TPU_{name}_BOUNDS": _BOUNDS[1] for name in bounds},
            "TPU_PROCESS_ADDRESSES": f"localhost:{_FIRST_PORT + number}",
            "TPU_PROCESS_PORT": str(_FIRST_PORT + number),
            "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",  # its lock is for the whole machine
        }
        for number in numbers
    ]


def _description(found: list[Path]) -> dict[str, str]:
    """Returns what libtpu would have asked the metadata server, for a TPU of this one host."""
    variables = {
        "TPU_HOST_BOUNDS": _BOUNDS[1],
        "TPU_WORKER_ID": "0",
        "TPU_WORKER_HOSTNAMES": "localhost",
    }
    if len(found) in _BOUNDS:
        variables["TPU_CHIPS_PER_HOST_BOUNDS"] = _BOUNDS[len(found)]
    if generation := _GENERATIONS[_number(found[0])]:
        subsystem = found[0] / "subsystem_device"
        is_v2 = subsystem.exists() and subsystem.read_text().strip() == _V2_SUBSYSTEM
        name = "v2" if is_v2 else generation.name
        variables["TPU_ACCELERATOR_TYPE"] = f"{name}-{generation.counted * len(found)}"
    return variables


def _number(chip: Path) -> int:
    return int((chip / "device").read_text(), 16)
