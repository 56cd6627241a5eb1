"""A plan, made into machine code."""

from __future__ import annotations

from .emit import emit_module
from .jit import MachineCode
from .planning import Plan


class Executable:
    """Machine code for batches of up to ``batch`` samples. It holds no data; a Workspace does."""

    def __init__(self, plan: Plan, batch: int, timed: bool) -> None:
        self.plan, self.batch = plan, batch
        self.code = MachineCode(emit_module(plan, timed), plan.target)
