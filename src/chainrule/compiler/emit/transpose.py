"""Transposition, a square of vectors at a time, in registers."""

from __future__ import annotations

from ..planning.tasks import Transpose
from .builder import Int
from .frame import Frame
from .nest import in_tiles
from .vectors import Vectors


def emit_transpose(frame: Frame, task: Transpose) -> None:
    f, v, shape = frame.f, frame.v, task.shape
    width = v.width
    ranges: list[tuple[Int, Int]] = [(0, shape.outer), (0, shape.rows), (0, shape.columns)]
    axis = 0 if shape.outer >= frame.plan.strategy.threads else 1 + (shape.columns > shape.rows)
    size, unit = (shape.outer, shape.rows, shape.columns)[axis], width if axis else 1
    first, last = frame.share(-(-size // unit))
    ranges[axis] = f.calc("mul", first, unit), f.calc("smin", f.calc("mul", last, unit), size)

    with f.loop(*ranges[0]) as outer:

        def corner(base: str, strides: tuple[int, int], line: Int, cell: Int) -> str:
            plane = v.at(base, f.calc("mul", outer.counter, strides[0]))
            return v.at(plane, f.calc("add", f.calc("mul", line, strides[1]), cell))

        def band(row: Int, rows: int) -> None:
            def square(column: Int, columns: int) -> None:
                source = corner(frame.base(task.reads[0]), shape.source_strides, row, column)
                target = corner(frame.base(task.writes[0]), shape.target_strides, column, row)
                lines = [v.load(v.at(source, r * shape.source_strides[1])) for r in range(rows)]
                transposed = _transposed(v, lines + ["poison"] * (width - rows))
                for c, line in enumerate(transposed[:columns]):
                    pointer = v.at(target, c * shape.target_strides[1])
                    v.with_width(rows).store(v.resize(line, rows), pointer)

            in_tiles(f, shape.columns, width, *ranges[2], square)

        in_tiles(f, shape.rows, width, *ranges[1], band)


def _transposed(v: Vectors, lines: list[str]) -> list[str]:
    """Swap the off-diagonal blocks of each 2×2 of blocks, from the largest to single cells."""
    width, side = v.width, v.width // 2
    while side:
        low = [c if not c & side else width + c - side for c in range(width)]
        high = [c + side if not c & side else width + c for c in range(width)]
        lines = [
            v.shuffle(lines[r & ~side], lines[r | side], high if r & side else low)
            for r in range(width)
        ]
        side //= 2
    return lines
