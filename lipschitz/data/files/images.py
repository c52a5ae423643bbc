"""A folder of image files."""

import collections
import contextlib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from lipschitz.data import storage
from lipschitz.data.files.base import (
    MOST_PIXELS,
    Content,
    Labels,
    Options,
    Skipped,
    require_modest_example,
)
from lipschitz.errors import InputError
from lipschitz.text import count

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_GREY_MODES = {"1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F"}
_TURNED = {5, 6, 7, 8}  # the EXIF orientations that swap height and width


def read_images(folder: Path, paths: Sequence[Path], options: Options) -> Content:
    """Returns [images, height, width], with a last axis of 3 unless every image is grey.

    They have 16 bits if any file has.
    """
    skipped = Skipped(options, "image")
    sizes: dict[Path, tuple[int, int]] = {}
    grey, deep, stacks, read = True, False, 0, []
    for path in paths:
        with _readable(path, skipped), _open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError(f"it has over {MOST_PIXELS:,} pixels")
            turned = image.getexif().get(ExifTags.Base.Orientation) in _TURNED
            grey &= _is_grey(image)
            deep |= _is_deep(image)
            stacks += getattr(image, "is_animated", False)
            sizes[path] = image.size if turned else (image.height, image.width)
    height, width = options.size or _common_size(sizes)
    fix = "Scale the images down, as with FileData.size = (64, 64)."
    require_modest_example(paths[0], (height, width, 1 if grey else 3), fix)

    def decoded() -> Iterator[np.ndarray]:
        for path in sizes:
            with _readable(path, skipped), _open(path) as image:
                upright, mode = ImageOps.exif_transpose(image), "L" if grey else "RGB"
                if deep:
                    pixels = _to_16_bits(upright, mode, (width, height))
                else:
                    pixels = np.asarray(_fitted(_to_bytes(upright, mode), (width, height)))
                read.append(path)
                yield pixels[np.newaxis]

    examples = storage.collect(decoded())
    note = f"Read {'grey' if grey else 'colour'} images, with {16 if deep else 8} bits a channel."
    frames = [f"Skipped all but the first frame in {count(stacks, 'file')}."] * bool(stacks)
    return Content(
        examples=examples,
        images=True,
        labels=_subfolders(folder, read, options) if options.label else None,
        groups=(_folder_groups(folder, read, options),) if options.group else (),
        notes=(note, *skipped.first()),
        skipped=(*frames, *skipped.counted()),
    )


def _folder_groups(folder: Path, paths: Sequence[Path], options: Options) -> np.ndarray:
    """The images of one subfolder are a group. One that is in no subfolder stands alone."""
    if options.group != "folder":
        raise InputError("Images are grouped by FileData.group = 'folder'.", "FileData.group")
    parents = {parent: code for code, parent in enumerate(dict.fromkeys(x.parent for x in paths))}
    if options.label and len({parent.name for parent in parents}) == len(parents):
        raise InputError(
            "Each class is one folder, so no class of the test split would be trained on. Remove "
            "FileData.group, or lay the images out as PERSON/CLASS/IMAGE.",
            "FileData.group",
        )
    parents[folder] = -1
    return np.array([parents[path.parent] for path in paths])


def _subfolders(folder: Path, paths: Sequence[Path], options: Options) -> Labels:
    """An image's class is the name of the folder that it lies in."""
    if options.label not in ("folder", True):
        raise InputError(
            "Images take their class from FileData.label = 'folder'.", "FileData.label"
        )
    if loose := next((path for path in paths if path.parent == folder), None):
        raise InputError(
            f"{loose} is in no subfolder, and so has no class. Move it.", "FileData.label"
        )
    return Labels.of(np.array([path.parent.name for path in paths]))


def _open(path: Path) -> Image.Image:
    Image.init()
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        return Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])


@contextlib.contextmanager
def _readable(path: Path, skipped: Skipped) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        cause = "it is no image" if isinstance(error, Image.UnidentifiedImageError) else error
        skipped.add(f"{path}: it cannot be read ({cause})", "Replace it")


def _is_grey(image: Image.Image) -> bool:
    if image.mode == "P":
        return not np.ptp(np.asarray(image.convert("RGBA"))[..., :3], axis=-1).any()
    return image.mode in _GREY_MODES


def _to_bytes(image: Image.Image, mode: str) -> Image.Image:
    """Pillow's own conversion would clip deep images, and show what lies under transparency."""
    if _is_deep(image):
        image = Image.fromarray(_deep_values(image, 255).round().astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)


def _to_16_bits(image: Image.Image, mode: str, size: tuple[int, int]) -> np.ndarray:
    if not _is_deep(image):
        return np.asarray(_fitted(_to_bytes(image, mode), size)).astype(np.uint16) * 257
    values = _fitted(Image.fromarray(_deep_values(image, 65535).astype(np.float32)), size)
    grey = np.asarray(values).clip(0, 65535).round().astype(np.uint16)
    return grey if mode == "L" else np.stack([grey] * 3, axis=-1)


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def _deep_values(image: Image.Image, white: int) -> np.ndarray:
    values, top = np.asarray(image, np.float64), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= top:
        raise ValueError(f"its values are not all from 0 to {top}")
    return values * white / top


def _fitted(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if image.size == size else ImageOps.fit(image, size, Image.Resampling.LANCZOS)


def _common_size(sizes: dict[Path, tuple[int, int]]) -> tuple[int, int]:
    ((usual, number),) = collections.Counter(sizes.values()).most_common(1) or [((1, 1), 0)]
    for path, size in sizes.items():
        if size != usual:
            raise InputError(
                f"{path} is {size[0]} high and {size[1]} wide, where {number:,} of the images are "
                f"{usual[0]} by {usual[1]}. Scale and crop all alike with FileData.size = {usual}."
            )
    return usual
