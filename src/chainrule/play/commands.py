"""All that the page can ask for. Each command is checked against its type as it is decoded."""

from __future__ import annotations

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from .built_in import BOUNDS
from .design import Design
from .limits import MAX_DOTS

Place: TypeAlias = Annotated[float, Meta(ge=-BOUNDS, le=BOUNDS)]


class _Command(Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    pass


class Play(_Command, frozen=True):
    on: bool


class Step(_Command, frozen=True):
    pass


class Speed(_Command, frozen=True):
    steps: Annotated[int, Meta(ge=1, le=10**9)] | None  # a second; None is flat out


class GoTo(_Command, frozen=True):
    step: int


class Build(_Command, frozen=True):
    design: Design


class UseData(_Command, frozen=True):
    name: str


class UseTarget(_Command, frozen=True):
    column: str


class UseDots(_Command, frozen=True):
    dots: Annotated[list[tuple[Place, Place, Literal[0, 1]]], Meta(max_length=MAX_DOTS)]


class UseFiles(_Command, frozen=True):
    files: dict[str, bytes]


class Try(_Command, frozen=True):
    experiment: str


class ChooseSample(_Command, frozen=True):
    number: int


class TypeSample(_Command, frozen=True):
    fields: list[Annotated[str, Meta(max_length=1000)]]


class DrawSample(_Command, frozen=True):
    pixels: bytes


class Fetch(_Command, frozen=True):
    """Answered with a file, of the moment that is shown."""

    what: Literal["why", "model", "page"]


Command: TypeAlias = (
    Play | Step | Speed | GoTo | Build | UseData | UseTarget | UseDots | UseFiles | Try
    | ChooseSample | TypeSample | DrawSample | Fetch
)  # fmt: skip
