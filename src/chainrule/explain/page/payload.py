"""A trace as plain data for the page's script: numbers, equations, and how to lay them out."""

from __future__ import annotations

import json
from base64 import b64encode
from dataclasses import asdict
from html import escape
from typing import Any, TypeAlias

import numpy as np

from ...equations import Read, Tensor, Term, is_plain
from ...equations.encoding import equation_data, formula_data
from ...equations.evaluator import Floats
from ...equations.expressions import Position, factors, reads
from ...equations.functions import NOISE_BITS, NOISE_ROUNDS, NOISE_SPREAD
from ...equations.indices import vars_of
from ...equations.matrix_form import matrix_form, sliding_pair
from ...equations.printing import SUM
from ...equations.tidying import is_gradient
from ...nn.heads import predicts
from ..annotation import Annotation
from ..attribution import attribute
from ..health import health
from ..layers import TracedLayer
from ..passes import Passes
from ..tape import Tape
from .notation import Html

Data: TypeAlias = dict[str, Any]

EXACT_NUMBERS = 200_000  # a page with more numbers stores them in float32


def numbers_in(trace: Passes) -> int:
    return sum(array.size for array in trace.tape.arrays.values())


def payload(trace: Passes, html: Html, insights: bool, inside: bool = True) -> Data:
    """If not ``inside``, the only tensors are the input, the output, the target and the loss."""
    count, graph, signals = numbers_in(trace), trace.graph, _has_signals(trace)
    tape = trace.tape_with_updates if inside else trace.tape
    updated = {update.target.name: update.inputs[0].name for update in trace.updates if inside}
    ends = {
        "input": graph.input.name,
        "output": graph.output.name,
        "target": _target(trace),
        "loss": graph.metrics["loss"].name,
    }

    def tensor(name: str) -> Data:
        gradient = tape.tensors[name].gradient
        shape, per_sample = tape.tensors[name].shape, tape.has_sample_axis(name)
        defined = inside and name in tape.equations
        plane = _plane(shape[per_sample:], name in tape.batched, signals)
        return {
            "name": name,
            "role": "gradient" if gradient else "update" if name in updated else "value",
            "base": gradient.by.name if gradient else updated.get(name, name),
            "shape": shape,
            "perSample": per_sample,
            "plane": [None if axis is None else axis + per_sample for axis in plane],
            "label": html.label(name),
            "symbol": html.symbol(name, " " * any(map(html.shows, shape))),
            "indexed": [axis for axis, size in enumerate(shape) if html.shows(size)],
            "numbers": None if name in updated else _packed(tape.arrays[name], count),
            "equation": _equation(tape, name, html) if defined else None,
        }

    return {
        "samples": trace.samples,
        "training": graph != trace.weights.architecture.graph(trace.objective, training=False),
        "classes": trace.classes,
        "features": trace.features,
        "answers": _answers(trace),
        "annotation": trace.annotation and _annotation(trace.annotation),
        **ends,
        "rate": "α",
        "lossAfterStep": _number(trace.loss_after_step()) if inside else None,
        "forward": [equation.target.name for equation in trace.forward if inside],
        "backward": [equation.target.name for equation in trace.backward if inside],
        "updates": list(updated),
        "tensors": [tensor(name) for name in tape.tensors if inside or name in ends.values()],
        "layers": [_layer(layer, tape) for layer in trace.layers if inside],
        "noise": {"bits": NOISE_BITS, "spread": NOISE_SPREAD, "rounds": NOISE_ROUNDS},
    } | (_insights(trace) if insights else {})


def _target(trace: Passes) -> str:
    """What the output is compared with. Class indices are first written out as 0s and 1s."""
    given = trace.graph.given[1]
    readers = (equation.target for equation in trace.forward if given in equation.inputs)
    return (next(readers, given) if trace.objective.forms[0].labels else given).name


def _answers(trace: Passes) -> str:
    """What the output's last axis holds: one class, any number of labels, or quantities."""
    architecture = trace.weights.architecture
    head, shape = predicts(architecture.layers), architecture.output_shape
    if trace.annotation and len(shape) == 1:
        return "quantities" if trace.annotation.chosen is None else "class"
    if head == "binary" and (trace.classes or architecture.loss.targets == "binary"):
        return "labels" if shape[-1] > 1 else "class"
    return "class" if head == "classes" else "quantities"


def _annotation(annotation: Annotation) -> Data:
    """Each list of numbers is packed like a tensor's."""
    data = asdict(annotation)
    for name in ("prediction", "target", "centre", "scale", "lowest"):
        if isinstance(data[name], tuple):
            data[name] = _packed(np.array(data[name], float), 0)
    return data


def _insights(trace: Passes) -> Data:
    found = {name: a for name, a in asdict(attribute(trace)).items() if a is not None}
    layers = [
        asdict(layer) | {"sizes": [[name, _number(size)] for name, size in layer.sizes.items()]}
        for layer in health(trace)
    ]
    why = {name: {"shape": a.shape, "numbers": _packed(a, a.size)} for name, a in found.items()}
    score_is_output = predicts(trace.weights.architecture.layers) == "values"
    return {"why": why, "scoreIsOutput": score_is_output, "health": layers}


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


def _plane(shape: tuple[int, ...], batched: bool, signals: bool) -> list[int | None]:
    """The axes that are drawn down and across. The others choose among such planes."""
    rank = len(shape)
    if rank == (2 if batched else 3) and (signals or not batched):
        return [None, rank - 2]  # a signal, or its filter, is one row for each channel
    return list(range(rank)) if rank < 3 else [rank - 3, rank - 2]


def _has_signals(trace: Passes) -> bool:
    """Whether tensors with two axes are signals, (length, channels), and not small images."""
    graph = trace.graph
    shapes = [graph.input.shape, *(layer.output.shape for layer in trace.layers)]
    slides = any(len(parameter.shape) == 3 for parameter in graph.parameters)
    long = any(len(shape) == 2 and shape[0] > 2 * shape[1] for shape in shapes)
    return (slides or long) and all(len(shape) < 3 for shape in shapes)


def _layer(layer: TracedLayer, tape: Tape) -> Data:
    """A matrix that multiplies the input is drawn as edges; a vector added to that, as a bias."""
    weights = bias = None
    last = layer.equations[-1]
    if len(layer.input.shape) == len(layer.output.shape) == 1 and matrix_form(last):
        for term in last.terms:
            own = [read for read in reads(term.body) if read.tensor in layer.parameters]
            if len(own) == 1 and own[0] == term.body:
                bias = own[0].tensor.name
            elif len(own) == 1 and own[0].at[:1] == term.at and layer.input in last.inputs:
                weights = own[0].tensor.name if term.summed else weights
    shown = (t.name for t in layer.parameters if t.name in tape.tensors)
    return {
        "name": layer.name,
        "input": layer.input.name,
        "output": layer.output.name,
        "parameters": list(shown),
        "weights": weights,
        "bias": bias if weights else None,
        "pointwise": last.is_pointwise,
    }


def _equation(tape: Tape, name: str, html: Html) -> Data:
    """As a model file has it, with what the page needs to show it."""
    equation, chain = tape.equations[name], tape.chain_form(name)
    data = equation_data(equation)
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
