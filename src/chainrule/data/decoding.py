"""One image file to upright pixels: bytes, or floats in the file's own units."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, UnidentifiedImageError

Floats: TypeAlias = NDArray[np.float32]

MAX_PIXELS = 250_000_000
# Past the first number of pixels, a file that packs more than the second into a byte is a bomb.
LARGE, MOST_PER_BYTE = 50_000_000, 100
FORMATS = ("PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")  # besides JPEG
BACKGROUND = "white"
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_NO_DATA_TAG = 42113  # GDAL's, for the number that fills the gaps of a map
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM, 5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE, 8: Image.Transpose.ROTATE_90,
}  # fmt: skip


class BrokenImage(ValueError):
    """The message is the cause, without the file's name."""


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Not needed, and an odd resolution would make Pillow refuse the file."""


def _image_in(file: BufferedReader) -> ImageFile.ImageFile:
    if file.peek(3).startswith(b"\xff\xd8\xff"):
        return _Jpeg(file)
    Image.init()
    # Pillow has AVIF only from 11.3.
    return Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])


@contextmanager
def _opened(path: str) -> Iterator[ImageFile.ImageFile]:
    try:
        # Given a name, Pillow before 13.1 maps a grey TIFF, and scrambles one that lies sideways.
        with open(path, "rb") as file, _image_in(file) as image:
            pixels = image.width * image.height
            if pixels > MAX_PIXELS:
                raise Image.DecompressionBombError
            if pixels > LARGE and pixels > MOST_PER_BYTE * os.path.getsize(path):
                raise BrokenImage(
                    f"over {LARGE:,} pixels, packed more than {MOST_PER_BYTE} to a byte"
                )
            yield image
    except BrokenImage:
        raise
    except Image.DecompressionBombError:
        raise BrokenImage(f"over {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise BrokenImage("empty, damaged, or of a form that Pillow cannot read") from None
    except Exception as error:  # on damaged input, the decoders raise errors of every type
        cause = getattr(error, "strerror", None) or str(error).partition(" (")[0]
        raise BrokenImage(cause or type(error).__name__) from None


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
        width, height = image.size[:: -1 if _orientation(image) in (5, 6, 7, 8) else 1]
        return height, width, 1 if image.mode in _GREY_MODES else 3


def upright(path: str) -> tuple[Image.Image, str | None]:
    """The image in the file's own mode and size, and the file's format."""
    with _opened(path) as image:
        image.load()
        turn = _UPRIGHT.get(_orientation(image))
        return image.copy() if turn is None else image.transpose(turn), image.format


def peak(path: str) -> float | None:
    """The largest value of an image with more than 8 bits a channel; None for any other."""
    with _opened(path) as image:
        return float(_deep_values(path, image, 0).max()) if _is_deep(image) else None


def decode(path: str, shape: Sequence[int], white: float | None = None) -> bytes:
    """The image, stretched to ``(height, width, channels)``, with a byte for each value.

    Given ``white``, each value is a float32 instead: a deep image's own, and from 0 to ``white``
    for an image of 8 bits.
    """
    height, width, channels = shape
    with _opened(path) as opened:
        if _is_deep(opened) and white is not None:
            span = 65535 if white == 1 and opened.mode != "F" else 1  # to match floats up to 1
            values = _deep_values(path, opened, white * span)
            values /= span
            if values.shape[-1] > channels:
                values = values @ _LUMA[:, None]
            planes = (Image.fromarray(values[..., n]) for n in range(values.shape[-1]))
            fitted = [np.asarray(_fitted(plane, opened, width, height)) for plane in planes]
            return np.broadcast_to(np.stack(fitted, axis=-1), shape).tobytes()
        opened.draft(None, (2 * max(height, width),) * 2)  # JPEG can skip detail that will be lost
        if opened.format == "PNG" and "transparency" in opened.info:
            _scale_transparent_colour(opened)
        opened.load()
        image = _eight_bits(opened) if opened.mode[0] in "IF" else opened
        if image.has_transparency_data:
            below = Image.new("RGBA", image.size, BACKGROUND)
            image = Image.alpha_composite(below, image.convert("RGBA"))
        if image.mode != (mode := "L" if channels == 1 else "RGB"):
            image = image.convert(mode)
        image = _fitted(image, opened, width, height)
        if white is None:
            return image.tobytes()
        return (np.asarray(image, np.float32) * np.float32(white / 255)).tobytes()


def _orientation(image: ImageFile.ImageFile) -> int:
    """The EXIF orientation that is left to undo. Pillow turns a TIFF by itself."""
    try:
        return 1 if image.format == "TIFF" else int(image.getexif()[ExifTags.Base.Orientation])
    except Exception:  # there is none, or the EXIF is damaged: the pixels are no worse for that
        return 1


def _fitted(image: Image.Image, file: ImageFile.ImageFile, width: int, height: int) -> Image.Image:
    if (turn := _UPRIGHT.get(_orientation(file))) is not None:
        image = image.transpose(turn)
    if image.size == (width, height):
        return image
    return image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)


def _stored_mode(image: ImageFile.ImageFile) -> str:
    """How the file lays out a pixel, such as ``RGB;16B``. It is known only until loading."""
    args = image.tile[0].args if image.format in ("PNG", "TIFF") and image.tile else ""
    return str(args[0] if isinstance(args, tuple) else args)


def _is_deep(image: ImageFile.ImageFile) -> bool:
    if image.mode[0] in "IF":
        return True
    tags = getattr(image, "tag_v2", {})
    planes = tags.get(ExifTags.Base.PlanarConfiguration) == 2
    if planes and 16 in tags.get(ExifTags.Base.BitsPerSample, ()):
        if image.info["compression"] != "raw":
            return False  # libtiff gives the high bytes, and no way to the low
        raise BrokenImage("16-bit colour in separate planes, which Pillow misreads; interleave it")
    return bool(re.match("(RGB[AX]?|LA);16", _stored_mode(image)))


def _deep_values(path: str, image: ImageFile.ImageFile, white: float) -> Floats:
    """``(height, width, 1 or 3)``. What is transparent is white, and gaps get the image's mean."""
    if image.mode[0] in "IF":
        values: Floats = np.array(image, np.float32)[..., None]
    else:
        values = np.array(image, np.float32)
        values *= 256
        values += _low_bytes(path)
    if values.shape[-1] == 4:
        alpha = values[..., 3:] / 65535
        values = (values[..., :3] * alpha + white * (1 - alpha)).astype(np.float32)
    elif "transparency" in image.info:
        values[(values == image.info["transparency"]).all(axis=-1)] = white
    filler = float(getattr(image, "tag_v2", {}).get(_NO_DATA_TAG, "nan"))
    if (gaps := ~(abs(values) < 1e30) | (values == np.float64(filler))).all():
        raise BrokenImage("no pixel is a number")
    if gaps.any():
        values[gaps] = values.mean(where=~gaps, dtype=float)
    return values


def _low_bytes(path: str) -> NDArray[np.uint8]:
    """Of 16-bit colour Pillow keeps the high bytes. Told the other byte order, it keeps the low."""
    with _opened(path) as image:
        mode = _stored_mode(image)
        big = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
        other = "RGBA" if mode == "LA;16B" else mode[:-1] + ("L" if big else "B")
        tiles: list[Any] = image.tile
        image.tile = [
            tile._replace(args=other if isinstance(tile.args, str) else (other, *tile.args[1:]))
            for tile in tiles
        ]
        return np.asarray(image)[..., [1, 1, 1, 3] if mode == "LA;16B" else slice(None)]


def _scale_transparent_colour(image: ImageFile.ImageFile) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but not always the colour named as transparent."""
    stored, colour = _stored_mode(image), image.info["transparency"]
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
