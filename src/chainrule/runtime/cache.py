"""Compile a program, or find it among those compiled lately: in memory, or on disk."""

from __future__ import annotations

from functools import lru_cache

from ..compiler.executable import Binary, Executable
from ..compiler.planning import make_plan
from ..compiler.program import Program
from ..compiler.target import Target, target
from .disk_cache import cached
from .resources import allowed_cores

CACHED_PROGRAMS = 64


def compile_program(
    program: Program, batch: int, threads: int | None = None, timed: bool = False
) -> Executable:
    """``threads=None`` chooses from the amount of work. ``timed`` adds counters for a profile."""
    return _compile(program, batch, threads, allowed_cores(), target(), timed)


@lru_cache(CACHED_PROGRAMS)
def _compile(
    program: Program, batch: int, threads: int | None, cores: int, target: Target, timed: bool
) -> Executable:
    options = batch, threads, cores, target
    binary = cached(
        (program, options, timed), lambda: Binary.of(make_plan(program, *options), timed)
    )
    return Executable(program, batch, binary, target)
