"""The data that the playground comes with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from ..arrays import Array
from ..auto.options import TrainOptions
from ..data.datasets import SAMPLE_NAME
from ..explain.page import asset
from ..nn.layers import Embedding, Sigmoid, Softmax
from ..watch.examples import Examples
from .files import read_problem
from .problem import Problem

Dot: TypeAlias = tuple[float, float, int]  # across, up, and its class

BOUNDS = 3.0
COLOURS = "orange", "blue"
CLOTHES = (
    "T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot",
)  # fmt: skip
FIRST_DOTS: list[Dot] = [(-1.0, -1.0, 0), (1.0, 1.0, 1)]
CNN = "conv 16 3 same, relu, maxpool 2, conv 32 3 same, relu, maxpool 2, flatten, dropout 0.5"
CONTEXT = 16  # characters that the next one is guessed from


def _spirals(rng: Generator, count: int = 500) -> tuple[Array, Array]:
    y, along = rng.integers(2, size=count), rng.uniform(0.01, 1, count) ** 0.6
    return _polar(2.7 * along, np.pi * (3.2 * along + y)) + rng.normal(0, 0.07, (count, 2)), y


def _circles(rng: Generator, count: int = 400) -> tuple[Array, Array]:
    y = rng.integers(2, size=count)
    radius = np.where(y, 1.2 * np.sqrt(rng.random(count)), rng.uniform(1.7, 2.7, count))
    return _polar(radius, rng.uniform(0, 2 * np.pi, count)), y


def _exclusive_or(rng: Generator, count: int = 400) -> tuple[Array, Array]:
    signs = rng.choice([-1, 1], (count, 2))
    return signs * rng.uniform(0.15, 2.7, (count, 2)), signs[:, 0] != signs[:, 1]


def _clouds(rng: Generator, count: int = 200) -> tuple[Array, Array]:
    y = rng.integers(2, size=count)
    return np.clip(rng.normal(1.3 * y[:, None] - 0.65, 0.9, (count, 2)), -2.9, 2.9), y


def _polar(radius: Array, angle: Array) -> Array:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _plane(name: str, note: str, x: Array, y: Array, every: int = 5) -> Problem:
    """One dot in ``every`` is held out."""
    rows, held = np.arange(len(x)), np.arange(len(x)) % every == every - 1
    data = x.astype(np.float32), y.astype(np.int32), rows[~held], rows[held]
    examples = Examples(*data, COLOURS, ("across", "up"), bounds=BOUNDS)
    return Problem(name, (note,), examples, "dense 16, relu, dense 8, relu", 1, Sigmoid())


def _dots(
    name: str, note: str, draw: Callable[[Generator], tuple[Array, Array]], every: int = 5
) -> Problem:
    return _plane(name, note, *draw(np.random.default_rng(0)), every)


def drawn(dots: Sequence[Dot] = FIRST_DOTS) -> Problem:
    table = np.array(dots)
    note = "Click or drag on the plane to add dots. Every fifth is held out."
    return _plane("drawn", note, table[:, :2], table[:, 2])


def _curve() -> Problem:
    rng, rows = np.random.default_rng(0), np.arange(120)
    x = rng.uniform(-3, 3, (len(rows), 1))
    y = np.sin(2 * x) + 0.3 * x + rng.normal(0, 0.12, x.shape)
    data = x.astype(np.float32), y.astype(np.float32), rows[:90], rows[90:]
    note = "A wave on a slope, with noise."
    return Problem("curve", (note,), Examples(*data, features=("x",)), "dense 16, tanh", 1)


def _fashion() -> Problem:
    problem = read_problem(SAMPLE_NAME, TrainOptions())
    return replace(
        problem,
        name="fashion",
        notes=("Photos of clothes, from Zalando Research’s Fashion-MNIST.",),
        examples=replace(problem.examples, classes=CLOTHES),
        layers=CNN,
    )


def _text() -> Problem:
    text = asset("romeo-and-juliet.txt", __package__).lower()
    characters, places = np.unique(list(text), return_inverse=True)
    windows = sliding_window_view(places.astype(np.int32), CONTEXT + 1)
    rows, cut = np.arange(len(windows)), len(windows) * 9 // 10
    data = windows[:, :-1].copy(), windows[:, -1].copy(), rows[:cut], rows[cut + CONTEXT :]
    names = tuple({" ": "space", "\n": "new line"}.get(c, c) for c in characters.tolist())
    examples = Examples(*data, names, characters="".join(characters))
    note = "The balcony scene of Shakespeare’s Romeo and Juliet. It guesses each next character."
    return Problem(
        "text", (note,), examples, "gru 48", len(names), Softmax(), (Embedding(len(names), 16),)
    )


# By name: the title in the menu, and what makes it.
BUILT_IN: dict[str, tuple[str, Callable[[], Problem]]] = {
    "spirals": ("Spirals", partial(_dots, "spirals", "Two arms, wound together.", _spirals)),
    "circles": ("Circles", partial(_dots, "circles", "A disc inside a ring.", _circles)),
    "xor": ("Exclusive or", partial(_dots, "xor", "Blue where the signs differ.", _exclusive_or)),
    "clouds": ("Noisy clouds", partial(_dots, "clouds", "No line parts them all.", _clouds, 2)),
    "drawn": ("Dots that you draw", drawn),
    "curve": ("A curve to fit", _curve),
    "fashion": ("Fashion images", _fashion),
    "text": ("A short text", _text),
}
