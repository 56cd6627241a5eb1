"""The trace of one sample of a user's data. It holds nothing of any other sample, and no path."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..data import Arrays, DataError, Dataset, Images, Table
from ..data.datasets import table_of, tell_notes
from ..data.encoding.columns import CONTACT, Category
from ..data.encoding.masks import Masks
from ..data.encoding.table_inputs import TableInputs
from ..data.encoding.tags import Tags
from ..data.encoding.targets import ABSENT, UNKNOWN, Classes, Quantities
from ..data.masks.files import resized
from ..data.wording import Say, option
from ..explain import Trace
from ..explain.annotation import Annotation, Cell
from ..explain.members import first_member
from ..network import Network
from ..nn.heads import predicts
from .model import Model
from .photos import SMALL, data_address, photo
from .segmentation.tiles import padded, probabilities

PHOTO_SIDE = 2048  # pixels


def trace_of(model: Model, dataset: Dataset, sample: int, say: Say) -> Trace:
    if not 0 <= sample < len(dataset):
        raise DataError(f"{dataset.name}: the samples are 0 to {len(dataset) - 1}, not {sample}")
    target, network = model.target, model.network
    title = f"Sample {sample} of {Path(dataset.name).name}"
    source, place = dataset, sample
    if isinstance(dataset, Images):  # so that only one is decoded
        title = Path(dataset.files[sample]).name
        source, place = replace(dataset, files=[dataset.files[sample]]), 0
        dataset, sample = (dataset, sample) if dataset.table else (source, place)
    x = model.inputs.encode(source, target.columns)[place : place + 1]
    if isinstance(target, Masks):
        return _trace_of_tile(model, x[0], source, title, say)
    answers = model.answers(x)
    if isinstance(target, Classes):
        note, truth = _classes(target, answers, dataset, sample)
        y, classes = model.for_network(truth), target.labels
    elif isinstance(target, Tags):
        y, classes = target.decide(answers), target.labels
        note = Annotation(tuple(answers[0].tolist()), None, stand_in="the predicted tags")
        with suppress(DataError):  # the data has no tags
            if not np.isnan(truth := target.read(dataset)[sample : sample + 1]).any():
                y, note = truth, replace(note, target=target.told(truth[0]), stand_in=None)
    else:
        note, truth = _quantities(target, answers, dataset, sample)
        y, classes = model.for_network(truth).reshape(1, *network.output_shape), None
        if note.stand_in and predicts(network.layers) == "classes":  # a class at each position
            likeliest = answers.reshape(y.shape).argmax(axis=-1)[..., None]
            y = (likeliest == np.arange(y.shape[-1])).astype(float)
            note = replace(note, stand_in="the predicted classes")
    if note.stand_in:
        say(f"Note: the sample has no target that the model knows; the loss uses {note.stand_in}")
    tell_notes(dataset, say)
    cells, features = _cells(model, dataset, sample, x[0])
    drawn = Network.of(first_member(network.weights))
    trace = Trace(drawn, x, y, classes=classes, features=features, title=title, training=False)
    trace.ensemble = None if drawn.weights is network.weights else network.weights.copy()
    if isinstance(dataset, Images) and (own := photo(dataset.path(sample), PHOTO_SIDE)) is not None:
        note = replace(note, photo=data_address(own) if min(own.shape[:2]) > SMALL else None)
    trace.annotation = replace(note, cells=tuple(cells))
    return trace


def _trace_of_tile(model: Model, image: Array, source: Dataset, title: str, say: Say) -> Trace:
    """Of the tile in the middle of the image."""
    size = model.inputs.shape[:2]
    if source.reading.masks:
        mask = resized(model.for_network(model.target.read(source))[0], image.shape[:2])
    else:
        say(f"Note: with no {option('masks')}, the loss uses the predicted classes")
        mask = probabilities(model.network, image).argmax(axis=-1)
    top, left = np.maximum(0, np.subtract(mask.shape, size)) // 2
    x, y = (
        padded(a, size)[None, top : top + size[0], left : left + size[1]] for a in (image, mask)
    )
    return Trace(model.network, x, y, title=f"The middle of {title}", training=False)


def _classes(
    target: Classes, answers: Array, dataset: Dataset, sample: int
) -> tuple[Annotation, Array]:
    """The annotation, and the class that the loss is measured against."""
    chosen, truth, label = target.decide(answers), np.array([UNKNOWN]), None
    if (table := table_of(dataset)) and (column := table.find(target.column or "")):
        label = table.row(sample)[column]
    elif isinstance(dataset, Arrays) and dataset.y is not None and dataset.y.ndim == 1:
        label = str(dataset.y[sample])
    with suppress(DataError):  # the data has no labels, or none that the model knows
        truth = target.read(dataset)[sample : sample + 1]
    threshold = None if target.threshold is None else (target.rare, target.threshold)
    note = Annotation(tuple(answers[0].tolist()), None, chosen=int(chosen[0]), threshold=threshold)
    if 0 <= truth[0] < len(target.labels):
        return replace(note, target=target.labels[truth[0]]), truth
    label = f"{label} (not a class of the model)" if label and truth[0] != ABSENT else None
    return replace(note, target=label, stand_in="the predicted class"), chosen


def _quantities(
    target: Quantities, answers: Array, dataset: Dataset, sample: int
) -> tuple[Annotation, Array]:
    """The annotation, and the numbers that the loss is measured against."""
    truth = np.full(answers.shape, np.nan)
    if _has_targets(dataset, target.columns):
        truth = target.read(dataset)[sample : sample + 1]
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


def _has_targets(dataset: Dataset, columns: tuple[str, ...]) -> bool:
    dataset = table_of(dataset) or dataset
    if isinstance(dataset, Table):
        return bool(columns) and all(map(dataset.find, columns))
    if isinstance(dataset, Arrays):
        return dataset.y is not None
    with suppress(ValueError):  # an image's folder may be named after its number
        float(dataset.labels()[0])
        return True
    return False


def _cells(
    model: Model, dataset: Dataset, sample: int, x: Array
) -> tuple[list[Cell], list[str] | None]:
    """The sample's values in the columns in use, and a name for each of the network's inputs."""
    inputs = model.inputs
    if not isinstance(inputs, TableInputs):
        if x.ndim > 1:
            return [], None
        given = x * np.array(inputs.scale) + inputs.centre if inputs.centre else x
        cells = [Cell(f"input {n}", f"{value:.5g}", 1) for n, value in enumerate(given.tolist())]
        return cells, [f"{c.column} = {c.text}" for c in cells] if inputs.centre else None
    assert isinstance(dataset, Table)
    row, cells, features = dataset.row(sample), [], []
    for column, block in zip(inputs.columns, inputs.blocks().values(), strict=True):
        text, names = row[dataset.column(column.name)] or "missing", column.features()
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
