"""The command line: argument parsing and printing. Commands import what they need when they run."""

import sys
import traceback

from lipschitz import runtime
from lipschitz.cli.app import app
from lipschitz.errors import InputError, is_disk_full

_FULL_DISK = (
    "The disk is full. What was saved before is whole: free some space, or move the folder, and "
    "the same command goes on from the last checkpoints."
)


def main() -> None:
    """Exits with 0 when done, 1 when a check or a run failed, and 2 on bad input.

    A fault of the package itself ends with its traceback, and with 1.
    """
    runtime.collect_garbage_rarely()
    try:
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
