"""A mask's file as one whole number for each pixel, its code, and back.

A grey pixel's code is its value, in whichever form the file holds it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np

from ...arrays import Array

COLOUR, CLEAR = 1 << 32, 1 << 33  # the first is added to 0xRRGGBB
SOFTWARE = "chainrule"  # in the masks that it writes


@dataclass(frozen=True)
class MaskFile:
    codes: Array
    mode: str  # Pillow's
    is_lossy: bool
    indices: dict[int, int]  # of each code in the palette, if there is one


def read_mask(path: str) -> MaskFile:
    from ..decoding import BrokenImage, upright

    image, form = upright(path)
    values, indices = np.asarray(image), {}
    if image.mode == "P":
        palette = np.zeros((256, 3), np.uint8)
        stored = image.getpalette() or []
        palette.flat[: len(stored)] = stored
        table, used = _packed(palette), np.flatnonzero(np.bincount(values.ravel()))
        if len(set(table[used])) < len(used):  # so the colours say nothing
            table = np.arange(256)
        codes, indices = table[values], {int(table[index]): int(index) for index in used}
    elif image.mode[0] in "IF":
        whole = not (values % 1).any()
        if not (values.min() >= 0 and values.max() <= (65535 if whole else 1)):
            raise BrokenImage("a mask's values must be from 0 to 65,535, or fractions up to 1")
        codes = np.rint(values * (1 if whole else 255)).astype(np.int64)
    elif image.mode in ("1", "L"):
        codes = np.asarray(image.convert("L"), np.int64)
    else:
        values = np.asarray(image.convert("RGBA"))
        codes = np.where(values[..., 3] < 128, CLEAR, _packed(values))
    return MaskFile(codes, image.mode, form == "JPEG", indices)


def _packed(colours: Array) -> Array:
    red, green, blue = (colours[..., n].astype(np.int64) for n in range(3))
    return np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)


def colours_of(codes: Array) -> Array:
    """Red, green, blue and opacity along a new last axis."""
    channels = [np.where(codes < COLOUR, codes, codes >> shift & 255) for shift in (16, 8, 0)]
    return np.stack([*channels, 255 * (codes != CLEAR)], axis=-1)


def label_of(code: int) -> str:
    return (
        "transparent" if code == CLEAR else f"#{code - COLOUR:06x}" if code >= COLOUR else f"{code}"
    )


def code_of(label: str) -> int:
    if label == "transparent":
        return CLEAR
    return COLOUR + int(label[1:], 16) if label.startswith("#") else int(label)


def as_png(pixels: Array, palette: Sequence[int] = ()) -> bytes:
    from PIL import Image, PngImagePlugin

    image, about = Image.fromarray(pixels), PngImagePlugin.PngInfo()
    if palette:
        image.putpalette(palette)
    about.add_text("Software", SOFTWARE)
    image.save(file := BytesIO(), "PNG", pnginfo=about)
    return file.getvalue()


def is_predicted(path: str) -> bool:
    """Whether ``as_png`` made this file, and no program has saved it since."""
    with open(path, "rb") as file:
        return f"tEXtSoftware\0{SOFTWARE}".encode() in file.read(1024)


def resized(mask: Array, size: Sequence[int]) -> Array:
    """Each pixel takes the nearest one's value."""
    old = mask.shape[:2]
    rows, columns = ((2 * np.arange(b) + 1) * a // (2 * b) for a, b in zip(old, size, strict=True))
    return mask if old == tuple(size) else np.asarray(mask[rows[:, None], columns])
