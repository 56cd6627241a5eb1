"""Holding samples out: seeded, shuffled and, for classes, stratified."""

from __future__ import annotations

import numpy as np

from ..compiler import Array


def split_rows(
    samples: int, fraction: float, seed: int, classes: Array | None = None
) -> tuple[Array, Array]:
    """The rows to keep and the rows to hold out, each in their first order.

    Every class gives its share, to within one sample, and keeps at least one.
    """
    if not 0 < fraction < 1:
        raise ValueError(f"the share to hold out must be between 0 and 1, not {fraction!r}")
    if samples < 2:
        raise ValueError("holding samples out needs at least two of them")
    order = np.random.default_rng(seed).permutation(samples)
    if classes is not None:
        order = order[np.argsort(classes[order], kind="stable")]
        _, starts, sizes = np.unique(classes[order], return_index=True, return_counts=True)
        # A sample's place within its class, from 0 to 1. The last of a class comes after all others.
        rank, size = np.arange(samples) - np.repeat(starts, sizes), np.repeat(sizes, sizes)
        order = order[np.argsort((rank + 0.5) / size + (rank == size - 1), kind="stable")]
    held = min(samples - 1, max(1, round(fraction * samples)))
    return np.sort(order[held:]), np.sort(order[:held])
