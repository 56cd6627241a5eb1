"""The threads that join a caller in native code.

Starting a thread takes as long as a small network's whole prediction. So a thread that has done
its part lingers for about a millisecond, in case there is another call, and only then ends.
"""

from __future__ import annotations

import atexit
import os
import threading
from contextlib import suppress
from functools import cache

from ..compiler.abi import Word
from ..compiler.jit import MachineCode
from ..compiler.target import target
from .resources import yield_address
from .store import aligned_zeros

LINGER = 2000  # times that an idle thread offers its core to others before it ends

# A seat is a few words of memory, through which one thread is given its work.
_STATE, _FUNCTION, _ARGUMENTS, _THREAD, _YIELD, _WAS = range(6)
_EMPTY, _IDLE, _OFFERED, _BUSY = range(4)
_SERVE, _OFFER, _RECALL = range(3)
_SEAT = f"""
define void @run(ptr %seat, i64 %action) nounwind {{
entry:
  %function_word = getelementptr i64, ptr %seat, i64 {_FUNCTION}
  %arguments_word = getelementptr i64, ptr %seat, i64 {_ARGUMENTS}
  %thread_word = getelementptr i64, ptr %seat, i64 {_THREAD}
  %yield_word = getelementptr i64, ptr %seat, i64 {_YIELD}
  %was_word = getelementptr i64, ptr %seat, i64 {_WAS}
  %yield = load ptr, ptr %yield_word
  switch i64 %action, label %serve [i64 {_OFFER}, label %offer  i64 {_RECALL}, label %recall]
offer:
  %was = atomicrmw xchg ptr %seat, i64 {_OFFERED} acq_rel
  store i64 %was, ptr %was_word
  ret void
recall:
  %untaken = cmpxchg ptr %seat, i64 {_OFFERED}, i64 {_EMPTY} acq_rel acquire
  %doing = extractvalue {{i64, i1}} %untaken, 0
  %busy = icmp eq i64 %doing, {_BUSY}
  br i1 %busy, label %let_finish, label %end
let_finish:
  call void %yield()
  br label %recall
serve:
  %waits = phi i64 [0, %entry], [0, %work], [%more, %wait], [0, %leave]
  %take = cmpxchg ptr %seat, i64 {_OFFERED}, i64 {_BUSY} acq_rel acquire
  %state = extractvalue {{i64, i1}} %take, 0
  switch i64 %state, label %end [i64 {_OFFERED}, label %work  i64 {_IDLE}, label %wait]
work:
  %function = load ptr, ptr %function_word
  %arguments = load ptr, ptr %arguments_word
  %thread = load i64, ptr %thread_word
  call void %function(ptr %arguments, i64 %thread)
  store atomic i64 {_IDLE}, ptr %seat release, align 8
  br label %serve
wait:
  call void %yield()
  %more = add i64 %waits, 1
  %patient = icmp ult i64 %more, {LINGER}
  br i1 %patient, label %serve, label %leave
leave:
  %vacate = cmpxchg ptr %seat, i64 {_IDLE}, i64 {_EMPTY} acq_rel acquire
  br label %serve
end:
  ret void
}}
"""


@cache
def _seat_code() -> MachineCode:
    return MachineCode(_SEAT, target("native"))


class _Seat:
    def __init__(self) -> None:
        block = aligned_zeros(16, "int64")
        self.words, self.address, self.code = block.data, block.ctypes.data, _seat_code()
        self.words[_YIELD] = yield_address()
        self.worker: threading.Thread | None = None
        self.job: object = None  # what the work needs, kept alive until it is surely over

    def offer(self, code: MachineCode, arguments: int, thread: int) -> None:
        words = self.words
        words[_FUNCTION], words[_ARGUMENTS], words[_THREAD] = code.address, arguments, thread
        self.do(_OFFER)
        if words[_WAS] == _EMPTY:
            self.worker = threading.Thread(target=self.do, args=(_SERVE,), daemon=True)
            self.worker.start()

    def do(self, action: int) -> None:
        self.code.run(self.address, action)

    def vacate(self) -> None:
        """For good, once it is recalled. On a busy machine, lingering could take seconds."""
        self.words[_STATE] = _EMPTY


_free: list[_Seat] = []


def run_on_threads(
    code: MachineCode, words: memoryview, address: int, threads: int, owner: object
) -> None:
    """``code.run(address, n)`` for each thread. ``owner`` holds all the memory that it uses."""
    seats, finished = [], False
    words[Word.ARRIVALS] = words[Word.ABANDON] = 0
    try:
        for thread in range(1, threads):
            try:
                seat = _free.pop()
            except IndexError:
                seat = _Seat()
            seats.append(seat)
            seat.job = owner
            seat.offer(code, address, thread)
        code.run(address, 0)
        finished = True
    finally:
        words[Word.ABANDON] = 1
        for seat in seats:
            seat.do(_RECALL)
            seat.job = None
            if finished:
                _free.append(seat)
            else:  # a thread might yet arrive for it, so it cannot be used again
                seat.vacate()


def _dismiss() -> None:
    """End the idle threads: before Python does, and before a fork, whose child would lack them."""
    with suppress(IndexError):
        while seat := _free.pop():
            seat.vacate()
            if seat.worker:
                seat.worker.join()


atexit.register(_dismiss)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss, after_in_child=_free.clear)
