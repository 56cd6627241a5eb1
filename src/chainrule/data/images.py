"""Image files: in a folder for each class, or named by a table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..arrays import Array
from ..runtime.resources import allowed_cores
from .reading import DataError, Reading, pass_over, visible
from .tables import Table
from .wording import counted, listed

SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif",
    ".jp2", ".pbm", ".pgm", ".ppm", ".pnm",
)  # fmt: skip
MAX_SIDE = 4096
MAX_DEPTH = 32
_SAMPLED = 200
_PER_TASK = 16  # images
T = TypeVar("T")


@dataclass(frozen=True)
class Images:
    """Image files below ``root``. Each one's label is the first folder in its path, if any.

    Or else they are the rows of a ``table``, which has the labels, and their names in ``column``.
    ``pixels`` leaves a broken file's row blank, and adds that row to ``bad``.
    """

    root: Path
    files: list[str]
    notes: list[str] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    table: Table | None = None
    column: str | None = None
    bad: set[int] = field(default_factory=set, init=False)

    @property
    def name(self) -> str:
        return str(self.root) if self.table is None else self.table.name

    def __len__(self) -> int:
        return len(self.files)

    def path(self, row: int) -> str:
        return os.path.join(self.root, self.files[row])

    def labels(self) -> list[str]:
        """An empty label marks an image that is in no class's folder."""
        return [file.partition("/")[0] if "/" in file else "" for file in self.files]

    def usual_shape(self, longest: int, enlarge: bool = False) -> tuple[int, int, int]:
        """The median size, cut down to ``longest`` pixels a side; in colour if any image is."""
        from .decoding import natural_shape

        shapes = np.array(self._measure_some(natural_shape) or [(1, 1, 1)])
        size = np.median(shapes[:, :2], axis=0)
        height, width = np.maximum(
            1, np.rint(size * min(np.inf if enlarge else 1, longest / size.max()))
        )
        return int(height), int(width), int(shapes[:, 2].max())

    def peak(self) -> float | None:
        """The largest value among images of more than 8 bits, or None if there are none."""
        from .decoding import peak

        return max((found for found in self._measure_some(peak) if found is not None), default=None)

    def _measure_some(self, measure: Callable[[str], T]) -> list[T]:
        """``measure`` of an even spread of the files, without the broken ones."""
        from .decoding import BrokenImage, own_limit

        found = []
        with own_limit():
            for row in np.unique(np.linspace(0, len(self) - 1, _SAMPLED).astype(int)):
                with suppress(BrokenImage):
                    found.append(measure(self.path(row)))
        return found

    def pixels(self, shape: Sequence[int], white: float | None = None) -> Array:
        """Every image at ``(height, width, channels)``, decoded on all cores.

        As bytes or, given the ``white`` of any 8-bit files, as floats in the files' own units.
        """
        from .decoding import decode

        if max(shape) > MAX_SIDE:
            raise DataError(f"{self.name}: a network's images are at most {MAX_SIDE} pixels a side")
        result = np.zeros((len(self), *shape), np.uint8 if white is None else np.float32)
        flat = result.reshape(len(self), -1)

        def fill(row: int) -> None:
            flat[row] = np.frombuffer(decode(self.path(row), shape, white), flat.dtype)

        self.each(fill)
        return result

    def each(self, work: Callable[[int], T]) -> list[T | None]:
        """``work`` on every row, on all cores. None where a file is broken."""
        from .decoding import BrokenImage, own_limit

        results: list[T | None] = [None] * len(self)
        causes = {}

        def task(start: int) -> None:
            for row in range(start, min(start + _PER_TASK, len(self))):
                try:
                    results[row] = work(row)
                except BrokenImage as error:
                    causes[row] = str(error)

        # Pillow decodes without Python's lock. On Ctrl-C, ``map`` cancels the tasks that wait.
        with own_limit(), ThreadPoolExecutor(allowed_cores()) as pool:
            list(pool.map(task, range(0, len(self), _PER_TASK)))
        self.mark_bad(causes)
        return results

    def mark_bad(self, causes: dict[int, str]) -> None:
        if named := [f"{self.files[row]} ({causes[row]})" for row in sorted({*causes} - self.bad)]:
            self.notes.append(pass_over(self.name, "image", named, len(self), self.reading))
            self.bad.update(causes)


def is_image_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def find_images(root: Path, reading: Reading, notes: list[str]) -> Images:
    found = list(_walk(str(root), "", (os.path.realpath(root),)))
    files = [name for name in found if is_image_file(name)]
    others = [name for name in found if not is_image_file(name) and "/" in name]
    if not files:
        seen = f" (only {listed(found, 3)})" if found else ""
        raise DataError(f"{root}: the folder holds no images, IDX files or arrays{seen}")
    note = f"passed over {counted(len(others), 'file')} of no image type: {listed(others, 3)}"
    return Images(root, files, [*notes, note] if others else [*notes], reading)


def _walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[str]:
    if len(above) > MAX_DEPTH:
        raise DataError(f"{folder}: folders are nested more than {MAX_DEPTH} deep")
    for entry in visible(folder):
        if not entry.is_dir():
            if entry.name.lower() not in ("thumbs.db", "desktop.ini"):
                yield prefix + entry.name
        elif (real := os.path.realpath(entry.path)) not in above:  # a link may lead back up
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
