"""Ready-made experiments: data, a design, what to look for, and something to try next."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from ..explain.lessons import material_of
from ..nn.losses import LOSSES
from ..watch.examples import Examples
from .built_in import BUILT_IN, CNN
from .design import Design, is_built_in
from .outline import spelt
from .problem import Problem


@dataclass(frozen=True)
class Experiment:
    title: str
    text: str
    data: str
    design: Design  # with no layers, it has those of the data
    speed: int | None  # steps a second, or None for as many as possible
    then: Mapping[str, Mapping[str, object]] = field(default_factory=dict)  # changes, by label


def _deep(activation: str) -> str:
    return ", ".join([f"dense 8, {activation}"] * 7)


EXPERIMENTS = {
    "vanishing": Experiment(
        "Vanishing gradients",
        "Each sigmoid passes on at most a quarter of the gradient, so W1’s is thousands of times "
        "smaller than W8’s and the loss stays put. With tanh, the lines of the gradient chart "
        "close up and the same network learns.",
        "circles", Design(_deep("sigmoid"), "sgd", 0.1), 100,
        {"Use tanh": {"layers": _deep("tanh")}},
    ),
    "dead": Experiment(
        "Dead ReLUs",
        "A few long steps push some ReLUs below zero for every input, and their pictures go blank. "
        "Their gradient is then 0, so they never come back.",
        "circles", Design("dense 8, relu, dense 8, relu", "adam", 1.0), 10,
        {"Lower the rate": {"lr": 0.03}},
    ),
    "rate": Experiment(
        "Too high a learning rate",
        "Each step overshoots the valley and lands higher on its other side, so the curve swings "
        "ever more wildly. The loss and the gradients grow until the numbers overflow.",
        "curve", Design("dense 8, tanh", "sgd", 0.27, 90), 10,
        {"Lower the rate": {"lr": 0.1}},
    ),
    "equal": Experiment(
        "Equal first weights",
        "Neurons that start alike get the same gradient, so their pictures stay the same for ever. "
        "Eight of them can do no more than one, and one cannot draw a circle.",
        "circles", Design("dense 8, tanh", "sgd", 0.1, first="equal"), 100,
        {"Start at random": {"first": "usual"}},
    ),
    "overfitting": Experiment(
        "Overfitting",
        "The network bends its boundary around every stray dot, and its training loss falls. Its "
        "held-out loss soon rises: go back with the slider to where that was least.",
        "clouds", Design("dense 64, relu, dense 64, relu", "adam", 0.01), 100,
        {"Use a tiny network": {"layers": "dense 2, tanh"}},
    ),
    "convolution": Experiment(
        "What a convolution buys",
        "A dense layer learns a separate weight for every pixel, and its held-out accuracy soon "
        "stalls. Small filters that are used at every place reach a lower held-out loss with "
        "fewer weights.",
        "fashion", Design("flatten, dense 64, relu", "adam", 0.002), 300,
        {"Use convolutions": {"layers": CNN}},
    ),
}  # fmt: skip

# By lesson: a title, what to look for, and how to train its network.
_LESSON_EXPERIMENTS = {
    "chain-rule": (
        "The chain rule",
        "This is the lesson’s three-layer network, on its one sample. Go back to step 0 and ask "
        "why: the gradients are those that the lesson works out.",
        Design("", "sgd", 1.0, first="given"), 10,
    ),
    "backprop": (
        "Backpropagation",
        "Three hidden neurons learn exclusive or from its four samples. The loss lingers on a "
        "plateau, and falls once their pictures have come to differ enough.",
        Design("", "sgd", 5.0, first="given"), 100,
    ),
    "matrices": (
        "Matrices",
        "The network learns to add two bits: the plane shows its first output, the carry. Compare "
        "the two output neurons’ pictures, which are built from the same three hidden ones.",
        Design("", "sgd", 5.0, first="given"), 100,
    ),
    "convolution": (
        "Convolution",
        "The target is the lesson’s feature map, and the filter starts at random. Watch K1 turn "
        "into the lesson’s filter: two bright rows with an empty one between them.",
        Design("", "momentum", 0.03), 30,
    ),
    "cnn-backprop": (
        "Backwards through a CNN",
        "The lesson’s network learns to say 1 for its one image of a seven. Ask why, go backward, "
        "and see that only the winner of each pooling window gets a gradient.",
        Design("", "sgd", 0.1, first="given"), 10,
    ),
    "recurrent": (
        "Backwards through time",
        "One neuron reads four inputs in turn, and should end near 1. As its weights grow, its "
        "tanh flattens, so the gradients shrink and learning slows.",
        Design("", "sgd", 1.0, first="given"), 10,
    ),
    "attention": (
        "Attention",
        "The word ‘bank’ must find out from the words before it which kind it is. Ask why at step "
        "0 and at the end, and compare how its attention, the last row of A2, is shared out.",
        Design("", "sgd", 0.5, first="given"), 10,
    ),
}  # fmt: skip
EXPERIMENTS |= {
    f"lesson {name}": Experiment(f"Lesson: {title}", text, f"lesson {name}", design, speed)
    for name, (title, text, design, speed) in _LESSON_EXPERIMENTS.items()
}


def _lesson(name: str) -> Problem:
    """The network that a lesson trains, with its weights and its samples."""
    traces = material_of(name).traces
    trace = traces.get("learning", traces["main"])
    architecture, graph = trace.weights.architecture, trace.graph
    x, y = (trace.values[tensor.name].astype(np.float32) for tensor in graph.given)
    if not y.any():  # a lesson on the forward pass alone: learn to give what it gives
        y = trace.values[graph.output.name].astype(np.float32)
    has_words = all(map(is_built_in, architecture.layers))  # a lesson's own layers stay fixed
    return Problem(
        f"lesson {name}",
        (f"The samples of ‘chainrule lesson {name}’.",),
        Examples(x, y, np.arange(len(x)), np.arange(0)),
        ", ".join(map(spelt, architecture.layers)) if has_words else "",
        outputs=None,
        front=() if has_words else architecture.layers,
        loss=next(key for key, loss in LOSSES.items() if loss == architecture.loss),
        given=trace.weights.arrays,
    )


_PROBLEMS: dict[str, Callable[[], Problem]] = {name: make for name, (_, make) in BUILT_IN.items()}
_PROBLEMS |= {f"lesson {name}": partial(_lesson, name) for name in _LESSON_EXPERIMENTS}


@cache
def problem_named(name: str) -> Problem:
    if name not in _PROBLEMS:
        raise ValueError(f"there is no data called {name!r}")
    return _PROBLEMS[name]()
