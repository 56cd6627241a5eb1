"""Feature importance, found by spoiling one part of the input at a time."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from ..arrays import Array
from ..data.encoding.table_inputs import TableInputs
from ..data.encoding.targets import Classes
from .findings import Predictor
from .scores import Evaluation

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


def _log_odds(chances: Array, of: np.intp) -> float:
    """A sure answer's probability hardly moves, but its odds do."""
    return float(np.log((float(chances[of]) + 1e-30) / (np.delete(chances, of).sum() + 1e-30)))


def _spans(length: int, most: int) -> list[slice]:
    edges = np.linspace(0, length, min(length, most) + 1).astype(int).tolist()
    return [slice(*span) for span in pairwise(edges)]
