"""Where a training run prints and writes. Under MPI, the first rank alone does either."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeVar

from ..data.wording import Say
from ..io import check_writable
from ..io.disk import FilePath
from ..training.distributed import Ranks
from ..training.loop import Callback
from .record import Record
from .saving import Saving

T = TypeVar("T")

LOG_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class Run:
    """The options that have no bearing on the model."""

    tell: Say | None  # None for silence
    out: FilePath | None = None
    resume: bool = False
    earlier: Sequence[str] = ()  # files to resume from in place of ``out``, newest first
    report: FilePath | None = None
    comm: Any = None

    @property
    def is_first(self) -> bool:
        return Ranks(self.comm).rank == 0

    @property
    def ranks(self) -> int:
        return Ranks(self.comm).size

    def agree(self, value: T) -> T:
        """The first rank's value, on every rank."""
        return Ranks(self.comm).agree(value)

    def on_first(self, work: Callable[[], T]) -> T | None:
        """Do the work on the first rank alone, and give every rank its result."""
        return self.agree(work() if self.is_first else None)

    def say(self, *lines: str) -> None:
        if self.tell and self.is_first:
            for line in lines:
                self.tell(line)

    def check_paths(self) -> None:
        for path in (self.out, self.report):
            if path is not None and self.is_first:
                check_writable(path)

    def saving(self, record: Record) -> Saving | None:
        if self.out is None:
            return None
        saving = Saving.choose(os.fspath(self.out), self.resume, self.earlier, record)
        if self.resume and os.path.exists(saving.checkpoint):
            self.say(f"Resuming {saving.checkpoint}")
        elif self.resume:
            self.say(f"There is no {saving.out} yet: starting afresh")
        return saving

    def resumed_layers(self, seen: str) -> str | None:
        """Those of the run to be resumed, if there is one on the samples with this checksum."""
        if self.out is None or not self.resume:
            return None
        record = Saving.choose(os.fspath(self.out), True, self.earlier, Record(seen=seen)).record()
        return record.layers if record and record.seen == seen else None

    def epoch_log(self, epochs: int) -> Callback | None:
        """A line now and then in place of the progress bar, where standard error is a file."""
        if not self.tell or (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules:
            return None
        last = perf_counter()

        def log(epoch: int, metrics: dict[str, float]) -> None:
            nonlocal last
            if perf_counter() - last >= LOG_SECONDS:
                last = perf_counter()
                values = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
                self.say(f"epoch {epoch}/{epochs}: {values}")

        return log
