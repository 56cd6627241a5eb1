"""A trace as plain data for the page's script: numbers, equations, and how to lay them out."""

from __future__ import annotations

import json
from base64 import b64encode
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ...equations import Equation, Expr, Index, Read, Tensor, Term, is_plain
from ...equations.evaluator import Floats
from ...equations.expressions import Apply, Const, Position, factors, reads, walk
from ...equations.functions import NOISE_BITS, NOISE_ROUNDS, NOISE_SPREAD
from ...equations.indices import vars_of
from ...equations.matrix_form import matrix_form, sliding_pair
from ...equations.printing import SUM
from ...equations.tidying import is_gradient
from ...nn.layers import Sigmoid, Softmax
from ...nn.losses import BinaryCrossEntropy
from ..ledger import Ledger
from ..legend import Legend
from ..stages import Stage
from .markup import Html

if TYPE_CHECKING:
    from ..trace import Trace

Data: TypeAlias = dict[str, Any]

EXACT_NUMBERS = 200_000  # a page with more holds them in float32, which is still more than it shows


def numbers_in(trace: Trace) -> int:
    return sum(array.size for array in trace.ledger.arrays.values())


def payload(trace: Trace, html: Html, insights: bool, inside: bool = True) -> Data:
    """Without the ``inside``, it has only the input, the output, the target and the loss."""
    count, graph, signals = numbers_in(trace), trace.graph, _has_signals(trace)
    ledger = trace.ledger_with_updates if inside else trace.ledger
    updated = {update.target.name: update.inputs[0].name for update in trace.updates if inside}
    ends = {
        "input": graph.input.name,
        "output": graph.output.name,
        "target": _target(trace),
        "loss": graph.metrics["loss"].name,
    }

    def tensor(name: str) -> Data:
        gradient = ledger.tensors[name].gradient
        of = gradient.by.name if gradient else updated.get(name, name)
        shape, per_sample = ledger.tensors[name].shape, ledger.has_sample_axis(name)
        defined = inside and name in ledger.equations
        plane = _plane(shape[per_sample:], name in ledger.batched, signals)
        return {
            "name": name,
            "of": of,
            "shape": shape,
            "perSample": per_sample,
            "plane": [None if axis is None else axis + per_sample for axis in plane],
            "label": html.label(name),
            "symbol": html.symbol(name, " " * any(map(html.shows, shape))),
            "indexed": [axis for axis, size in enumerate(shape) if html.shows(size)],
            "numbers": None if name in updated else _packed(ledger.arrays[name], count),
            "equation": _equation(ledger, name, html) if defined else None,
        }

    return {
        "samples": trace.samples,
        "training": trace.training and graph != trace.architecture.graph(trace.objective, False),
        "classes": trace.classes,
        "features": trace.features,
        "answers": _answers(trace),
        "legend": trace.legend and _legend(trace.legend),
        **ends,
        "rate": "α",
        "lossAfterStep": _number(trace.loss_after_step()) if inside else None,
        "forward": [equation.target.name for equation in trace.forward if inside],
        "backward": [equation.target.name for equation in trace.backward if inside],
        "updates": list(updated),
        "tensors": [tensor(name) for name in ledger.tensors if inside or name in ends.values()],
        "stages": [_stage(stage, ledger) for stage in trace.stages if inside],
        "noise": {"bits": NOISE_BITS, "spread": NOISE_SPREAD, "rounds": NOISE_ROUNDS},
    } | (_insights(trace) if insights else {})


def _target(trace: Trace) -> str:
    """What the output is compared with. Class indices are first written out as 0s and 1s."""
    given = trace.graph.given[1]
    readers = (equation.target for equation in trace.forward if given in equation.inputs)
    return (next(readers, given) if trace.objective.labels else given).name


def _answers(trace: Trace) -> str:
    """What the output's last axis holds: one class, any number of labels, or quantities."""
    last = trace.graph.placed[-1].layer
    if trace.legend and len(trace.graph.output.shape) == 1:
        return "quantities" if trace.legend.chosen is None else "class"
    if isinstance(last, Sigmoid) and (
        trace.classes or isinstance(trace.architecture.loss, BinaryCrossEntropy)
    ):
        return "labels" if trace.graph.output.shape[-1] > 1 else "class"
    return "class" if isinstance(last, Softmax) else "quantities"


def _legend(legend: Legend) -> Data:
    """Each list of numbers is packed like a tensor's."""
    data = asdict(legend)
    for name in ("prediction", "target", "centre", "scale", "lowest"):
        if isinstance(data[name], tuple):
            data[name] = _packed(np.array(data[name], float), 0)
    return data


def _insights(trace: Trace) -> Data:
    found = {name: a for name, a in asdict(trace.attribution()).items() if a is not None}
    layers = [
        asdict(layer) | {"sizes": [[name, _number(size)] for name, size in layer.sizes.items()]}
        for layer in trace.health()
    ]
    why = {name: {"shape": a.shape, "numbers": _packed(a, a.size)} for name, a in found.items()}
    squashed = isinstance(trace.graph.placed[-1].layer, Sigmoid | Softmax)
    return {"why": why, "scoreIsOutput": not squashed, "health": layers}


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


def _has_signals(trace: Trace) -> bool:
    """Whether two axes mean (length, channels), and not a small image."""
    graph = trace.graph
    shapes = [graph.input.shape, *(stage.output.shape for stage in trace.stages)]
    slides = any(len(parameter.shape) == 3 for parameter in graph.parameters)
    long = any(len(shape) == 2 and shape[0] > 2 * shape[1] for shape in shapes)
    return (slides or long) and all(len(shape) < 3 for shape in shapes)


def _stage(stage: Stage, ledger: Ledger) -> Data:
    """A matrix that multiplies the input is drawn as edges; a vector added to that, as a bias."""
    weights = bias = None
    last = stage.equations[-1]
    if len(stage.input.shape) == len(stage.output.shape) == 1 and matrix_form(last):
        for term in last.terms:
            own = [read for read in reads(term.body) if read.tensor in stage.parameters]
            if len(own) == 1 and own[0] == term.body:
                bias = own[0].tensor.name
            elif len(own) == 1 and own[0].at[:1] == term.at and stage.input in last.inputs:
                weights = own[0].tensor.name if term.summed else weights
    shown = (t.name for t in stage.parameters if t.name in ledger.tensors)
    return {
        "layer": stage.layer,
        "input": stage.input.name,
        "output": stage.output.name,
        "parameters": list(shown),
        "weights": weights,
        "bias": bias if weights else None,
        "pointwise": last.is_pointwise,
    }


def _equation(ledger: Ledger, name: str, html: Html) -> Data:
    equation, chain = ledger.equations[name], ledger.chain_form(name)
    chained: tuple[Term | None, ...] = chain.terms if chain else (None,) * len(equation.terms)
    pairs = zip(equation.terms, chained, strict=True)
    return {
        "kind": equation.kind,
        "rule": html.equation(equation),
        "chain": html.equation(chain),
        "matrix": html.equation(ledger.matrix_form(name)),
        "terms": [_term(equation, term, link, html) for term, link in pairs],
    }


def _term(equation: Equation, term: Term, chained: Term | None, html: Html) -> Data:
    """An index is its offset, then a coefficient for each variable. Formulas point into leaves."""

    def index(value: Index) -> list[int]:
        return [value.offset, *map(value.coefficient, term.vars)]

    def leaves_of(expr: Expr) -> list[Read | Position]:
        return list(dict.fromkeys(n for n in walk(expr) if isinstance(n, Read | Position)))

    under, over, sign = sliding_pair(term) or (None, None, 1)
    used = leaves_of(term.body)
    leaves = list(dict.fromkeys(used + (leaves_of(chained.body) if chained else [])))
    numbers = {node: number for number, node in enumerate(leaves)}

    def leaf(node: Read | Position) -> Data:
        if isinstance(node, Position):
            return {"at": [index(node.index)]}
        return {
            "tensor": node.tensor.name,
            "at": list(map(index, node.at)),
            "isFactor": node in factors(term.body),
            "under": node == under,
            "turned": node == over and sign < 0,
        }

    def formula(expr: Expr) -> object:
        if isinstance(expr, Apply):
            return [expr.function, *map(formula, expr.args)]
        return _number(expr.value) if isinstance(expr, Const) else numbers[expr]  # type: ignore[index]

    def slot(node: Read | Position, place: int) -> str:
        return f'<span data-leaf="{numbers[node]}"{" data-tight" * (place > SUM)}></span>'

    return {
        "sizes": [var.size for var in term.vars],
        "at": list(map(index, term.at)),
        "position": index(term.window_position),
        "leaves": list(map(leaf, leaves)),
        "used": len(used),
        "formula": formula(term.body),
        "template": html.expression(term.body, leaf=slot),
        "chain": chained and html.expression(chained.body, leaf=slot),
        "spreads": _spreads(term, equation.target),
    }


def _spreads(term: Term, target: Tensor) -> bool:
    """Whether each arriving gradient is sent on to a window of elements, as by pooling."""
    arriving = factors(term.body)[0]
    if not isinstance(arriving, Read) or not is_gradient(arriving):
        return False
    window = set(vars_of(term.at)) - set(vars_of(arriving.at))
    return any(var.size > 1 for var in window) and not is_plain(term.at, target.shape)
