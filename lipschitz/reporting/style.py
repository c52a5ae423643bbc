"""The look that all figures share."""

import contextlib
import functools
import math
import textwrap
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import matplotlib.colors
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lipschitz import fonts
from lipschitz.reporting import svg

WIDTH = 6.6  # inches: the report's text width, so that figures are placed at their true size
_WIDE_RANGE = 8  # from a typical value to the largest, beyond which a linear axis hides too much
STRIPE = "#f3f3f3"
REAL = "#555555"
REFERENCE: dict[str, Any] = {"color": "#333333", "linestyle": (0, (4, 2)), "linewidth": 0.8}
BASELINE: dict[str, Any] = {"color": "#333333", "linestyle": ":", "linewidth": 1.0}

# The shipped blocks have Okabe and Ito's colours, without the faint yellow, and some of Paul Tol's.
_BLOCK_COLOURS = {
    **{"clipping": "#D55E00", "gp": "#0072B2", "one_sided_gp": "#009E73"},
    **{"spectral_norm": "#CC79A7", "r1": "#E69F00", "dragan": "#56B4E9", "r2": "#999933"},
    **{"gradient_norm": "#332288", "adaptive_gp": "#882255", "bjorck": "#663300"},
    **{"chain": "#888888", "unconstrained": "#000000", "r3gan": "#AA4499"},
}
# Any other arm's name picks one of these. Markers tell arms apart too.
_OTHER_COLOURS = (
    *("#CC3311", "#AA3377", "#117733", "#DDAA33", "#7B52D9", "#00B3C7"),
    *("#8C510A", "#EE6699", "#7FAF1B", "#1B2A6B", "#555555", "#FF8C42"),
)
SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
_MARKERS = "osD^vP<>ph*d"
_SETTINGS: dict[str, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # Matplotlib would measure every tick again to place each title.
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "image.interpolation": "none",
}
# These hold against any style: a dollar sign in a user's text is a dollar sign.
_FIXED = dict.fromkeys(["text.parse_math", "text.usetex", "axes.formatter.use_mathtext"], False)


@contextlib.contextmanager
def applied(text: str = "") -> Iterator[str]:
    """Draws in this style, wherever the user's own Matplotlib settings are silent.

    It adds fonts for the user's `text`, and yields the characters that no font has.
    """
    ours: Any = {key: x for key, x in _SETTINGS.items() if not _is_the_users(key)} | _FIXED
    with matplotlib.rc_context(ours), fonts.covering(text) as missing:
        yield missing


def colour(arms: Sequence[str], arm: str) -> str:
    """Returns an arm's colour. Unless the user's style has colours, it follows from the name."""
    if _is_the_users("axes.prop_cycle") and "color" in matplotlib.rcParams["axes.prop_cycle"].keys:
        own = matplotlib.rcParams["axes.prop_cycle"].by_key()["color"]
        return matplotlib.colors.to_hex(own[arms.index(arm) % len(own)])
    scopes = {name: getattr(name, "scope", name) for name in arms}
    return (
        _BLOCK_COLOURS.get(scopes[arm])
        or _other_colours(tuple(sorted(scopes.values())))[scopes[arm]]
    )


def of(
    arms: Sequence[str], arm: str, *, name: str = "", each: Iterable[str] = ()
) -> dict[str, Any]:
    """Returns the properties of an artist that stands for an arm. `svg.tag` explains the names."""
    return {"color": colour(arms, arm), "gid": svg.tag(arm, name=name, each=each)}


def _is_the_users(setting: Any) -> bool:
    return matplotlib.rcParams[setting] != matplotlib.rcParamsDefault[setting]


@functools.lru_cache(16)
def _other_colours(arms: tuple[str, ...]) -> dict[str, str]:
    """If two names in one report pick the same colour, the later takes the next free one."""
    total = len(_OTHER_COLOURS)
    picks = {arm: zlib.crc32(arm.encode()) % total for arm in arms if arm not in _BLOCK_COLOURS}
    taken, owners = set(picks.values()), {pick: arm for arm, pick in reversed(picks.items())}
    for arm, pick in picks.items():
        if owners[pick] != arm:
            following = ((pick + step) % total for step in range(total))
            taken.add(free := next((x for x in following if x not in taken), pick))
            picks[arm] = free
    return {arm: _OTHER_COLOURS[pick] for arm, pick in picks.items()}


def marker(arms: Sequence[str], arm: str) -> str:
    """Returns an arm's marker."""
    return _MARKERS[arms.index(arm) % len(_MARKERS)]


def canvas(height: float, width: float = WIDTH) -> Figure:
    """Returns an empty figure."""
    return Figure(figsize=(width, height), layout="constrained")


def panels(count: int, height: float, most_columns: int = 4, **sharing: Any) -> list[Axes]:
    """Returns `count` panels of one figure, in even rows of the given height."""
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    figure = canvas(min(rows * height + 0.2, 8.2), WIDTH if columns > 1 else WIDTH / 2)
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index in range(count, len(grid)):
        grid[index].remove()
        grid[index - columns].tick_params(labelbottom=True)
    return grid[:count]


def square_panels(count: int, margin: float = 0.0, **sharing: Any) -> list[Axes]:
    """Returns square panels, each with `margin` inches to spare beside it."""
    columns = math.ceil(count / math.ceil(count / 4))
    axes = panels(count, min((WIDTH - 0.5) / columns, 2.6) - margin + 0.4, **sharing)
    for panel in axes:
        panel.set_box_aspect(1)
    return axes


def figure_of(axes: Sequence[Axes]) -> Figure:
    """Returns the figure that panels belong to."""
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    return figure


def label(axes: Sequence[Axes], x: str, y: str) -> None:
    """Labels the axes of the panels at the bottom and on the left."""
    specs = [spec for panel in axes if (spec := panel.get_subplotspec())]
    columns = specs[0].get_gridspec().ncols
    for index, (panel, spec) in enumerate(zip(axes, specs, strict=True)):
        panel.set_xlabel(x if index + columns >= len(axes) else "")
        panel.set_ylabel(wrapped(y, 22) if spec.is_first_col() else "")


def with_scale(label: str, panel: Axes) -> str:
    """Adds to a label that a panel's horizontal axis is logarithmic, if it is."""
    return label if panel.get_xscale() == "linear" else f"{label} (log)"


def striped_rows(panel: Axes, names: Sequence[str]) -> None:
    """Makes the vertical axis one of named rows, from the top down. Call it after drawing."""
    for row in range(1, len(names), 2):
        panel.axhspan(row - 0.5, row + 0.5, color=STRIPE, zorder=0, lw=0)
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)


def wrapped(text: str, width: int = 28) -> str:
    """Breaks a user's text so that it fits above a panel."""
    return textwrap.fill(text, width, max_lines=3, placeholder="\N{HORIZONTAL ELLIPSIS}")


def clipped(text: str, width: int) -> str:
    """Cuts a user's text to one short line."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "\N{HORIZONTAL ELLIPSIS}"


def legend(
    figure: Figure,
    arms: Sequence[str],
    reference: str = "",
    baseline: str = "",
    only: Iterable[str] | None = None,
) -> None:
    """Names the arms, and the dashed and the dotted line if they are drawn, above the figure.

    An arm's look follows from its place among all `arms`, even if `only` some are drawn.
    """
    drawn = list(arms if only is None else only)
    handles = [Line2D([], [], color=colour(arms, a), marker=marker(arms, a)) for a in drawn]
    names = list(map(wrapped, drawn))
    for name, look in ((reference, REFERENCE), (baseline, BASELINE)):
        if name:
            handles.append(Line2D([], [], **look))
            names.append(name)
    if not names:
        return
    inches = [0.55 + 0.06 * min(len(name), 28) for name in names]  # that each entry takes
    width = figure.get_figwidth()
    across = len(names) if sum(inches) < width else max(int(width / max(inches)), 1)
    figure.set_figheight(figure.get_figheight() + 0.16 * ((len(names) - 1) // across))
    key = figure.legend(handles, names, loc="outside upper center", ncols=across)
    for arm, line, text in zip(drawn, key.get_lines(), key.get_texts(), strict=False):
        line.set_gid(svg.tag(arm))
        text.set_gid(svg.tag(arm))


def plain_tick(value: float, _: object = None) -> str:
    """Writes a tick's value without mathematical markup."""
    return f"{value:g}".replace("-", "\N{MINUS SIGN}")


def logarithmic(*shared: Axes, which: str = "y") -> None:
    """Makes the axis that panels share logarithmic, with plain numbers. Call it after drawing."""
    axes: list[Axis] = [getattr(panel, f"{which}axis") for panel in shared]
    low = min(max(axis.get_data_interval()[0], axis.get_minpos()) for axis in axes)
    high = max(axis.get_data_interval()[1] for axis in axes)
    if not 0 < low <= high < math.inf:
        return
    shared[0].set(**{f"{which}scale": "log"})
    if (decades := np.log10(high / low)) < 0.7:
        axes[0].set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    elif which == "x":  # numbers side by side need more room
        axes[0].set_major_locator(ticker.LogLocator(subs=(1, 3) if decades < 1.5 else (1,)))
    elif decades < 2.5:
        axes[0].set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 1.8 else (1, 3)))
    axes[0].set_major_formatter(plain_tick)
    axes[0].set_minor_locator(ticker.NullLocator())


def logarithmic_if_large(panel: Axes, typical: float, which: str = "y") -> None:
    """Makes an axis logarithmic above the `typical` size, if its largest values dwarf that.

    It suits a debiased distance, which may be 0 or less. Call it after drawing.
    """
    axis: Axis = getattr(panel, f"{which}axis")
    low, high = axis.get_data_interval()
    typical = max(typical, -low)  # How far the values go below 0 is the size of their noise.
    if not high > _WIDE_RANGE * typical:
        return
    limit = 10 ** math.floor(math.log10(typical))
    getattr(panel, f"set_{which}scale")("symlog", linthresh=limit, linscale=0.5)
    if high < 150 * limit:  # powers of ten alone might leave a single tick
        axis.set_major_locator(ticker.SymmetricalLogLocator(base=10, linthresh=limit, subs=(1, 3)))
    axis.set_major_formatter(plain_tick)
    axis.set_minor_locator(ticker.NullLocator())
    panel.autoscale_view()
