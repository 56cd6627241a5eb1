"""What an exported file says about itself, in its ``metadata_props``."""

from __future__ import annotations

import json
from collections.abc import Iterable
from math import isfinite
from typing import TypeAlias

import numpy as np

from ..equations import Shape

CLASSES, LAYOUT, LOSS = "classes", "layout", "loss"
CHANNELS_LAST = "channels-last"
RAW = "chainrule.raw"  # marks a file with the encoding among its operators

Label: TypeAlias = str | int | float | bool


def classes_text(classes: Iterable[object], output_shape: Shape) -> str:
    """Class labels as a JSON list. Numbers stay numbers; any other label becomes text."""
    if isinstance(classes, str | bytes | set | frozenset) or not isinstance(classes, Iterable):
        raise TypeError(f"classes must be a list of labels in the outputs' order, not {classes!r}")
    labels, outputs = list(map(_label, classes)), (output_shape or (1,))[-1]
    if len(labels) not in (outputs, max(2, outputs)):  # a single output tells two classes apart
        raise ValueError(f"there are {len(labels)} classes, but the network has {outputs} outputs")
    return json.dumps(labels, ensure_ascii=False)


def classes_from(text: str) -> list[Label] | None:
    """The class labels, or None if another program has used the key for something else."""
    try:
        labels = json.loads(text)
    except (ValueError, RecursionError):
        return None
    listed = isinstance(labels, list) and all(isinstance(label, Label) for label in labels)
    return labels if listed else None


def _label(value: object) -> Label:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, int) or (isinstance(value, float) and isfinite(value)):
        return value
    return str(value)
