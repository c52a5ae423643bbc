"""Turns a drawing into SVG, in which each mark says what it stands for."""

import io
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple
from xml.etree import ElementTree

import matplotlib
from matplotlib.colorizer import ColorizingArtist
from matplotlib.figure import Figure

_SVG = "http://www.w3.org/2000/svg"
_XLINK = "http://www.w3.org/1999/xlink"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BEYOND_HUNDREDTHS = re.compile(r"(?<=\.\d\d)\d+")
# Text stays text, and each image stays an element of its own within the file.
_SETTINGS: Any = {"svg.fonttype": "none", "svg.image_inline": True, "image.composite_image": False}
_NO_METADATA = dict.fromkeys(["Date", "Creator", "Format", "Type"])


class Picture(NamedTuple):
    """A figure as it is drawn.

    Attributes:
        svg: One `svg` element, in which all text is escaped.
        width: In points.
        has_shades: Whether brightness stands for a value, as it does in an image or a heat map.
    """

    svg: str
    width: int
    has_shades: bool


def tag(
    arm: str = "",
    *,
    name: str = "",
    each: Iterable[str] = (),
    steps: tuple[int, int | None] | None = None,
) -> str:
    """Returns a `gid` for an artist, which `picture` turns into attributes and titles.

    Args:
        arm: The arm that the artist belongs to, and is hidden with.
        name: What to call it under the pointer. Marks of one name light up together.
        each: The same, for each of its markers in turn.
        steps: For a frame of an animation: its step, and that of the next frame if there is one.
    """
    return json.dumps({"arm": arm, "name": name, "each": list(each), "steps": steps})


def picture(drawing: Figure, name: str) -> Picture:
    """Draws a figure. Its `name` keeps its ids apart from those of others on the same page."""
    # With a layout engine still in place, saving would draw everything twice.
    if engine := drawing.get_layout_engine():
        engine.execute(drawing)
    drawing.set_layout_engine(None)
    text = io.StringIO()
    with matplotlib.rc_context(_SETTINGS | {"svg.hashsalt": name}):
        drawing.savefig(text, format="svg", metadata=_NO_METADATA)
    root = ElementTree.fromstring(_legal(text.getvalue()))
    for element in list(root.iter()):
        _tidy(element)
    for element in [*root.iter("g"), *root.iter("image")]:
        _apply_tag(element)
    # Matplotlib's style sheet would apply to all of a page that holds the element.
    for definitions in root.findall("defs[style]"):
        root.remove(definitions)
    root.attrib |= {"xmlns": _SVG, "xmlns:xlink": _XLINK, "stroke-linejoin": "round"}
    svg = _legal(ElementTree.tostring(root, encoding="unicode"))
    shaded = (artist.get_array() is not None for artist in drawing.findobj(ColorizingArtist))
    return Picture(svg, round(72 * drawing.get_figwidth()), any(shaded))


def _legal(text: str) -> str:
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)


def _tidy(element: ElementTree.Element) -> None:
    """Spells an element as HTML needs it, and drops the digits and spaces that nobody can see."""
    element.tag = element.tag.removeprefix(f"{{{_SVG}}}")
    if target := element.attrib.pop(f"{{{_XLINK}}}href", None):
        element.set("xlink:href", target)
    if element.tag in ("path", "use"):
        for key in element.attrib.keys() & {"d", "x", "y"}:
            element.set(key, " ".join(_BEYOND_HUNDREDTHS.sub("", element.attrib[key]).split()))
    if element.tag not in ("text", "tspan"):
        element.text = None
    element.tail = None


def _apply_tag(group: ElementTree.Element) -> None:
    """Matplotlib's own ids are dropped, since every figure has the same ones."""
    gid = group.attrib.pop("id", "")
    if not gid.startswith("{"):
        return
    tagged = json.loads(gid)
    if tagged["arm"]:
        group.set("data-arm", tagged["arm"])
    if tagged["steps"]:
        step, following = tagged["steps"]
        group.set("data-step", str(step))
        if following is not None:
            group.attrib |= {"data-until": str(following), "display": "none"}
    if tagged["name"]:
        _add_title(group, tagged["name"])
    markers = list(group.iter("use"))
    # Matplotlib leaves out a marker that lies beyond the page, which would shift the names.
    if len(markers) == len(tagged["each"]):
        for marker, name in zip(markers, tagged["each"], strict=True):
            _add_title(marker, name)


def _add_title(element: ElementTree.Element, text: str) -> None:
    title = ElementTree.Element("title")
    title.text = text
    element.insert(0, title)
