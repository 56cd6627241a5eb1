"""How a folder is laid out: in parts, in classes, or as array files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from .arrays import Arrays, is_array_file, read_arrays
from .images import MAX_DEPTH, Images, find_images, is_image_file
from .named_images import named_images
from .parts import is_plain, part_named, words
from .reading import DataError, Reading, visible
from .tables import read_table
from .wording import listed

Reader: TypeAlias = Callable[[], Images | Arrays]
LABELS = "_classes.csv"  # as Roboflow exports them


def read_folder(path: Path, reading: Reading) -> Mapping[str, Reader]:
    """A reader for each part."""
    path = _unwrapped(path)
    folders, files = _entries(path)
    if parts := _part_folders(path, folders):
        spare = [name for name in folders if name not in parts.values()]
        notes = [f"passed over the folders beside it: {listed(spare)}"] if spare else []
        return {
            part: partial(_only_part, path / name, reading, notes if part == "train" else [])
            for part, name in parts.items()
        }
    if LABELS in files:
        return {"train": partial(_listed, path / LABELS, reading)}
    arrays = [path / name for name in files if is_array_file(name)]
    if arrays and not any(map(is_image_file, files)) and (len(arrays) > 1 or not folders):
        return read_arrays(str(path), arrays, reading)
    inner = {tuple(_entries(path / name)[0]) for name in folders}
    shared = list(inner.pop()) if len(inner) == 1 and len(folders) > 1 else []
    if shared and (parts := _part_folders(path / folders[0], shared)):  # cats/train, cats/test
        return {part: partial(_in_classes, path, name, reading) for part, name in parts.items()}
    notes = [
        f"the classes are {listed(folders, 4)}, though each holds {listed(shared, 4)}; if they "
        "are parts of the data, name them train and test"
    ] * (len(shared) > 1)
    return {"train": partial(find_images, path, reading, notes)}


def _entries(path: Path) -> tuple[list[str], list[str]]:
    """The names of its folders, and of its files."""
    entries = visible(path)
    return [e.name for e in entries if e.is_dir()], [e.name for e in entries if not e.is_dir()]


def _is_labelled(path: Path) -> bool:
    folders, files = _entries(path)
    return bool(folders) or LABELS in files or any(map(is_array_file, files))


def _unwrapped(path: Path) -> Path:
    """Below the lone folders that unpacking adds on top. A lone folder of images is a class."""
    for _ in range(MAX_DEPTH):
        folders, files = _entries(path)
        if (
            len(folders) != 1
            or any(map(is_image_file, files))
            or sum(map(is_array_file, files)) > 1
        ):
            break
        (name,) = folders
        in_part = part_named(path.name) or "pred" in words(path.name)
        no_class = in_part and name.lower() in (path.name.lower(), "images", "unknown")
        if not (no_class or _is_labelled(path / name)):
            break
        path /= name
    return path


def _part_folders(path: Path, folders: list[str]) -> dict[str, str]:
    """The folder of each part; nothing if the folders are classes, as are bus, car and train."""
    named: dict[str, list[str]] = {}
    for name in folders:
        if part := part_named(name):
            named.setdefault(part, []).append(name)
    others = [name for name in folders if not part_named(name)]
    train = named.get("train", [])
    if not train:
        divided = len(named) > 1 and not others and any(_is_labelled(path / n) for n in folders)
    elif not any(_is_labelled(path / name) for name in train):
        divided = len(named) > 1 and (
            not others or all(is_plain(name) for names in named.values() for name in names)
        )
    else:  # classes would all be as deep as it is, and hold folders of their own
        classes = _entries(_unwrapped(path / train[0]))[0]
        divided = len(named) > 1 or (
            len(classes) > 1
            and len(others) < 3
            and all(_entries(_unwrapped(path / name))[0] in ([], classes) for name in others)
        )
    return {part: _one_of(path, part, names) for part, names in named.items()} if divided else {}


def _one_of(path: Path, part: str, names: list[str]) -> str:
    labelled = [name for name in names if _is_labelled(_unwrapped(path / name))]
    likely = [name for name in labelled if is_plain(name)] or labelled or names[:1]
    if len(likely) > 1:
        raise DataError(
            f"{path}: each of {listed(likely)} could be the {part} part; name just one {part}"
        )
    return likely[0]


def _only_part(path: Path, reading: Reading, notes: list[str]) -> Images | Arrays:
    parts = read_folder(path, reading)
    if len(parts) > 1:
        raise DataError(f"{path}: one part of the data is itself divided into {listed(parts)}")
    dataset = next(iter(parts.values()))()
    dataset.notes.extend(notes)
    return dataset


def _listed(path: Path, reading: Reading) -> Images:
    if (images := named_images(read_table(path, reading))) is None:
        raise DataError(f"{path}: it names none of the images beside it")
    return images


def _in_classes(path: Path, part: str, reading: Reading) -> Images:
    found = find_images(path, reading, [])
    if not (files := [file for file in found.files if file.split("/")[1:2] == [part]]):
        raise DataError(f"{path}: the classes' {part} folders hold no images")
    return replace(found, files=files)
