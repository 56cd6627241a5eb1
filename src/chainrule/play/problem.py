"""What there is to learn: samples, and what any network for them must begin and end with."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..auto.model import Model
from ..network import Network
from ..nn.layer import Layer
from ..watch.examples import Examples

MOST_FIELDS = 60


@dataclass(frozen=True)
class Problem:
    name: str
    notes: tuple[str, ...]  # for the reader
    examples: Examples
    layers: str  # to start with
    outputs: int | None  # of the last dense layer; with None, no head is added
    activation: Layer | None = None
    front: tuple[Layer, ...] = ()
    loss: str | None = None
    given: Mapping[str, Array] = field(default_factory=dict)  # first weights
    columns: tuple[str, ...] = ()  # of a table, any of which could be the target
    target: str | None = None

    def keepsake(self, network: Network) -> Network | Model:
        """What is saved."""
        return network

    def fields(self, number: int) -> dict[str, str]:
        """A sample as text to edit, if it has such a form."""
        examples, x = self.examples, self.examples.x[number]
        if examples.kind == "text":
            return {"text": examples.text(x)}
        if x.ndim > 1 or len(x) > MOST_FIELDS:
            return {}
        names = examples.features or [f"input {n}" for n in range(len(x))]
        return {name: f"{value:.4g}" for name, value in zip(names, x.tolist(), strict=True)}

    def typed(self, fields: Mapping[str, str]) -> Array:
        """The input that these fields describe."""
        examples, like = self.examples, self.examples.x[0]
        if examples.kind != "text":
            return np.array([_number(*pair) for pair in fields.items()], like.dtype)
        text = fields["text"].lower().rjust(len(like))[-len(like) :]
        if unknown := set(text) - set(examples.characters):
            raise ValueError(f"the text has no {min(unknown)!r}, so the network does not know it")
        return np.array([examples.characters.index(character) for character in text], like.dtype)

    def drawn(self, pixels: bytes) -> Array:
        """The input that an image of a byte for each value stands for."""
        examples, like = self.examples, self.examples.x[0]
        if examples.kind != "image" or len(pixels) != like.size:
            raise ValueError(f"the samples are not images of {len(pixels):,} values")
        black, white = examples.black_and_white
        values = black + (white - black) * np.frombuffer(pixels, np.uint8) / 255
        exact = values if like.dtype.kind == "f" else np.rint(values)
        return exact.astype(like.dtype).reshape(like.shape)


def _number(name: str, text: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) <= 1e30:
        raise ValueError(f"{name} must be a number, not {text!r}")
    return value
