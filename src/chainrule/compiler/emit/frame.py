"""What the function for one task is handed, and how it finds its buffers."""

from __future__ import annotations

from ...equations import Tensor
from ..planning import Plan
from ..planning.memory import LOCAL
from .builder import Function, Int, Module
from .vectors import Vectors


def parameters(plan: Plan) -> str:
    """Every task's parameters. The caller uses the same names, so they are its arguments too."""
    regions = [f"ptr %{region}" for region in plan.memory.sizes]
    return ", ".join([*regions, "i64 %thread", "i64 %chunk"])


class Frame:
    """``chunk`` is the current chunk in private work, and otherwise the count of chunks in use."""

    def __init__(self, f: Function, plan: Plan, private: bool, chunk: Int = "%chunk") -> None:
        self.f, self.plan, self.private, self.chunk = f, plan, private, chunk
        self.v = Vectors(f, plan.program.dtype, plan.target.vector_bytes // plan.program.itemsize)

    @staticmethod
    def of_task(module: Module, name: str, plan: Plan, private: bool, steps: bool) -> Frame:
        """With ``steps``, the function also takes the step of its recurrence."""
        header = f"internal void @{name}({parameters(plan)}{', i64 %step' * steps})"
        return Frame(Function(module, header), plan, private)

    def base(self, buffer: Tensor) -> str:
        """Where a buffer starts; in private work, where the current chunk's part of it does."""
        place = self.plan.memory.places[buffer]
        pointer = self.v.at(f"%{place.region}", place.offset)
        if self.private and buffer.batched and place.region != LOCAL:
            stride = self.plan.strategy.group * buffer.size
            return self.v.at(pointer, self.f.calc("mul", self.chunk, stride))
        return pointer

    def share(self, count: int) -> tuple[Int, Int]:
        """This thread's part of ``count`` things: all of them, in private work."""
        return self.f.share(count, "%thread", 1 if self.private else self.plan.strategy.threads)
