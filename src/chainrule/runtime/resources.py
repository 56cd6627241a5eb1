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
CGROUP, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def allowed_cores() -> int:
    """The least of the affinity mask, the cgroups' quotas, and ``OMP_NUM_THREADS``.

    joblib and batch systems set that variable to share a machine among their workers.
    """
    mask = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = [mask, *_quotas(), int(asked) if asked.isdecimal() else None]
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
def _quotas() -> list[int]:
    found = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [max(1, quota // period) for quota, period in found if quota > 0]


@cache
def allowed_memory() -> float:
    """The machine's bytes, or a cgroup's. No limit on Windows, where allocation fails cleanly."""
    if sys.platform == "win32":
        return math.inf
    found = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(n for (n,) in found)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's cgroup and each above it, since all apply.

    Version 1 has a tree for each controller. Version 2 has one tree, whose controller is "".
    """
    own = Path()
    with suppress(OSError):
        for line in os.fsdecode(MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):  # no such file, or "max"
            texts = [(CGROUP / controller / group / name).read_text() for name in files]
            yield [int(word) for word in " ".join(texts).split()]


@cache
def yield_address() -> int:
    """The address of the system's function by which a waiting thread gives up its core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0
