"""The command line: argument parsing and printing. Commands import what they need when they run."""

import contextlib
import functools
import os
import signal
import sys
import traceback

from lipschitz import runtime, stopping
from lipschitz.cli.app import app
from lipschitz.errors import InputError, is_disk_full

_FULL_DISK = (
    "The disk is full. What was saved before is whole: free some space, or move the folder, and "
    "the same command goes on from the last checkpoints."
)


def main() -> None:
    """Exits with 0 when done, 1 when a check or a run failed, and 2 on bad input.

    A fault of the package itself ends with its traceback, and with 1. A signal ends with 128 plus
    its number.
    """
    runtime.collect_garbage_rarely()
    terminal = os.dup(2)  # a signal may come while TensorFlow's start-up is muted
    try:
        with stopping.handling_signals(functools.partial(_stop, terminal)):
            app(prog_name="lipschitz")
    except InputError as error:
        if runtime.is_verbose():
            traceback.print_exc()
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"Error: {where}{str(error.strerror or error).rstrip('.')}.", file=sys.stderr)
        if is_disk_full(error):
            print(_FULL_DISK, file=sys.stderr)
        sys.exit(1)
    finally:
        os.close(terminal)


def _stop(terminal: int, received: signal.Signals) -> None:
    """Ends a command at once. While runs are training, the study saves them instead."""
    advice = "Finished work is saved. The same command does the rest, and writes any report."
    with contextlib.suppress(OSError):
        os.write(terminal, f"Stopped by {received.name}. {advice}\n".encode())
    stopping.exit_now(128 + received)
