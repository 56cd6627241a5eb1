"""From what the user named to encoded samples, split for training and testing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...data import Arrays, Data, DataError, Images, Source, Table, read, read_parts
from ...data.datasets import bad_rows
from ...data.encoding.array_inputs import ArrayInputs
from ...data.encoding.column_types import Survey
from ...data.encoding.table_inputs import Inputs, TableInputs
from ...data.encoding.targets import Classes, Target, find_target
from ...data.reading import counted, listed
from ...data.tables import match_levels, spelling_groups
from ..named_networks import sample_axes
from ..options import Choices
from .duplicates import Repeats, row_keys
from .leaks import likely_leaks
from .splitter import Splitter
from .timeline import hold_out_latest

LEAST_SAMPLES = 4


@dataclass(frozen=True)
class Part:
    """The samples ``rows`` of some data. ``x`` and ``truth`` cover all of its rows."""

    name: str
    x: Array
    truth: Array
    rows: Array
    files: list[str] | None = None
    unknown: tuple[str, ...] = ()  # the label of each row whose class the model lacks
    trained_on: int = 0  # samples that are not among ``rows`` for that reason

    @staticmethod
    def of(source: Source, inputs: Inputs, target: Target, say: Callable[[str], None]) -> Part:
        x = encode(source, inputs, target)  # first, since it names the columns of a bare table
        truth = target.read(source)
        rows = labelled_rows(source, target.known(truth))
        unknown = target.unknown(source) if isinstance(target, Classes) else ()
        tell_notes(source, say)
        files = source.files if isinstance(source, Images) else None
        return Part(source.name, x, truth, rows, files, unknown)

    def without(self, trained: Array) -> Part:
        """``trained`` tells, for every row of the data, whether the model has learned from it."""
        rows = self.rows[~trained[self.rows]]
        return replace(self, rows=rows, trained_on=self.trained_on + len(self.rows) - len(rows))


@dataclass(frozen=True)
class Prepared:
    inputs: Inputs
    target: Target
    train: Part
    validation: Part | None  # only if the data came with one
    test: Part
    splitter: Splitter
    repeats: Repeats
    leaks: tuple[str, ...]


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
    return _prepare(*_sources(data, choices, say), choices, say)


def _prepare(
    source: Source, parts: dict[str, Source], choices: Choices, say: Callable[[str], None]
) -> Prepared:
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

    def encoded(rows: Array) -> tuple[Inputs, Array, dict[str, str]]:
        if decoded:
            return *decoded, {}
        inputs, left_out = _learn_inputs(source, rows, target.columns, choices)
        return inputs, inputs.encode(source), left_out

    # Which rows are alike shows only in their encoding, which is learned from the training rows.
    # So a plain split comes first, and is made anew if there are copies or an order in time.
    labelled, share = rows, None if "test" in parts else choices.test_share
    plain = Splitter(choices.seed, truth if classes else None, _groups(source, choices.group))
    rows, held = _hold_out(source, plain, labelled, share, choices)
    inputs, x, left_out = encoded(rows)
    repeats = Repeats.of(x, truth, labelled, inputs)
    splitter = repeats.keep_together(plain, labelled, source.notes)
    splitter = hold_out_latest(splitter, source, inputs, choices)
    if splitter is not plain and share:
        del x
        rows, held = _hold_out(source, splitter, labelled, share, choices)
        inputs, x, left_out = encoded(rows)
        repeats = replace(repeats, keys=row_keys(x))
    if isinstance(target, Classes):
        target = replace(target, commonest=int(np.bincount(truth[rows]).argmax()))
    elif np.ptp(truth[rows], axis=0).any():
        target = target.fitted(truth[rows])
    else:
        raise DataError(f"{source.name}: the target is the same in all of the training samples")

    say(f"Data: {source.name}, {_size(source, inputs)}")
    task, columns = "classification" if classes else "regression", listed(target.columns)
    say(f"Task: {task}{f' of {columns}' if columns else ''}, {target}")
    for line in _column_lines(inputs, left_out):
        say(line)
    files = source.files if isinstance(source, Images) else None
    train = Part(source.name, x, truth, rows, files)
    tell_notes(source, say)
    others = {name: Part.of(part, inputs, target, say) for name, part in parts.items()}
    if validation := others.get("validation"):
        usable = validation.truth[validation.rows] >= 0 if isinstance(target, Classes) else ...
        validation = replace(validation, rows=validation.rows[usable])
        validation = _unseen(validation, train, None, repeats, say)
        validation = validation if len(validation.rows) else None
    test = (
        replace(train, rows=held)
        if share
        else _unseen(others["test"], train, validation, repeats, say)
    )
    if not len(test.rows):
        say("Note: that leaves nothing to score, so samples are held out of the training data")
        del parts["test"]
        again = _prepare(source, parts, choices, lambda line: None)
        return replace(again, test=replace(again.test, trained_on=test.trained_on))
    distinct = rows[np.unique(repeats.keys[rows], return_index=True)[1]]
    leaks = likely_leaks(inputs, x, truth, distinct if repeats.are_copies(repeats.share) else rows)
    return Prepared(inputs, target, train, validation, test, splitter, repeats, leaks)


def _hold_out(
    source: Source, splitter: Splitter, rows: Array, share: float | None, choices: Choices
) -> tuple[Array, Array]:
    if share is None:
        return rows, rows[:0]
    if splitter.can_split(rows):
        return splitter.split(rows, share)
    cause = "all samples are copies of one"
    if splitter.times is not None:
        cause = "all samples or groups begin at the same time"
    elif choices.group:
        cause = f"{choices.group!r} has one value, or copies of rows link all of its values"
    raise DataError(f"{source.name}: {cause}, so none can be held out")


def learned_keys(train: Part, validation: Part | None, repeats: Repeats) -> Array:
    """Of the samples that have a say in the weights, as those that validate do too."""
    keys = repeats.keys[train.rows]
    return np.r_[keys, row_keys(validation.x)[validation.rows]] if validation else keys


def _unseen(
    part: Part, train: Part, validation: Part | None, repeats: Repeats, say: Callable[[str], None]
) -> Part:
    """Without its copies of samples that are learned from."""
    keys = row_keys(part.x)
    left = part.without(np.isin(keys, learned_keys(train, validation, repeats)))
    same_data = np.array_equal(np.sort(keys), np.sort(repeats.keys))
    if not (same_data or repeats.are_copies(left.trained_on / max(1, len(part.rows)))):
        return part
    count = f"{left.trained_on:,} of {counted(len(part.rows), 'sample')}"
    say(f"Note: {part.name}: {count} are also trained on, so they are not scored")
    return left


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
