"""Samples that are the same to the network: copies of each other, or alike by chance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from hashlib import shake_128

import numpy as np

from ...arrays import Array
from ...data.encoding.columns import Category
from ...data.encoding.table_inputs import Inputs, TableInputs
from ...data.tables.guessing import FEW
from ...data.wording import counted
from .splitter import Splitter

_PIECE = 1 << 18  # numbers
_SAMPLED = 1 << 21  # numbers
MOST_COLUMNS = 64  # of an array; more are pixels or readings, which never agree by chance


def row_keys(x: Array) -> Array:
    """A 64-bit hash of each sample's values, the same in every process."""
    if x.dtype == object:  # images of several sizes
        return np.array([int.from_bytes(shake_128(i.tobytes()).digest(8)) for i in x], np.uint64)
    width = x[0].size
    factors = np.frombuffer(shake_128().digest(8 * width), "<u8") | np.uint64(1)
    keys, step = np.empty(len(x), np.uint64), max(1, _PIECE // width)
    for start in range(0, len(x), step):
        values = x[start : start + step].reshape(-1, width).astype(np.float32) + 0  # no −0
        words = values.view(np.uint32).astype(np.uint64)
        keys[start : start + step] = (words ^ words >> 16) @ factors
    return keys


@dataclass(frozen=True)
class Duplicates:
    """How often samples repeat, and whether chance explains it.

    With a few categories, new samples repeat old ones too, so a repeat is a fair test. Repeats
    beyond chance are copies, which must stay on one side of a split.
    """

    keys: Array  # for every row of the data
    share: float  # of the samples, that have a twin
    chance: float  # that a new sample equals one of these, if the columns were independent
    natural: bool | None  # whether repeats are no copies; None leaves that to ``chance``

    @staticmethod
    def of(x: Array, truth: Array, rows: Array, inputs: Inputs) -> Duplicates:
        keys = row_keys(x)
        _, first, kind, sizes = np.unique(keys[rows], True, True, True)
        blocks = _blocks(inputs)
        chance = _chance(x, rows, rows[first], blocks) if blocks else 0.0
        differs = (truth[rows] != truth[rows[first]][kind]).reshape(len(rows), -1).any(axis=1)
        mixed = len(np.unique(kind[differs])) / max(1, int(np.count_nonzero(sizes > 1)))
        natural = None
        if len(blocks) < len(first) <= FEW and len(first) < len(rows) / 2:
            natural = True  # too few kinds to hold any out
        elif chance > 0.05 and mixed > 0.5:
            natural = True  # copies would agree on the target
        elif len(blocks) == 1 and not isinstance(getattr(inputs, "columns", [None])[0], Category):
            natural = False  # one measurement, whose own values are all that chance could draw
        return Duplicates(keys, float(np.mean(sizes[kind] > 1)), chance, natural)

    def are_copies(self, share: float) -> bool:
        """Whether this share of repeated samples is more than chance explains."""
        natural = self.chance >= 0.8 * share if self.natural is None else self.natural
        return share > 0 and not natural

    def keep_together(self, splitter: Splitter, rows: Array, notes: list[str]) -> Splitter:
        if not self.are_copies(self.share):
            return splitter
        _, first, kind = np.unique(self.keys[rows], return_index=True, return_inverse=True)
        copies = counted(len(rows) - len(first), "duplicate")
        notes.append(f"{copies}; each stays on the same side of a split as its original")
        given, groups = splitter.groups, np.full(len(self.keys), -1)
        groups[rows] = first[kind] if given is None else _joined(given[rows], kind)
        return replace(splitter, groups=groups)


def _blocks(inputs: Inputs) -> list[slice]:
    """The inputs that each column became."""
    if isinstance(inputs, TableInputs):
        return list(inputs.blocks().values())
    narrow = len(inputs.shape) == 1 and inputs.shape[0] <= MOST_COLUMNS
    return [slice(n, n + 1) for n in range(inputs.shape[0])] if narrow else []


def _chance(x: Array, rows: Array, distinct: Array, blocks: list[slice]) -> float:
    """Σ over the distinct samples of Π over the columns of how common the sample's value is."""
    step = 1 + len(rows) * x[0].size // _SAMPLED
    some, kinds = x[rows[::step]], x[distinct[:: 1 + len(distinct) * x[0].size // _SAMPLED]]
    chances = np.ones(len(kinds))
    for block in blocks:
        values, wanted = np.sort(row_keys(some[:, block])), row_keys(kinds[:, block])
        chances *= (values.searchsorted(wanted, "right") - values.searchsorted(wanted)) / len(some)
        if not chances.any():
            break
    return min(1.0, float(chances.mean() * len(distinct)))


def _joined(groups: Array, keys: Array) -> Array:
    """Groups, of which any two that share a sample have become one."""
    groups, keys = (np.unique(values, return_inverse=True)[1] for values in (groups, keys))
    parent = list(range(groups.max() + 1))

    def root(group: int) -> int:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    other = groups[np.unique(keys, return_index=True)[1]][keys]
    for a, b in np.unique(np.c_[groups, other][groups != other], axis=0).tolist():
        low, high = sorted((root(a), root(b)))
        parent[high] = low
    return np.array([root(group) for group in range(len(parent))])[groups]
