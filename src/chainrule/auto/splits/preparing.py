"""From what the user named to encoded samples, split for training and testing."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from msgspec import structs

from ...arrays import Array
from ...data import Arrays, Data, DataError, Dataset, Images, Table, read, read_parts
from ...data.datasets import table_of, tell_notes, with_images
from ...data.encoding.array_inputs import ArrayInputs
from ...data.encoding.column_types import ColumnTypes, describe_left_out
from ...data.encoding.columns import Category, Date, Number
from ...data.encoding.masks import Masks, TileInputs, find_masks
from ...data.encoding.table_inputs import Inputs, TableInputs, takes_images
from ...data.encoding.tags import Tags, as_marks
from ...data.encoding.targets import Classes, Quantities, TargetEncoding, find_target
from ...data.masks.pairing import masks_of
from ...data.tables import Levels, match_levels, spelling_groups
from ...data.wording import Say, counted, listed, option
from ...equations import Shape
from ..named_networks import sample_axes, takes_raw_values
from ..options import TrainOptions
from .duplicates import Duplicates, row_keys
from .inherited import Inherited
from .leaks import likely_leaks
from .part import Part, labelled_rows
from .splitter import Splitter
from .timeline import hold_out_latest

LEAST_SAMPLES = 4
TASK_NAMES = {
    Classes: "classification", Quantities: "regression", Tags: "tagging", Masks: "segmentation",
}  # fmt: skip
# The encoding, all samples in it, and the reason for each column that it leaves out.
_Encoded: TypeAlias = tuple[Inputs, Array, dict[str, str]]
# The shape at which to read images, or None for the usual one.
ShapeFor: TypeAlias = Callable[[Images], Shape | None]


@dataclass(frozen=True)
class Splits:
    """The encoding that was learned from the training samples, and the parts in that encoding."""

    inputs: Inputs
    target: TargetEncoding
    train: Part
    test: Part
    splitter: Splitter  # for further splits of the training samples
    duplicates: Duplicates
    validation: Part | None = None  # only if the data came with one
    leaks: tuple[str, ...] = ()
    inherited: Inherited | None = None
    dataset: Dataset | None = None  # kept only if it is to be split again

    def learned_keys(self) -> Array:
        """The hashes of the samples that have a say in the weights: training and validation."""
        keys, part = self.duplicates.keys[self.train.rows], self.validation
        return np.r_[keys, row_keys(part.x)[part.rows]] if part else keys


def prepare(
    data: Data,
    options: TrainOptions,
    say: Say,
    shape_for: ShapeFor = lambda _: None,
    old: Inherited | None = None,
) -> Splits:
    dataset, others = _read(data, options, say, old)
    options.check_fits(dataset)
    share = None if "test" in others else options.test_share
    splits = _split(dataset, share, options, say, shape_for, old)
    splits = _with_validation(splits, others.get("validation"), say)
    if "test" in others:
        test = _unseen(Part.of(others["test"], splits.inputs, splits.target), splits, say)
        test = _of_new_groups(test, others["test"], dataset, splits.train.rows, options.group)
        tell_notes(others["test"], say)
        if not len(test.rows):
            say("Note: that leaves nothing to score, so samples are held out of the training data")
            splits = _split(dataset, options.test_share, options, lambda _: None, shape_for, old)
            splits = _with_validation(splits, others.get("validation"), lambda _: None)
            test = replace(splits.test, trained_on=test.trained_on)
        splits = replace(splits, test=test)
    train, duplicates = splits.train, splits.duplicates
    rows = train.rows
    if duplicates.are_copies(duplicates.share):
        rows = rows[np.unique(duplicates.keys[rows], return_index=True)[1]]
    return replace(splits, leaks=likely_leaks(splits.inputs, train.x, train.truth, rows))


def prepare_all(data: Data, options: TrainOptions, say: Say) -> Splits:
    """With no test part, for a caller that does its own scoring."""
    return _split(_read(data, options, say, None)[0], None, options, say, lambda _: None)


def _split(
    dataset: Dataset,
    share: float | None,
    options: TrainOptions,
    say: Say,
    shape_for: ShapeFor,
    old: Inherited | None = None,
) -> Splits:
    """Hold out ``share`` of the samples, and learn the encoding from the rest, or inherit it."""
    decoded: _Encoded | None = None
    if old:
        target, decoded = old.target, (old.inputs, old.encode(dataset), {})
    elif options.masks:
        target = find_masks(dataset, options.size)
    else:
        wanted = options.targets or _evident_targets(dataset, options)
        target = find_target(dataset, wanted, options.task, options.numeric, options.categorical)
    truth = target.read(dataset)
    if isinstance(dataset, Images) and not old:
        decoded = _decode(dataset, target, options, shape_for)
    labelled = labelled_rows(dataset, target.known(truth))
    if len(labelled) < LEAST_SAMPLES:
        few = counted(len(labelled), "sample")
        raise DataError(f"{dataset.name}: {few} cannot train and test a model")

    # Which rows are alike shows only in their encoding, which is learned from the training rows.
    # So a plain split comes first, and is made anew if there are copies or an order in time.
    classes = truth if isinstance(target, Classes) else None
    plain = Splitter(options.seed, classes, _groups(dataset, options.group))
    rows, held = _hold_out(dataset, plain, labelled, share, options)
    before = len(dataset.notes)
    inputs, x, left_out = decoded or _encode(dataset, rows, target.columns, options)
    its_notes = slice(before, len(dataset.notes))
    duplicates = Duplicates.of(x, truth, labelled, inputs)
    splitter = duplicates.keep_together(plain, labelled, dataset.notes)
    splitter = hold_out_latest(splitter, dataset, inputs, options)
    splitter = old.never_holding_out(splitter, x, dataset.notes) if old else splitter
    if splitter is not plain and share:
        del x, dataset.notes[its_notes]
        rows, held = _hold_out(dataset, splitter, labelled, share, options)
        inputs, x, left_out = decoded or _encode(dataset, rows, target.columns, options)
        duplicates = replace(duplicates, keys=row_keys(x))

    target = old.fitted(truth[rows]) if old else _fitted(target, truth[rows], dataset)
    _describe(dataset, inputs, target, left_out, say)
    train = Part(dataset.name, x, truth, rows).with_files_of(dataset)
    splits = Splits(inputs, target, train, replace(train, rows=held), splitter, duplicates)
    return replace(
        splits, inherited=old, dataset=dataset if options.folds or options.refit else None
    )


def split_at(splits: Splits, rows: Array, held: Array, options: TrainOptions) -> Splits:
    """The same data with other rows to train and test on, and an encoding learned from those."""
    dataset, old, inputs, train = splits.dataset, splits.inherited, splits.inputs, splits.train
    assert dataset is not None
    duplicates, truth = splits.duplicates, train.truth[rows]
    if not (old or isinstance(dataset, Images)):  # how pixels are read is not learned
        inputs, x, _ = _encode(dataset, rows, splits.target.columns, options)
        train, duplicates = replace(train, x=x), replace(duplicates, keys=row_keys(x))
    target = old.fitted(truth) if old else _fitted(splits.target, truth, dataset)
    train, test = replace(train, rows=rows), replace(train, rows=held)
    return replace(
        splits, inputs=inputs, target=target, train=train, test=test, duplicates=duplicates
    )


def _fitted(target: TargetEncoding, truth: Array, dataset: Dataset) -> TargetEncoding:
    """With what is learned of it from these training targets."""
    if isinstance(target, Classes):
        return structs.replace(target, commonest=int(np.bincount(truth).argmax()))
    if isinstance(target, Masks):
        return target
    if not np.ptp(truth, axis=0).any():
        raise DataError(f"{dataset.name}: the target is the same in all of the training samples")
    return target.fitted(truth) if isinstance(target, Quantities) else target


def _hold_out(
    dataset: Dataset, splitter: Splitter, rows: Array, share: float | None, options: TrainOptions
) -> tuple[Array, Array]:
    if share is None:
        return rows, rows[:0]
    if splitter.can_split(rows):
        return splitter.split(rows, share)
    cause = "all samples are copies of one"
    if splitter.known is not None:
        cause = "the model to start from was trained on all or nearly all of its samples"
    elif splitter.times is not None:
        cause = "all samples or groups begin at the same time"
    elif options.group:
        cause = f"{options.group!r} has one value, or copies of rows link all of its values"
    raise DataError(f"{dataset.name}: {cause}, so none can be held out")


def _with_validation(splits: Splits, dataset: Dataset | None, say: Say) -> Splits:
    """With the samples of ``dataset`` that are new, and of a class that the model has."""
    if dataset is None:
        return splits
    part = Part.of(dataset, splits.inputs, splits.target)
    tell_notes(dataset, say)
    if isinstance(splits.target, Classes):
        part = replace(part, rows=part.rows[part.truth[part.rows] >= 0])
    part = _unseen(part, splits, say)
    return replace(splits, validation=part) if len(part.rows) else splits


def _unseen(part: Part, splits: Splits, say: Say) -> Part:
    """``part`` without its copies of samples that the model learns from."""
    keys, duplicates = row_keys(part.x), splits.duplicates
    left = part.without(np.isin(keys, splits.learned_keys()))
    same_data = np.array_equal(np.sort(keys), np.sort(duplicates.keys))
    if not (same_data or duplicates.are_copies(left.trained_on / max(1, len(part.rows)))):
        left = part
    left = (
        left.without(splits.inherited.seen.among(part.x, wary=True)) if splits.inherited else left
    )
    if not left.trained_on:
        return part
    count = f"{left.trained_on:,} of {counted(len(part.rows), 'sample')}"
    say(f"Note: {part.name}: {count} are also trained on, so they are not scored")
    return left


def _of_new_groups(
    part: Part, test: Dataset, train: Dataset, rows: Array, group: str | None
) -> Part:
    """``part``, which is of ``test``, without the groups that occur in ``rows`` of ``train``."""
    test, train = table_of(test) or test, table_of(train) or train
    if not (group and isinstance(test, Table) and isinstance(train, Table)):
        return part
    if (column := test.find(group)) is None:
        test.notes.append(f"it has no column {group!r}, so its groups are taken to be new")
        return part
    known, levels = train.levels(train.column(group)), test.levels(column)
    trained = list(spelling_groups(Levels(known.texts, known.codes[rows])))
    shared = levels.spread(match_levels(levels.texts, trained), -1)[part.rows] >= 0
    if shared.any():
        count = f"{shared.sum():,} of {counted(len(shared), 'sample')}"
        test.notes.append(f"{count} share their {group!r} with training, so they are not scored")
    return replace(part, rows=part.rows[~shared])


def _read(
    data: Data, options: TrainOptions, say: Say, old: Inherited | None
) -> tuple[Dataset, dict[str, Dataset]]:
    """The data to train on, and any test and validation parts."""
    readers = dict(read_parts(data, options))
    if "train" not in readers:
        raise DataError(f"{data}: it has a {next(iter(readers))} part, but none to train on")
    dataset, parts = readers.pop("train")(), {}
    spared = [
        *(old.target.columns if old else options.targets),
        *options.ignore,
        options.group or "",
    ]
    if not old or takes_images(old.inputs):
        dataset = with_images(dataset, spared)

    def alike(other: Dataset) -> Dataset:
        return with_images(other, spared) if isinstance(dataset, Images) else other

    if options.test is not None:
        readers.pop("test", None)
        parts["test"] = alike(read(options.test, options))
        if options.masks and not _is_labelled(parts["test"], dataset):
            raise DataError(f"{parts['test'].name}: it has no masks of its own in {options.masks}")
    for name, reader in readers.items():
        if _is_labelled(part := alike(reader()), dataset):
            parts[name] = part
        else:  # as in a competition
            say(f"Note: {part.name}: the {name} part has no labels, so it is not used")
    if "test" not in parts and "validation" in parts:
        parts["test"] = parts.pop("validation")
    return dataset, parts


def _is_labelled(part: Dataset, train: Dataset) -> bool:
    if not (isinstance(part, Images) and isinstance(train, Images)):
        return getattr(part, "y", None) is not None
    if part.reading.masks:  # test/1.png must not be scored by the mask of train/1.png
        own = set(masks_of(part)) - {""}
        return bool(own) and own.isdisjoint(masks_of(train))
    return part.table is not None or any(part.labels())


def _evident_targets(dataset: Dataset, options: TrainOptions) -> list[str]:
    """Beside the images' names: the only other column, or others that are all 0 and 1."""
    if not isinstance(dataset, Images) or (table := dataset.table) is None:
        return []
    taken = {dataset.column, table.index, *map(table.find, [*options.ignore, options.group or ""])}
    others = [name for name in table.names if name not in taken]
    return others if len(others) < 2 or as_marks(table, others) is not None else []


def _groups(dataset: Dataset, column: str | None) -> Array | None:
    if column is None and isinstance(dataset, Images) and ".rf." in dataset.files[0]:
        # Roboflow names each altered copy of a photo NAME.rf.HASH.
        names = [os.path.basename(file).partition(".rf.")[0] for file in dataset.files]
        return np.asarray(np.unique(names, return_inverse=True)[1]) if len({*names}) > 4 else None
    dataset = table_of(dataset) or dataset
    if column is None or not isinstance(dataset, Table):
        return None
    levels = dataset.levels(dataset.column(column))
    return levels.spread(match_levels(levels.texts, list(spelling_groups(levels))), -1)


def _decode(
    images: Images, target: TargetEncoding, options: TrainOptions, shape_for: ShapeFor
) -> _Encoded:
    """Images are read before the split, which must leave out the broken ones."""
    inputs: ArrayInputs
    if isinstance(target, Masks):
        inputs = TileInputs.at_zoom(images, target.zoom)
    else:
        inputs = ArrayInputs.for_images(images, options.size, sample_axes(options.layers))
        inputs = structs.replace(inputs, shape=shape_for(images) or inputs.shape)
    left_out = {}
    if table := images.table:
        used = {
            images.column,
            *target.columns,
            *(() if target.columns else getattr(target, "labels", ())),
        }
        left_out = {name: "only the images are inputs" for name in table.names if name not in used}
        left_out |= {table.column(name): "as asked" for name in options.ignore}
        left_out |= {table.column(options.group): "the groups"} if options.group else {}
    return inputs, inputs.encode(images), left_out


def _encode(
    dataset: Dataset, rows: Array, targets: tuple[str, ...], options: TrainOptions
) -> _Encoded:
    """Of a table or arrays. The encoding is learned from ``rows`` alone."""
    if isinstance(dataset, Arrays):
        if len(shape := dataset.x.shape[1:]) > 3:
            raise DataError(f"{dataset.name}: a sample has at most 3 axes, not {shape}")
        scaling = ArrayInputs(dataset.x.shape[1:] or (1,))
        if not takes_raw_values(options.layers):
            scaling = ArrayInputs.learn(dataset.x, rows, sample_axes(options.layers))
        return scaling, scaling.encode(dataset), {}
    assert isinstance(dataset, Table)
    left_out = {dataset.column(name): "as asked" for name in options.ignore}
    left_out |= {dataset.column(options.group): "the groups"} if options.group else {}
    types = ColumnTypes(dataset, rows, options.numeric, options.categorical)
    inputs = types.inputs(targets, left_out)
    return inputs, inputs.encode(dataset), left_out


def _describe(
    dataset: Dataset, inputs: Inputs, target: TargetEncoding, left_out: dict[str, str], say: Say
) -> None:
    shape = "×".join(map(str, inputs.shape))
    if isinstance(dataset, Table):
        size = f"{counted(len(dataset), 'row')} of {counted(len(dataset.names), 'column')}"
    elif isinstance(dataset, Images):
        named = f" named in {dataset.column!r}" * bool(dataset.column)
        if isinstance(inputs, TileInputs):
            shape = f"{inputs.zoom:.3g} times their size, in tiles of {shape}"
        size = f"{counted(len(dataset), 'image')}{named}, read at {shape} ({option('size')})"
    else:
        size = f"{counted(len(dataset), 'sample')} of {shape}"
    say(f"Data: {dataset.name}, {size}")
    task = TASK_NAMES[type(target)]
    say(f"Task: {task}{f' of {listed(target.columns)}' if target.columns else ''}, {target}")
    columns = inputs.columns if isinstance(inputs, TableInputs) else ()
    titles: dict[type, str] = {Number: "Numbers", Category: "Categories", Date: "Dates"}
    for kind in dict.fromkeys(map(type, columns)):
        say(f"{titles[kind]}: {listed((c.name for c in columns if type(c) is kind), 12)}")
    if left_out:
        say(f"Left out: {describe_left_out(left_out)}")
    tell_notes(dataset, say)
