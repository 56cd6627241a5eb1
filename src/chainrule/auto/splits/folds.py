"""The splits of cross-validation and of a refit. Each learns its encoding from its own rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...data import DataError
from ...data.wording import option
from ..options import TrainOptions
from .preparing import Splits, split_at


def final_and_folds(splits: Splits, options: TrainOptions) -> tuple[Splits, Iterator[Splits]]:
    """What the model that is kept trains on, and the folds on which others are trained and scored.

    For a refit, the usual split is the only fold. A separate test part is never trained on.
    """
    train, is_apart = splits.train, splits.test.x is not splits.train.x
    if options.refit and is_apart:
        raise DataError(
            f"{train.name}: with a separate test part no sample is held out, so "
            f"{option('refit', True)} has none to add"
        )
    if not (options.folds or options.refit):
        return splits, iter(())
    rows = train.rows if is_apart else np.union1d(train.rows, splits.test.rows)
    final = splits if is_apart else split_at(splits, rows, rows[:0], options)
    if not options.folds:
        return final, iter([splits])
    folds = splits.splitter.folds(rows, options.folds, options.folds)
    if len(folds) < options.folds:
        raise DataError(
            f"{train.name}: its samples, groups or dates are enough for {len(folds)} folds, "
            f"not {options.folds}"
        )
    plain = replace(splits, validation=None)
    return final, (split_at(plain, kept, held, options) for kept, held in folds)
