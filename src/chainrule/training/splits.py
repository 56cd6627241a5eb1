"""Holding samples out: seeded, shuffled and, for classes, stratified."""

from __future__ import annotations

import numpy as np

from ..arrays import Array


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
    held = min(samples - 1, max(1, round(fraction * samples)))
    if classes is not None:
        _, kind, sizes = np.unique(classes[order], return_inverse=True, return_counts=True)
        rank = np.empty(samples, np.int64)  # a sample's place within its class
        rank[np.argsort(kind, kind="stable")] = np.arange(samples) - np.repeat(
            sizes.cumsum() - sizes, sizes
        )
        # Samples are taken from whichever class is furthest short of its share.
        shortfall = np.where(rank + 1 < sizes[kind], fraction * sizes[kind] - rank, -np.inf)
        order = order[np.argsort(-shortfall, kind="stable")]
        held = max(1, min(held, samples - len(sizes)))
    return np.sort(order[held:]), np.sort(order[:held])
