"""The networks of the three lessons on dense layers."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ...equations import Expr
from ...equations.evaluator import Floats
from ...nn.layer import Layer
from ...nn.layers import Activation, Dense, Sigmoid
from ..passes import Passes
from .material import Material, drawn_until, tenths, traced

PAIRS = [[0, 0], [0, 1], [1, 0], [1, 1]]
HIDDEN = {"W1": [[0.8, 0.9], [-0.6, 0.7], [0.5, -0.9]], "b1": [-0.3, 0.2, 0.1]}


class Square(Activation):
    def function(self, z: Expr) -> Expr:
        return z**2


def _sigmoid_layers(*widths: int) -> list[Layer]:
    return [layer for width in widths for layer in (Dense(width), Sigmoid())]


def _no_cancelling(trace: Passes) -> bool:
    return all(np.abs(gradient).min() > 0.01 for gradient in trace.gradients.values())


def chain_rule(rng: Generator) -> Material:
    def scale(units: int) -> Dense:
        return Dense(units, bias=False)

    def exercise() -> Passes:
        weights = {"W1": tenths(rng, 1), "W2": tenths(rng, 2)}
        return traced(
            [scale(1), Sigmoid(), scale(2)], weights, tenths(rng, 1, 1), tenths(rng, 1, 2)
        )

    # After the example in Hung-yi Lee's lecture on backpropagation.
    three = {"W1": [[1, -2], [-1, 1]], "W2": [[2, -1], [-2, -1]], "W3": [[3, -1], [-1, 4]]}
    biases = {"b1": [1, 0], "b2": [0, 0], "b3": [-2, 2]}
    traces = {
        "one": traced([scale(1), Square()], {"W1": 2}, [[1]], [[1]]),
        "nudged": traced([scale(1), Square()], {"W1": 2}, [[1.001]], [[1]]),
        "two": traced([scale(2), Square(), scale(1)], {"W1": [2, 1], "W2": [1, -2]}, [[1]], [[0]]),
        "main": traced(_sigmoid_layers(2, 2, 2), {**three, **biases}, [[1, -1]], [[1, 0]]),
        "exercise": drawn_until(exercise, _no_cancelling),
    }
    return Material(traces, renamed={"L": "C"})


def backprop(rng: Generator) -> Material:
    def exercise() -> Passes:
        weights = {name: tenths(rng, 1) for name in ("W1", "b1", "W2", "b2")}
        x, target = tenths(rng, 1, 1), rng.integers(2, size=(1, 1))
        return traced(_sigmoid_layers(1, 1), weights, x, target, lr=0.5)

    weights = {**HIDDEN, "W2": [0.7, -0.8, 0.6], "b2": 0.2}
    network = _sigmoid_layers(3, 1), weights, PAIRS, [[0], [1], [1], [0]]
    traces = {
        "main": traced(*network, lr=5),
        "learning": traced(*network, lr=5),
        "exercise": drawn_until(exercise, _no_cancelling),
    }
    return Material(traces, renamed={"Y": "t"})


def matrices(rng: Generator) -> Material:
    def exercise() -> Passes:
        def whole_numbers(*shape: int) -> Floats:
            return np.asarray(rng.choice([-2, -1, 1, 2, 3], shape))

        weights = {"W1": whole_numbers(2, 2), "b1": whole_numbers(2)}
        return traced([Dense(2)], weights, whole_numbers(1, 2), whole_numbers(1, 2))

    weights = {**HIDDEN, "W2": [[0.7, -0.8, 0.6], [0.3, 0.5, -0.4]], "b2": [0.2, -0.1]}
    layers, sums = _sigmoid_layers(3, 2), [[0, 0], [0, 1], [0, 1], [1, 0]]
    traces = {
        "main": traced(layers, weights, [[1, 0.5]], [[0, 1]], lr=2),
        "learning": traced(layers, weights, PAIRS, sums, lr=5),
        "exercise": drawn_until(exercise, _no_cancelling),
    }
    return Material(traces)
