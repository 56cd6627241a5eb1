"""From what the user named to encoded samples, split for training and testing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..data import Arrays, Data, DataError, Images, Source, Table, read, read_parts
from ..data.reading import Array, counted, listed
from ..data.sources import bad_rows
from ..data.tables import match_levels, spelling_groups
from ..data.tables.guessing import FEW
from .array_inputs import ArrayInputs
from .choices import Choices
from .inputs import Inputs, TableInputs
from .named_networks import sample_axes
from .splitting import Splitter
from .survey import Survey
from .targets import Classes, Target, find_target

LEAST_SAMPLES = 4


@dataclass(frozen=True)
class Part:
    """The samples ``rows`` of some data. ``x`` and ``truth`` cover all of its rows."""

    name: str
    x: Array
    truth: Array
    rows: Array
    files: list[str] | None = None

    @staticmethod
    def of(source: Source, inputs: Inputs, target: Target, say: Callable[[str], None]) -> Part:
        x = encode(source, inputs, target)  # first, since it names the columns of a bare table
        truth = target.read(source)
        rows = labelled_rows(source, target.known(truth))
        tell_notes(source, say)
        return Part(
            source.name, x, truth, rows, source.files if isinstance(source, Images) else None
        )


@dataclass(frozen=True)
class Prepared:
    inputs: Inputs
    target: Target
    train: Part
    validation: Part | None  # only if the data came with one
    test: Part
    splitter: Splitter


def encode(source: Source, inputs: Inputs, target: Target) -> Array:
    if isinstance(inputs, ArrayInputs) and isinstance(source, Table):
        return inputs.encode(source, skip=[source.find(name) for name in target.columns])
    return inputs.encode(source)


def tell_notes(source: Source, say: Callable[[str], None]) -> None:
    for note in dict.fromkeys(source.notes):
        say(f"Note: {source.name}: {note}")
    source.notes.clear()


def labelled_rows(source: Source, rows: Array) -> Array:
    if skipped := len(source) - len(rows):
        what = "image" if isinstance(source, Images) else "row"
        why = "in no class's folder" if what == "image" else "with no target"
        source.notes.append(f"skipped {counted(skipped, what)} {why}")
    if not len(rows := np.delete(rows, np.isin(rows, bad_rows(source)))):
        raise DataError(f"{source.name}: no sample has a target")
    return rows


def prepare(data: Data, choices: Choices, say: Callable[[str], None]) -> Prepared:
    source, parts = _sources(data, choices, say)
    choices.check_fits(source)
    target = find_target(
        source, choices.targets, choices.task, choices.numeric, choices.categorical
    )
    classes, truth = target if isinstance(target, Classes) else None, target.read(source)
    decoded = _decode(source, choices) if isinstance(source, Images) else None
    rows = labelled_rows(source, target.known(truth))
    if len(rows) < LEAST_SAMPLES:
        raise DataError(
            f"{source.name}: {counted(len(rows), 'sample')} cannot train and test a model"
        )

    groups = _groups(source, choices.group)
    if groups is None and ("test" not in parts or isinstance(source, Table)):
        groups = _copies(source, rows)
    splitter = Splitter(choices.seed, truth if classes else None, groups)
    held = rows[:0]
    if "test" not in parts:
        if not splitter.can_split(rows):
            raise DataError(
                f"{source.name}: {choices.group!r} has one value, so none can be held out"
            )
        rows, held = splitter.split(rows, choices.test_share)
    if isinstance(target, Classes):
        target = replace(target, commonest=int(np.bincount(truth[rows]).argmax()))
    elif np.ptp(truth[rows], axis=0).any():
        target = target.fitted(truth[rows])
    else:
        raise DataError(f"{source.name}: the target is the same in all of the training samples")

    inputs, left_out = (
        (decoded[0], {}) if decoded else _learn_inputs(source, rows, target.columns, choices)
    )
    say(f"Data: {source.name}, {_size(source, inputs)}")
    task, columns = "classification" if classes else "regression", listed(target.columns)
    say(f"Task: {task}{f' of {columns}' if columns else ''}, {target}")
    for line in _column_lines(inputs, left_out):
        say(line)
    files = source.files if isinstance(source, Images) else None
    train = Part(source.name, decoded[1] if decoded else inputs.encode(source), truth, rows, files)
    tell_notes(source, say)
    del source
    others = {name: Part.of(part, inputs, target, say) for name, part in parts.items()}
    test = others.get("test") or replace(train, rows=held)
    if validation := others.get("validation"):
        usable = validation.truth[validation.rows] >= 0 if isinstance(target, Classes) else ...
        validation = replace(validation, rows=validation.rows[usable])
    return Prepared(inputs, target, train, validation, test, splitter)


def _sources(
    data: Data, choices: Choices, say: Callable[[str], None]
) -> tuple[Source, dict[str, Source]]:
    """The data to train on, and any test and validation parts."""
    readers = dict(read_parts(data, choices.reading))
    if "train" not in readers:
        raise DataError(f"{data}: it has a {next(iter(readers))} part, but none to train on")
    source, parts = readers.pop("train")(), {}
    if choices.test is not None:
        readers.pop("test", None)
        parts["test"] = read(choices.test, choices.reading)
    for name, reader in readers.items():
        part = reader()
        if any(part.labels()) if isinstance(part, Images) else getattr(part, "y", None) is not None:
            parts[name] = part
        else:  # as in a competition
            say(f"Note: {part.name}: the {name} part has no labels, so it is not used")
    if "test" not in parts and "validation" in parts:
        parts["test"] = parts.pop("validation")
    return source, parts


def _groups(source: Source, column: str | None) -> Array | None:
    if column is None or not isinstance(source, Table):
        return None
    levels = source.levels(source.column(column))
    return levels.spread(match_levels(levels.texts, list(spelling_groups(levels))), -1)


def _copies(source: Source, rows: Array) -> Array | None:
    """Groups of identical samples, since a copy of a training sample is no test.

    Where most samples repeat, as with a few categories, new ones will too, so there are no groups.
    """
    _, first, which = np.unique(source.checksums()[rows], return_index=True, return_inverse=True)
    if not max(FEW, len(rows) // 3) < len(first) < len(rows):
        return None
    copies = counted(len(rows) - len(first), "exact duplicate")
    source.notes.append(f"{copies}; each stays on the same side of a split as its original")
    groups = np.zeros(len(source), np.int64)
    groups[rows] = first[which]
    return groups


def _decode(images: Images, choices: Choices) -> tuple[Inputs, Array]:
    """Images are read before the split, which must leave out the broken ones."""
    inputs = ArrayInputs.for_images(images, choices.size, sample_axes(choices.layers))
    return inputs, inputs.encode(images)


def _learn_inputs(
    source: Source, rows: Array, targets: tuple[str, ...], choices: Choices
) -> tuple[Inputs, dict[str, str]]:
    """The encoding, and the reason for each column that it leaves out."""
    if isinstance(source, Arrays):
        if source.x.ndim > 4:
            raise DataError(f"{source.name}: a sample has at most 3 axes, not {source.x.shape[1:]}")
        return ArrayInputs.learn(source.x, rows, sample_axes(choices.layers)), {}
    assert isinstance(source, Table)
    left_out = {source.column(name): "as asked" for name in choices.ignore}
    left_out |= {source.column(choices.group): "the groups"} if choices.group else {}
    forced = ({source.column(n) for n in names} for names in (choices.numeric, choices.categorical))
    survey = Survey(source, rows, *forced)
    names = [name for name in source.names if name not in targets and name not in left_out]
    found = {name: survey.column(name, alone=len(names) == 1) for name in names}
    left_out |= {name: reason for name, reason in found.items() if isinstance(reason, str)}
    if not (columns := tuple(c for c in found.values() if not isinstance(c, str))):
        why = f"; left out: {_reasons(left_out)}" if left_out else ""
        raise DataError(f"{source.name}: there is no column to learn from beside the target{why}")
    return TableInputs.of(source, columns, targets), left_out


def _size(source: Source, inputs: Inputs) -> str:
    if isinstance(source, Table):
        return f"{counted(len(source), 'row')} of {counted(len(source.names), 'column')}"
    shape = "×".join(map(str, inputs.shape))
    if isinstance(source, Images):
        return f"{counted(len(source), 'image')}, read at {shape} (--size)"
    return f"{counted(len(source), 'sample')} of {shape}"


def _column_lines(inputs: Inputs, left_out: dict[str, str]) -> list[str]:
    columns = inputs.columns if isinstance(inputs, TableInputs) else ()
    titles = {"Number": "Numbers", "Category": "Categories", "Date": "Dates"}
    lines = [
        f"{titles[kind]}: {listed((c.name for c in columns if type(c).__name__ == kind), 12)}"
        for kind in Counter(type(column).__name__ for column in columns)
    ]
    return [*lines, f"Left out: {_reasons(left_out)}"] if left_out else lines


def _reasons(left_out: dict[str, str]) -> str:
    return listed((f"{name} ({reason})" for name, reason in left_out.items()), 12)
