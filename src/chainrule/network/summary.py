"""A network as text: the table of its layers, and the sheet of its equations."""

from __future__ import annotations

from collections.abc import Sequence

from ..equations import backward, equation_text, needed_for
from ..nn.layer import describe
from .graph import Graph


class Text(str):
    """A string that a prompt or a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def table(rows: Sequence[Sequence[str]], left: int) -> Text:
    """The first ``left`` columns are aligned left, the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return Text("\n".join(line.rstrip() for line in lines))


def summary(graph: Graph) -> Text:
    rows = [["layer", "output", "shape", "parameters", "multiply-adds"]]
    rows.append(["input", graph.input.name, str(graph.input.shape), "", ""])
    totals = [0, 0]
    for placed in sorted(graph.placed, key=lambda placed: placed.path):
        counts = (
            sum(tensor.size for tensor in placed.parameters),
            sum(term.multiply_adds for equation in placed.equations for term in equation.terms),
        )
        if len(placed.path) == 1:  # a block's counts include its layers'
            totals = [so_far + count for so_far, count in zip(totals, counts, strict=True)]
        name = "  " * (len(placed.path) - 1) + describe(placed.layer)
        shown = (f"{count:,}" if count else "" for count in counts)
        rows.append([name, placed.output.name, str(placed.output.shape), *shown])
    rows.append(["total", "", "", *(f"{count:,}" for count in totals)])
    return table(rows, left=3)


def equation_sheet(graph: Graph) -> Text:
    loss = graph.metrics["loss"]
    forward = needed_for([loss, graph.output], graph.equations)
    passes = {"Forward": forward, "Backward": backward(forward, loss, graph.parameters)}
    parts = ("\n".join([title, *map(equation_text, part)]) for title, part in passes.items())
    return Text("\n\n".join(parts))
