"""The cores and memory that this process may really use, and how a thread gives its core up."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

MAX_THREADS = 256
_limit = ContextVar("core_limit", default=MAX_THREADS)
CGROUP = Path("/sys/fs/cgroup")


def allowed_cores() -> int:
    """The least of the affinity mask, a container's quota, and ``OMP_NUM_THREADS``.

    joblib and batch systems set that variable to share a machine among their workers.
    """
    mask = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = [mask, _quota(CGROUP), int(asked) if asked.isdecimal() else None]
    return min([_limit.get(), *filter(None, limits)])


@contextmanager
def cores_limited(cores: int) -> Iterator[None]:
    """Within the block, count on no more than this many cores."""
    token = _limit.set(max(1, min(cores, _limit.get())))
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _quota(root: Path) -> int | None:
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, then v1
        try:
            quota, period = map(int, " ".join((root / name).read_text() for name in files).split())
        except (OSError, ValueError):  # no such file, or "max"
            continue
        return max(1, quota // period) if quota > 0 else None
    return None


@cache
def allowed_memory() -> float:
    """Bytes: the machine's, or a container's limit. Windows refuses too much by itself."""
    if sys.platform == "win32":
        return math.inf
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int((CGROUP / name).read_text()))
    return min(limits)


@cache
def yield_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0
