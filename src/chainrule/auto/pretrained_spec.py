"""A pretrained network as the option ``layers`` names it: ``resnet18``, ``mine.onnx frozen``."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from ..zoo import CATALOGUE

FROZEN, TUNED, TRIMMED = WAYS = ("frozen", "tuned", "trimmed")


class Choice(NamedTuple):
    """A backbone is kept frozen, fine-tuned, or trimmed of its last stage and fine-tuned."""

    name: str
    way: str

    def __str__(self) -> str:
        """As the option ``layers`` takes it, but for a file's folder, which is private."""
        return f"{os.path.basename(self.name)} {self.way}"


def asked_for(layers: object) -> Sequence[Choice]:
    """What the option ``layers`` allows, if it names a pretrained network."""
    text = str(layers).strip() if isinstance(layers, str | os.PathLike) else ""
    name, _, way = text.rpartition(" ")
    name, ways = (name.strip(), (way,)) if way in WAYS else (text, (FROZEN, TUNED))
    if name.lower() in CATALOGUE:
        return [Choice(name.lower(), way) for way in ways]
    return [Choice(name, way) for way in ways if name.lower().endswith(".onnx")]
