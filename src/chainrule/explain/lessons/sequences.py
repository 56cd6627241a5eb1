"""The networks of the two lessons on sequences. Their layers are cut down to what is taught."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ...equations import Tensor, sigmoid, tanh, total
from ...nn.layer import Layer, Scope
from ...nn.layers import Attention, Embedding, Softmax
from ..passes import Passes
from .material import Material, drawn_until, tenths, traced

SIGNAL = [1.0] + [0.0] * 11  # one input, and then a long wait
WORDS = {"the": [0, 0, 0], "river": [1, 0, 0], "savings": [0, 1, 0], "bank": [0.5, 0.5, 1]}


class Neuron(Layer):
    """One neuron that reads its own last output."""

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        w, u, (steps,) = scope.parameter("W", ()), scope.parameter("U", ()), x.shape
        with scope.recurrence(steps):
            h = scope.state("H", steps)
            z = scope.define("Z", steps, lambda t: w[()] * x[t] + u[()] * h.padded(t - 1))
            scope.define_state(h, lambda t: tanh(z[t]))
        return h


class Cell(Layer):
    """An LSTM's memory, with only the forget gate, and that the same at every step."""

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        b, (steps,) = scope.parameter("b", ()), x.shape
        f = scope.define("F", (), lambda: sigmoid(b[()]))
        with scope.recurrence(steps):
            c = scope.state("C", steps)
            scope.define_state(c, lambda t: f[()] * c.padded(t - 1) + tanh(x[t]))
        return c


class LastStep(Layer):
    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        last, *rest = x.shape[0] - 1, *x.shape[1:]
        return scope.define("Y", rest or 1, lambda j: x[last, j] if rest else x[last])


@dataclass(frozen=True)
class Head(Layer):
    """One head of attention, without biases. Its queries and keys have two numbers."""

    values: int

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        steps, width = x.shape

        def project(name: str, size: int) -> Tensor:
            W = scope.parameter("W" + name.lower(), (size, width))
            return scope.define(
                name, (steps, size), lambda t, k: total(width, lambda i: W[k, i] * x[t, i])
            )

        Q, K, V = project("Q", 2), project("K", 2), project("V", self.values)
        S = scope.define(
            "S", (steps, steps), lambda t, u: 0.5**0.5 * total(2, lambda k: Q[t, k] * K[u, k])
        )
        A = scope.apply([Softmax()], S)
        return scope.define("H", V.shape, lambda t, k: total(steps, lambda u: A[t, u] * V[u, k]))


def recurrent(rng: Generator) -> Material:
    def neuron(w: ArrayLike, u: ArrayLike, x: ArrayLike, target: ArrayLike) -> Passes:
        return traced([Neuron(), LastStep()], {"W1": w, "U1": u}, np.array([x]), np.array([target]))

    def is_fair(trace: Passes) -> bool:
        """No number is so small, or so nearly cancels, that rounding would spoil it."""
        results = trace.values["H1"], *(trace.gradients[name] for name in ("Z1", "U1"))
        large = all(np.abs(array).min() > 0.05 for array in results)
        return large and np.abs(trace.values["H1"]).max() < 0.9

    example = 0.8, 0.6, [1, -1, 0.5, 1], [1]
    traces = {
        "main": neuron(*example),
        "learning": neuron(*example),
        "long": neuron(1, 0.5, SIGNAL, [-1]),
        "gated": traced([Cell(), LastStep()], {"b1": 0}, [SIGNAL], [[-1]]),
        "exercise": drawn_until(
            lambda: neuron(tenths(rng), tenths(rng), tenths(rng, 3), rng.choice([-1, 1], 1)),
            is_fair,
        ),
    }
    factor, back = float(rng.choice([0.7, 0.8, 0.9, 1.1, 1.2, 1.3])), int(rng.integers(10, 21))
    facts = {"factor": factor, "back": back, "power": factor**back, "about": f"{factor**back:.4g}"}
    names = {f"{name}1": name.lower() for name in "WUZHYCF"}
    return Material(traces, facts, names | {"b1": "b", "X": "x", "Y": "target"})


def attention(rng: Generator) -> Material:
    def sentences(*texts: str, **options: Any) -> Passes:
        weights = {
            "E1": list(WORDS.values()),
            "Wq2": [[0, 0, 2], [0, 0, 2]],
            "Wk2": [[1, 0, -0.5], [0, 1, -0.5]],
            "Wv2": [[1, 0, 0], [0, 1, 0]],
        }
        x = [[list(WORDS).index(word) for word in text.split()] for text in texts]
        y = [["river" in text, "savings" in text] for text in texts]
        return traced([Embedding(4, 3), Head(2), LastStep()], weights, x, y, **options)

    def exercise() -> Passes:
        weights = {name: rng.integers(-1, 2, (2, 3)) for name in ("Wq2", "Wk2")}
        weights |= {"E1": np.eye(3, dtype=int), "Wv2": rng.choice(5, 3, replace=False) + 1}
        layers = [Embedding(3, 3), Head(1), LastStep()]
        return traced(layers, weights, [[0, 1, 2]], rng.integers(0, 7, (1, 1)))

    def is_fair(trace: Passes) -> bool:
        scores, y = trace.values["S2"][0, 2], trace.values["Y2"].item()
        differences = y - trace.values["Y"].item(), y - trace.values["V2"][0, 0, 0]
        return bool(scores[0] and len(set(scores)) == 3 and min(map(abs, differences)) > 0.5)

    river = "the river bank"
    traces = {
        "main": sentences(river, features=river.split()),
        "edited": sentences(river),
        "learning": sentences(river, "the savings bank", lr=0.3),
        "causal": traced([Embedding(5, 4), Attention(2, causal=True)], {}, [range(5)]),
        "exercise": drawn_until(exercise, is_fair),
    }
    names = {
        f"{name}2": name for name in ("Q", "K", "V", "S", "A", "H", "M", "D", "Wq", "Wk", "Wv")
    }
    names |= {"E1": "E", "Z1": "Z", "E2": "e", "S2_2": "total", "Y2": "y", "Y": "target"}
    return Material(traces, renamed=names)
