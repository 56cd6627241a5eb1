"""From whatever a user names to the table, images or arrays in it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .arrays import SAMPLE, Arrays, is_array_file, read_arrays
from .images import Images, find_images, is_image_file
from .reading import DataError, Reading, listed, visible
from .tables import Table, read_table

Source: TypeAlias = Table | Images | Arrays
Data: TypeAlias = Any  # a path, a DataFrame, an array, a pair (x, y) of them, or a Source

SAMPLE_NAME = "fashion-sample"  # stands for the images that come with the package
_FOLDERS = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "validation", "valid": "validation", "validation": "validation",
}  # fmt: skip


def read_parts(data: Data, reading: Reading | None = None) -> Mapping[str, Callable[[], Source]]:
    """A reader for each part that the data comes in: ``"train"``, ``"test"``, ``"validation"``.

    Data that is not divided is all ``"train"``.
    """
    reading = reading or Reading()
    if isinstance(data, Table | Images | Arrays):
        return {"train": lambda: data}
    if isinstance(data, np.ndarray | list) or (isinstance(data, tuple) and len(data) == 2):
        arrays = data if isinstance(data, tuple) else (data,)
        return {"train": lambda: Arrays("the array", *map(np.asarray, arrays))}  # type: ignore[arg-type]
    if not isinstance(data, str | os.PathLike):
        if not hasattr(data, "columns"):
            raise TypeError(
                f"data must be a path, a DataFrame, an array or (x, y), not {type(data).__name__}"
            )
        return {"train": partial(read_table, data, reading)}
    path = Path(data).expanduser()
    if not path.exists():
        if str(path) == SAMPLE_NAME:
            return read_arrays(SAMPLE_NAME, [SAMPLE])
        raise FileNotFoundError(f"{path}: there is no such file or folder")
    if path.is_dir():
        return _folder(path)
    if is_array_file(path.name):
        return read_arrays(str(path), [path])
    if is_image_file(path.name):
        return {"train": lambda: Images(path.parent, [path.name])}
    return {"train": partial(read_table, path, reading)}


def read(data: Data, reading: Reading | None = None) -> Source:
    """The data to predict or score: of data that comes in parts, the test part."""
    parts = read_parts(data, reading)
    part = next(part for part in ("test", "validation", "train") if part in parts)
    source = parts[part]()
    if len(parts) > 1:
        source.notes.append(f"using the {part} part of {data}")
    return source


def _folder(path: Path) -> Mapping[str, Callable[[], Source]]:
    entries = visible(path)
    folders = [entry.name for entry in entries if entry.is_dir()]
    files = [entry.name for entry in entries if not entry.is_dir()]
    parts = {_FOLDERS[name.lower()]: name for name in folders if name.lower() in _FOLDERS}
    if "train" in parts and len(parts) > 1:
        return {part: _only_part(path / name) for part, name in parts.items()}
    arrays = [path / name for name in files if is_array_file(name)]
    if arrays and not any(map(is_image_file, files)) and (len(arrays) > 1 or not folders):
        return read_arrays(str(path), arrays)
    if len(folders) == 1 and not any(map(is_image_file, files)):
        inner = visible(path / folders[0])  # an unpacked archive often adds a folder on top
        if any(entry.is_dir() or is_array_file(entry.name) for entry in inner):
            return _folder(path / folders[0])
    return {"train": partial(find_images, path)}


def _only_part(path: Path) -> Callable[[], Source]:
    parts = _folder(path)
    if len(parts) > 1:
        raise DataError(f"{path}: one part of the data is itself divided into {listed(parts)}")
    return next(iter(parts.values()))
