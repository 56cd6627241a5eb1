"""Compiled code on disk, so that only the first process to need a program waits for it.

What is read from here is run, so the folder is used only if no other user can write to it. Any
failure is a miss: the code is then compiled as if there were no cache.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import platformdirs
from msgspec import msgpack

from ..compiler.executable import Binary
from ..compiler.jit import LLVM_VERSION

CACHE_VARIABLE = "CHAINRULE_CACHE"
MAX_BYTES = 256 << 20  # past this, the entries that were used longest ago are deleted
SUFFIX = ".chainrule-code"  # nothing else in the folder is ever touched


def cached(key: object, build: Callable[[], Binary]) -> Binary:
    """``repr(key)`` must name all that ``build`` depends on, apart from the compiler itself."""
    if not (folder := _folder()):
        return build()
    name = hashlib.sha256(repr((_compiler_version(), key)).encode()).hexdigest()
    path = folder / (name + SUFFIX)
    if binary := _read(path):
        return binary
    binary = build()
    with suppress(OSError):
        _write(path, binary)
        _prune(folder)
    return binary


def _folder() -> Path | None:
    with suppress(OSError, RuntimeError, KeyError):  # the last two if there is no home folder
        chosen = os.environ.get(CACHE_VARIABLE)
        if chosen != "":
            folder = Path(chosen or platformdirs.user_cache_dir("chainrule", appauthor=False))
            folder.mkdir(0o700, parents=True, exist_ok=True)
            return folder if _is_private(folder.stat()) else None
    return None


def _is_private(status: os.stat_result) -> bool:
    """Windows has no such modes, and keeps the user's cache folder private by itself."""
    if not hasattr(os, "geteuid"):
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _checksum(path: Path, data: bytes) -> bytes:
    """It covers the name too, so that no entry can pass for another."""
    return hashlib.sha256(path.name.encode() + data).digest()


def _read(path: Path) -> Binary | None:
    with suppress(OSError):
        with open(path, "rb") as file:
            private, checksum = _is_private(os.fstat(file.fileno())), file.read(32)
            data = file.read()
        if private and checksum == _checksum(path, data):
            with suppress(OSError):
                os.utime(path)
            return msgpack.decode(data, type=Binary)
    return None


def _write(path: Path, binary: Binary) -> None:
    """An entry appears whole or not at all. A draft that is left behind is pruned in its turn."""
    data = msgpack.encode(binary)
    with tempfile.NamedTemporaryFile(suffix=SUFFIX, dir=path.parent, delete=False) as draft:
        draft.write(_checksum(path, data) + data)
    os.replace(draft.name, path)


def _prune(folder: Path) -> None:
    entries = [(entry.stat(), entry) for entry in os.scandir(folder) if entry.name.endswith(SUFFIX)]
    total = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            os.remove(entry)


@cache
def _compiler_version() -> str:
    """A digest of the source, which changes even where a version number does not."""
    root, digest = Path(str(files("chainrule"))), hashlib.sha256(repr(LLVM_VERSION).encode())
    for path in sorted([*root.glob("compiler/**/*.py"), *root.glob("equations/*.py")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()
