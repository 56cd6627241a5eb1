"""Dense or sparse rows, in pieces that compiled code can read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..compiler import Array
from ..compiler.store import round_up
from ..equations import Shape
from ..network.samples import Samples

DENSE_AT_ONCE = 1 << 22  # elements: a sparse matrix no larger than this is simply made dense
BLOCK = 1 << 19  # elements of a larger one that are dense at a time, or else one batch


def readable(x: Any, shape: Shape) -> Any:
    """An array with this shape for each sample, or a large sparse matrix by rows."""
    if not isinstance(x, np.ndarray):
        if x.shape[0] * x.shape[1] > DENSE_AT_ONCE:
            return x.tocsr()
        x = x.toarray(order="C")
    if x.shape[1:] != shape and x.ndim == 2:
        return x.reshape(len(x), *shape)
    return x[..., None] if (*x.shape[1:], 1) == shape else x


def is_dense(samples: Samples) -> bool:
    return isinstance(samples.x, np.ndarray)


def dense_rows(x: Any, rows: Array, shape: Shape, batch: int) -> Iterator[tuple[Array, Array]]:
    """Whole batches of ``rows``, and those rows of the sparse ``x``. Each overwrites the last."""
    step = min(len(rows), batch * max(1, BLOCK // (batch * x.shape[1])))
    room = np.empty((step, x.shape[1]), x.dtype)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        yield part, x[part].toarray(out=room[: len(part)]).reshape(len(part), *shape)


def dense_blocks(samples: Samples, shape: Shape, batch: int) -> Iterator[Samples]:
    if is_dense(samples):
        yield samples
        return
    assert samples.rows is not None  # a sparse matrix has no len(), so its rows are always named
    for rows, x in dense_rows(samples.x, samples.rows, shape, batch):
        weights = None if samples.weights is None else samples.weights[rows]
        yield replace(samples, x=x, y=samples.y[rows], weights=weights, rows=None)


def total_weight(samples: Samples) -> float:
    if samples.weights is None:
        return len(samples)
    return float(samples.weights[... if samples.rows is None else samples.rows].sum())


def room_for(samples: int) -> int:
    """A batch size to compile for, which data of about this length, such as folds, can share."""
    if samples < 16:
        return 1 << (samples - 1).bit_length()
    return round_up(samples, max(16, 1 << max(0, samples.bit_length() - 4)))
