"""The files that a run saves to. An unfinished model never replaces a finished one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .model import Model, load
from .record import Record


class Stopped(KeyboardInterrupt):
    """Ctrl-C, after the run was saved."""

    def __init__(self, checkpoint: str, out: str) -> None:
        super().__init__(f"Stopped, and saved in {checkpoint}")
        self.out = out


@dataclass(frozen=True)
class Saving:
    out: str
    checkpoint: str  # ``out``, unless that is taken

    @staticmethod
    def choose(out: str, resume: bool, earlier: Sequence[str], record: Record) -> Saving:
        """Prefer to ``out`` the ``earlier`` file of this very run, or else one of its data."""
        records = {path: found.record for path in earlier if (found := _model_in(path))}
        own = (
            path
            for key in ("run", "seen", "data")
            for path, found in records.items()
            if getattr(found, key) == getattr(record, key)
        )
        out = next(own, out)
        aside = "{}.unfinished{}".format(*os.path.splitext(out))
        taken = _changed_at(aside) > _changed_at(out) if resume else os.path.isfile(out)
        return Saving(out, aside if taken else out)

    def finished(self, run: str) -> Model | None:
        """The model of this very run, if it was to be resumed but had already ended."""
        found = _model_in(self.out) if self.checkpoint == self.out else None
        return found if found and found.record.run == run and found.scores else None

    def record(self) -> Record | None:
        """Of the run in the checkpoint, if there is one."""
        return found.record if (found := _model_in(self.checkpoint)) else None

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        before = _changed_at(self.checkpoint)
        try:
            yield
        except KeyboardInterrupt:
            if _changed_at(self.checkpoint) == before:
                raise
            raise Stopped(self.checkpoint, self.out) from None

    def finish(self, model: Model) -> None:
        model.save(self.out)
        if self.checkpoint != self.out:
            with suppress(OSError):
                os.remove(self.checkpoint)


def _model_in(path: str) -> Model | None:
    with suppress(ValueError, OSError):
        if os.path.isfile(path) and isinstance(found := load(path), Model):
            return found
    return None


def _changed_at(path: str) -> int:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else -1
