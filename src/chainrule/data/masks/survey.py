"""What a set of masks holds: which values are classes, and how fine its detail is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ...arrays import Array
from .files import COLOUR, MaskFile, colours_of, resized

NEAR = 40  # in each channel: how far noise may take a value from its class's
FLAT = 12  # in each channel: how far neighbours may differ in an area of one class
LEAST_OBJECTS = 12
KEPT_DETAIL = 0.95  # the Dice of each class with itself, after shrinking and enlarging


def is_noisy(masks: Sequence[MaskFile]) -> bool:
    """Whether most values occur only along edges, as after JPEG or smooth resizing."""
    if any(mask.is_lossy for mask in masks):
        return True
    codes, counts, flat = _census(masks, 0)
    return bool(codes.max() >= 64 and np.count_nonzero(flat < counts / 20) > max(2, len(codes) / 2))


def numbers_objects(values: Sequence[Array]) -> bool:
    """Whether masks with these values number their objects, 1, 2, 3 and so on."""
    counts = [np.count_nonzero(each) for each in values]
    counting = np.mean([each.max() == count for each, count in zip(values, counts, strict=True)])
    many = max(counts) > LEAST_OBJECTS and len(set(counts)) > 2
    return bool(many and counting > 0.9 and np.median(counts) < 0.9 * max(counts))


def peaks(masks: Sequence[MaskFile]) -> list[int]:
    """The classes of noisy masks: the common values, far from each other, that fill areas."""
    codes, counts, flat = _census(masks, FLAT)
    colours, left, found = colours_of(codes), np.ones(len(codes), bool), list[int]()
    while flat[left].any():
        peak = np.flatnonzero(left)[flat[left].argmax()]
        near = left & (abs(colours - colours[peak]).max(axis=1) <= NEAR)
        if flat[near].sum() > max(counts[near].sum() / 5, counts.sum() / 1e5):
            found.append(peak)
        left &= ~near
    if len(found) == 1:  # thin lines fill no area
        distance = abs(colours - colours[found[0]]).max(axis=1)
        if (far := distance > 0.8 * max(distance.max(), 2 * NEAR)).any():
            found.append(np.flatnonzero(far)[counts[far].argmax()])
    return sorted(_rounded(int(codes[peak])) for peak in found)


def _rounded(code: int) -> int:
    """JPEG turns pure red into #fe0000."""
    red, green, blue = (0 if v <= 4 else 255 if v >= 251 else int(v) for v in _colour(code))
    if code >= 2 * COLOUR or 255 < code < COLOUR:
        return code
    return red if red == green == blue else COLOUR | red << 16 | green << 8 | blue


def _colour(code: int) -> Array:
    return colours_of(np.array(code))[:3]


def _census(masks: Iterable[MaskFile], tolerance: int) -> tuple[Array, Array, Array]:
    """The codes that occur, how often, and how often with neighbours that are alike."""
    keys = []
    for mask in masks:
        codes, step = np.pad(mask.codes, 1, "edge"), 1 + max(mask.codes.shape) // 512
        (height, width), steep = mask.codes.shape, False
        own = colours_of(mask.codes[::step, ::step])
        for top, left in ((0, 1), (2, 1), (1, 0), (1, 2)):
            beside = colours_of(codes[top : top + height : step, left : left + width : step])
            steep |= abs(beside - own).max(axis=-1) > tolerance
        keys.append(2 * mask.codes[::step, ::step].ravel() + np.ravel(steep))
    found, counts = np.unique(np.concatenate(keys), return_counts=True)
    codes, places = np.unique(found // 2, return_inverse=True)
    return codes, np.bincount(places, counts), np.bincount(places, counts * (found % 2 == 0))


def least_zoom(masks: Sequence[Array], fits: Callable[[float], bool]) -> float:
    """1, ½, ¼…: the smallest that ``fits``, and at which the masks keep their shapes."""
    zoom = 1.0
    while fits(zoom / 2) and _kept(masks, zoom / 2) >= KEPT_DETAIL:
        zoom /= 2
    return zoom


def _kept(masks: Sequence[Array], zoom: float) -> float:
    hits, both = np.zeros((2, 256))
    for mask in masks:
        again = resized(resized(mask, zoomed(mask.shape, zoom)), mask.shape)
        hits += np.bincount(mask[mask == again], minlength=256)
        both += sum(np.bincount(each.ravel(), minlength=256) for each in (mask, again))
    return float((2 * hits[both > 0] / both[both > 0]).min())


def zoomed(size: Sequence[int], zoom: float) -> tuple[int, int]:
    return max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))
