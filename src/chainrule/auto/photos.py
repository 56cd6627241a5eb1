"""A user's own image file, as pages show it: upright, in its proportions, and without its EXIF."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO

import numpy as np

from ..arrays import Array

SMALL = 64  # pixels a side, up to which an image is shown pixel by pixel, and not as a photo


def photo(path: str, longest: int) -> Array | None:
    """RGB bytes, at most ``longest`` pixels a side. None if it is broken, or has over 8 bits."""
    from ..data.decoding import BrokenImage, decode, natural_shape, own_limit, peak

    try:
        with own_limit():
            if peak(path) is not None:
                return None
            size = np.array(natural_shape(path)[:2])
            shape = (*np.ceil(size * min(1, longest / size.max())).astype(int).tolist(), 3)
            return np.frombuffer(decode(path, shape), np.uint8).reshape(shape)
    except BrokenImage:
        return None


def stretched(heat: Array, size: Sequence[int]) -> Array:
    """A coarse map, smoothly enlarged to ``(height, width)``."""
    from PIL import Image

    image = Image.fromarray(heat.astype(np.float32))
    return np.asarray(image.resize((size[1], size[0]), Image.Resampling.BILINEAR))


def data_address(pixels: Array, form: str = "JPEG") -> str:
    """For the ``src`` of an ``img``. ``pixels`` are bytes."""
    from PIL import Image

    Image.fromarray(pixels).save(file := BytesIO(), form, quality=90)
    return f"data:image/{form.lower()};base64,{b64encode(file.getvalue()).decode()}"
