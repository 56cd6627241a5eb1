"""A trace as plain data for the page's script: numbers, equations, and how to lay them out."""

from __future__ import annotations

import json
from base64 import b64encode
from dataclasses import asdict
from html import escape
from typing import Any, TypeAlias

import numpy as np

from ...equations import Read, Tensor, Term, is_plain
from ...equations.display.matrix_form import sliding_pair
from ...equations.display.printing import SUM
from ...equations.display.tidying import is_gradient
from ...equations.encoding import equation_data, formula_data
from ...equations.evaluator import Floats
from ...equations.expressions import Position, factors
from ...equations.functions import NOISE_BITS, NOISE_ROUNDS, NOISE_SPREAD
from ...equations.indices import vars_of
from ..annotation import Annotation
from ..attribution import attribute, has_steps
from ..health import health
from ..passes import Passes
from ..tape import Tape
from .axes import Axes
from .columns import Column, columns
from .notation import Html

Data: TypeAlias = dict[str, Any]

EXACT_NUMBERS = 200_000  # a page with more numbers stores them in float32


def numbers_in(trace: Passes) -> int:
    return sum(array.size for array in trace.tape.arrays.values())


def payload(trace: Passes, html: Html, insights: bool, inside: bool = True) -> Data:
    """If not ``inside``, the only tensors are the inputs, outputs and targets, and the loss."""
    count, graph, axes = numbers_in(trace), trace.graph, Axes(trace)
    tape = trace.tape_with_updates if inside else trace.tape
    updated = {update.target.name: update.inputs[0].name for update in trace.updates if inside}
    inputs, loss = [tensor.name for tensor in graph.inputs], graph.metrics["loss"].name
    heads = [_head(trace, output, insights) for output in range(len(graph.outputs))]
    ends = {*inputs, loss, *(head[end] for head in heads for end in ("output", "target"))}
    states = [t.name for layer in trace.layers for t in layer.states if t.name in trace.gradients]

    def tensor(name: str) -> Data:
        gradient = tape.tensors[name].gradient
        shape, per_sample = tape.tensors[name].shape, tape.has_sample_axis(name)
        defined = inside and name in tape.equations
        base = gradient.by.name if gradient else updated.get(name, name)
        plane = axes.plane(base, shape[per_sample:], name in tape.batched)
        return {
            "name": name,
            "role": "gradient" if gradient else "update" if name in updated else "value",
            "base": base,
            "shape": shape,
            "perSample": per_sample,
            "plane": [None if axis is None else axis + per_sample for axis in plane],
            "rows": axes.rows(base, shape[per_sample:]),
            "label": html.label(name),
            "symbol": html.symbol(name, " " * any(map(html.shows, shape))),
            "indexed": [axis for axis, size in enumerate(shape) if html.shows(size)],
            "numbers": None if name in updated else _packed(tape.arrays[name], count),
            "equation": _equation(tape, name, html) if defined else None,
        }

    return {
        "samples": trace.samples,
        "training": graph != trace.weights.architecture.graph(trace.objective, training=False),
        "features": trace.features,
        "annotation": trace.annotation and _annotation(trace.annotation),
        "inputs": inputs,
        "input": inputs[trace.named_input],
        "heads": heads,
        "isMember": trace.ensemble is not None,
        "shapley": has_steps(graph),
        "loss": loss,
        "states": states if inside else [],
        "rate": "α",
        "lossAfterStep": _number(trace.loss_after_step()) if inside else None,
        "forward": [equation.target.name for equation in trace.forward if inside],
        "backward": [equation.target.name for equation in trace.backward if inside],
        "updates": list(updated),
        "tensors": [tensor(name) for name in tape.tensors if inside or name in ends],
        "layers": list(map(_column, columns(trace))) if inside else [],
        "noise": {"bits": NOISE_BITS, "spread": NOISE_SPREAD, "rounds": NOISE_ROUNDS},
        "health": _health(trace) if insights else None,
    }


def _head(trace: Passes, output: int, insights: bool) -> Data:
    """An output, and what the page says of it."""
    return {
        "output": trace.graph.outputs[output].name,
        "target": _target(trace, output),
        "classes": trace.classes if output == trace.named_output else None,
        "answers": _answers(trace, output),
        "why": _why(trace, output) if insights else None,
        "scoreIsOutput": trace.weights.architecture.predicts[output] == "values",
    }


def _target(trace: Passes, output: int) -> str:
    """What the output is compared with. Class indices are first written out as 0s and 1s."""
    given = trace.graph.targets[output]
    readers = (equation.target for equation in trace.forward if given in equation.inputs)
    return (next(readers, given) if trace.objective.forms[output].labels else given).name


def _answers(trace: Passes, output: int) -> str:
    """What the output's last axis holds: one class, any number of labels, or quantities."""
    architecture = trace.weights.architecture
    head, shape = architecture.predicts[output], architecture.output_shapes[output]
    named = trace.classes and output == trace.named_output
    if trace.annotation and len(shape) == 1:
        return "quantities" if trace.annotation.chosen is None else "class"
    if head == "binary" and (named or architecture.losses[output].targets == "binary"):
        return "labels" if shape[-1] > 1 else "class"
    return "class" if head == "classes" else "quantities"


def _annotation(annotation: Annotation) -> Data:
    """Each list of numbers is packed like a tensor's."""
    data = asdict(annotation)
    for name in ("prediction", "target", "centre", "scale", "lowest"):
        if isinstance(data[name], tuple):
            data[name] = _packed(np.array(data[name], float), 0)
    return data


def _why(trace: Passes, output: int) -> Data:
    def packed(arrays: dict[str, Any]) -> Data:
        found = ((name, a) for name, a in arrays.items() if a is not None)
        return {name: {"shape": a.shape, "numbers": _packed(a, a.size)} for name, a in found}

    parts = asdict(attribute(trace, output))
    shares = parts.pop("contributions")
    by_name = shares if isinstance(shares, dict) else {trace.graph.inputs[0].name: shares}
    return {"parts": packed(parts), "contributions": packed(by_name)}


def _health(trace: Passes) -> list[Data]:
    return [
        asdict(layer) | {"sizes": [[name, _number(size)] for name, size in layer.sizes.items()]}
        for layer in health(trace)
    ]


def _number(value: float) -> str:
    """As text, because JSON has no infinity."""
    return json.dumps(float(value))


def _packed(array: Floats, numbers_on_page: int) -> Data:
    with np.errstate(over="ignore"):
        short = array.astype("<f4")
    may_round = numbers_on_page > EXACT_NUMBERS and array.size > 1  # the rate is shown in full
    close = np.allclose(short, array, rtol=1e-6 * may_round, atol=0)
    kept = short if close else array.astype("<f8")
    return {"bytes": kept.itemsize, "base64": b64encode(kept.tobytes()).decode()}


def _column(column: Column) -> Data:
    weights, bias = column.edges()
    return {
        "name": column.layer.name,
        "number": column.layer.number,
        "inputs": [tensor.name for tensor in column.inputs],
        "output": column.equation.target.name,
        "parameters": [tensor.name for tensor in column.parameters],
        "weights": weights and weights.name,
        "bias": bias and bias.name,
        "pointwise": column.equation.is_pointwise,
    }


def _equation(tape: Tape, name: str, html: Html) -> Data:
    """As a model file has it, with what the page needs to show it."""
    equation, chain = tape.equations[name], tape.chain_form(name)
    loop = equation.recurrence
    data: Data = equation_data(equation)
    data |= {"recurrence": loop and loop._asdict()}
    for number, term in enumerate(equation.terms):
        under, over, sign = sliding_pair(term) or (None, None, 1)
        data["terms"][number] |= {
            "window": formula_data(Position(term.window_position)),
            "template": html.expression(term.body, leaf=_slot),
            "chain": chain and html.expression(chain.terms[number].body, leaf=_slot),
            "under": None if under is None else under.tensor.name,
            "turned": over.tensor.name if over is not None and sign < 0 else None,
            "spreads": _spreads(term, equation.target),
        }
    forms = {"rule": equation, "chain": chain, "matrix": tape.matrix_form(name)}
    return data | {key: form and html.equation(form) for key, form in forms.items()}


def _slot(leaf: Read | Position, place: int) -> str:
    """Where the page puts an element's symbol or number. A ``tight`` one needs its brackets."""
    data = escape(json.dumps(formula_data(leaf), separators=(",", ":")))
    return f'<span data-leaf="{data}"{" data-tight" * (place > SUM)}></span>'


def _spreads(term: Term, target: Tensor) -> bool:
    """Whether each arriving gradient is sent on to a window of elements, as by pooling."""
    arriving = factors(term.body)[0]
    if not isinstance(arriving, Read) or not is_gradient(arriving):
        return False
    window = set(vars_of(term.at)) - set(vars_of(arriving.at))
    return any(var.size > 1 for var in window) and not is_plain(term.at, target.shape)
