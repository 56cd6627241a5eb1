"""Writing a file so that it is always either the old one or the new one."""

from __future__ import annotations

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

WAITS = (0.01, 0.03, 0.1, 0.3, 1.0)  # in seconds, for a reader to let go of a file


def atomic_write(path: FilePath, *data: bytes | memoryview, insist: bool = True) -> None:
    """A link is written through, and a file that is replaced keeps its permissions.

    Windows does not replace a file that a program has open. Without ``insist``, it stays as it is.
    """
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
        for wait in WAITS:
            with suppress(PermissionError):
                os.replace(draft.name, target)
                return
            if not insist:
                return
            time.sleep(wait)
        _overwrite(draft.name, target)


def check_writable(path: FilePath) -> None:
    """Raise now what ``atomic_write`` would raise later. It changes nothing."""
    if not _is_stream(path):
        with _draft(path) as (_, target), suppress(FileNotFoundError):
            os.close(os.open(target, os.O_WRONLY))  # fails if a program has locked the file


def _overwrite(draft: str, target: str) -> None:
    """Write into a file that cannot be replaced. Meanwhile, a whole copy lies beside it."""
    stem, suffix = os.path.splitext(target)
    spare = f"{stem}-{os.urandom(3).hex()}{suffix}"
    os.rename(draft, spare)
    try:
        shutil.copyfile(spare, target)
    except OSError as error:
        kept = f"{error.strerror}. Is it open in another program? The new file is {spare}"
        raise OSError(error.errno, kept) from None
    os.remove(spare)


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
        with suppress(FileNotFoundError):
            os.stat(target)  # an impossible name fails here
            if not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        with open(name, "xb") as draft:
            yield draft, target
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.remove(name)
