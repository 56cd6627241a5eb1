"""The pool of worker threads that run native code beside the calling thread.

Starting a thread takes as long as a small network's whole prediction. So a worker that has done
its part waits for about a millisecond, in case there is another call, and only then ends.
"""

from __future__ import annotations

import atexit
import os
import threading
from contextlib import suppress
from functools import cache

from ..compiler.abi import Word
from ..compiler.jit import MachineCode, assemble
from ..compiler.target import target
from .resources import yield_address
from .store import aligned_zeros

IDLE_YIELDS = 2000  # times that an idle worker yields its core before it ends

# A worker gets its jobs through a mailbox of a few words. They are read and written natively,
# which needs neither Python's lock nor a system call.
_STATE, _FUNCTION, _ARGUMENTS, _THREAD, _YIELD, _PREVIOUS_STATE = range(6)
_STOPPED, _IDLE, _PENDING, _BUSY = range(4)  # its states
_SERVE, _SUBMIT, _JOIN = range(3)  # actions: the worker's loop; post a job; cancel or await it
_MAILBOX = f"""
define void @run(ptr %mailbox, i64 %action) nounwind {{
entry:
  %function_word = getelementptr i64, ptr %mailbox, i64 {_FUNCTION}
  %arguments_word = getelementptr i64, ptr %mailbox, i64 {_ARGUMENTS}
  %thread_word = getelementptr i64, ptr %mailbox, i64 {_THREAD}
  %yield_word = getelementptr i64, ptr %mailbox, i64 {_YIELD}
  %previous_word = getelementptr i64, ptr %mailbox, i64 {_PREVIOUS_STATE}
  %yield = load ptr, ptr %yield_word
  switch i64 %action, label %serve [i64 {_SUBMIT}, label %submit  i64 {_JOIN}, label %join]
submit:
  %previous = atomicrmw xchg ptr %mailbox, i64 {_PENDING} acq_rel
  store i64 %previous, ptr %previous_word
  ret void
join:
  %untaken = cmpxchg ptr %mailbox, i64 {_PENDING}, i64 {_STOPPED} acq_rel acquire
  %doing = extractvalue {{i64, i1}} %untaken, 0
  %busy = icmp eq i64 %doing, {_BUSY}
  br i1 %busy, label %let_finish, label %end
let_finish:
  call void %yield()
  br label %join
serve:
  %waits = phi i64 [0, %entry], [0, %work], [%more, %wait], [0, %leave]
  %take = cmpxchg ptr %mailbox, i64 {_PENDING}, i64 {_BUSY} acq_rel acquire
  %state = extractvalue {{i64, i1}} %take, 0
  switch i64 %state, label %end [i64 {_PENDING}, label %work  i64 {_IDLE}, label %wait]
work:
  %function = load ptr, ptr %function_word
  %arguments = load ptr, ptr %arguments_word
  %thread = load i64, ptr %thread_word
  call void %function(ptr %arguments, i64 %thread)
  store atomic i64 {_IDLE}, ptr %mailbox release, align 8
  br label %serve
wait:
  call void %yield()
  %more = add i64 %waits, 1
  %keep_waiting = icmp ult i64 %more, {IDLE_YIELDS}
  br i1 %keep_waiting, label %serve, label %leave
leave:
  %stopped = cmpxchg ptr %mailbox, i64 {_IDLE}, i64 {_STOPPED} acq_rel acquire
  br label %serve
end:
  ret void
}}
"""


@cache
def _mailbox_code() -> MachineCode:
    return MachineCode(assemble(_MAILBOX, target("native")), target("native"))


class _Worker:
    """A mailbox, and the thread that serves it, which is started when needed."""

    def __init__(self) -> None:
        block = aligned_zeros(16, "int64")
        self.words, self.address, self.code = block.data, block.ctypes.data, _mailbox_code()
        self.words[_YIELD] = yield_address()
        self.thread: threading.Thread | None = None
        self.job: object = None  # what the work needs, kept alive until it is surely over

    def submit(self, code: MachineCode, arguments: int, thread: int) -> None:
        words = self.words
        words[_FUNCTION], words[_ARGUMENTS], words[_THREAD] = code.address, arguments, thread
        self.do(_SUBMIT)
        if words[_PREVIOUS_STATE] == _STOPPED:
            self.thread = threading.Thread(target=self.do, args=(_SERVE,), daemon=True)
            self.thread.start()

    def do(self, action: int) -> None:
        self.code.run(self.address, action)

    def stop(self) -> None:
        """End the thread, once its job is joined. On a busy machine its wait could take seconds."""
        self.words[_STATE] = _STOPPED


_pool: list[_Worker] = []


def run_on_threads(
    code: MachineCode, words: memoryview, address: int, threads: int, owner: object
) -> None:
    """``code.run(address, n)`` for each thread. ``owner`` holds all the memory that it uses."""
    workers, finished = [], False
    words[Word.ARRIVALS] = words[Word.ABANDON] = 0
    try:
        for thread in range(1, threads):
            try:
                worker = _pool.pop()
            except IndexError:
                worker = _Worker()
            workers.append(worker)
            worker.job = owner
            worker.submit(code, address, thread)
        code.run(address, 0)
        finished = True
    finally:
        words[Word.ABANDON] = 1
        for worker in workers:
            worker.do(_JOIN)
            worker.job = None
            if finished:
                _pool.append(worker)
            else:  # a thread might yet arrive for it, so it cannot be used again
                worker.stop()


def _shut_down() -> None:
    """End the idle threads: before Python does, and before a fork, whose child would lack them."""
    with suppress(IndexError):
        while worker := _pool.pop():
            worker.stop()
            if worker.thread:
                worker.thread.join()


atexit.register(_shut_down)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_shut_down, after_in_child=_pool.clear)
