"""A model's encoding as plain JSON, and back. Reading builds only the classes asked for."""

from __future__ import annotations

import math
from dataclasses import fields, is_dataclass
from functools import cache
from reprlib import repr as brief
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ..io.plain import JSON

_hints = cache(get_type_hints)


def to_json(value: object) -> JSON:
    if is_dataclass(value):
        parts = {field.name: to_json(getattr(value, field.name)) for field in fields(value)}
        return {"kind": type(value).__name__} | parts
    return [to_json(part) for part in value] if isinstance(value, tuple) else value


def from_json(data: JSON, wanted: Any) -> Any:
    """``data`` as the annotated type ``wanted``, or a ValueError."""
    for option in get_args(wanted) if isinstance(wanted, UnionType) else (wanted,):
        if get_origin(option) is tuple and type(data) is list:
            return tuple(from_json(part, get_args(option)[0]) for part in data)
        if isinstance(option, type) and is_dataclass(option):
            if type(data) is dict and data.get("kind") == option.__name__:
                known = _hints(option).items()
                return option(**{k: from_json(data[k], kind) for k, kind in known if k in data})
        elif option is float:
            if type(data) in (int, float) and math.isfinite(data):
                return data
        elif type(data) is option:
            return data
    raise ValueError(f"its encoding holds {brief(data)} where that cannot be")
