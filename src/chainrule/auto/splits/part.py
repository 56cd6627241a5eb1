"""The encoded samples of one part of the data: training, validation or test."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...data import DataError, Dataset, Images
from ...data.datasets import table_of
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
    root: str = ""  # the folder of the ``files``

    @staticmethod
    def of(dataset: Dataset, inputs: Inputs, target: TargetEncoding) -> Part:
        x = inputs.encode(dataset, target.columns)  # first: it names a headerless table's columns
        truth = target.read(dataset)
        rows = labelled_rows(dataset, target.known(truth))
        unknown = target.unknown(dataset) if isinstance(target, Classes) else ()
        return Part(dataset.name, x, truth, rows, unknown=unknown).with_files_of(dataset)

    def with_files_of(self, dataset: Dataset) -> Part:
        if not isinstance(dataset, Images):
            return self
        return replace(self, files=dataset.files, root=str(dataset.root))

    def without(self, trained: Array) -> Part:
        """``trained`` tells, for every row of the data, whether the model has learned from it."""
        rows = self.rows[~trained[self.rows]]
        return replace(self, rows=rows, trained_on=self.trained_on + len(self.rows) - len(rows))


def labelled_rows(dataset: Dataset, rows: Array) -> Array:
    if skipped := len(dataset) - len(np.union1d(rows, list(dataset.bad))):
        what = "image" if isinstance(dataset, Images) else "row"
        why = (
            "in no class's folder"
            if what == "image" and not table_of(dataset)
            else "with no target"
        )
        why = "with no mask" if dataset.reading.masks else why
        dataset.notes.append(f"skipped {counted(skipped, what)} {why}")
    if not len(rows := np.delete(rows, np.isin(rows, list(dataset.bad)))):
        raise DataError(f"{dataset.name}: no sample has a target")
    return rows
