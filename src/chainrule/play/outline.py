"""The layers as the page lists them: each with its words, and its shape or its mistake."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..auto.layer_spec import parse_layers
from ..auto.named_networks import NAMED, named_spec
from ..equations import Shape
from ..nn.graphs.graph import Graph
from ..nn.graphs.wiring import Wiring
from ..nn.heads import missing_head
from ..nn.layer import Layer, LayerError, describe
from .limits import MAX_LAYERS, MAX_PARAMETERS, MAX_TERMS, MAX_VALUES
from .problem import Problem


@dataclass
class Line:
    words: str
    fixed: bool = False  # it follows from the data
    shape: Shape | None = None
    parameters: int = 0
    mistake: str | None = None


def outline(problem: Problem, words: str) -> tuple[list[Line], list[Layer] | None]:
    """A line for the input and for each layer; and the layers, unless there is a mistake."""
    shape = problem.examples.x.shape[1:]
    if (name := words.strip().lower()) in NAMED:
        words = named_spec(name, shape, len(problem.examples.training))
    lines = [*_fixed(problem.front), *map(Line, _pieces(words))]
    layers = list(problem.front)
    for line in lines[len(layers) :]:
        try:
            (layer,) = parse_layers(line.words)
        except ValueError as error:
            line.mistake = str(error)
            break
        layers.append(layer)
    output = _measure(layers, shape, lines)
    if problem.outputs and not has_mistake(lines):
        head = missing_head(layers, problem.activation, problem.outputs, output)
        layers, lines = layers + head, lines + _fixed(head)
        output = _measure(layers, shape, lines)
    lines.insert(0, Line("input", True, shape))
    if not has_mistake(lines):
        y = problem.examples.y.shape[1:]
        if not (problem.outputs or y in (output, output[:-1])):
            lines[-1].mistake = f"it gives shape {output}, but the targets have shape {y}"
        elif not any(line.parameters for line in lines):
            lines[-1].mistake = "there is nothing to train: add a layer that has weights"
    return lines, None if has_mistake(lines) else layers


def _measure(layers: Sequence[Layer], shape: Shape, lines: Sequence[Line]) -> Shape:
    """Fills in the lines as far as the first mistake, and returns the last shape."""
    if len(layers) > MAX_LAYERS:
        lines[MAX_LAYERS].mistake = f"the playground takes at most {MAX_LAYERS} layers"
        return _measure(layers[:MAX_LAYERS], shape, lines)
    if not layers:
        return shape
    try:
        graph = Graph(layers, Wiring.chain(len(layers)), [shape], [], None, training=True)
    except LayerError as error:
        place = error.path[0] - 1
        lines[place].mistake = re.sub(r"^layer [\d.]+, ", "", str(error))
        return _measure(layers[:place], shape, lines)
    parameters = values = terms = 0
    for placed, line in zip((p for p in graph.placed if len(p.path) == 1), lines, strict=False):
        line.shape, line.parameters = placed.output.shape, sum(t.size for t in placed.parameters)
        parameters += line.parameters
        values += sum(equation.target.size for equation in placed.equations)
        terms += sum(term.multiply_adds for equation in placed.equations for term in equation.terms)
        for count, most, what in (
            (parameters, MAX_PARAMETERS, "parameters"),
            (values, MAX_VALUES, "values for a sample"),
            (terms, MAX_TERMS, "multiply-adds for a sample"),
        ):
            if count > most:
                line.mistake = f"that makes {count:,} {what}, and the playground takes {most:,}"
                return line.shape
    if len(layers) + sum(len(placed.path) > 1 for placed in graph.placed) > MAX_LAYERS:
        lines[
            len(layers) - 1
        ].mistake = f"with those inside blocks, it has over {MAX_LAYERS} layers"
    return graph.output.shape


def _pieces(words: str) -> list[str]:
    """Cut at each comma that is not inside a block."""
    pieces = [""]
    for part in words.split(","):
        pieces[-1] += part
        if pieces[-1].count("(") > pieces[-1].count(")"):
            pieces[-1] += ","
        else:
            pieces.append("")
    return [" ".join(piece.strip(",").split()) for piece in pieces if piece.strip()]


def spelt(layer: Layer) -> str:
    """The words for a layer that holds no others: ``Dense(2, bias=False)`` in lower case."""
    sizes = re.sub(r"\((\d+), (\d+)\)(?=[,)])", r"\1x\2", describe(layer))
    words = re.sub(r"'|padding=(?=')", "", sizes.lower().replace("2d(", "("))
    return " ".join(re.sub(r"[(),]", " ", words).split())


def _fixed(layers: Sequence[Layer]) -> list[Line]:
    return [Line(spelt(layer), fixed=True) for layer in layers]


def has_mistake(lines: Sequence[Line]) -> bool:
    return any(line.mistake for line in lines)
