"""From whatever a user names to the table, images or arrays in it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .arrays import SAMPLE, Arrays, is_array_file, read_arrays
from .folders import read_folder
from .images import Images, is_image_file
from .masks.pairing import without_masks
from .named_images import named_images
from .reading import Reading
from .tables import Table, read_table
from .wording import Say

Dataset: TypeAlias = Table | Images | Arrays
Data: TypeAlias = Any  # a path, a DataFrame, an array, a pair (x, y) of them, or a Dataset

SAMPLE_NAME = "fashion-sample"  # stands for the images that come with the package


def read_parts(data: Data, reading: Reading | None = None) -> Mapping[str, Callable[[], Dataset]]:
    """A reader for each part that the data comes in: ``"train"``, ``"test"``, ``"validation"``.

    Data that is not divided is all ``"train"``.
    """
    reading = reading or Reading()
    if isinstance(data, Table | Images | Arrays):
        return {"train": lambda: data}
    if isinstance(data, np.ndarray | list) or (isinstance(data, tuple) and len(data) == 2):
        x, *y = map(np.asarray, data if isinstance(data, tuple) else (data,))
        return {"train": lambda: Arrays("the array", x, y[0] if y else None, reading=reading)}
    if not isinstance(data, str | os.PathLike):
        if not hasattr(data, "columns"):
            raise TypeError(
                f"data must be a path, a DataFrame, an array or (x, y), not {type(data).__name__}"
            )
        return {"train": partial(read_table, data, reading)}
    path = Path(data).expanduser()
    if not path.exists():
        if str(path) == SAMPLE_NAME:
            return read_arrays(SAMPLE_NAME, [SAMPLE], reading)
        raise FileNotFoundError(f"{path}: there is no such file or folder")
    if path.is_dir():
        return read_folder(path, reading)
    if is_array_file(path.name):
        return read_arrays(str(path), [path], reading)
    if is_image_file(path.name):
        return {"train": lambda: Images(path.parent, [path.name], [], reading)}
    return {"train": partial(read_table, path, reading)}


def read(data: Data, reading: Reading | None = None) -> Dataset:
    """The data to predict or score: of data that comes in parts, the test part."""
    parts = read_parts(data, reading)
    part = next(part for part in ("test", "validation", "train") if part in parts)
    dataset = parts[part]()
    if len(parts) > 1:
        dataset.notes.append(f"using the {part} part of {data}")
    return dataset


def with_images(dataset: Dataset, spared: Collection[str] = ()) -> Dataset:
    """The images that a table names, if it does, and without any masks that lie among them."""
    if isinstance(dataset, Table):
        dataset = named_images(dataset, spared) or dataset
    if isinstance(dataset, Images) and dataset.reading.masks and dataset.table is None:
        return without_masks(dataset)
    return dataset


def table_of(dataset: Dataset) -> Table | None:
    """The data itself, or the table that names its images."""
    return dataset if isinstance(dataset, Table) else getattr(dataset, "table", None)


def tell_notes(dataset: Dataset, say: Say) -> None:
    """Say each note once, and forget it."""
    for note in dict.fromkeys(dataset.notes):
        say(f"Note: {dataset.name}: {note}")
    dataset.notes.clear()
