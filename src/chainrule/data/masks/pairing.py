"""Which file is the mask of which image."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from ..images import Images, find_images
from ..parts import shared_ending
from ..reading import DataError, Reading
from ..wording import counted, listed

_MASK_WORDS = re.compile(r"masks?|labels?|lbl|seg(mentations?)?|gt|ann(otations?)?|truth|trimaps?")
_IMAGE_WORDS = re.compile(r"images?|imgs?|im|raw|orig(inal)?|input")
_Key: TypeAlias = tuple[str, ...]


def without_masks(images: Images) -> Images:
    """The masks may lie among the images."""
    masks = set(map(os.path.abspath, _mask_files(images)))
    files = [f for n, f in enumerate(images.files) if os.path.abspath(images.path(n)) not in masks]
    if not files:
        raise DataError(f"{images.name}: it holds the masks, and no other images")
    return images if len(files) == len(images) else replace(images, files=files)


def masks_of(images: Images) -> list[str]:
    """The path of each image's mask, or ``""``.

    Names agree but for the extension, words such as ``mask``, or an ending that all of them have.
    Where several do, the folders decide.
    """
    paths, masks = list(map(images.path, range(len(images)))), _mask_files(images)
    ways: list[Callable[[Sequence[str]], list[_Key]]] = [_stems, _plain_words, _without_ending]
    keys = max(ways, key=lambda way: len(set(way(paths)) & set(way(masks))))
    by_key, claims = defaultdict(list), defaultdict(list)
    for mask, key in zip(masks, keys(masks), strict=True):
        by_key[key].append(mask)
    for path, key in zip(paths, keys(paths), strict=True):
        if key in by_key:
            claims[_nearest(path, by_key[key], "mask")].append(path)
    found = {_nearest(mask, rivals, "image"): mask for mask, rivals in claims.items()}
    folders = set(map(os.path.dirname, claims))
    if spare := [m for m in masks if m not in claims and os.path.dirname(m) in folders]:
        names = listed(map(os.path.basename, spare), 3)
        images.notes.append(f"passed over {counted(len(spare), 'mask')} with no image: {names}")
    return [found.get(path, "") for path in paths]


def _mask_files(images: Images) -> list[str]:
    """Of a folder that holds the images too, those whose name or folder calls them masks."""
    folder = Path(images.reading.masks or "").expanduser()
    files = find_images(folder, Reading(), []).files
    if Path(images.path(0)).resolve().is_relative_to(folder.resolve()) and (
        images.root.resolve().is_relative_to(folder.resolve())
    ):
        files = [file for file in files if any(map(_MASK_WORDS.fullmatch, _words(file)))]
    return [os.path.join(folder, file) for file in files]


def _nearest(path: str, others: list[str], noun: str) -> str:
    """The one whose folders agree furthest with those of ``path``."""
    shared = {o: shared_ending(_folders(path), _folders(o)) for o in others}
    best, *rivals = (other for other in others if shared[other] == max(shared.values()))
    if rivals:
        raise DataError(f"{path}: its {noun} could be {best} or {rivals[0]}")
    return best


def _folders(path: str) -> list[_Key]:
    """Without those that only say "images" or "masks"."""
    return [key for step in Path(os.path.abspath(path)).parts[:-1] if (key := _plain(step))]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())


def _plain(text: str) -> _Key:
    return tuple(
        w for w in _words(text) if not (_MASK_WORDS.fullmatch(w) or _IMAGE_WORDS.fullmatch(w))
    )


def _stems(paths: Sequence[str]) -> list[_Key]:
    return [(Path(path).stem,) for path in paths]


def _plain_words(paths: Sequence[str]) -> list[_Key]:
    return [_plain(re.sub(r"(?i)\.(jpe?g|png|tiff?)$", "", Path(path).stem)) for path in paths]


def _without_ending(paths: Sequence[str]) -> list[_Key]:
    keys = _plain_words(paths)
    shared = shared_ending(*keys) if len(set(keys)) > 1 else 0
    return [key[: len(key) - shared] for key in keys]
