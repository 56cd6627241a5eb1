"""The processes that share each batch. Without MPI there is one.

Outside compiled code, ranks speak only at meetings, which are all the same collective call. A rank
that fails can therefore join whichever meeting the others are waiting in, and none of them hangs.
"""

from __future__ import annotations

import os
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

from ..compiler import Array, Store, allowed_cores, cores_limited
from .fingerprint import fingerprint
from .samples import Samples
from .stepping import interrupt_held

T = TypeVar("T")

GRACE_SECONDS = 1.0  # for the other ranks to fail in the same way, before the job is aborted
LARGE_BYTES = 1 << 17  # copying more than this costs more than a message of its own
_FAILED = "failed"
_RELAYED = (KeyboardInterrupt, FloatingPointError, OSError, TypeError, ValueError)


class Ranks:
    """``comm`` is an mpi4py communicator, or None. Use it as ``with Ranks(comm) as ranks:``.

    An exception that leaves the block on one rank is raised on all of them.
    """

    def __init__(self, comm: Any = None) -> None:
        if comm is not None and not (hasattr(comm, "Allreduce") and comm):
            raise TypeError(f"comm must be an mpi4py communicator, not {comm!r}")
        self.comm: Any = comm
        self.rank: int = comm.Get_rank() if comm else 0
        self.size: int = comm.Get_size() if comm else 1
        self._failed = False
        self._undo = ExitStack()

    def __enter__(self) -> Ranks:
        if self.size > 1:
            host = socket.gethostname()
            mask = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
            places = self._meet("starting", (host, mask))
            neighbours = sum(host == other and bool(mask & cores) for other, cores in places)
            # OMP_NUM_THREADS is for each rank; the cores themselves are for all of the neighbours.
            cores = allowed_cores()
            share = cores if "OMP_NUM_THREADS" in os.environ else max(1, cores // neighbours)
            # Every step waits for the slowest, and equal plans lay out their sums alike.
            self._undo.enter_context(cores_limited(min(self._meet("counting cores", share))))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self.size == 1:
            return
        with self._undo:
            try:
                if not self._failed:
                    self._meet(*((_FAILED, self._report(error)) if error else ("finishing", None)))
            finally:
                self.comm.Barrier()  # none goes on to end the job while rank 0 is still saving

    def agree(self, value: T) -> T:
        """Rank 0's value, on every rank."""
        if self.size == 1:
            return value
        return self._meet("hearing from rank 0", None if self.rank else value)[0]  # type: ignore[no-any-return]

    def same(self, **things: object) -> None:
        """Raise on every rank, unless all were given the same. Arrays are compared by checksum."""
        if self.size == 1:
            return
        given = self._meet(
            f"comparing {', '.join(things)}", list(map(fingerprint, things.values()))
        )
        for rank, texts in enumerate(given):
            for name, first, theirs in zip(things, given[0], texts, strict=True):
                if first != theirs:
                    raise ValueError(
                        f"all ranks need the same {name.replace('_', ' ')}, but rank 0 has "
                        f"{first[:200]} and rank {rank} has {theirs[:200]}"
                    )

    def begin_steps(self, steps: range, stores: Sequence[Store], edited: bool) -> bool:
        """Meet before a native call. If a rank's stores were ``edited``, all take rank 0's."""
        if self.size == 1:
            return edited
        edited = any(self._meet(f"taking steps {steps.start + 1} to {steps.stop}", edited))
        for store in stores if edited else ():
            self.comm.Bcast(store.flat)
            store.changed()
        return edited

    def abandon_steps(self, error: BaseException) -> None:
        """A native call failed. The others are in the middle of a step, where no meeting is."""
        if self.size > 1:
            _abort(self.comm, error)

    def add_up(self, arrays: list[Array]) -> None:
        """Replace each array by its sum over the ranks. The small ones share one allreduce."""
        from mpi4py import MPI

        small = [array for array in arrays if array.nbytes < LARGE_BYTES]
        for array in arrays:
            if array.nbytes >= LARGE_BYTES:
                self.comm.Allreduce(MPI.IN_PLACE, array)
        if small:
            sums, start = np.concatenate(small), 0
            self.comm.Allreduce(MPI.IN_PLACE, sums)
            for array in small:
                array[...] = sums[start : start + len(array)]
                start += len(array)

    def average(
        self, evaluate: Callable[[Samples], dict[str, float]], samples: Samples
    ) -> dict[str, float]:
        """``evaluate(samples)``, a mean over them, with each rank doing its share."""
        if self.size == 1:
            return evaluate(samples)
        rows = np.array_split(np.arange(len(samples)), self.size)[self.rank]
        ours = evaluate(samples.subset(rows)) if len(rows) else {}
        parts = self._meet("validating", (len(rows), ours))
        return {
            name: sum(count * means[name] for count, means in parts if count) / len(samples)
            for name in parts[0][1]
        }

    def _meet(self, doing: str, value: object) -> list[Any]:
        if self._failed:
            raise RuntimeError("the ranks cannot go on together after one of them has failed")
        with interrupt_held():
            doings, values = zip(*self.comm.allgather((doing, value)), strict=True)
            self._failed = _FAILED in doings
        if self._failed and doing != _FAILED:
            raise values[doings.index(_FAILED)]
        if not self._failed and len(set(doings)) > 1:
            rank = next(rank for rank, other in enumerate(doings) if other != doings[0])
            raise ValueError(
                "all ranks need the same data and options, but they are out of step: "
                f"rank 0 is {doings[0]} while rank {rank} is {doings[rank]}"
            )
        return list(values)

    def _report(self, error: BaseException) -> BaseException:
        """What the other ranks raise. It is of a built-in class, so that it can be sent."""
        kind = next((kind for kind in _RELAYED if isinstance(error, kind)), RuntimeError)
        report = kind(f"rank {self.rank} stopped: {str(error) or type(error).__name__}")
        report.add_note("".join(traceback.format_exception(error)))
        return report


@contextmanager
def world() -> Iterator[Any]:
    """MPI's world communicator. An exception that leaves the block ends the whole job.

    If all ranks fail, the first raises its exception and the others exit in silence.
    """
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as missing:  # the second if there is no MPI library
        raise ImportError(
            "training on several processes needs mpi4py and an MPI library: run "
            'pip install ".[mpi]" mpich in the project\'s folder'
        ) from missing
    launched = max(int(os.environ.get(name, 1)) for name in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"))
    if MPI.COMM_WORLD.Get_size() == 1 < launched:
        raise OSError(
            f"mpiexec started {launched} processes, but each is alone: it belongs to another MPI "
            f"library than the one that mpi4py has loaded, {MPI.get_vendor()[0]}"
        )
    leaving = MPI.COMM_WORLD.Dup()  # its messages cannot be taken for those of the work
    try:
        yield MPI.COMM_WORLD
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            _leave(leaving, None)
            raise
        if _leave(leaving, error) != leaving.Get_rank():
            raise SystemExit(_exit_status(error)) from None
        raise
    _leave(leaving, None)


def _leave(comm: Any, error: BaseException | None) -> int | None:
    """Wait for all ranks, and return the first that failed. One that failed does not wait long."""
    arrived, deadline = comm.Ibarrier(), time.monotonic() + GRACE_SECONDS
    while not arrived.Test():
        if error and time.monotonic() > deadline:
            _abort(comm, error)
        time.sleep(0.001)
    failed = comm.allgather(error is not None)
    return failed.index(True) if any(failed) else None


def _abort(comm: Any, error: BaseException) -> None:
    cause = f"{type(error).__name__}: {error}"
    print(f"rank {comm.Get_rank()} ends the job: {cause}", file=sys.stderr, flush=True)
    time.sleep(0.05)  # the launcher drops what it has not yet passed on
    comm.Abort(_exit_status(error))


def _exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code
    return 130 if isinstance(error, KeyboardInterrupt) else 1
