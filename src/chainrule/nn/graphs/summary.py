"""A network as text: the table of its layers, and the sheet of its equations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...equations import Equation, Expr, Read, Tensor, Term, backward, gradient_of, needed_for
from ...equations.batch import FRACTION
from ...equations.display.latex import LATEX
from ...equations.display.matrix_form import matrix_form
from ...equations.display.printing import TEXT
from ...equations.display.tidying import tidied
from ...equations.expressions import Apply, rewrite, substitute
from ...equations.indices import vars_of
from ..layer import describe
from .graph import Graph
from .wiring import suffixes

_ALIGNED = 16  # a longer left-hand side sticks out, so that it does not push all the others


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


def summary(graph: Graph, branched: bool) -> Text:
    rows = [["layer", "reads", "output", "shape", "parameters", "multiply-adds"]]
    rows += (["input", "", x.name, str(x.shape), "", ""] for x in graph.inputs)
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
        reads = ", ".join(x.name for x in placed.inputs)
        rows.append([name, reads, placed.output.name, str(placed.output.shape), *shown])
    rows.append(["total", "", "", "", *(f"{count:,}" for count in totals)])
    if not branched:  # each layer reads the one above it
        return table([[row[0], *row[2:]] for row in rows], left=3)
    return table(rows, left=4)


class EquationSheet(Text):
    """Forward and backward equations, between whole tensors wherever they have such a form."""

    passes: dict[str, list[Equation]]
    _indexed: dict[str, list[Equation]]

    @classmethod
    def of(cls, indexed: dict[str, list[Equation]], indices: bool) -> EquationSheet:
        passes = {
            title: [e if indices else matrix_form(e) or e for e in part]
            for title, part in indexed.items()
        }
        blocks = []
        for title, part in passes.items():
            lines = [line for equation in part for line in TEXT.lines(equation)]
            width = max((n for line in lines if (n := len(line.left)) <= _ALIGNED), default=0)
            rows = (f"  {left:>{width}} {relation} {right}" for left, relation, right in lines)
            blocks.append("\n".join([title, *rows]))
        sheet = cls("\n\n".join(blocks))
        sheet.passes, sheet._indexed = passes, indexed
        return sheet

    def with_indices(self) -> EquationSheet:
        """The same equations element by element, as the layers wrote them."""
        return self.of(self._indexed, indices=True)

    def latex(self) -> str:
        rows = []
        for title, part in self.passes.items():
            lines = (line for equation in part for line in LATEX.lines(equation))
            rows.append(rf"& \textbf{{{title}}}")
            rows += (rf"{left} &\mathrel{{{relation}}} {right}" for left, relation, right in lines)
        return LATEX.aligned(rows).replace(r"\mathrel{=}", "=")

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


def equation_sheet(graph: Graph) -> EquationSheet:
    loss = graph.metrics["loss"]
    forward = needed_for([loss, *graph.outputs], graph.equations)
    derived = _without_constants(backward(forward, loss, graph.parameters, "L"))
    passes = {"Forward": forward, "Backward": [_spelled_out(e, forward) for e in derived]}
    names: dict[Tensor, str] = {}
    ends = zip(graph.targets, graph.outputs, suffixes(len(graph.outputs)), strict=True)
    for target, output, suffix in ends:
        names |= {target: "y" + suffix} | ({} if output in graph.inputs else {output: "ŷ" + suffix})
    renamed = {tensor: replace(tensor, name=name) for tensor, name in names.items()}
    renamed |= {gradient_of(old): gradient_of(new) for old, new in renamed.items()}

    def in_textbook_names(equation: Equation) -> Equation:
        def rule(read: Read) -> Expr:
            return Read(renamed.get(read.tensor, read.tensor), read.at)

        target = renamed.get(equation.target, equation.target)
        return tidied(replace(_with_reads(equation, rule), target=target))

    shown = {title: list(map(in_textbook_names, part)) for title, part in passes.items()}
    return EquationSheet.of(shown, indices=False)


def _with_reads(equation: Equation, rule: Callable[[Read], Expr]) -> Equation:
    def on_reads(node: Expr) -> Expr | None:
        return rule(node) if isinstance(node, Read) else None

    terms = (replace(term, body=rewrite(term.body, on_reads)) for term in equation.terms)
    return replace(equation, terms=tuple(terms))


def _without_constants(equations: list[Equation]) -> list[Equation]:
    """``∂L/∂ℓ = 1/N`` needs no line of its own."""
    share = FRACTION[()]
    same = {e.target for e in equations if e.terms == (Term((), share, ()),) and e.target.batched}
    kept = (equation for equation in equations if equation.target not in same)
    return [_with_reads(e, lambda read: share if read.tensor in same else read) for e in kept]


def _spelled_out(equation: Equation, forward: Sequence[Equation]) -> Equation:
    """The slope ``A · (1 − A)`` is known as ``σ(Z) · (1 − σ(Z))``."""

    def rule(read: Read) -> Expr:
        source = next((e for e in forward if e.target == read.tensor and e.is_pointwise), None)
        if source is None or gradient_of(read.tensor) not in equation.inputs:
            return read
        (term,) = source.terms
        if not isinstance(term.body, Apply) or term.body.operations > 1:
            return read
        if [gradient_of(tensor) for tensor in source.inputs] != [equation.target]:
            return read
        places = zip(vars_of(term.at), read.at, strict=True)
        return substitute(term.body, dict(places))

    return _with_reads(equation, rule)
