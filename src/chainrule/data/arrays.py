"""IDX, npy and npz files. Nothing is ever unpickled."""

from __future__ import annotations

import gzip
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from ..arrays import Array
from .parts import part_named, words
from .reading import LARGE, MOST_PACKED, DataError, Reading, pass_over, unpacking_limit
from .wording import listed

SAMPLE = Path(__file__).parent / "fashion" / "sample.npz"
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_ARRAY_FILE = re.compile(r"(idx\d?|ubyte)(\.gz)?$|\.np[yz]$", re.IGNORECASE)
_DEFLATE_RATIO = 1040  # gzip cannot pack tighter than this
_PIECE = 1 << 20

_ROLES = {
    "x": {"x", "images", "image", "data", "features", "inputs"},
    "y": {"y", "labels", "label", "target", "targets"},
}


@dataclass(frozen=True)
class Arrays:
    """Samples that are numbers already, and their targets if there are any.

    The rows in ``bad`` held a NaN or an infinity. A sound sample stands in for each.
    """

    name: str
    x: Array
    y: Array | None = None
    notes: list[str] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    bad: set[int] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        if self.x.dtype.kind not in "biuf":
            raise DataError(f"{self.name}: the samples must be real numbers, not {self.x.dtype}")
        if not self.x.ndim or not self.x.size:
            raise DataError(f"{self.name}: there are no samples")
        if self.y is not None and self.y.shape[:1] != self.x.shape[:1]:
            raise DataError(
                f"{self.name}: there are {len(self.x):,} samples but the targets have shape "
                f"{self.y.shape}"
            )
        if self.x.dtype.kind == "f" and not np.isfinite([self.x.min(), self.x.max()]).all():
            sound = np.isfinite(self.x).reshape(len(self), -1).all(axis=1)
            rows = np.flatnonzero(~sound).tolist()
            named = [f"sample {row} (a NaN or an infinity)" for row in rows]
            self.notes.append(pass_over(self.name, "sample", named, len(self), self.reading))
            self.bad.update(rows)
            stand_ins = np.where(sound, np.arange(len(self)), sound.argmax())
            object.__setattr__(self, "x", self.x[stand_ins])

    def __len__(self) -> int:
        return len(self.x)


def is_array_file(name: str) -> bool:
    return bool(_ARRAY_FILE.search(name))


def fashion_sample() -> tuple[Array, Array, Array, Array]:
    """``x_train, y_train, x_test, y_test``: 4,000 and 1,000 Fashion-MNIST images, as bytes.

    Zalando Research made them, and gave them the MIT licence.
    """
    with np.load(SAMPLE) as stored:
        return stored["x_train"], stored["y_train"], stored["x_test"], stored["y_test"]


def read_arrays(
    name: str, files: Sequence[Path], reading: Reading
) -> dict[str, Callable[[], Arrays]]:
    """A reader for each part (train, test or validation) that the arrays' names tell of."""
    loaders: dict[str, Callable[[], Array]] = {}
    for file in files:
        if file.suffix.lower() == ".npz":
            with _archive(file) as archive:
                prefix = f"{file.name}/" if len(files) > 1 else ""
                loaders |= {prefix + key: partial(_member, file, key) for key in archive}
        else:
            loaders[file.name] = partial(_npy if file.suffix.lower() == ".npy" else read_idx, file)
    if len(loaders) == 1:
        (only,) = loaders.values()
        return {"train": lambda: Arrays(name, only(), reading=reading)}
    parts: dict[str, dict[str, str]] = {}
    for key in loaders:
        unnamed = {"arr_0": "x", "arr_1": "y"}.get(key, key)  # as np.savez(file, x, y) leaves them
        said = {*words(unnamed), *re.findall("^[xy](?=train|test|val)", unnamed.lower())}
        role = next((role for role in "yx" if said & _ROLES[role]), None)
        if role and not said & {"names", "name"}:
            part = part_named(unnamed.rpartition("/")[2]) or part_named(unnamed) or "train"
            taken = parts.setdefault(part, {}).setdefault(role, key)
            if taken not in (key, key.removesuffix(".gz")):
                raise DataError(f"{name}: both {taken} and {key} could be the {part} part's {role}")
    if not parts or any("x" not in roles for roles in parts.values()):
        raise DataError(
            f"{name}: cannot tell samples from targets among {listed(loaders)}; name them x and y, "
            "or x_train, y_train, x_test and y_test"
        )

    def pair(roles: dict[str, str]) -> Arrays:
        x, y = loaders[roles["x"]](), loaders[roles["y"]]() if "y" in roles else None
        return Arrays(name, x, y, reading=reading)

    return {part: partial(pair, roles) for part, roles in parts.items()}


def read_idx(path: Path) -> Array:
    """The array in an IDX file, gzipped or not."""
    with _reading(path), open(path, "rb") as raw:
        packed = raw.peek(2)[:2] == b"\x1f\x8b"
        stream = gzip.GzipFile(fileobj=raw) if packed else raw
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in IDX_TYPES or not magic[3]:
            raise ValueError("this is not an IDX file" if magic else "the file is empty")
        sizes, dtype = stream.read(4 * magic[3]), np.dtype(IDX_TYPES[magic[2]])
        if len(sizes) < 4 * magic[3]:
            raise EOFError
        shape = np.frombuffer(sizes, ">u4").tolist()
        length = math.prod(shape) * dtype.itemsize
        if length > path.stat().st_size * (_DEFLATE_RATIO if packed else 1):
            raise EOFError
        _check_packing(length, path)
        content = np.empty(length, np.uint8)
        for start in range(0, length, _PIECE):  # in pieces, or gzip would hold a second copy
            piece = content[start : start + _PIECE].data
            if stream.readinto(piece) < len(piece):
                raise EOFError
        if stream.read(1):
            raise ValueError(f"the file is longer than its header's shape {tuple(shape)}")
    return content.view(dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)


def _npy(path: Path) -> Array:
    with _reading(path):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def _member(path: Path, key: str) -> Array:
    with _archive(path) as archive:
        stored = archive[key]
        if not isinstance(stored, np.ndarray):
            raise ValueError(f"{key} in it is not an array that NumPy saved")
        return stored


@contextmanager
def _archive(path: Path) -> Iterator[Mapping[str, Array]]:
    with _reading(path), open(path, "rb") as file:
        with ZipFile(file) as archive:
            members = archive.infolist()
        if any(member.flag_bits & 1 for member in members):
            raise ValueError("the archive is encrypted; unpack it with its password")
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
            raise ValueError("it is compressed by a method that NumPy does not use; unpack it")
        _check_packing(sum(member.file_size for member in members), path)
        yield np.lib.npyio.NpzFile(file, allow_pickle=False)


def _check_packing(unpacked: int, path: Path) -> None:
    if unpacked > unpacking_limit(path):
        raise ValueError(
            f"it unpacks to {unpacked:,} bytes; past {LARGE:,}, the limit is {MOST_PACKED} times "
            "the file's size. If it is sound, unpack it and give the folder"
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise DataError(f"{path}: the file is truncated") from None
    except ValueError as error:
        cause = str(error).partition("\n")[0][:200]
        if re.search("object arrays|python objects", cause.lower()):
            cause = "it holds pickled Python objects, which are never loaded; save plain numbers"
        elif "mmap length" in cause or "EOF" in cause:
            cause = "the file is empty or truncated"
        elif "magic string" in cause:
            cause = "this is not an array that NumPy saved"
        raise DataError(f"{path}: {cause}") from None
    except Exception as error:  # a damaged header raises errors of every type as NumPy parses it
        cause = getattr(error, "strerror", None) or "the file is damaged or truncated"
        raise DataError(f"{path}: {cause}") from None
