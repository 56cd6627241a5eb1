"""The encoded samples of one part of the data: training, validation or test."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...data import DataError, Dataset, Images
from ...data.encoding.table_inputs import Inputs
from ...data.encoding.targets import Classes, TargetEncoding
from ...data.wording import counted


@dataclass(frozen=True)
class Part:
    """The samples ``rows`` of some data. ``x`` and ``truth`` cover all of its rows."""

    name: str
    x: Array
    truth: Array
    rows: Array
    files: list[str] | None = None
    unknown: tuple[str, ...] = ()  # the label of each row whose class the model lacks
    trained_on: int = 0  # samples that were left out of ``rows`` as the model learned from them

    @staticmethod
    def of(dataset: Dataset, inputs: Inputs, target: TargetEncoding) -> Part:
        x = inputs.encode(dataset, target.columns)  # first: it names a headerless table's columns
        truth = target.read(dataset)
        rows = labelled_rows(dataset, target.known(truth))
        unknown = target.unknown(dataset) if isinstance(target, Classes) else ()
        files = dataset.files if isinstance(dataset, Images) else None
        return Part(dataset.name, x, truth, rows, files, unknown)

    def without(self, trained: Array) -> Part:
        """``trained`` tells, for every row of the data, whether the model has learned from it."""
        rows = self.rows[~trained[self.rows]]
        return replace(self, rows=rows, trained_on=self.trained_on + len(self.rows) - len(rows))


def labelled_rows(dataset: Dataset, rows: Array) -> Array:
    if skipped := len(dataset) - len(rows):
        what = "image" if isinstance(dataset, Images) else "row"
        why = "in no class's folder" if what == "image" else "with no target"
        dataset.notes.append(f"skipped {counted(skipped, what)} {why}")
    if not len(rows := np.delete(rows, np.isin(rows, list(dataset.bad)))):
        raise DataError(f"{dataset.name}: no sample has a target")
    return rows
