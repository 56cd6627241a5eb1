"""How a model knows its training samples again, without holding any of their values."""

from __future__ import annotations

import math
from base64 import b64decode, b64encode
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from ...arrays import Array
from ...data.stored import Finite, Stored
from ...training.fingerprint import fingerprint
from .duplicates import row_keys

MOST_BITS = 1 << 23
MOST_HASHES = 17  # which mistake one sample in 130,000
DECOYS = 10  # false matches for each true one, among rows made up from the columns' values


class Seen(Stored, frozen=True):
    """The very same data is known by its checksum, and other data through a Bloom filter.

    The easier rows are to guess, the more often the filter is made to err, so that trying
    guesses against it does not list them. Its errors fall at random, so they bias no score.
    """

    checksum: str = ""  # of all samples of the data
    rows: str = ""  # a bit for each: whether it was trained on
    bloom: str = ""
    hashes: int = 0
    false_share: Finite = 0.0  # of new samples, that the filter takes for old ones
    earlier: tuple[Seen, ...] = ()  # of the runs that this one went on from

    def __post_init__(self) -> None:
        _bits(self.rows)
        if not 0 <= self.hashes <= MOST_HASHES * bool(len(_bits(self.bloom))):
            raise ValueError("the filter of the training samples is malformed")

    @staticmethod
    def of(x: Array, rows: Array, keys: Array, chance: float) -> Seen:
        """``keys`` are of all that was trained on; a guess is one of those with ``chance``."""
        trained, keys = np.zeros(len(x), bool), np.unique(keys)
        trained[rows] = True
        # Each hash halves the errors, and takes 1 / ln 2 bits for each key.
        private = -math.log2(max(DECOYS * chance, 2.0**-MOST_HASHES))
        hashes = int(min(private, MOST_BITS * math.log(2) / len(keys)))
        if hashes < 1:
            return Seen(fingerprint(x), _text(trained))
        bloom = np.zeros(8 * math.ceil(len(keys) * hashes / math.log(2) / 8), bool)
        for places in _places(keys, hashes, len(bloom)):
            bloom[places] = True
        false_share = float(bloom.mean() ** hashes + chance)
        return Seen(fingerprint(x), _text(trained), _text(bloom), hashes, false_share)

    def after(self, other: Seen) -> Seen:
        return replace(self, earlier=(*other.earlier, replace(other, earlier=())))

    def among(self, x: Array, wary: bool = False) -> Array:
        """For each sample, whether it was trained on. If ``wary``, even a few matches count."""
        return np.asarray(np.any([run._among(x, wary) for run in (self, *self.earlier)], axis=0))

    def _among(self, x: Array, wary: bool) -> Array:
        if self.checksum and self.checksum == fingerprint(x):
            return np.resize(_bits(self.rows), len(x))
        if not self.hashes:
            return np.zeros(len(x), bool)
        bloom, keys, found = _bits(self.bloom), row_keys(x), np.ones(len(x), bool)
        for places in _places(keys, self.hashes, len(bloom)):
            found &= bloom[places]
        if wary:
            return found
        count, usual = len(np.unique(keys[found])), max(1e-9, self.false_share * len(x))
        # By Chernoff's bound, errors alone give so many matches with a chance under e⁻⁵.
        return found & (count > usual and count * math.log(count / usual) - count + usual > 5)


def _places(keys: Array, hashes: int, size: int) -> Iterator[Array]:
    for _ in range(hashes):
        keys = (keys ^ keys >> 31) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        yield (keys >> 24) % np.uint64(size)


def _text(bits: Array) -> str:
    return b64encode(np.packbits(bits).tobytes()).decode()


def _bits(text: str) -> Array:
    return np.unpackbits(np.frombuffer(b64decode(text), np.uint8)).astype(bool)
