"""The programs that a network is compiled to: predict, evaluate, find gradients, take a step.

Each is remembered by the equations it comes from, so networks of one form share their code.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..compiler import Program, Source, apply_rewrites
from ..equations import (
    Equation,
    Expr,
    Sheet,
    Tensor,
    backward,
    gradient_of,
    minimum,
    needed_for,
    sqrt,
    total,
)
from ..equations.batch import KEY
from ..equations.evaluator import Floats
from ..nn.graphs.graph import Graph
from ..nn.optimizers import Optimizer, Settings, Update, setting
from .randomness import step_keys

CACHED = 64
MAX_NORM = "max norm"


@dataclass(frozen=True)
class Feed:
    """What the data looks like to the native loop."""

    sources: tuple[Source, ...]
    dtype: str
    batch: int


@dataclass(frozen=True)
class UpdateRule:
    """An optimizer, told apart from others only by its equations: its numbers are settings."""

    optimizer: Optimizer = field(compare=False)
    form: tuple[Equation, ...]
    clips: bool

    @staticmethod
    def of(optimizer: Optimizer, clips: bool) -> UpdateRule:
        return UpdateRule(optimizer, tuple(_update(Tensor("w", ()), optimizer, 1).equations), clips)


@lru_cache(CACHED)
def forward(graph: Graph, feed: Feed, metrics: bool, outputs: bool) -> Program:
    """The forward pass alone, for the graph's ``metrics``, its ``outputs``, or both."""
    records = tuple(graph.metrics.values()) * metrics
    results = tuple(dict.fromkeys(graph.outputs)) * outputs
    equations = tuple(
        apply_rewrites(graph.equations, records + results, feed.batch, learning=False)
    )
    return Program(equations, feed.dtype, feed.sources, (graph.stored,), (), records, results)


@lru_cache(CACHED)
def gradients(graph: Graph, feed: Feed, by: tuple[Tensor, ...], losses: bool = True) -> Program:
    """The gradient by each tensor in ``by``, and with ``losses`` the metrics but for accuracy."""
    records = tuple(t for name, t in graph.metrics.items() if losses and name not in graph.answers)
    results = tuple(map(gradient_of, by))
    equations = tuple(needed_for(records + results, _both_passes(graph, feed.batch, by)))
    return Program(equations, feed.dtype, feed.sources, (graph.stored,), (), records, results)


@lru_cache(CACHED)
def training(
    graph: Graph, feed: Feed, rule: UpdateRule, exchanged: bool, borrowed: tuple[Tensor, ...] = ()
) -> Program:
    """One step. Its stores are the weights, the optimizer's memory and the graph's constants.

    Any weights that are ``borrowed`` from another network lie in a fourth store.
    """
    equations = _both_passes(graph, feed.batch, graph.learned)
    scale = _clipping(graph.learned, equations) if rule.clips else 1
    updates = dict(graph.updates)
    for parameter in graph.learned:
        update = _update(parameter, rule.optimizer, scale)
        equations += update.equations
        updates |= update.new_values
    memory = tuple(tensor for tensor in updates if tensor not in graph.initial)
    records, others = tuple(graph.metrics.values()), set(borrowed)
    own = tuple(tensor for tensor in graph.stored if tensor not in others)
    return Program(
        tuple(needed_for([*records, *updates.values()], equations)),
        feed.dtype,
        feed.sources,
        (own, memory, tuple(graph.constants), *([borrowed] if borrowed else [])),
        tuple(updates.items()),
        records,
        exchanged=exchanged,
    )


def settings_table(program: Program, values: Settings, seed: int, steps: Floats) -> Array:
    """A row for each of these steps of a run. A value is one for all of them, or one for each."""
    if KEY in program.settings:
        values = values | {KEY.name: step_keys(seed, steps)}
    table = np.empty((len(steps), len(program.settings)), program.dtype)
    with np.errstate(over="ignore"):  # an absurd rate is reported as divergence
        for column, tensor in enumerate(program.settings):
            table[:, column] = values[tensor.name]
    return table


def _both_passes(graph: Graph, batch: int, by: Sequence[Tensor]) -> list[Equation]:
    results = [*graph.metrics.values(), *(new for _, new in graph.updates)]
    equations = apply_rewrites(graph.equations, results, batch, learning=True)
    return equations + backward(equations, graph.metrics["loss"], dict.fromkeys(by), "L")


def _update(parameter: Tensor, optimizer: Optimizer, scale: Expr | float) -> Update:
    update = Update(parameter)
    w, g = parameter[update.at], gradient_of(parameter)[update.at]
    update.assign(parameter, optimizer.step(w, scale * g, update))
    return update


def _clipping(parameters: Sequence[Tensor], equations: list[Equation]) -> Expr:
    """Add equations for the factor that keeps the length of the whole gradient within a limit."""
    sheet, so_far = Sheet(), Expr()
    for number, g in enumerate(map(gradient_of, parameters)):
        square = total(g.shape, lambda *k, g=g: g[k] ** 2)
        value = so_far + square if number else square
        so_far = sheet.define("‖∂L‖²", (), lambda value=value: value)[()]
    factor = sheet.define(
        "clip factor", (), lambda: minimum(1, setting(MAX_NORM) / (sqrt(so_far) + 1e-6))
    )
    equations += sheet.equations
    return factor[()]
