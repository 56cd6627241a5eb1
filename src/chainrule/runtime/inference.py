"""Running a network without changing it: predictions, scores and gradients."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array
from ..compiler import Program, Source
from ..equations import gradient_of
from ..equations.batch import COUNT
from ..nn.graphs.architecture import Architecture
from ..nn.graphs.graph import Graph, Objective
from ..nn.optimizers import Settings
from . import programs
from .cache import compile_program
from .lookups import check_indices
from .pacing import calls
from .programs import Feed
from .samples import Data, Samples, all_inputs, as_inputs, check_finite
from .sources import is_strided, readable, source_of
from .store import Store
from .workspace import Workspace

BATCHES = (1, 8, 32, 256)  # each is compiled when it is first needed
STEP_OVERHEAD = 3  # a step costs this many samples' work, for reading the weights,
STEP_WORK = 20_000  # or this many multiply-adds if that is more
WORTH_THREADS = 3_000_000  # multiply-adds in a call
KEPT_RUNNERS = 8

# For each metric, two rows: its sum in each of some epochs, and how many values that adds up.
Totals: TypeAlias = dict[str, Array]


class Runner:
    """A compiled program that changes no weight.

    The program is ``make(graph, feed, *options)``, with a function from ``programs``.
    """

    def __init__(
        self,
        store: Store,
        graph: Graph,
        sources: tuple[Source, ...],
        batch: int,
        threads: int | None,
        make: Callable[..., Program],
        *options: Hashable,
    ) -> None:
        program = make(graph, Feed(sources, store.dtype, batch), *options)
        self.workspace = Workspace(compile_program(program, batch, threads), [store])

    def load(self, samples: Samples) -> list[Array]:
        """Returns the arrays that will hold each sample's results."""
        workspace = self.workspace
        return workspace.feed(samples.arrays(), workspace.executable.batch, rows=samples.rows)

    def run_all(self) -> Array:
        """Each metric's sum over the samples."""
        workspace = self.workspace
        return np.asarray(sum(workspace.run(*call).records[0] for call in calls(workspace)))

    def run_batch(self, number: int, settings: Settings, seed: int = 0, step: int = 0) -> Array:
        """Each metric's sum over one batch. Dropout is as in that step of a run with that seed."""
        table = programs.settings_table(self.workspace.program, settings, seed, np.full(1, step))
        return np.asarray(self.workspace.run(number, 1, table).records[0])


class Inference:
    """Safe to call from several threads at once: each call borrows a runner of its own."""

    def __init__(self, architecture: Architecture, store: Store) -> None:
        self.architecture, self.store = architecture, store
        self._idle: dict[Hashable, list[Runner]] = {}

    def predict(self, x: Data, threads: int | None) -> Array:
        """The short way, for a network with one input and one output."""
        architecture = self.architecture
        (shape,) = architecture.input_shapes
        if not (type(x) is np.ndarray and x.shape[1:] == shape and x.dtype.kind in "fiub"):
            x = as_inputs(architecture, x)
        inputs = readable(x)
        if architecture.forward.lookups:
            check_indices(architecture.forward, [inputs], architecture.dtype)
        call = _batch_and_threads(self.architecture.work, len(inputs), threads)
        key = inputs.dtype, is_strided(inputs), call  # quick to hash, which a program is not
        if not (runner := self._take(key)):
            graph = architecture.forward
            sources = (source_of(graph.input, inputs),)
            runner = Runner(self.store, graph, sources, *call, programs.forward, False, True)
        answers = runner.workspace.apply(inputs)
        self._keep(key, runner)
        if answers is None:
            check_finite("x", inputs, architecture.dtype)
            raise ValueError("x changed while it was being read")
        return answers

    def predict_all(self, x: Data, threads: int | None) -> list[Array]:
        architecture, graph = self.architecture, self.architecture.forward
        samples = Samples(all_inputs(architecture, x), (), Objective())
        if not len(samples):
            return [np.empty((0, *y.shape), architecture.dtype) for y in graph.outputs]
        check_indices(graph, samples.inputs, architecture.dtype)
        call = _batch_and_threads(architecture.work, len(samples), threads)
        with self._borrow(samples, graph, *call, programs.forward, False, True) as (runner, arrays):
            runner.run_all()
            results = dict(zip(runner.workspace.program.results, arrays, strict=True))
        return [
            results[y].copy() if graph.outputs.count(y) > 1 else results[y] for y in graph.outputs
        ]

    def evaluate(self, samples: Samples, threads: int | None) -> dict[str, float]:
        graph = self.architecture.graph(samples.objective, training=False)
        call = _batch_and_threads(self.architecture.work, len(samples), threads)
        with self._borrow(samples, graph, *call, programs.forward, True, False) as (runner, _):
            return means(totals(graph, runner.run_all()[None], np.full(1, len(samples))))

    def gradients(
        self, samples: Samples, seed: int, threads: int | None
    ) -> tuple[float, dict[str, Array]]:
        graph, count = self.architecture.graph(samples.objective, training=True), len(samples)
        by = graph.learned
        with self._borrow(samples, graph, count, threads, programs.gradients, by) as (runner, _):
            loss = float(runner.run_batch(0, {COUNT.name: count}, seed)[0]) / count
            return loss, {t.name: runner.workspace.result(gradient_of(t)) for t in by}

    @contextmanager
    def _borrow(
        self, samples: Samples, graph: Graph, *arguments: Any
    ) -> Iterator[tuple[Runner, list[Array]]]:
        key: tuple[Any, ...] = graph, samples.sources(graph), *arguments
        runner = self._take(key) or Runner(self.store, *key)
        yield runner, runner.load(samples)
        runner.workspace.release()
        self._keep(key, runner)

    def _take(self, key: Hashable) -> Runner | None:
        try:
            return self._idle[key].pop()
        except (KeyError, IndexError):
            return None

    def _keep(self, key: Hashable, runner: Runner) -> None:
        if len(self._idle) >= KEPT_RUNNERS and key not in self._idle:
            self._idle = {}
        self._idle.setdefault(key, []).append(runner)


@lru_cache(1024)
def _batch_and_threads(work: int, samples: int, threads: int | None) -> tuple[int, int | None]:
    """The batch size that wastes least on empty slots and on steps, and the threads."""
    overhead = max(STEP_OVERHEAD, STEP_WORK / work)
    batch = min(BATCHES, key=lambda size: -(-samples // size) * (size + overhead))
    return batch, threads or (1 if samples * work < WORTH_THREADS else None)


def totals(graph: Graph, records: Array, samples: Array) -> Totals:
    """From a workspace's records, and the number of samples behind each row of them."""
    pairs = zip(graph.metrics, records.T, strict=True)
    found = {name: np.array([sums, samples]) for name, sums in pairs}
    for name, answers in graph.answers.items():
        found[name] = (found[name] * answers).round()  # an accuracy counts, so it is whole
    return found


def means(totals: Totals) -> dict[str, float]:
    return {name: float(sums.sum() / counts.sum()) for name, (sums, counts) in totals.items()}
