"""The barrier, at which each thread waits until all have arrived."""

from __future__ import annotations

from ..abi import Word
from ..target import Family

CALL_BARRIER = "call i1 @barrier(ptr %arguments)"
SPINS = 100  # a few microseconds; after that the core is offered to whoever is being waited for


def barrier_function(threads: int, family: Family) -> str:
    """``i1 barrier(arguments)``: false if Python has abandoned the call.

    The count of arrivals only grows, so nothing needs resetting between barriers.
    """
    pause, *hint = family.pause
    return f"""
define internal i1 @barrier(ptr %arguments) nounwind {{
entry:
  %arrivals = getelementptr i64, ptr %arguments, i64 {Word.ARRIVALS:d}
  %before = atomicrmw add ptr %arrivals, i64 1 acq_rel
  %round = udiv i64 %before, {threads}
  %full = mul i64 %round, {threads}
  %goal = add i64 %full, {threads}
  br label %look
look:
  %tries = phi i64 [0, %entry], [%more, %spin], [%tries, %rest]
  %now = load atomic i64, ptr %arrivals acquire, align 8
  %all = icmp uge i64 %now, %goal
  br i1 %all, label %met, label %wait
wait:
  %early = icmp ult i64 %tries, {SPINS}
  br i1 %early, label %spin, label %rest
spin:
  call void @{pause}({", ".join(hint)})
  %more = add i64 %tries, 1
  br label %look
rest:
  %yield_word = getelementptr i64, ptr %arguments, i64 {Word.YIELD:d}
  %yield = load ptr, ptr %yield_word
  call void %yield()
  %abandon_word = getelementptr i64, ptr %arguments, i64 {Word.ABANDON:d}
  %abandon = load atomic i64, ptr %abandon_word monotonic, align 8
  %go_on = icmp eq i64 %abandon, 0
  br i1 %go_on, label %look, label %abandoned
met:
  ret i1 true
abandoned:
  ret i1 false
}}
declare void @{pause}({", ".join(argument.split()[0] for argument in hint)})
"""
