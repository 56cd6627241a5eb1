"""From a user's table to the samples that a network takes."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np

from ...arrays import Array
from .. import DataError, Dataset, Table
from ..stored import Stored
from ..wording import counted, listed, option, suggestion
from .array_inputs import ArrayInputs
from .columns import Column, Date, Number
from .masks import TileInputs

MAX_INPUTS = 100_000


class TableInputs(Stored, frozen=True):
    """If the training table had no header, it had ``width`` columns, ``targets`` among them."""

    columns: tuple[Column, ...]
    width: int = 0
    targets: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.features()),)

    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features()]

    def describe(self) -> str:
        return (
            f"The columns are {listed(self.features(), 40)}: standardised and encoded, as "
            "chainrule.load(MODEL).encode(DATA) gives them."
        )

    def blocks(self) -> dict[str, slice]:
        """Which inputs each column became."""
        ends = accumulate((len(column.features()) for column in self.columns), initial=0)
        return {c.name: slice(*span) for c, span in zip(self.columns, pairwise(ends), strict=True)}

    def encode(self, dataset: Dataset, targets: Iterable[str] = ()) -> Array:
        """Columns are found by name, so the ``targets`` among them do not matter."""
        wanted = [column.name for column in self.columns]
        if not isinstance(dataset, Table):
            raise DataError(f"{dataset.name}: the model takes a table, with {listed(wanted)}")
        if self.width and not dataset.has_header:
            self._name_by_place(dataset)
        names = [dataset.find(name) for name in wanted]
        if absent := [name for name, found in zip(wanted, names, strict=True) if found is None]:
            spare = [name for name in dataset.names if name not in names]
            hint = f"; {suggestion(absent[0], spare)}" if spare else ""
            if self.width:
                hint = f"; if the first row is data, as in training, say {option('header', 'no')}"
            needed = f"column{'s' * (len(absent) > 1)} {listed(map(repr, absent))}"
            raise DataError(f"{dataset.name}: the model needs the {needed}{hint}")
        if self.shape[0] > MAX_INPUTS:
            raise DataError(
                f"{dataset.name}: its columns make {self.shape[0]:,} inputs, and the limit is "
                f"{MAX_INPUTS:,}; leave some out with {option('ignore')}"
            )
        x = np.empty((len(dataset), *self.shape), np.float32)
        far, far_in = np.zeros(len(dataset), bool), []
        for column, name, block in zip(self.columns, names, self.blocks().values(), strict=True):
            column.write(values := column.read(dataset, str(name)), x[:, block])
            number = column.time if isinstance(column, Date) else column
            if isinstance(number, Number) and (rows := number.is_far(values)).any():
                far |= rows
                far_in.append(column.name)
        if far_in:
            dataset.warn(
                f"{counted(int(far.sum()), 'row')} far outside the training range of "
                f"{listed(far_in)} (row {listed(np.flatnonzero(far) + 1, 5)})"
            )
        return x

    def _name_by_place(self, table: Table) -> None:
        """Without the targets' columns, those to their right have moved."""
        found = len(table.names)
        if found == self.width - len(self.targets):
            names = (f"column{place + 1}" for place in range(self.width))
            table.rename([name for name in names if name not in self.targets])
        elif found != self.width:
            raise DataError(
                f"{table.name}: with no header it needs the {self.width} columns of training, or "
                f"those without {listed(self.targets)}, but it has {found}"
            )


Inputs: TypeAlias = TableInputs | ArrayInputs | TileInputs


def takes_images(inputs: Inputs) -> bool:
    return isinstance(inputs, ArrayInputs) and inputs.is_image
