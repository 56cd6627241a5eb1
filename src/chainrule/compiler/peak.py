"""The processor's peak rate, measured: multiply-adds on registers, and nothing else."""

from __future__ import annotations

from functools import cache
from time import perf_counter

import numpy as np

from .emit.builder import Function, Module
from .emit.vectors import Vectors
from .jit import MachineCode, assemble
from .target import Target

_PASSES = 500_000


@cache
def peak_flops(target: Target, dtype: str) -> float:
    """Floating-point operations a second, on one core."""
    module, chains = Module(), target.registers - 4
    f = Function(module, "void @run(ptr %numbers, i64 %passes)")
    v = Vectors(f, dtype, target.vector_bytes // np.dtype(dtype).itemsize)
    places = [v.at("%numbers", v.width * n) for n in range(chains + 1)]
    half, *starts = map(v.load, places)
    with f.loop(0, "%passes", carried=[(v.type, start) for start in starts]) as loop:
        loop.values = [v.call("fmuladd", value, half, half) for value in loop.values]
    for value, place in zip(loop.values, places[1:], strict=True):
        v.store(value, place)
    f.close()
    code = MachineCode(assemble(str(module), target), target)
    numbers = np.full(v.width * len(places), 0.5, dtype)

    def seconds() -> float:
        began = perf_counter()
        code.run(numbers.ctypes.data, _PASSES)
        return perf_counter() - began

    return 2 * v.width * chains * _PASSES / min(seconds() for _ in range(20))
