"""JSON as the model file holds it. What is read is checked with ``msgspec.convert``."""

from __future__ import annotations

import json
from typing import Any, TypeAlias

JSON: TypeAlias = Any


def to_text(data: JSON) -> str:
    return json.dumps(data, separators=(",", ":"))
