"""The base of the records that a model file holds as JSON."""

import sys
from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

Finite: TypeAlias = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


class Stored(Struct, frozen=True, tag_field="kind"):
    """A subclass's name and the names of its fields are the file format: never rename them."""
