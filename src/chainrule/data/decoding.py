"""One image file to upright 8-bit pixels.

This file imports nothing of the package, so that it starts quickly as a worker: run as a script,
it reads ``[paths, shape]`` as JSON and writes the pixels of each image in turn.
"""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

MAX_PIXELS = 250_000_000
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")
BACKGROUND = "white"
_GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")


class BrokenImage(ValueError):
    pass


@contextmanager
def _opened(path: str) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise BrokenImage(f"{path}: the image has over {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise BrokenImage(f"{path}: the file is empty, damaged or not an image") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BrokenImage(f"{path}: the image cannot be read ({error})") from None


@contextmanager
def own_limit() -> Iterator[None]:
    """Pillow's limit on pixels is below what phone cameras make, so ``MAX_PIXELS`` replaces it."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


def natural_shape(path: str) -> tuple[int, int, int]:
    """Height, width and channels once the image is upright."""
    with _opened(path) as image:
        width, height = image.size
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        if sideways and image.format != "TIFF":  # Pillow turns a TIFF's size as it opens it
            width, height = height, width
        return height, width, 1 if image.mode in _GREY_MODES else 3


def decode(path: str, shape: Sequence[int]) -> bytes:
    """The image, stretched to ``(height, width, channels)``."""
    height, width, channels = shape
    with _opened(path) as opened:
        opened.draft(None, (2 * max(height, width),) * 2)  # JPEG can skip detail that will be lost
        if opened.format == "PNG" and "transparency" in opened.info:
            _scale_transparent_colour(opened)
        ImageOps.exif_transpose(opened, in_place=True)
        image = _eight_bits(opened) if opened.mode[0] in "IF" else opened
        if image.has_transparency_data:
            below = Image.new("RGBA", image.size, BACKGROUND)
            image = Image.alpha_composite(below, image.convert("RGBA"))
        if image.mode != (mode := "L" if channels == 1 else "RGB"):
            image = image.convert(mode)
        if image.size != (width, height):
            image = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
        return image.tobytes()


def _scale_transparent_colour(image: ImageFile.ImageFile) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but not always the colour named as transparent."""
    stored, colour = image.tile[0].args, image.info["transparency"]
    if stored in ("L;2", "L;4") and colour < 16:
        image.info["transparency"] = colour * (85 if stored == "L;2" else 17)
    elif stored == "RGB;16B" and max(colour) > 255:
        image.info["transparency"] = tuple(part >> 8 for part in colour)


def _eight_bits(image: Image.Image) -> Image.Image:
    """Whole numbers span 0 to 65,535 and floats 0 to 1, unless this image goes beyond that."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    low, high = min(values.min(), 0), max(values.max(), 1 if image.mode == "F" else 65535)
    scaled = np.rint((values - low) * (255 / (high - low))).astype(np.uint8)
    if "transparency" in image.info:
        scaled[values == image.info["transparency"]] = 255
    return Image.fromarray(scaled)


if __name__ == "__main__":
    paths, wanted = json.load(sys.stdin)
    with own_limit():
        for each in paths:
            sys.stdout.buffer.write(decode(each, wanted))
