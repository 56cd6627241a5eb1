"""The rows of ``X``, in a form and in batches that compiled code can take."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compiler.abi import round_up
from ..nn.graphs.architecture import Architecture
from ..nn.layers import Dense
from ..runtime.lookups import check_indices
from ..runtime.samples import Samples, as_inputs, check_finite

# A sparse matrix is made dense if that is both quicker and small.
SPARSE_COST, ROW_COST = 10, 500  # of a stored value and of a row, in elements of a dense matrix
SMALL = 1 << 24  # elements; so is any matrix with a quarter of them stored
MOST_DENSE = 1 << 28  # elements, where the first layer leaves no choice


def readable(x: Any, architecture: Architecture) -> Any:
    """An array of the network's inputs, or a CSR matrix that is better left sparse."""
    shape = architecture.input_shape
    if not isinstance(x, np.ndarray):
        size = x.shape[0] * x.shape[1]
        if isinstance(architecture.layers[0], Dense):
            if size > min(SPARSE_COST * x.nnz + ROW_COST * x.shape[0], max(SMALL, 4 * x.nnz)):
                return x
        elif size > max(MOST_DENSE, 4 * x.nnz):
            raise ValueError(
                f"a sparse X of shape {x.shape} is too large to be made dense, so the first layer "
                "must be Dense. Or pass X.toarray() in pieces to partial_fit."
            )
        x = x.toarray(order="C")
    x = as_inputs(architecture, x.reshape(len(x), *shape) if x.ndim == 2 else x)
    check_indices(architecture.forward, [x], architecture.dtype)
    return x


def check_range(dtype: str, **arrays: Any) -> None:
    """scikit-learn has found them finite, but in float64 they may be too large for float32."""
    for name, array in arrays.items():
        if array is not None and array.dtype == np.float64 and dtype == "float32":
            check_finite(name, array if isinstance(array, np.ndarray) else array.data, dtype)


def is_dense(samples: Samples) -> bool:
    return isinstance(samples.x, np.ndarray)


def total_weight(samples: Samples) -> float:
    if samples.weights is None:
        return len(samples)
    return float(samples.weights[... if samples.rows is None else samples.rows].sum())


def capacity_for(samples: int) -> int:
    """A batch size to compile for, which data of about this length, such as folds, can share."""
    if samples < 16:
        return 1 << (samples - 1).bit_length()
    return round_up(samples, max(16, 1 << max(0, samples.bit_length() - 4)))
