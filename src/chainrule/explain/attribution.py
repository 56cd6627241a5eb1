"""Why this prediction: the chain rule again, from the winning output back to the inputs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..equations import Sheet, Tensor, backward, gradient_of, needed_for, total
from ..equations.evaluator import Floats
from ..nn.graph import Graph
from ..nn.heads import predicts
from ..runtime.reference import evaluate_batch
from .passes import Passes

FEWEST_POINTS, MOST_POINTS = 16, 256  # of the integral from zero; a small network gets the most
ELEMENTS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Attribution:
    """For the network as it predicts. Every array has the samples on axis 0.

    The score is the largest output, taken before a final softmax or sigmoid. Images get
    ``saliency`` and, after a convolution, ``grad_cam``; other inputs get ``contributions``.
    """

    outputs: Floats
    chosen: NDArray[np.intp]  # which output is explained
    score: Floats
    saliency: Floats | None = None  # the largest |∂score/∂pixel| over the channels
    grad_cam: Floats | None = None  # at the resolution of the last convolution
    contributions: Floats | None = None  # integrated gradients: they add up to score − baseline
    baseline: Floats | None = None  # the score of an input of zeros


def attribute(passes: Passes) -> Attribution:
    store, architecture = passes.weights, passes.weights.architecture
    graph, count = architecture.forward, passes.samples
    x = passes.values[graph.input.name]
    # A model with a decision threshold may not predict the likeliest class.
    predicted = passes.annotation.chosen if passes.annotation else None
    targets = predicts(architecture.layers)
    scores = graph.output if targets == "values" else graph.placed[-1].input
    forward = needed_for([scores, graph.output], graph.equations)
    outputs = evaluate_batch(graph, forward, store, [x], 0)[graph.output.name].reshape(count, -1)
    # A lone sigmoid stands for two classes, and the first one's score is the opposite of its own.
    lone = targets == "binary" and scores.size == 1
    likeliest = outputs[:, 0] >= 0.5 if lone else outputs.argmax(axis=1)
    winners = likeliest if predicted is None else np.full(count, predicted)
    chosen = np.zeros(count, np.intp) if scores.size == 1 else winners.astype(np.intp)
    picks = np.zeros_like(outputs)
    picks[np.arange(count), chosen] = np.where(lone & (winners == 0), -1, 1)

    sheet = Sheet([equation.target.name for equation in forward])
    pick = Tensor("the pick", scores.shape, batched=True)
    score = sheet.define("score", (), lambda: total(scores.shape, lambda *k: pick[k] * scores[k]))
    both = [*forward, *sheet.equations]
    both += backward(both, score, [graph.input], "L")

    def run(inputs: Floats) -> dict[str, Floats]:
        repeated = np.tile(picks, (len(inputs) // count, 1))
        return evaluate_batch(graph, both, store, [inputs], 0, {pick.name: repeated})

    found, slope = run(x), gradient_of(graph.input).name
    common = outputs, chosen, found[score.name]
    maps = _last_feature_maps(graph)
    if x.ndim == 4 or (x.ndim == 3 and maps):
        saliency = np.abs(found[slope]).reshape(*x.shape[:3], -1).max(axis=-1)
        if maps is None or gradient_of(maps).name not in found:
            return Attribution(*common, saliency)
        weights = found[gradient_of(maps).name].mean(axis=(1, 2), keepdims=True)
        return Attribution(*common, saliency, np.maximum((weights * found[maps.name]).sum(-1), 0))

    elements = count * sum(equation.target.size for equation in both if equation.target.batched)
    at_once = max(1, ELEMENTS_AT_ONCE // elements)
    points = min(MOST_POINTS, FEWEST_POINTS * at_once)
    along, slopes = (np.arange(points) + 0.5) / points, np.zeros_like(x)
    for start in range(0, points, at_once):
        on_the_way = np.multiply.outer(along[start : start + at_once], x)
        slopes += run(on_the_way.reshape(-1, *x.shape[1:]))[slope].reshape(on_the_way.shape).sum(0)
    baseline = run(np.zeros_like(x))[score.name]
    return Attribution(*common, contributions=x * slopes / points, baseline=baseline)


def _last_feature_maps(graph: Graph) -> Tensor | None:
    """The maps of the last layer that learns any, after the activation that follows it."""
    maps = None
    for placed in graph.placed:
        shape = placed.output.shape
        if len(shape) == 3 and (placed.parameters or (maps and maps.shape == shape)):
            maps = placed.output
    return maps
