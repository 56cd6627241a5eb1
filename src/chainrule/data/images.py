"""Folders of images, a folder for each class."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from threading import Event

import numpy as np

from ..compiler import allowed_cores
from .reading import Array, DataError, counted, listed, visible

SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif",
    ".jp2", ".pbm", ".pgm", ".ppm", ".pnm",
)  # fmt: skip
MAX_SIDE = 4096
MAX_DEPTH = 32
_SURVEYED = 200
# Threads share Python's lock, which is most of the cost of a small image. Processes do not.
WORTH_PROCESSES = 3000


@dataclass(frozen=True)
class Images:
    """Image files below ``root``. Each one's label is the first folder in its path, if any."""

    root: Path
    files: list[str]
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.root)

    def __len__(self) -> int:
        return len(self.files)

    def path(self, row: int) -> str:
        return os.path.join(self.root, self.files[row])

    def labels(self) -> list[str]:
        """An empty label marks an image that is in no class's folder."""
        return [file.partition("/")[0] if "/" in file else "" for file in self.files]

    def checksums(self) -> Array:
        """A number for each file, which is the same for copies. Most differ by size alone."""
        sums = np.array([os.path.getsize(self.path(row)) for row in range(len(self))], np.int64)
        _, size, counts = np.unique(sums, return_inverse=True, return_counts=True)
        for row in np.flatnonzero(counts[size] > 1).tolist():
            with open(self.path(row), "rb", buffering=0) as file:
                sums[row] = hash(file.read())
        return sums

    def usual_shape(self, longest: int, enlarge: bool = False) -> tuple[int, int, int]:
        """The median size, cut down to ``longest`` pixels a side; in colour if any image is."""
        from .decoding import natural_shape, own_limit

        rows = np.unique(np.linspace(0, len(self) - 1, _SURVEYED).astype(int))
        with own_limit():
            shapes = np.array([natural_shape(self.path(row)) for row in rows])
        size = np.median(shapes[:, :2], axis=0)
        height, width = np.maximum(
            1, np.rint(size * min(np.inf if enlarge else 1, longest / size.max()))
        )
        return int(height), int(width), int(shapes[:, 2].max())

    def pixels(self, shape: Sequence[int]) -> Array:
        """Every image at ``(height, width, channels)``, as bytes, decoded on all cores."""
        from concurrent.futures import ThreadPoolExecutor, as_completed

        from .decoding import decode, own_limit

        if max(shape) > MAX_SIDE:
            raise DataError(f"{self.name}: a network's images are at most {MAX_SIDE} pixels a side")
        result, cores = np.empty((len(self), *shape), np.uint8), allowed_cores()
        flat = result.reshape(len(self), -1)
        in_processes = cores > 1 and len(self) >= WORTH_PROCESSES and bool(sys.executable)
        stopped = Event()

        def fill(rows: range) -> None:
            done = self._decode_apart(rows, result, stopped) if in_processes else 0
            for row in rows[done:]:  # where a worker gave up, this raises the reason
                if not stopped.is_set():
                    flat[row] = np.frombuffer(decode(self.path(row), shape), np.uint8)

        size = -(-len(self) // cores) if in_processes else 16
        pieces = [range(len(self))[start : start + size] for start in range(0, len(self), size)]
        with own_limit(), ThreadPoolExecutor(cores) as pool:
            try:
                for piece in as_completed([pool.submit(fill, rows) for rows in pieces]):
                    piece.result()
            finally:  # so that a broken file or Ctrl-C does not wait for the rest
                stopped.set()
        return result

    def _decode_apart(self, rows: range, result: Array, stopped: Event) -> int:
        """Have another process fill these rows, and return how many of them it did."""
        from subprocess import DEVNULL, PIPE, Popen

        from . import decoding

        command, done = [sys.executable, "-P", decoding.__file__], 0
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as worker:
            assert worker.stdin and isinstance(worker.stdout, BufferedReader)
            worker.stdin.write(json.dumps([list(map(self.path, rows)), result.shape[1:]]).encode())
            worker.stdin.close()
            for row in rows:
                if stopped.is_set() or worker.stdout.readinto(result[row].data) < result[row].size:
                    break
                done += 1
            worker.kill()
        return done


def is_image_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def find_images(root: Path) -> Images:
    found = list(_walk(str(root), "", (os.path.realpath(root),)))
    files = [name for name in found if is_image_file(name)]
    others = [name for name in found if not is_image_file(name) and "/" in name]
    if not files:
        seen = f" (only {listed(found, 3)})" if found else ""
        raise DataError(f"{root}: the folder holds no images, IDX files or arrays{seen}")
    note = f"passed over {counted(len(others), 'file')} of no image type: {listed(others, 3)}"
    return Images(root, files, [note] if others else [])


def _walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[str]:
    if len(above) > MAX_DEPTH:
        raise DataError(f"{folder}: folders are nested more than {MAX_DEPTH} deep")
    for entry in visible(folder):
        if not entry.is_dir():
            if entry.name.lower() not in ("thumbs.db", "desktop.ini"):
                yield prefix + entry.name
        elif (real := os.path.realpath(entry.path)) not in above:  # a link may lead back up
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
