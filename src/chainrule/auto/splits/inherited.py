"""What a run takes over from the model that it starts from: the encoding, and what was seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from ...arrays import Array
from ...data import DataError, Dataset
from ...data.encoding.table_inputs import Inputs
from ...data.encoding.targets import Classes, Quantities, TargetEncoding
from ...data.wording import counted, listed, option
from .seen import Seen
from .splitter import Splitter


@dataclass(frozen=True)
class Inherited:
    inputs: Inputs
    target: TargetEncoding
    seen: Seen

    def encode(self, dataset: Dataset) -> Array:
        x = self.inputs.encode(dataset, self.target.columns)
        if isinstance(self.target, Classes) and (new := set(self.target.unknown(dataset))):
            raise DataError(
                f"{dataset.name}: the model to start from has no class {listed(sorted(new), 4)}; "
                f"for new classes, train on the old and new data without {option('start')}"
            )
        return x

    def fitted(self, truth: Array) -> TargetEncoding:
        """The scale stays, since the weights are made for it. A threshold is chosen anew."""
        if isinstance(target := self.target, Classes):
            commonest = int(np.bincount(truth).argmax())
            return structs.replace(target, commonest=commonest, threshold=None)
        if not isinstance(target, Quantities):
            return target
        floors = zip(target.never_negative, truth.T, strict=False)
        never_negative = tuple(bool(was and values.min() >= 0) for was, values in floors)
        return structs.replace(target, never_negative=never_negative)

    def never_holding_out(self, splitter: Splitter, x: Array, notes: list[str]) -> Splitter:
        """A splitter that keeps the samples that the model knows, and their groups, in training."""
        known = self.seen.among(x, wary=True)
        if not known.any():
            return splitter
        count = counted(int(known.sum()), "sample")
        notes.append(f"the model was trained on {count} of it already, so none of them is held out")
        if splitter.groups is not None:
            known = np.isin(splitter.groups, splitter.groups[known])
        return replace(splitter, known=known)
