"""A plan, made into machine code."""

from __future__ import annotations

from msgspec import Struct

from ..equations import Tensor
from .emit import emit_module
from .jit import MachineCode, assemble
from .planning import Plan
from .planning.memory import LOCAL, SHARED
from .planning.tasks import Exchange
from .program import Program
from .target import Target


class Buffer(Struct, frozen=True):
    """A part of the shared memory, in elements."""

    name: str
    offset: int
    size: int


class Binary(Struct, frozen=True):
    """An object file, and all that its caller must know of the plan. It is plain data."""

    object_file: bytes
    threads: int
    cycles: float  # an estimate for one step
    shared_size: int  # elements of memory for all threads
    local_size: int  # and for each
    tasks: list[tuple[str, int]]  # each one's label, and its multiply-adds in a step
    results: dict[str, Buffer]  # the unbatched ones
    exchanges: dict[int, list[Buffer]]  # what each such task sums over the processes

    @staticmethod
    def of(plan: Plan, timed: bool) -> Binary:
        def buffer(tensor: Tensor) -> Buffer:
            place = plan.memory.places[tensor]
            return Buffer(tensor.name, place.offset, place.size)

        sums = ((n, task) for n, task in enumerate(plan.tasks) if isinstance(task, Exchange))
        return Binary(
            assemble(emit_module(plan, timed), plan.target),
            plan.strategy.threads,
            plan.cycles,
            plan.memory.sizes[SHARED],
            plan.memory.sizes[LOCAL],
            list(plan.multiply_adds()),
            {t.name: buffer(plan.buffers[t]) for t in plan.program.results if not t.batched},
            {number: list(map(buffer, task.writes)) for number, task in sums},
        )


class Executable:
    """Loaded code for batches of up to ``batch`` samples. It holds no data; a Workspace does."""

    def __init__(self, program: Program, batch: int, binary: Binary, target: Target) -> None:
        self.program, self.batch, self.binary, self.target = program, batch, binary, target
        self.code = MachineCode(binary.object_file, target)
