"""The networks of the two lessons on convolution."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ...equations import Expr, log
from ...equations.evaluator import Floats
from ...nn.layers import AvgPool2D, Conv2D, Dense, Flatten, MaxPool2D, ReLU, Sigmoid
from ...nn.losses import PointwiseLoss
from ..passes import Passes
from .material import Material, drawn_until, traced

UPRIGHT_EDGE = np.array([[1, 0, -1]] * 3)
COLOURS = ["red", "green", "blue"]


class BinaryCrossEntropy(PointwiseLoss):
    """As the textbook writes it, so that the gradient passes through the sigmoid in plain view."""

    def error(self, y: Expr, t: Expr) -> Expr:
        return -(t * log(y)) - (1 - t) * log(1 - y)


def _drawing(*rows: str) -> Floats:
    return np.array([[cell == "#" for cell in row] for row in rows], float)


def _filtered(image: ArrayLike, *filters: ArrayLike, features: list[str] | None = None) -> Passes:
    x, kernel = np.atleast_3d(image)[None], np.array(filters)
    layer = Conv2D(len(kernel), kernel.shape[1], bias=False)
    return traced([layer], {"K1": kernel}, x, features=features)


def convolution(rng: Generator) -> Material:
    image = _drawing("#.###", "##.#.", "##...", ".#..#", "##..#")
    square = _drawing(*["." * 8] * 2, *["..####.."] * 4, *["." * 8] * 2)
    colours = np.dstack([image, image.T[::-1], 1 - image[:, ::-1]])
    colour_filter = np.dstack([UPRIGHT_EDGE, UPRIGHT_EDGE.T, np.eye(3)])
    exercise = drawn_until(
        lambda: _filtered(rng.integers(0, 4, (4, 4)), rng.integers(-1, 3, (3, 3))),
        lambda trace: trace.values["Z1"].all(),
    )
    traces = {
        "main": _filtered(image, [[1, 1, 1], [0, 0, 0], [1, 1, 1]]),
        **{f"size{n}": _filtered(np.tri(7), np.ones((n, n))) for n in (2, 3, 5, 7)},
        "colour": _filtered(colours, colour_filter, features=COLOURS),
        "several": _filtered(square, UPRIGHT_EDGE, UPRIGHT_EDGE.T, np.ones((3, 3))),
        "exercise": exercise,
    }
    m, n, filters = int(rng.integers(20, 65)), int(rng.choice([3, 5, 7])), int(rng.integers(4, 17))
    sizes = {"m": m, "n": n, "filters": filters, "side": m - n + 1, "weights": filters * n * n * 3}
    return Material(traces, {**sizes})


def cnn_backprop(rng: Generator) -> Material:
    def exercise() -> Passes:
        weights = {"K1": rng.integers(-1, 3, (2, 2)), "b1": rng.integers(-4, 0)}
        x, target = rng.integers(0, 4, (1, 3, 3, 1)), rng.integers(0, 4, (1, 1))
        return traced([Conv2D(1, 2), ReLU(), AvgPool2D(2), Flatten()], weights, x, target)

    def is_fair(trace: Passes) -> bool:
        z = trace.values["Z1"]
        return bool(z.all() and (z > 0).sum() in (2, 3) and trace.gradients["K1"].all())

    seven = _drawing(
        "............",
        ".#########..",
        ".##########.",
        "........###.",
        ".......###..",
        "......###...",
        ".....###....",
        ".....##.....",
        "....###.....",
        "....##......",
        "....##......",
        "............",
    )
    layers = [Conv2D(2, 3), ReLU(), AvgPool2D(2), Conv2D(2, 2), ReLU(), MaxPool2D(2)]
    weights = {
        "K1": [
            [[0.5, 0.2, -0.4], [0.6, 0.1, -0.5], [0.3, -0.1, -0.3]],
            [[0.4, 0.6, 0.3], [0.1, 0.2, -0.1], [-0.5, -0.4, -0.3]],
        ],
        "b1": [-0.05, -0.15],
        "K2": [
            [[[0.9, 0.5], [-0.4, 0.8]], [[0.6, -0.7], [0.2, 0.3]]],
            [[[-0.5, 0.7], [0.8, -0.3]], [[0.4, 0.6], [0.9, -0.6]]],
        ],
        "b2": [-0.3, 0.1],
        "W3": [0.6, -0.8, -0.5, 0.4, 0.9, -0.7, -0.6, -0.3],
        "b3": 0.4,
    }
    network = [*layers, Flatten(), Dense(1), Sigmoid()], weights, seven[None, :, :, None], [[1]]
    traces = {
        "main": traced(*network, BinaryCrossEntropy()),
        # From the logits: a long step rounds the sigmoid to 1, where the textbook's form is NaN.
        "learning": traced(*network, "binary_cross_entropy"),
        "exercise": drawn_until(exercise, is_fair),
    }
    return Material(traces)
