"""Taking apart JSON that comes from a file, and so may hold anything."""

from __future__ import annotations

import json
from reprlib import repr as brief
from typing import Any, TypeAlias, TypeVar

JSON: TypeAlias = Any
T = TypeVar("T")


def to_text(data: JSON) -> str:
    return json.dumps(data, separators=(",", ":"))


def expect(value: object, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        raise ValueError(f"{what} must be of type {kind.__name__}, not {brief(value)}")
    return value


def entry(data: JSON, key: str, kind: type[T]) -> T:
    if not isinstance(data, dict) or key not in data:
        raise ValueError(f"{key!r} is missing from {brief(data)}")
    return expect(data[key], kind, repr(key))
