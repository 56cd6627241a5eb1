"""Writing a file so that it is always either the old one or the new one."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


def atomic_write(path: FilePath, *data: bytes | memoryview) -> None:
    """A link is written through, and a file that is replaced keeps its permissions."""
    if _is_stream(path):
        with open(path, "wb") as stream:
            stream.writelines(data)
        return
    with _draft(path) as (draft, target):
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft.name)
        draft.writelines(data)
        draft.flush()
        os.fsync(draft.fileno())
        draft.close()
        os.replace(draft.name, target)


def check_writable(path: FilePath) -> None:
    """Raise now what ``atomic_write`` would raise later. It changes nothing."""
    if not _is_stream(path):
        with _draft(path):
            pass


def _is_stream(path: FilePath) -> bool:
    """A pipe or a device is to be written to, never replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@contextmanager
def _draft(path: FilePath) -> Iterator[tuple[BinaryIO, str]]:
    """A new file in the folder of ``path``, and the real name that it is to take."""
    target = os.path.realpath(path)
    name = os.path.join(os.path.dirname(target), f".chainrule-{os.urandom(6).hex()}.part")
    try:
        if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        with suppress(FileNotFoundError):  # a read-only file, or an impossible name, fails here
            os.close(os.open(target, os.O_WRONLY))
        with open(name, "xb") as draft:
            yield draft, target
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.remove(name)
