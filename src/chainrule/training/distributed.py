"""Training over MPI: the processes, called ranks, that share each batch. Without MPI there is one.

Outside compiled code, ranks speak only at meetings, which are all the same collective call. A rank
that fails can therefore join whichever meeting the others are waiting in, and none of them hangs.
"""

from __future__ import annotations

import os
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array
from ..compiler import Program
from ..runtime.inference import Totals
from ..runtime.pacing import CALL_SECONDS, interrupt_held
from ..runtime.resources import allowed_cores, cores_limited
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from ..runtime.workspace import RunResult
from .config import TrainConfig
from .fingerprint import fingerprint
from .loop import Callback, asks_to_stop
from .state import TrainState
from .trainer import Trainer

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
            places = self.meet("starting", (host, mask))
            neighbours = sum(host == other and bool(mask & cores) for other, cores in places)
            # OMP_NUM_THREADS is for each rank; the cores themselves are for all of the neighbours.
            cores = allowed_cores()
            share = cores if "OMP_NUM_THREADS" in os.environ else max(1, cores // neighbours)
            # Every step waits for the slowest, and equal plans lay out their sums alike.
            self._undo.enter_context(cores_limited(min(self.meet("counting cores", share))))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self.size == 1:
            return
        with self._undo:
            try:
                if not self._failed:
                    self.meet(*((_FAILED, self._report(error)) if error else ("finishing", None)))
            finally:
                self.comm.Barrier()  # none goes on to end the job while rank 0 is still saving

    def agree(self, value: T) -> T:
        """Rank 0's value, on every rank."""
        if self.size == 1:
            return value
        return self.meet("hearing from rank 0", None if self.rank else value)[0]  # type: ignore[no-any-return]

    def same(self, **things: object) -> None:
        """Raise on every rank, unless all were given the same. Arrays are compared by checksum."""
        if self.size == 1:
            return
        given = self.meet(f"comparing {', '.join(things)}", list(map(fingerprint, things.values())))
        for rank, texts in enumerate(given):
            for name, first, theirs in zip(things, given[0], texts, strict=True):
                if first != theirs:
                    raise ValueError(
                        f"all ranks need the same {name.replace('_', ' ')}, but rank 0 has "
                        f"{first[:200]} and rank {rank} has {theirs[:200]}"
                    )

    def trainer(self, weights: Weights, config: TrainConfig, state: TrainState) -> Trainer:
        if self.size == 1:
            return Trainer(weights, config, state)
        return DistributedTrainer(weights, config, state, self)

    def callback(self, callback: Callback | None) -> Callback | None:
        """Each rank calls its own, if it has one, but rank 0's answer decides."""
        if self.size == 1 or not any(self.meet("comparing callbacks", bool(callback))):
            return callback
        return lambda *arguments: self.agree(asks_to_stop(callback, *arguments))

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

    def meet(self, doing: str, value: object) -> list[Any]:
        """Every rank's value. It is an error if they are not all ``doing`` the same."""
        if self._failed:
            raise RuntimeError("the ranks cannot go on together after one of them has failed")
        with interrupt_held():
            doings, values = zip(*self.comm.allgather((doing, value)), strict=True)
            self._failed = _FAILED in doings or len(set(doings)) > 1
        if _FAILED in doings and doing != _FAILED:
            raise values[doings.index(_FAILED)]
        if self._failed and _FAILED not in doings:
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


class DistributedTrainer(Trainer):
    """Takes one rank's share of each batch, in step with the others."""

    groups_batches = False  # the clock would group them differently on each rank

    def __init__(self, weights: Weights, config: TrainConfig, state: TrainState, ranks: Ranks):
        super().__init__(weights, config, state)
        self.ranks, self.share = ranks, (ranks.rank, ranks.size)
        options = {name: value for name, value in vars(config).items() if name != "threads"}
        ranks.same(**self.architecture.arguments(), **options)

    def load(self, samples: Samples, *arguments: Any, **options: Any) -> None:
        self.ranks.same(**samples.by_name())
        super().load(samples, *arguments, **options)

    def steps_per_call(self, seconds: float = CALL_SECONDS) -> int:
        return self.ranks.agree(super().steps_per_call(seconds))

    def advance(self, steps: int) -> Totals:
        """If any rank's weights were set from outside, all first take rank 0's."""
        doing = f"taking steps {self.state.step + 1} to {self.state.step + steps}"
        if any(self.ranks.meet(doing, self._was_edited())):
            for store in self.workspace.stores:
                self.ranks.comm.Bcast(store.edit())
        return super().advance(steps)

    def evaluate(self, samples: Samples) -> dict[str, float]:
        rows = np.array_split(np.arange(len(samples)), self.ranks.size)[self.ranks.rank]
        ours = super().evaluate(samples.subset(rows)) if len(rows) else {}
        parts = self.ranks.meet("validating", (len(rows), ours))
        return {
            name: sum(count * means[name] for count, means in parts if count) / len(samples)
            for name in parts[0][1]
        }

    def _compile(self, program: Program, capacity: int) -> None:
        super()._compile(program, capacity)
        self.workspace.exchange_by(self.ranks.add_up)
        self._step_cycles = self.ranks.agree(self._step_cycles)
        # Another processor might lay out the buffers that are summed otherwise.
        sums = self.workspace.binary.exchanges.values()
        layout = [[(buffer.name, buffer.size) for buffer in buffers] for buffers in sums]
        self.ranks.same(threads_and_kind_of_processor=layout)

    def _call(self, steps: int, settings: Array) -> RunResult:
        try:
            return super()._call(steps, settings)
        except BaseException as error:  # the others are in mid-step, where no meeting is
            _abort(self.ranks.comm, error)
            raise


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
