"""The samples that a model's score is of. They are the user's data, so no model file holds them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...data.encoding.masks import Masks
from ...data.encoding.tags import Tags
from ...data.encoding.targets import Classes
from .findings import Findings


@dataclass(frozen=True)
class HeldOut:
    """Each array has an entry for each scored sample, in the order of the data."""

    rows: Array  # places in the data, from 0; in the test part, if there was one
    truth: Array
    predictions: Array
    probabilities: Array | None  # a column for each of ``model.classes``
    folds: Array | None  # which fold held the sample out, from 1
    files: list[str] | None

    @staticmethod
    def of(findings: Findings) -> HeldOut:
        scored, files = findings.evaluation, findings.part.files
        assert scored
        truth, said, chances = scored.truth, scored.answers, None
        if isinstance(scored.target, Classes):
            (names, places), labels = scored.named, scored.target.values()
            every = np.array([*labels, *names[len(labels) :]], object) if scored.unknown else labels
            truth, said, chances = every[places], labels[scored.predicted], scored.answers
        elif isinstance(scored.target, Tags):
            truth, said, chances = truth == 1, scored.target.decide(said), said
        elif isinstance(scored.target, Masks):  # the masks' paths, and each image's Dice
            said = scored.overlap.by_sample()
        elif truth.shape[1] == 1:
            truth, said = truth[:, 0], said[:, 0]
        files = [files[row] for row in scored.rows] if files else None
        return HeldOut(scored.rows, truth, said, chances, scored.folds, files)
