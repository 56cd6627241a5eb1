"""Feature importance, found by spoiling one part of the input at a time, or by Grad-CAM."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from ...arrays import Array
from ...data.encoding.table_inputs import TableInputs
from ...data.encoding.targets import Classes
from ...explain.annotation import Annotation
from ...nn.layers import GlobalAvgPool
from ..metrics.scores import Evaluation
from .findings import Predictor

MOST_PARTS = 256
WORK = 2e10  # parameters × samples, over all of the parts
GRID = 8


def parts_of(model: Predictor) -> dict[str, slice]:
    """Along the first axis of a sample: a table's columns, or else runs of neighbouring inputs."""
    if isinstance(model.inputs, TableInputs):
        return model.inputs.blocks()
    length, word = model.inputs.shape[0], "input" if len(model.inputs.shape) == 1 else "position"
    return {
        f"{word} {span.start}" + f" to {span.stop - 1}" * (span.stop - span.start > 1): span
        for span in _spans(length, MOST_PARTS if word == "input" else 16)
    }


def permutation_importance(model: Predictor, evaluation: Evaluation) -> dict[str, float]:
    """How much the error rises when each part is shuffled among the samples, greatest first.

    The error is the cross-entropy, or the RMSE, which is in the target's units.
    """
    power = 1 if isinstance(model.target, Classes) else 0.5
    parts, rng = parts_of(model), np.random.default_rng(0)
    count = int(np.clip(WORK / len(parts) / model.network.weights.flat.size, 16, 2000))
    chosen = np.resize(rng.permutation(len(evaluation.rows)), count)  # few samples are used again
    x, truth, rises = evaluation.x[evaluation.rows[chosen]], evaluation.truth[chosen], {}
    for name, block in parts.items():
        original = x[:, block].copy()
        x[:, block] = rng.permutation(original)
        spoilt = replace(evaluation, truth=truth, answers=model.answers(x))
        rises[name] = float(
            spoilt.errors.mean() ** power - evaluation.errors[chosen].mean() ** power
        )
        x[:, block] = original
    return dict(sorted(rises.items(), key=lambda item: -item[1]))


def occlusion_map(model: Predictor, image: Array) -> Array:
    """For each pixel, from 0 to 1: how far the answer moves when the area around it is covered."""
    rows, columns = (_spans(side, GRID) for side in image.shape[:2])
    areas = [  # two cells a side, so that they overlap
        (slice(a.start, b.stop), slice(c.start, d.stop))
        for (a, b), (c, d) in product(pairwise(rows), pairwise(columns))
    ]
    covered = np.repeat(image[None], len(areas) + 1, axis=0)
    for copy, area in zip(covered, areas, strict=False):
        copy[area] = image.mean(axis=(0, 1))
    *answers, whole = model.answers(covered)
    heat, times = np.zeros((2, *image.shape[:2]))
    for area, answer in zip(areas, answers, strict=True):
        if isinstance(model.target, Classes):
            heat[area] += max(
                0, _log_odds(whole, whole.argmax()) - _log_odds(answer, whole.argmax())
            )
        else:
            heat[area] += abs(answer - whole).mean()
        times[area] += 1
    heat /= np.maximum(times, 1)
    return np.asarray(heat / (heat.max() or 1))


def suits_grad_cam(model: Predictor) -> bool:
    """It weighs whole feature maps, as a network does that averages each of them."""
    network = model.network
    pools = any(isinstance(layer, GlobalAvgPool) for layer in network.layers)
    return pools and network.architecture.wiring.is_chain and _last_maps(model) is not None


def grad_cams(model: Predictor, images: Array) -> list[Array]:
    """For each image, a coarse map from 0 to 1. Only the last layers are traced, which is slow."""
    cut, maps = _last_maps(model), []
    body, head = model.network.part(outputs=cut), model.network.part(inputs=cut)
    for x in body.predict(images):
        trace = head.trace(x, np.eye(1, head.output_shape[0]), training=False)
        if isinstance(target := model.target, Classes):  # a threshold may overrule the likeliest
            output = trace.values[head.architecture.forward.outputs[0].name]
            chosen = int(target.decide(target.from_network(output))[0])
            trace.annotation = Annotation((), None, chosen=chosen)
        heat = trace.attribution().grad_cam
        assert heat is not None
        maps.append(heat[0] / (heat.max() or 1))
    return maps


def _last_maps(model: Predictor) -> str | None:
    """The name of the input of the last layer that learns feature maps from other layers'."""
    outer = (p for p in model.network.architecture.forward.placed if len(p.path) == 1)
    learns = [p.path[0] for p in outer if p.parameters and len(p.output.shape) == 3]
    before = model.network.architecture.forward.values[learns[-1] - 1] if learns else None
    return before.name if before and learns[-1] > 1 else None


def _log_odds(chances: Array, of: np.intp) -> float:
    """A sure answer's probability hardly moves, but its odds do."""
    return float(np.log((float(chances[of]) + 1e-30) / (np.delete(chances, of).sum() + 1e-30)))


def _spans(length: int, most: int) -> list[slice]:
    edges = np.linspace(0, length, min(length, most) + 1).astype(int).tolist()
    return [slice(*span) for span in pairwise(edges)]
