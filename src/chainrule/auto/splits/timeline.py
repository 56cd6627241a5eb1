"""When each row of a table happened, if the score has to be of the latest ones."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...data import DataError, Dataset, Table
from ...data.encoding.columns import Date, Number
from ...data.encoding.table_inputs import Inputs, TableInputs
from ...data.tables.guessing import kind_and_unit
from ...data.wording import option
from ..options import TrainOptions
from .splitter import Splitter, first_times

LEAST_STEPS = 8
IN_ORDER = 0.9  # of the steps; a few late entries, or one series after another, still count
# Dates that are written as numbers: years, 20240131, and seconds or milliseconds since 1970.
_AS_NUMBERS = ((1700, 2100), (1900_00_00, 2100_00_00), (6e8, 2.5e9), (6e11, 2.5e12))


def hold_out_latest(
    splitter: Splitter, dataset: Dataset, inputs: Inputs, options: TrainOptions
) -> Splitter:
    """A splitter by time, if the rows are in the order of a date or ``split`` asks for one."""
    if not (found := _timeline(dataset, inputs, options)):
        return splitter
    order, times = found
    if splitter.groups is not None:
        times = first_times(times, splitter.groups)
    together = np.unique(times, return_counts=True)[1].max() > len(times) / 2
    if options.group and together and options.split is None:  # no group is later than the rest
        return splitter
    note = f"the samples that are held out are the latest {order} ({option('split')})"
    dataset.notes.append(note)
    return replace(splitter, times=times)


def _timeline(dataset: Dataset, inputs: Inputs, options: TrainOptions) -> tuple[str, Array] | None:
    """What orders the rows, and each one's time. Rows with no date count as the earliest."""
    if options.split == "random":
        return None
    found = None
    if isinstance(dataset, Table) and isinstance(inputs, TableInputs):
        for name, times, is_date in _candidates(dataset, inputs, options):
            dated = f"by {name!r}", np.nan_to_num(times, nan=-np.inf)
            if _in_order(times):
                return dated
            found = found or (dated if is_date else None)
    if options.split == "time":
        return found or ("by their order", np.arange(len(dataset), dtype=float))
    return None


def _candidates(
    table: Table, inputs: TableInputs, options: TrainOptions
) -> Iterator[tuple[str, Array, bool]]:
    for column in inputs.columns:
        if isinstance(column, Date):
            yield column.name, column.read(table, column.name), True
        elif isinstance(column, Number) and any(a < column.centre < b for a, b in _AS_NUMBERS):
            times = column.read(table, column.name)
            if any(a < np.nanmin(times) and np.nanmax(times) < b for a, b in _AS_NUMBERS):
                yield column.name, times, False
    for name in map(table.column, [*options.ignore, *filter(None, [options.group])]):
        with suppress(DataError):  # it may be left out just because it cannot be read
            if kind_and_unit(table, name)[0] == "date":
                yield name, table.dates(name)[0], True


def _in_order(times: Array) -> bool:
    """Whether the times are nearly sorted, oldest or newest first."""
    steps = np.diff(times[~np.isnan(times)])
    later, earlier = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(later, earlier) >= max(LEAST_STEPS, IN_ORDER * (later + earlier)))
