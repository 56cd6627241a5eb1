"""The one thread that touches the playground: it obeys, trains a while, and shows the result."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import TypeAlias

import msgspec

from .commands import Command
from .playground import Playground

FRAME_SECONDS = 0.06
TRAINING_SHARE = 0.8  # of the time when flat out; slow pictures then come less often
IDLE_SECONDS = 0.5  # on Windows, Ctrl-C cannot end a wait

Answer: TypeAlias = Future[bytes | None]
Publish: TypeAlias = Callable[[dict[str, bytes]], None]  # JSON, by the name of the part


class Worker:
    def __init__(self) -> None:
        self._inbox: SimpleQueue[tuple[Command, Answer] | None] = SimpleQueue()
        self._owed = 0.0  # steps that the chosen speed calls for
        self._began = perf_counter()  # the latest frame
        self._drawing = 0.0  # seconds that a frame has lately taken to make
        self._setup = b""

    def submit(self, command: Command) -> Answer:
        """From any thread."""
        self._inbox.put((command, answer := Answer()))
        return answer

    def stop(self) -> None:
        self._inbox.put(None)

    def run(self, playground: Playground, publish: Publish) -> None:
        self._show(playground, publish, setup=True)
        while True:
            training = playground.playing and playground.can_train
            due = self._began + FRAME_SECONDS - perf_counter() if playground.speed else 0
            try:
                job = self._inbox.get(timeout=max(0, due) if training else IDLE_SECONDS)
            except Empty:
                if training:
                    self._train(playground, publish)
                continue
            if job is None:
                return
            self._obey(playground, publish, *job)

    def _obey(
        self, playground: Playground, publish: Publish, command: Command, answer: Answer
    ) -> None:
        try:
            result = playground.obey(command)
            self._show(playground, publish, setup=True)
        except Exception as error:  # the page reports it, and the run goes on
            answer.set_exception(error)
        else:
            answer.set_result(result)

    def _train(self, playground: Playground, publish: Publish) -> None:
        """A frame's worth: as many steps as are owed, or as there is time for."""
        run, began, first = playground.run, perf_counter(), playground.run.step
        passed, self._began = min(began - self._began, 2 * FRAME_SECONDS), began
        owed = self._owed + passed * playground.speed if playground.speed else math.inf
        fair = self._drawing * TRAINING_SHARE / (1 - TRAINING_SHARE)
        end = began + max(FRAME_SECONDS - self._drawing, fair)
        while owed >= 1 and not run.failure and (left := end - perf_counter()) > 0:
            steps = int(min(owed, run.trainer.steps_per_call(left)))
            run.advance(steps)
            owed -= steps
            if not self._inbox.empty():
                break
        self._owed = owed if owed < 1 else 0  # what there was no time for is not made up
        if run.step != first or run.failure:
            began = perf_counter()
            playground.keep_moment()
            self._show(playground, publish)
            self._drawing += (perf_counter() - began - self._drawing) / 4

    def _show(self, playground: Playground, publish: Publish, setup: bool = False) -> None:
        parts = {"view": msgspec.json.encode(playground.view())}
        if setup and (encoded := msgspec.json.encode(playground.setup())) != self._setup:
            parts["setup"] = self._setup = encoded
        publish(parts)
