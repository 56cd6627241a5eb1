"""The encoding of a table's columns, as ``data.encoding.columns`` has it, in ONNX operators."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np

from ...data.encoding.columns import CYCLES, DAY, FURTHEST, Category, Date, Number
from ...data.encoding.table_inputs import TableInputs
from ...data.tables import Levels, missing_beside
from ...data.tables.spellings import MISSING, MISSING_NUMBER
from .dates import seconds
from .graph import DOUBLE, FLOAT, Nodes, Wire

# Some of the network's inputs, with their places among all.
_Piece = tuple[Wire, Sequence[int]]


def encoded(op: Nodes, inputs: TableInputs) -> Wire:
    """From a graph input for each column, the samples that the network takes."""
    pieces: list[_Piece] = []
    numbers: dict[int, Number] = {}  # by their first place; all are scaled at once
    for column, block in zip(inputs.columns, inputs.blocks().values(), strict=True):
        cells = Wire(op, column.name)
        if isinstance(column, Category):
            pieces.append((_one_hot(cells, column), range(block.start, block.stop)))
        elif isinstance(column, Date):
            pieces += _date(cells, column, block.start)
        else:
            numbers[block.start] = column
    if numbers:
        given = op("Concat", *(Wire(op, column.name) for column in numbers.values()), axis=1)
        for codes in zip_longest(*(c.spelling.stand_ins for c in numbers.values())):
            absent = op("Equal", given, np.array(codes, np.float32))
            given = absent.where(np.float32("nan"), given)
        pieces += _numbers(_as_written(given), numbers)
    places = [place for _, own in pieces for place in own]
    return op("Concat", *(piece.to(FLOAT) for piece, _ in pieces), axis=1)[np.argsort(places)]


def standardised(values: Wire, centre: object, scale: object) -> Wire:
    op, z = values.nodes, (values - centre) / scale
    return op("Clip", _or_zero(z), -FURTHEST, FURTHEST)


def _or_zero(values: Wire) -> Wire:
    return values.nodes("IsNaN", values).where(0.0, values)


def _as_written(given: Wire) -> Wire:
    """In doubles, 6.1 and not 6.0999999: a network may have a step at that very value."""
    op, values = given.nodes, given.to(DOUBLE)
    digits = op("Log", op("Abs", given)).to(DOUBLE) // math.log(10)
    factor = op("Pow", 10.0, op("Sub", 6.0, digits))
    rounded = op("Round", values * factor) / factor
    absent = op("IsInf", given).where(math.nan, values)
    return op("Equal", rounded.to(FLOAT), given).where(rounded, absent)


def _numbers(values: Wire, columns: dict[int, Number]) -> Iterator[_Piece]:
    op, scaling = values.nodes, np.array([(c.centre, c.scale) for c in columns.values()], float)
    yield standardised(values, *scaling.T), list(columns)
    for number, (start, column) in enumerate(columns.items()):
        if column.tail:
            median, spread, centre, scale = map(float, column.tail)
            squeezed = op("Asinh", ((values[[number]] - median) / spread).to(FLOAT)).to(DOUBLE)
            yield standardised(squeezed, centre, scale), [start + 1]
        if column.daily:
            yield from _cycle(values[[number]], DAY, start + 1 + bool(column.tail))
        if column.flagged:
            yield op("IsNaN", values[[number]]), [start + len(column.features()) - 1]


def _cycle(time: Wire, length: float, place: int) -> Iterator[_Piece]:
    turns = time / float(length)
    angle = ((turns - turns // 1.0) * math.tau).to(FLOAT)
    for offset, wave in enumerate(("Sin", "Cos")):
        yield _or_zero(time.nodes(wave, angle).to(DOUBLE)), [place + offset]


def _date(text: Wire, column: Date, start: int) -> Iterator[_Piece]:
    op = text.nodes
    missing = op("Equal", op.look_up(text, dict.fromkeys(_spellings(MISSING_NUMBER), 0)), 0)
    time = seconds(text, missing, column)
    for code in column.time.spelling.stand_ins:
        time = op("Equal", time, float(code)).where(math.nan, time)
    for number, cycle in enumerate(column.cycles):
        yield from _cycle(time, CYCLES[cycle], start + 2 * number)
    yield from _numbers(time, {start + 2 * len(column.cycles): column.time})


def _one_hot(text: Wire, column: Category) -> Wire:
    op, texts = text.nodes, _spellings([*column.levels, *MISSING])
    places = column.places(Levels.of(texts, np.arange(len(texts)), missing_beside(column.levels)))
    place = op.look_up(text, dict(zip(texts, places.tolist(), strict=True)))
    own = op("Equal", place, np.arange(len(column.levels))).to(FLOAT)
    return own - op("Greater", place, -1).to(FLOAT) * np.array(column.shares, np.float32)


def _spellings(texts: Iterable[str]) -> list[str]:
    """ONNX cannot fold letter case everywhere, so the usual ways to write each text are listed."""
    found = {"NaN", "NaT", "\\N"}
    for text in texts:
        found |= {text, text.lower(), text.upper(), text.title(), text.capitalize(), f"{text}."}
        found |= {text.removesuffix(".0"), f"{text}.0"} if text[-1:].isdigit() else set()
    return sorted({form.format(text) for text in found for form in ("{}", " {}", "{} ", " {} ")})
