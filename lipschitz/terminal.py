"""Messages for the person who is waiting."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress

from lipschitz.stopping import Cleanup

_SECONDS_BETWEEN_LINES = 10

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: object) -> None:
    """Prints a line as it is, above the progress bar if there is one."""
    console.print(str(message))


def is_interactive() -> bool:
    """Whether a progress bar can be drawn."""
    return console.is_terminal or console.is_jupyter


@contextlib.contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that counts finished work. A log file gets a line now and then instead."""
    last_line = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal last_line
        bar.advance(task, amount)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"{title}: {bar.tasks[task].completed:,} of {total:,}")
            last_line = time.monotonic()

    bar = Progress(console=console, transient=True, disable=not is_interactive())
    task = bar.add_task(title, total=total)
    with shown(bar):
        yield advance


@contextlib.contextmanager
def shown(bar: Progress) -> Iterator[None]:
    """Shows a bar, and gives the cursor back also if a signal ends the command."""
    with Cleanup(bar.stop) if not bar.disable else contextlib.nullcontext():
        bar.start()
        yield
