"""Draws a report's figures, on several cores if that is worth the start of more processes."""

import concurrent.futures as futures
import contextlib
import functools
import itertools
import threading
from collections.abc import Generator, Iterable
from typing import Any

import loky
import matplotlib
from matplotlib import font_manager

from lipschitz import fonts
from lipschitz.reporting import svg
from lipschitz.reporting.document import Figure
from lipschitz.workers.processes import Child

_FEWEST_TO_SHARE = 5  # Fewer figures are drawn in the time that a helper takes to start.
_MOST_HELPERS = 3


def pictures(figures: Iterable[Figure]) -> Generator[tuple[Figure, svg.Picture], None, None]:
    """Yields each figure with its picture, in any order, in Matplotlib's current style."""
    coming = iter(figures)
    first = list(itertools.islice(coming, _FEWEST_TO_SHARE))
    figures = itertools.chain(first, coming)
    if len(first) < _FEWEST_TO_SHARE or not spare_cores():
        yield from ((figure, _draw(figure)) for figure in figures)
        return
    with contextlib.closing(_Helpers(min(spare_cores(), _MOST_HELPERS))) as helpers:
        jobs = [(figure, helpers.submit(figure)) for figure in figures]
        # The helpers work from the first figure on, and this process from the last.
        for figure, job in reversed(jobs):
            yield figure, _draw(figure) if job.cancel() else job.result()


def spare_cores() -> int:
    """Returns how many cores this process may use besides its own."""
    return loky.cpu_count() - 1


def font_files() -> list[str]:
    """Returns the files of the font families that Matplotlib is set to use."""
    families = matplotlib.rcParams["font.family"]
    fonts_asked = [font_manager.FontProperties(family=[name]) for name in families]
    return [str(font_manager.findfont(font)) for font in fonts_asked]


class _Helpers:
    """Processes that draw. They are started anew, since a fork is unsafe beside TensorFlow."""

    def __init__(self, count: int) -> None:
        # Merely reading the backend would choose one, and import it.
        settings = {
            key: matplotlib.rcParams[key] for key in matplotlib.rcParams.keys() - {"backend"}
        }
        take_style = functools.partial(_take_style, settings, font_files())
        self._children = [Child(take_style) for _ in range(count)]
        self._unclaimed = list(self._children)
        self._own = threading.local()
        self._threads = futures.ThreadPoolExecutor(count, initializer=self._start_child)

    def submit(self, figure: Figure) -> futures.Future[svg.Picture]:
        return self._threads.submit(lambda: self._own.child.call(_draw, figure))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for child in self._children:
            child.close()
        self._threads.shutdown()

    def _start_child(self) -> None:
        """A thread takes no figure until its process is ready, so nobody waits for a slow start."""
        self._own.child = self._unclaimed.pop()
        with contextlib.suppress(futures.CancelledError):
            self._own.child.call(tuple)


def _take_style(settings: Any, font_paths: list[str]) -> None:
    for path in font_paths:
        font_manager.fontManager.addfont(path)
    matplotlib.rcParams.update(settings)


def _draw(figure: Figure) -> svg.Picture:
    with fonts.covering(""):  # The report has a note in place of a warning for each missing glyph.
        return svg.picture(figure.draw(figure.data), figure.name)
