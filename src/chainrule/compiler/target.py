"""All that is particular to a processor: vector width, registers, caches, a few instructions."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

TARGET_VARIABLE = "CHAINRULE_TARGET"
LINE_BYTES = 64  # of a cache line

_FLUSH_X86 = """
define internal i64 @swap_float_flags(i64 %keep, i64 %set) {
  %cell = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %cell)
  %narrow = load i32, ptr %cell
  %old = zext i32 %narrow to i64
  %kept = and i64 %old, %keep
  %wide = or i64 %kept, %set
  %new = trunc i64 %wide to i32
  store i32 %new, ptr %cell
  call void @llvm.x86.sse.ldmxcsr(ptr %cell)
  ret i64 %old
}
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
"""
_FLUSH_ARM = """
define internal i64 @swap_float_flags(i64 %keep, i64 %set) {
  %old = call i64 @llvm.aarch64.get.fpcr()
  %kept = and i64 %old, %keep
  %new = or i64 %kept, %set
  call void @llvm.aarch64.set.fpcr(i64 %new)
  ret i64 %old
}
declare i64 @llvm.aarch64.get.fpcr()
declare void @llvm.aarch64.set.fpcr(i64)
"""


@dataclass(frozen=True)
class Family:
    """The LLVM code that differs between x86-64 and AArch64."""

    swap_float_flags: str  # defines a function: flags = flags & keep | set; returns the old ones
    flush_denormals: int  # the flags that make tiny numbers zero, so that they cost no time
    pause: tuple[str, ...]  # an intrinsic and its arguments: "this thread is only waiting"
    ticks: tuple[str, ...]  # likewise: one that reads a clock that ticks at a constant rate


X86 = Family(_FLUSH_X86, 0x8040, ("llvm.x86.sse2.pause",), ("llvm.readcyclecounter",))
# LLVM's portable counters are either 0 on AArch64, or a register that only the kernel may read.
_ARM_TIMER = ("llvm.read_volatile_register.i64", 'metadata !{!"cntvct_el0"}')
ARM = Family(_FLUSH_ARM, 1 << 24, ("llvm.aarch64.hint", "i32 1"), _ARM_TIMER)


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    family: Family
    vector_bytes: int
    registers: int
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10


def target(name: str | None = None) -> Target:
    """This processor, unless ``name`` or ``CHAINRULE_TARGET`` chooses an instruction set."""
    return _target(name or os.environ.get(TARGET_VARIABLE) or "native")


def can_run(wanted: Target) -> bool:
    host = _target("native")
    needs = {feature for feature in wanted.features.split(",") if feature.startswith("+")}
    return wanted.family == host.family and needs <= set(host.features.split(","))


@cache
def _target(name: str) -> Target:
    triple = llvm.get_process_triple()
    is_x86 = triple.startswith("x86_64")
    caches = _cache_bytes(1, Target.l1_bytes), _cache_bytes(2, Target.l2_bytes)
    x86 = triple if is_x86 else "x86_64-unknown-linux-gnu"
    arm = "aarch64-unknown-linux-gnu" if is_x86 else triple
    named = {
        "avx512": Target(x86, "x86-64-v4", "+avx512f,+avx512vl,+avx512dq", X86, 64, 32, *caches),
        "avx2": Target(x86, "x86-64-v3", "+avx2,+fma", X86, 32, 16, *caches),
        "sse2": Target(x86, "x86-64", "+sse2", X86, 16, 16, *caches),
        "neon": Target(arm, "generic", "", ARM, 16, 32, *caches),
    }
    if name in named:
        return named[name]
    if name != "native":
        raise ValueError(f"{TARGET_VARIABLE} is {name!r}; choose from native, {', '.join(named)}")
    if not is_x86 and not triple.startswith(("aarch64", "arm64")):
        raise RuntimeError(f"chainrule runs on x86-64 and AArch64, not on {triple}")
    features = llvm.get_host_cpu_features()
    best = "avx512" if features.get("avx512vl") else "avx2" if features.get("avx2") else "sse2"
    like = named[best if is_x86 else "neon"]
    cpu, flags = llvm.get_host_cpu_name(), features.flatten()
    return Target(triple, cpu, flags, like.family, like.vector_bytes, like.registers, *caches)


def _cache_bytes(level: int, usual: int) -> int:
    """Linux says how large each cache is; elsewhere a usual size serves."""
    size = Path(f"/sys/devices/system/cpu/cpu0/cache/index{0 if level == 1 else level}/size")
    try:
        return int(size.read_text().strip().removesuffix("K")) << 10
    except (OSError, ValueError):
        return usual
