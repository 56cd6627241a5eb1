"""Why this prediction: the chain rule again, from the winning output back to the inputs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..equations import (
    Equation,
    Sheet,
    Tensor,
    backward,
    depending_on,
    gradient_of,
    needed_for,
    total,
)
from ..equations.evaluator import Floats
from ..nn.graphs.graph import Graph
from ..nn.layers import TableEmbedding
from ..runtime.reference import evaluate_batch
from .kinks import BEFORE, with_fixed_indices
from .lookups import given_behind
from .passes import Passes
from .shapley import shapley_values

FEWEST_POINTS, MOST_POINTS = 16, 256  # of the integral from zero; a small network gets the most
ELEMENTS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Attribution:
    """For the network as it predicts. Every array has the samples on axis 0.

    The score is the largest output, taken before a final softmax or sigmoid. Images get
    ``saliency`` and, after a convolution, ``grad_cam``; other inputs get ``contributions``,
    which for several inputs are a dictionary by name. An index contributes through its row.
    """

    outputs: Floats
    chosen: NDArray[np.intp]  # which output is explained
    score: Floats
    saliency: Floats | None = None  # the largest |∂score/∂pixel| over the channels
    grad_cam: Floats | None = None  # at the resolution of the last convolution
    # Integrated gradients, or with steps Shapley values. They add up to score − baseline.
    contributions: Floats | dict[str, Floats] | None = None
    baseline: Floats | None = None  # the score of an input of zeros


def attribute(passes: Passes, output: int = 0) -> Attribution:
    store = passes.ensemble or passes.weights
    architecture = store.architecture
    graph, count = architecture.forward, passes.samples
    y, targets = graph.outputs[output], architecture.predicts[output]
    inputs = [passes.values[tensor.name] for tensor in graph.inputs]
    # A model with a decision threshold may not predict the likeliest class.
    predicted = passes.annotation.chosen if passes.annotation else None
    scores = y if targets == "values" else next(p.input for p in graph.placed if p.output == y)
    mask = graph.masks.get(y)
    forward = needed_for([scores, y, mask or y], graph.equations)
    values = evaluate_batch(graph, forward, store, inputs, 0)
    outputs = values[y.name].reshape(count, -1)
    real = values[mask.name].repeat(y.size // mask.size, axis=1) if mask else True
    # A lone sigmoid stands for two classes, and the first one's score is the opposite of its own.
    lone = targets == "binary" and scores.size == 1
    likeliest = outputs[:, 0] >= 0.5 if lone else np.where(real, outputs, -np.inf).argmax(axis=1)
    winners = likeliest if predicted is None else np.full(count, predicted)
    chosen = np.zeros(count, np.intp) if scores.size == 1 else winners.astype(np.intp)
    picks = np.zeros_like(outputs)
    picks[np.arange(count), chosen] = np.where(lone & (winners == 0), -1, 1)

    sheet = Sheet([equation.target.name for equation in forward])
    pick = Tensor("the pick", scores.shape, batched=True)
    score = sheet.define("score", (), lambda: total(scores.shape, lambda *k: pick[k] * scores[k]))
    # What moves on the way from zero is given, and so is the padding, which stays where it is.
    movers = _movers(passes, forward)
    held = {*movers, *graph.masks.values()}
    both = [*(equation for equation in forward if equation.target not in held), *sheet.equations]
    both = list(map(with_fixed_indices, both + backward(both, score, movers, "L")))
    fixed = {t.name: values[t.name] for t in (*held, *graph.inputs) if t.name in values}
    indices = {lookup.tensor.name for lookup in graph.lookups}.intersection(values)
    fixed |= {BEFORE + name: values[name] for name in indices} | {pick.name: picks}

    def run(along: Floats) -> dict[str, Floats]:
        """A batch for each of these fractions of the way."""
        given = {name: np.concatenate([array] * len(along)) for name, array in fixed.items()}
        given |= {t.name: np.concatenate([a * values[t.name] for a in along]) for t in movers}
        return evaluate_batch(graph, both, store, [given[t.name] for t in graph.inputs], 0, given)

    found, x = run(np.ones(1)), inputs[0]
    common = outputs, chosen, found[score.name]
    maps = _last_feature_maps(graph)
    if list(movers) == [graph.inputs[0]] and (x.ndim == 4 or (x.ndim == 3 and maps)):
        slope = found[gradient_of(graph.inputs[0]).name]
        saliency = np.abs(slope).reshape(*x.shape[:3], -1).max(axis=-1)
        if maps is None or gradient_of(maps).name not in found:
            return Attribution(*common, saliency)
        weights = found[gradient_of(maps).name].mean(axis=(1, 2), keepdims=True)
        return Attribution(*common, saliency, np.maximum((weights * found[maps.name]).sum(-1), 0))

    if has_steps(graph):
        cells = passes.annotation.cells if passes.annotation else ()
        widths = [cell.inputs for cell in cells] or [1] * graph.input.size

        def scored(rows: Floats, picked: Floats) -> Floats:
            return evaluate_batch(graph, forward, store, [rows], 0)[scores.name] @ picked

        each = zip(inputs[0], picks, strict=True)
        added = [shapley_values(partial(scored, picked=p), row, widths) for row, p in each]
        baseline = run(np.zeros(1))[score.name]
        return Attribution(*common, contributions=np.array(added), baseline=baseline)

    elements = count * sum(equation.target.size for equation in both if equation.target.batched)
    at_once = max(1, ELEMENTS_AT_ONCE // elements)
    points = min(MOST_POINTS, FEWEST_POINTS * at_once)
    along, shares = (np.arange(points) + 0.5) / points, dict[str, Floats]()
    for start in range(0, points, at_once):
        found = run(along[start : start + at_once])
        for tensor, owner in movers.items():
            slopes = found[gradient_of(tensor).name].reshape(-1, count, *tensor.shape).sum(0)
            share = (values[tensor.name] * slopes / points).reshape(count, *owner.shape, -1)
            shares[owner.name] = shares.get(owner.name, 0) + share.sum(axis=-1)
    alone = len(graph.inputs) == 1 and list(shares) == [graph.inputs[0].name]
    contributions = shares[graph.inputs[0].name] if alone else shares
    return Attribution(*common, contributions=contributions, baseline=run(np.zeros(1))[score.name])


def _movers(passes: Passes, forward: list[Equation]) -> dict[Tensor, Tensor]:
    """The tensors that grow from zero, each with the input that gets its credit, or else itself.

    An index cannot grow, so the rows that it selects do.
    """
    graph = passes.weights.architecture.forward
    movers = {x: x for x in graph.inputs if x.name in passes.gradients}
    for equation in forward:
        target, lookups = equation.target, [k for term in equation.terms for k in term.lookups]
        if lookups and not equation.recurrence and target not in depending_on(movers, forward):
            owners = given_behind(graph, [target], forward)
            in_place = (
                len(owners) == 1 and lookups[0].at == equation.terms[0].at[: len(owners[0].shape)]
            )
            fits = in_place and lookups[0].tensor.shape == owners[0].shape
            movers[target] = owners[0] if fits else target
    return movers


def has_steps(graph: Graph) -> bool:
    """Whether the output can jump with the input, so that its gradient does not tell all."""
    first = graph.placed[0].layer
    plain = len(graph.inputs) == 1 and all(len(output.shape) == 1 for output in graph.outputs)
    return plain and isinstance(first, TableEmbedding) and first.steps > 0


def _last_feature_maps(graph: Graph) -> Tensor | None:
    """The maps of the last layer that learns any, after the activation that follows it."""
    maps = None
    for placed in graph.placed:
        shape = placed.output.shape
        if len(shape) == 3 and (placed.parameters or (maps and maps.shape == shape)):
            maps = placed.output
    return maps
