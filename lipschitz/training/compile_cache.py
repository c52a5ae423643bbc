"""Keeps the programs that XLA compiles for the CPU, for other workers and for later commands.

TensorFlow can save and load them, but it trusts whatever it finds, and never removes any. So each
worker gives it a folder of its own, and hands it only entries that are whole and the user's own.
"""

import contextlib
import hashlib
import math
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from lipschitz import runtime
from lipschitz.data.space import Space
from lipschitz.networks.mlp import Mlp
from lipschitz.training.program import Program
from lipschitz.training.settings import Training
from lipschitz.training.transposes import FLOPS_FOR_ONEDNN

VARIABLE = "LIPSCHITZ_CACHE"
_TRIED_RELEASE = "2.22."
_MOST_BYTES = 2**28
_ENTRY = "[0-9a-f]" * 64 + ".compiled*"  # The folder may hold other files of the user's.
_DIGEST_BYTES = 32
_COMPILER_VARIABLES = ("XLA_", "TF_XLA_", "TF_ENABLE_", "ONEDNN_", "DNNL_")

_cache: "_Cache | None" = None


def suits(training: Training, space: Space) -> bool:
    """Whether a step is known to have no work for oneDNN, whose calls XLA cannot save."""
    widths = []
    for role in training.rates:
        network = getattr(training, role)
        if type(network) is not Mlp or getattr(network, f"{role}_normalization") == "layer":
            return False
        widths += [network.width, network.critic_width or 0]
    inputs = max(training.latent_size, math.prod(space.network_shape)) + space.class_count
    rows = 2 * training.batch_size  # real and fake examples go through the critic together
    return 2 * rows * max(inputs, *widths) * max(widths) < FLOPS_FOR_ONEDNN


def use(scratch: Path, threads: int) -> None:
    """Turns the cache on, in a Linux process whose TensorFlow has not yet looked for devices.

    `scratch` is a private folder, which the command's workers share and which ends with it.
    From here on, XLA does without oneDNN. That changes nothing for the steps that `suits` accepts.
    """
    global _cache
    runtime.keep_xla_off_onednn()
    if not _can_save() or "'" in str(scratch):  # TensorFlow would end the process at such a flag
        return
    _cache = _Cache(scratch, threads)
    flags = f"--tf_xla_persistent_cache_directory='{_cache.staging}'"
    os.environ["TF_XLA_FLAGS"] = f"{flags} {os.environ.get('TF_XLA_FLAGS', '')}".strip()


def keeping(program: Program) -> contextlib.AbstractContextManager:
    """A first call of the program in this block loads it, or else compiles and stores it."""
    return _cache.keeping(program) if _cache else contextlib.nullcontext()


def lasting_folder() -> Path | None:
    """Returns where programs are kept between commands, unless the user has turned that off."""
    if VARIABLE in os.environ:
        return Path(os.environ[VARIABLE]) if os.environ[VARIABLE] else None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "lipschitz") if Path(home).is_absolute() else None


class _Cache:
    def __init__(self, scratch: Path, threads: int) -> None:
        self._scratch = scratch
        self.staging = Path(tempfile.mkdtemp(dir=scratch))
        self._compiler = _compiler(threads)

    @contextlib.contextmanager
    def keeping(self, program: Program) -> Iterator[None]:
        key = hashlib.sha256(f"{self._compiler} {program.name}".encode()).hexdigest()
        entry = self._folder_for(program) / f"{key}.compiled"
        self._clear()
        loaded = self._hand_over(entry)
        yield
        with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
            for path in self.staging.iterdir():
                if path != loaded and program.name.encode() in (content := path.read_bytes()):
                    write(entry, path.name, content)
        self._clear()

    def _folder_for(self, program: Program) -> Path:
        # Arrays in a program may be a user's data, such as the shares of a table's categories.
        if not program.has_arrays and (folder := lasting_folder()):
            with contextlib.suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if _is_private(folder.stat()):
                    return folder
        return self._scratch

    def _hand_over(self, entry: Path) -> Path | None:
        """Puts an entry's program where TensorFlow looks for it, and returns that place."""
        if not (found := read(entry)):
            return None
        name, content = found
        try:
            (self.staging / name).write_bytes(content)
            os.utime(entry)
        except OSError:  # TensorFlow must never see a part of one
            self._clear()
            return None
        return self.staging / name

    def _clear(self) -> None:
        for path in self.staging.glob("*"):
            path.unlink()


def read(entry: Path) -> tuple[str, bytes] | None:
    """Returns TensorFlow's name for a program and its bytes, if the entry can be trusted."""
    try:
        with open(entry, "rb", opener=_open_in_private_folder) as file:
            status = os.fstat(file.fileno())
            if not _is_private(status) or not stat.S_ISREG(status.st_mode):
                return None
            digest = file.read(_DIGEST_BYTES)
            body = file.read()
    except OSError:
        return None
    if digest != _digest(entry, body):
        return None
    name, _, content = body.partition(b"\n")
    return name.decode(), content


def write(entry: Path, name: str, content: bytes) -> None:
    """Stores a program, and removes those that were used longest ago if there are too many."""
    body = name.encode() + b"\n" + content
    with tempfile.NamedTemporaryFile(prefix=entry.name, dir=entry.parent, delete=False) as file:
        file.write(_digest(entry, body) + body)
    Path(file.name).replace(entry)
    total = 0
    statuses = {path: path.stat() for path in entry.parent.glob(_ENTRY)}
    for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime_ns):
        total += statuses[path].st_size
        if total > _MOST_BYTES:
            path.unlink(missing_ok=True)


def _can_save() -> bool:
    """XLA crashes as it saves a call of oneDNN, so only what is known to make none is trusted."""
    is_known = tf.__version__.startswith(_TRIED_RELEASE)
    return is_known and "onednn" not in os.environ.get("XLA_FLAGS", "")


def _open_in_private_folder(path: str, flags: int) -> int:
    """Who can write to the folder could give any file of the user's an entry's name."""
    folder = os.open(Path(path).parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if not _is_private(os.fstat(folder)):
            raise PermissionError(path)
        return os.open(Path(path).name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    finally:
        os.close(folder)


def _is_private(status: os.stat_result) -> bool:
    """Whether a file or a folder is the user's, and nobody else may write to it."""
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _digest(entry: Path, body: bytes) -> bytes:
    """The name is a part of it, so that no entry can stand in for another."""
    return hashlib.sha256(entry.name.encode() + body).digest()


def _compiler(threads: int) -> str:
    """Returns all that decides the machine code, apart from the program."""
    facts = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    processor = re.findall(r"^(?:model|cpu family|flags|Features|CPU part).*", facts, re.MULTILINE)
    variables = sorted(x for x in os.environ.items() if x[0].startswith(_COMPILER_VARIABLES))
    build = tf.__version__, tf.__git_version__, dict(tf.sysconfig.get_build_info())
    return repr([build, processor, variables, threads or len(os.sched_getaffinity(0))])
