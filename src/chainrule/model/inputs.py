"""From a user's table to the samples that a network takes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np

from ..data import DataError, Source, Table
from ..data.reading import Array, listed, suggestion
from .array_inputs import ArrayInputs
from .columns import Column

MAX_INPUTS = 100_000


@dataclass(frozen=True)
class TableInputs:
    columns: tuple[Column, ...]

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

    def encode(self, source: Source) -> Array:
        wanted = [column.name for column in self.columns]
        if not isinstance(source, Table):
            raise DataError(f"{source.name}: the model takes a table, with {listed(wanted)}")
        names = [source.find(name) for name in wanted]
        if absent := [name for name, found in zip(wanted, names, strict=True) if found is None]:
            spare = [name for name in source.names if name not in names]
            hint = f"; {suggestion(absent[0], spare)}" if spare else ""
            needed = f"column{'s' * (len(absent) > 1)} {listed(map(repr, absent))}"
            raise DataError(f"{source.name}: the model needs the {needed}{hint}")
        if self.shape[0] > MAX_INPUTS:
            raise DataError(
                f"{source.name}: its columns make {self.shape[0]:,} inputs, and the limit is "
                f"{MAX_INPUTS:,}; leave some out with --ignore"
            )
        x = np.empty((len(source), *self.shape), np.float32)
        for column, name, block in zip(self.columns, names, self.blocks().values(), strict=True):
            column.write(column.read(source, str(name)), x[:, block])
        return x


Inputs: TypeAlias = TableInputs | ArrayInputs
