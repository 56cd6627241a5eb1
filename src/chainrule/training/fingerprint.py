"""Short texts that tell whether two processes were given the same data and options."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Set

import numpy as np

from ..runtime.samples import pieces


def fingerprint(value: object) -> str:
    """A description that is the same in every process: no addresses, no order of hashing."""
    if isinstance(value, np.ndarray) and value.dtype == object:  # images of several sizes
        return fingerprint(np.array(list(map(fingerprint, value)), bytes))
    if isinstance(value, np.ndarray):
        checksum = 0
        for _, piece in pieces(value):
            checksum = zlib.crc32(np.ascontiguousarray(piece).data, checksum)
        return f"{value.dtype}{list(value.shape)} with checksum {checksum:08x}"
    if isinstance(value, Set):
        value = sorted(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(map(fingerprint, value))})"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(fields := getattr(value, "__dict__", None), Mapping):
        public = (f"{name}={fingerprint(part)}" for name, part in fields.items() if name[0] != "_")
        return f"{type(value).__name__}({', '.join(public)})"
    return repr(value) if isinstance(value, str | int | float | None) else type(value).__name__
