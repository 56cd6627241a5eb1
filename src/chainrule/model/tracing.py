"""The trace of one sample of a user's data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ..data import Arrays, DataError, Images, Source, Table
from ..data.reading import Array
from .preparing import encode, tell_notes
from .targets import Classes

if TYPE_CHECKING:
    from ..explain import Trace
    from .model import Model


def trace_of(model: Model, source: Source, sample: int, say: Callable[[str], None]) -> Trace:
    if not 0 <= sample < len(source):
        raise DataError(f"{source.name}: the samples are 0 to {len(source) - 1}, not {sample}")
    target, network, title = model.target, model.network, f"Sample {sample} of {source.name}"
    if isinstance(source, Images):  # so that only one is decoded
        title, source, sample = (
            source.path(sample),
            replace(source, files=[source.files[sample]]),
            0,
        )
    x = encode(source, model.inputs, target)[sample : sample + 1]
    truth = _truth(model, source, sample)
    if truth is None and isinstance(target, Classes):
        say("Note: the sample has no known label, so the predicted class is its target")
        truth = model.answers(x).argmax(axis=1)
    elif truth is None:
        say("Note: the sample has no target, so it is given the mean of those in training")
        truth = target.from_network(0 * model.answers(x))
    tell_notes(source, say)
    y = model.for_network(truth)
    y = y if isinstance(target, Classes) else y.reshape(1, *network.output_shape)
    labels = list(target.labels) if isinstance(target, Classes) else None
    return network.trace(x, y, classes=labels, features=model.features, title=title, training=False)


def _truth(model: Model, source: Source, sample: int) -> Array | None:
    target = model.target
    if isinstance(source, Arrays) and source.y is None:
        return None
    if isinstance(source, Table) and not (target.column and source.find(target.column)):
        return None
    if isinstance(source, Images) and source.labels()[0] not in getattr(target, "labels", ()):
        return None
    truth = target.read(source)[sample : sample + 1]
    unknown = isinstance(target, Classes) and truth[0] < 0
    return None if unknown or not len(target.known(truth)) else truth
