"""What is predicted: one of several classes, quantities, tags or masks."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from ...arrays import Array
from .. import Arrays, DataError, Dataset, Images, Table
from ..datasets import table_of
from ..stored import Finite, Stored
from ..tables import Levels, Spelling, match_levels, missing_beside, spelling_groups
from ..tables.guessing import FEW, kind_and_unit, learn_levels, learn_numbers
from ..tables.spellings import PLAIN
from ..wording import counted, listed, option
from .columns import centre_and_scale, standardised
from .masks import Masks
from .tags import Tags, as_marks, tags_in

MAX_CLASSES = 10_000
TASKS = ("classification", "regression", "tags")
UNLABELED = "Unlabeled"  # Roboflow's column for images of no class
ABSENT, UNKNOWN = -1, -2  # in place of a class's index: no label, and one that is not the model's
_CLASS_NAME = re.compile(r"(.*[\s_.-])?(label|class|category|digit|cluster)s?([\s_.-]?id)?", re.I)
_TYPES = ("text", "whole", "real", "truth")


class Classes(Stored, frozen=True):
    """``labels`` are as the user wrote them; ``type`` says what Python makes of them."""

    column: str | None
    labels: tuple[str, ...]
    type: str = "text"
    commonest: int | None = None  # in training
    threshold: Finite | None = None  # of two classes, the probability from which the rarer is said
    no_label: tuple[str, ...] = ()  # stray words and stand-ins among numbered classes

    def __post_init__(self) -> None:
        if self.type not in _TYPES or self.commonest not in (None, *range(len(self.labels))):
            raise ValueError("the classes have an unknown type, or no commonest")
        if self.threshold is not None and (len(self.labels) != 2 or self.commonest is None):
            raise ValueError("a threshold needs two classes, and which is the commoner")
        self.values()

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if self.column else ()

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def rare(self) -> int:
        """The class that the threshold is for."""
        return int(self.commonest == 0)

    def decide(self, answers: Array) -> Array:
        """The class that each row of probabilities stands for."""
        if self.threshold is None:
            return np.asarray(answers.argmax(axis=1))
        return np.where(answers[:, self.rare] >= self.threshold, self.rare, 1 - self.rare)

    def unknown(self, dataset: Dataset) -> tuple[str, ...]:
        """The label of each sample of a class that the model lacks, in the order of the rows."""
        levels = self._levels(dataset)
        return tuple(levels.texts[code] for code in levels.codes[self.read(dataset) == UNKNOWN])

    def values(self) -> Array:
        if self.type == "truth":
            return np.array([label.lower() == "true" for label in self.labels])
        kind = {"whole": np.int64, "real": np.float64}.get(self.type, object)
        return np.array(self.labels, dtype=object).astype(kind)

    def read(self, dataset: Dataset) -> Array:
        """Each sample's class."""
        levels = self._levels(dataset)
        places = np.array([*match_levels(levels.texts, self.labels), 0])
        places[places < 0], places[-1] = UNKNOWN, ABSENT
        if new := [text for text, at in zip(levels.texts, places, strict=False) if at == UNKNOWN]:
            if len(new) == len(levels.texts):
                raise DataError(
                    f"{dataset.name}: its labels ({listed(new, 4)}) are none of the model's "
                    f"({listed(self.labels, 4)})"
                )
            dataset.notes.append(f"the model has no class {listed(new, 4)}: counted as mistakes")
        return places[levels.codes]

    def _levels(self, dataset: Dataset) -> Levels:
        table = table_of(dataset)
        if table is None:
            assert not isinstance(dataset, Table)
            return _labels(dataset)
        by_columns = self.column is None and all(map(table.find, self.labels))
        if by_columns and (marks := as_marks(table, self.labels)) is not None:
            return Levels.of(
                self.labels, np.where(marks.sum(1) == 1, marks.argmax(1), -1), frozenset()
            )
        missing = missing_beside(self.labels) | set(self.no_label)
        return table.levels(table.target(self.column), missing)

    def known(self, truth: Array) -> Array:
        return np.flatnonzero(truth != ABSENT)

    def for_network(self, truth: Array, outputs: int, exclusive: bool) -> Array:
        classes = np.maximum(truth, 0).astype(np.int32)
        return classes if exclusive or outputs == 1 else np.eye(outputs, dtype=np.uint8)[classes]

    def from_network(self, output: Array) -> Array:
        """A probability for each class."""
        return np.hstack([1 - output, output]) if output.shape[1] == 1 else output

    def __str__(self) -> str:
        return f"{counted(len(self.labels), 'class')}: {listed(self.labels, 10)}"


class Quantities(Stored, frozen=True):
    """``centre`` and ``scale`` are each target's mean and standard deviation in training."""

    column: str | None
    centre: tuple[Finite, ...]
    scale: tuple[Finite, ...]
    standardised: bool = True  # whether the network gives them on that scale
    further: tuple[str, ...] = ()  # columns, where a table has several targets
    spellings: tuple[Spelling, ...] = ()
    never_negative: tuple[bool, ...] = ()

    def __post_init__(self) -> None:
        if len(self.scale) != self.size or len(self.never_negative) not in (0, self.size):
            raise ValueError("the targets need a scale for each centre")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *self.further) if self.column else ()

    @property
    def size(self) -> int:
        return len(self.centre)

    def fitted(self, values: Array) -> Quantities:
        """With the scale and sign of these training targets."""
        centre, scale = zip(*map(centre_and_scale, values.T), strict=True)
        never_negative = tuple(bool(column.min() >= 0) for column in values.T)
        return replace(self, centre=centre, scale=scale, never_negative=never_negative)

    def read(self, dataset: Dataset) -> Array:
        """A row of numbers for each sample, NaN where there is none."""
        dataset = table_of(dataset) or dataset
        if isinstance(dataset, Table):
            names = [dataset.target(name) for name in (self.column, *self.further)]
            spelt = zip(names, self.spellings or [PLAIN] * len(names), strict=True)
            values = np.stack([dataset.numbers(*pair) for pair in spelt], axis=1)
        else:
            values = _numbers(dataset)
        if self.centre and values.shape[1] != len(self.centre):
            raise DataError(
                f"{dataset.name}: it has {values.shape[1]} targets a sample, and the model gives "
                f"{len(self.centre)}"
            )
        return values

    def known(self, truth: Array) -> Array:
        return np.flatnonzero(~np.isnan(truth).any(axis=1))

    def for_network(self, truth: Array, outputs: int, exclusive: bool) -> Array:
        if not self.standardised:
            return truth
        return standardised(truth, np.array(self.centre), np.array(self.scale)).astype(np.float32)

    def from_network(self, output: Array) -> Array:
        if self.standardised:
            output = output * np.array(self.scale) + np.array(self.centre)
        return self.floored(output)

    def floored(self, values: Array) -> Array:
        return np.where(np.logical_and(self.never_negative or False, values < 0), 0, values)

    def __str__(self) -> str:
        return "a number" if self.size == 1 else counted(self.size, "number")


TargetEncoding: TypeAlias = Classes | Quantities | Tags | Masks


def find_target(
    dataset: Dataset,
    wanted: Sequence[str],
    task: str | None,
    numeric: Collection[str],
    categorical: Collection[str],
) -> TargetEncoding:
    """What the columns ``wanted`` hold, or the labels of images and arrays; not yet scaled."""
    if isinstance(dataset, Images) and (table := dataset.table):
        found = None if numeric or categorical else _tags_or_marked_classes(table, wanted, task)
        return found or find_target(table, wanted, task, numeric, categorical)
    if task == "tags":
        raise DataError(
            f"{dataset.name}: tags are for a table that names images: one column with lists of "
            "them, or a column of 0 and 1 for each"
        )
    if not isinstance(dataset, Table):
        if (task or _task_of_samples(dataset)) == "regression":
            return Quantities(None, (), ())
        return _classes(dataset, None, _labels(dataset))
    names = list(dict.fromkeys(map(dataset.column, wanted or [dataset.target(None)])))
    column, *further = names
    numeric, categorical = set(map(dataset.column, numeric)), set(map(dataset.column, categorical))
    if column in categorical and not further and task != "regression":
        return _classes(dataset, column, dataset.levels(column, frozenset({""})))
    kinds = {name: kind_and_unit(dataset, name) for name in names}
    if further and (task == "classification" or {kind for kind, _ in kinds.values()} != {"number"}):
        raise DataError(
            f"{dataset.name}: several targets must all be numbers; for classes, train a model for "
            f"each of {listed(names)}"
        )
    if kinds[column][0] == "date" and not task:
        raise DataError(f"{dataset.name}: the target {column!r} holds dates; see {option('task')}")
    if task == "classification" or not (task or kinds[column][0] == "number" or column in numeric):
        return _classes(dataset, column, learn_levels(dataset, column))
    read = [
        learn_numbers(dataset, name, unit, name in numeric) for name, (_, unit) in kinds.items()
    ]
    values, coded = read[0][0], bool(_CLASS_NAME.fullmatch(column))
    if further or (task or _task_of_numbers(values, coded)) == "regression":
        return Quantities(column, (), (), True, tuple(further), tuple(spelt for _, spelt in read))
    levels = dataset.levels(column)
    strays = {levels.texts[code].lower() for code in set(levels.codes[np.isnan(values)]) - {-1}}
    classes = _classes(dataset, column, levels.without(frozenset(strays)))
    return replace(classes, no_label=tuple(sorted(strays)))


def _tags_or_marked_classes(
    table: Table, wanted: Sequence[str], task: str | None
) -> Tags | Classes | None:
    """Columns of 0 and 1 are classes if each row has one 1."""
    names = list(dict.fromkeys(map(table.column, wanted)))
    if len(names) == 1 and task in (None, "tags"):
        return tags_in(table, names[0], asked=task == "tags")
    if len(names) < 2 or task == "regression" or (marks := as_marks(table, names)) is None:
        return None
    labels = tuple(name for name in names if name != UNLABELED)
    if task != "tags" and len(labels) > 1 and (np.nan_to_num(marks.sum(axis=1), nan=1) == 1).all():
        return Classes(None, labels)
    return None if task == "classification" else Tags(None, labels)


def _task_of_samples(dataset: Images | Arrays) -> str:
    if isinstance(dataset, Images):
        return "classification"
    values = _array_targets(dataset)
    if values.dtype.kind not in "iuf" or _is_one_hot(values):
        return "classification"
    if values.size != len(values):
        return "regression"
    return _task_of_numbers(values, coded=values.dtype.kind != "f" and dataset.x.ndim > 2)


def _task_of_numbers(values: Array, coded: bool) -> str:
    """Two values, or a few whole numbers, are classes. Other numbers are quantities."""
    distinct = np.unique(values[~np.isnan(values)])
    few = len(distinct) <= min(MAX_CLASSES if coded else FEW, len(values) / 2)
    return TASKS[0] if len(distinct) <= 2 or (few and not (distinct % 1).any()) else TASKS[1]


def _classes(dataset: Dataset, column: str | None, levels: Levels) -> Classes:
    what = f"the target {column!r}" if column else "it"
    merged = levels.texts if isinstance(dataset, Images) else list(spelling_groups(levels))
    if len(merged) < 2:
        found = f"only one class, {merged[0]!r}" if merged else "no labels"
        advice = "; put each class's images in a folder" * isinstance(dataset, Images)
        raise DataError(f"{dataset.name}: {what} has {found}, and training needs two{advice}")
    if len(merged) > MAX_CLASSES:
        raise DataError(
            f"{dataset.name}: {what} has {len(merged):,} classes, and the limit is {MAX_CLASSES:,}"
        )
    if len(merged) > max(FEW, np.count_nonzero(levels.codes >= 0) * 0.9):
        raise DataError(f"{dataset.name}: nearly every sample has a class of its own in {what}")
    if respelt := sorted(set(levels.texts) - set(merged)):
        dataset.notes.append(
            f"taken as other spellings of a class: {listed(map(repr, respelt), 4)}"
        )
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", label, re.ASCII) for label in merged)
    labels = tuple(sorted(merged, key=float if numeric else lambda text: (text.casefold(), text)))
    if isinstance(dataset, Table):
        stored = dataset.stored_as(str(column))
    else:
        kind = "U" if isinstance(dataset, Images) else _array_targets(dataset).dtype.kind
        stored = {"b": "truth", "U": "text", "S": "text", "O": "text"}.get(kind, "number")
    if stored in ("text", "truth"):
        return Classes(column, labels, stored)
    if numeric and all(len(label) < 19 and str(int(float(label))) == label for label in labels):
        return Classes(column, labels, "whole")
    real = numeric and all(str(float(label)) == label for label in labels)
    return Classes(column, labels, "real" if real else "text")


def _numbers(dataset: Images | Arrays) -> Array:
    try:
        given = dataset.labels() if isinstance(dataset, Images) else _array_targets(dataset)
        values = np.array(given, dtype=float).reshape(len(dataset), -1)
    except ValueError as error:
        cause = (
            error if isinstance(error, DataError) else f"{dataset.name}: targets must be numbers"
        )
        raise DataError(cause) from None
    if np.isinf(values).any():
        raise DataError(
            f"{dataset.name}: target {np.isinf(values).any(axis=1).argmax()} is infinite"
        )
    return values


def _labels(dataset: Images | Arrays) -> Levels:
    y = np.array(dataset.labels()) if isinstance(dataset, Images) else _array_targets(dataset)
    y = y.argmax(axis=1) if _is_one_hot(y) else y
    if y.size != len(y):
        raise DataError(f"{dataset.name}: classes need one label a sample, not shape {y.shape}")
    texts, codes = np.unique(y.astype(str) if y.dtype == object else y, return_inverse=True)
    missing = frozenset({"nan" if y.dtype.kind == "f" else ""})
    return Levels.of(texts.astype(str).tolist(), codes.reshape(-1), missing)


def _array_targets(dataset: Dataset) -> Array:
    if (y := getattr(dataset, "y", None)) is None:
        raise DataError(f"{dataset.name}: there are samples but no targets; store them as x and y")
    return np.asarray(y)


def _is_one_hot(y: Array) -> bool:
    plausible = y.ndim == 2 and y.shape[1] > 1 and y.dtype.kind in "biuf"
    return plausible and bool(((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all())
