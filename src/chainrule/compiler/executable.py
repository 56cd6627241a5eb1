"""Compile a program, or find it among those compiled lately."""

from __future__ import annotations

from functools import lru_cache

from .emit import emit_module
from .jit import MachineCode
from .planning import Plan, make_plan
from .program import Program
from .resources import allowed_cores
from .target import Target, target

CACHED_PROGRAMS = 64


class Executable:
    """Machine code for batches of up to ``batch`` samples. It holds no data; a Workspace does."""

    def __init__(self, plan: Plan, batch: int, timed: bool) -> None:
        self.plan, self.batch = plan, batch
        self.code = MachineCode(emit_module(plan, timed), plan.target)


def compile_program(
    program: Program, batch: int, threads: int | None = None, timed: bool = False
) -> Executable:
    """``threads=None`` chooses from the amount of work. ``timed`` adds counters for a profile."""
    return _compile(program, batch, threads, allowed_cores(), target(), timed)


@lru_cache(CACHED_PROGRAMS)
def _compile(
    program: Program, batch: int, threads: int | None, cores: int, target: Target, timed: bool
) -> Executable:
    return Executable(make_plan(program, batch, threads, cores, target), batch, timed)
