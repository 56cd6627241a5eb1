"""Cutting work into native calls short enough for Ctrl-C to be answered between them."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from .workspace import Workspace

CALL_SECONDS = 0.08
MAX_STEPS = 1 << 14  # in a call; their settings then stay in the cache


class Pace:
    """How many steps the next call should take: first by the plan's estimate, then by the clock."""

    def __init__(self, workspace: Workspace) -> None:
        self._step_seconds = workspace.binary.cycles / 1e9

    def steps(self, seconds: float = CALL_SECONDS) -> int:
        return max(1, min(MAX_STEPS, int(min(seconds, CALL_SECONDS) / self._step_seconds)))

    def took(self, steps: int, seconds: float) -> None:
        self._step_seconds = max(seconds / steps, 1e-9)


def calls(workspace: Workspace) -> Iterator[tuple[int, int]]:
    """(first step, steps) for each call of one pass over the samples."""
    first, pace = 0, Pace(workspace)
    while first < workspace.steps_per_epoch:
        steps, began = min(pace.steps(), workspace.steps_per_epoch - first), perf_counter()
        yield first, steps
        pace.took(steps, perf_counter() - began)
        first += steps


@contextmanager
def interrupt_held() -> Iterator[None]:
    """Let Ctrl-C take effect after the block, so that weights and step counts stay in agreement."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    caught = []
    signal.signal(signal.SIGINT, lambda *arguments: caught.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if caught:
        handler(*caught[0])
