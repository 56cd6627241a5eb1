"""The trace of one sample of a user's data. It holds nothing of any other sample, and no path."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array
from ..data import Arrays, DataError, Images, Source, Table
from ..data.encoding.columns import CONTACT, Category
from ..data.encoding.table_inputs import TableInputs
from ..data.encoding.targets import ABSENT, UNKNOWN, Classes, Quantities
from ..explain import Trace
from ..explain.annotation import Annotation, Cell
from ..nn.layers import Softmax
from .splits.preparing import encode, tell_notes

if TYPE_CHECKING:
    from .model import Model


def trace_of(model: Model, source: Source, sample: int, say: Callable[[str], None]) -> Trace:
    if not 0 <= sample < len(source):
        raise DataError(f"{source.name}: the samples are 0 to {len(source) - 1}, not {sample}")
    target, network = model.target, model.network
    title = f"Sample {sample} of {Path(source.name).name}"
    if isinstance(source, Images):  # so that only one is decoded
        title = Path(source.files[sample]).name
        source, sample = replace(source, files=[source.files[sample]]), 0
    x = encode(source, model.inputs, target)[sample : sample + 1]
    answers = model.answers(x)
    if isinstance(target, Classes):
        note, truth = _classes(target, answers, source, sample)
        y, classes = model.for_network(truth), target.labels
    else:
        note, truth = _quantities(target, answers, source, sample)
        y, classes = model.for_network(truth).reshape(1, *network.output_shape), None
        if note.stand_in and isinstance(network.layers[-1], Softmax):  # a class at each position
            likeliest = answers.reshape(y.shape).argmax(axis=-1)[..., None]
            y = (likeliest == np.arange(y.shape[-1])).astype(float)
            note = replace(note, stand_in="the predicted classes")
    if note.stand_in:
        say(f"Note: the sample has no target that the model knows; the loss uses {note.stand_in}")
    tell_notes(source, say)
    cells, features = _cells(model, source, sample, x[0])
    trace = Trace(network, x, y, classes=classes, features=features, title=title, training=False)
    trace.annotation = replace(note, cells=tuple(cells))
    return trace


def _classes(
    target: Classes, answers: Array, source: Source, sample: int
) -> tuple[Annotation, Array]:
    """The annotation, and the class that the loss is measured against."""
    chosen, truth, label = target.decide(answers), np.array([UNKNOWN]), None
    if isinstance(source, Table) and (column := source.find(target.column or "")):
        label = source.row(sample)[column]
    elif isinstance(source, Arrays) and source.y is not None and source.y.ndim == 1:
        label = str(source.y[sample])
    with suppress(DataError):  # the data has no labels, or none that the model knows
        truth = target.read(source)[sample : sample + 1]
    threshold = None if target.threshold is None else (target.rare, target.threshold)
    note = Annotation(tuple(answers[0].tolist()), None, chosen=int(chosen[0]), threshold=threshold)
    if 0 <= truth[0] < len(target.labels):
        return replace(note, target=target.labels[truth[0]]), truth
    label = f"{label} (not a class of the model)" if label and truth[0] != ABSENT else None
    return replace(note, target=label, stand_in="the predicted class"), chosen


def _quantities(
    target: Quantities, answers: Array, source: Source, sample: int
) -> tuple[Annotation, Array]:
    """The annotation, and the numbers that the loss is measured against."""
    truth = np.full(answers.shape, np.nan)
    if _has_targets(source, target.columns):
        truth = target.read(source)[sample : sample + 1]
    absent, count = np.isnan(truth), answers.shape[1]
    usual = "the mean target in training" if any(target.centre) else "a target of zero"
    usual += "" if absent.all() else " where there is none"
    note = Annotation(
        tuple(answers[0].tolist()),
        None if absent.all() else tuple(truth[0].tolist()),
        stand_in=usual if absent.any() else None,
        names=target.columns if len(target.columns) == count else (),
        centre=target.centre if target.standardised else (0.0,) * count,
        scale=target.scale if target.standardised else (1.0,) * count,
        lowest=tuple(target.from_network(np.full(answers.shape, -np.inf))[0].tolist()),
    )
    return note, np.where(absent, target.centre, truth)


def _has_targets(source: Source, columns: tuple[str, ...]) -> bool:
    if isinstance(source, Table):
        return bool(columns) and all(map(source.find, columns))
    if isinstance(source, Arrays):
        return source.y is not None
    with suppress(ValueError):  # an image's folder may be named after its number
        float(source.labels()[0])
        return True
    return False


def _cells(
    model: Model, source: Source, sample: int, x: Array
) -> tuple[list[Cell], list[str] | None]:
    """The sample's values in the columns in use, and a name for each of the network's inputs."""
    inputs = model.inputs
    if not isinstance(inputs, TableInputs):
        if x.ndim > 1:
            return [], None
        given = x * np.array(inputs.scale) + inputs.centre if inputs.centre else x
        cells = [Cell(f"input {n}", f"{value:.5g}", 1) for n, value in enumerate(given.tolist())]
        return cells, [f"{c.column} = {c.text}" for c in cells] if inputs.centre else None
    assert isinstance(source, Table)
    row, cells, features = source.row(sample), [], []
    for column, block in zip(inputs.columns, inputs.blocks().values(), strict=True):
        text, names = row[source.column(column.name)] or "missing", column.features()
        if not isinstance(column, Category):
            features += [f"{name} = {text}" if name == column.name else name for name in names]
        elif column.levels == ("",):  # as for contact details, of which the model knows no more
            text = "missing" if x[block][0] > 0 else "present"
            features.append(f"{column.name} (missing)")
        else:  # the other levels are other rows' values
            text = "contact details" if CONTACT.search(text[:200]) else text
            own, other = f"{column.name} = {text}", f"{column.name}: another value"
            features += [own if on else other for on in x[block] > 0]
        cells.append(Cell(column.name, text, len(names)))
    return cells, features
