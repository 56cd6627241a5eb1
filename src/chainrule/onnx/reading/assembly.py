"""From steps to layers. Exporters take layers apart, and here they are put together again."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...equations import Expr, Read, Shape, Tensor, sigmoid
from ...equations.evaluator import on_grid
from ...equations.expressions import Apply, Const, reads, rewrite, walk
from ...nn import layers as nn
from ...nn.checks import per_axis
from ...nn.layer import Layer
from ...nn.layers.convolution import Convolution
from ...nn.layers.sequences.recurrent import Recurrent
from ..layers import Pointwise, Slice, Z, ZeroPad, constants_in
from .flow import ImportedLayer, Link
from .operators.pointwise import composed, formula_of
from .operators.windows import short, short_padding

MAX_STEPS = 10_000  # before they are joined into layers
MAX_JOINS = 8  # into one layer, since each may copy its weights
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative")
_ACTIVATIONS: dict[Expr, Layer] = {
    kind().function(Z): kind() for kind in (nn.ReLU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid)
} | {sigmoid(Z) * Z: nn.SiLU()}


def assemble(outputs: Sequence[Link]) -> list[Link]:
    """The same outputs, from as few and as usual layers as can be."""
    links = in_order(outputs)
    readers = Counter([*outputs, *(given for link in links for given in link.inputs)])
    new: dict[Link, Link] = {}
    joins: Counter[Link] = Counter()
    for link in links:
        inputs, step = tuple(new.get(given, given) for given in link.inputs), link.step
        before = link.inputs[0]
        alone = len(inputs) == readers[before] == 1 and joins[before] < MAX_JOINS
        if alone and inputs[0].step and step and (both := _join(inputs[0], step)):
            inputs, step, joins[link] = inputs[0].inputs, both, joins[before] + 1
        new[link] = replace(link, inputs=inputs, step=step)
        if (
            step
            and isinstance(step.layer, nn.Flatten | nn.Reshape)
            and link.shape == inputs[0].shape
        ):
            new[link], joins[link] = inputs[0], MAX_JOINS  # there and back again
    return [new.get(output, output) for output in outputs]


def in_order(outputs: Sequence[Link]) -> list[Link]:
    """The outputs and all that they are made from but the inputs, in the order of the file."""
    found, pending = set(), list(outputs)
    while pending:
        if (link := pending.pop()).step and link not in found:
            found.add(link)
            pending += link.inputs
    if len(found) > MAX_STEPS:
        raise ValueError(f"a file has at most {MAX_STEPS:,} operators on its input")
    return sorted(found, key=lambda link: link.serial)


def finished(links: Sequence[Link]) -> list[ImportedLayer]:
    """Each link's layer: a built-in one where that does the same, and shared if its weights are."""
    steps = [_finish(link.step, link.shape) for link in links if link.step]
    sources = Counter(step.source for step in steps)
    users: dict[Hashable, list[int]] = defaultdict(list)
    for number, step in enumerate(steps):
        # Exporters store equal tensors once, such as the ones that each normalisation starts with.
        if step.source and sources[step.source] > 1 and np.ptp(step.parameters[0]):
            arrays = (*step.parameters, *step.statistics)
            users[step.source, *((a.shape, a.tobytes()) for a in arrays)].append(number)
    for first, *others in (numbers for numbers in users.values() if len(numbers) > 1):
        shared = nn.Shared(steps[first].layer)
        steps[first] = replace(steps[first], layer=shared)
        for number in others:
            steps[number] = ImportedLayer(replace(shared, layers=steps[number].layer))
    return steps


def _join(link: Link, second: ImportedLayer) -> ImportedLayer | None:
    first = link.step or second
    match first.layer, second.layer:
        case nn.Flatten() | nn.Reshape(), nn.Flatten() | nn.Reshape():
            return second
        case nn.Upsample2D(size=a), nn.Upsample2D(size=b):
            size = np.multiply(per_axis("size", a, 2), per_axis("size", b, 2))
            return ImportedLayer(nn.Upsample2D(short(tuple(size.tolist()))))
        case ZeroPad(margins=(*added, (0, 0))), Convolution() as layer:
            margins = np.add(added, layer.window.margins(layer.window.size)).tolist()
            return replace(second, layer=replace(layer, padding=short_padding(margins)))
        case Recurrent(sequence=True) as layer, Slice(places):
            if places == (link.shape[0] - 1, range(layer.units)):
                return replace(first, layer=replace(layer, sequence=False))
        case nn.Dense() | Convolution() | nn.BatchNorm() | nn.LayerNorm(), Pointwise():
            return _folded(first, second)
        case Pointwise(formula, ""), Pointwise() if _affine(second) and not _built_in(formula):
            return composed([first, second])
        case Pointwise(Apply("multiply", (Const(), z) | (z, Const()))), Pointwise() if z == Z:
            return composed([first, second]) if _affine(second, "add") else None
    return None


def _affine(step: ImportedLayer, *functions: str) -> tuple[str, Array] | None:
    """``z + c``, ``z − c``, ``z · c`` or ``z / c``: the function's name, and ``c``."""
    match formula_of(step):
        case Apply("add" | "multiply" as name, (c, z)) if z == Z:
            pass
        case Apply("add" | "multiply" | "subtract" | "divide" as name, (z, c)) if z == Z:
            pass
        case _:
            return None
    if c == Z or not isinstance(c, Const | Read) or name not in (functions or [name]):
        return None
    return name, np.array(c.value) if isinstance(c, Const) else step.constants[c.tensor]


def _folded(first: ImportedLayer, second: ImportedLayer) -> ImportedLayer | None:
    """A bias, or a batch norm exported as a product and a sum, goes into the weights before it."""
    weights, layer = first.parameters[0], first.layer
    name, c = _affine(second) or ("", np.empty(0))
    biased = len(first.parameters) == 2
    if c.size != len(weights) or c.shape[-1:] not in ((c.size,), ()) or not c.size:
        return None
    if c.size == 1 and (biased or name != "add"):  # it may as well stay a Rescale
        return None
    c, function = c.ravel(), getattr(np, name)
    bias = function(first.parameters[1] if biased else np.zeros_like(c), c)
    if name in ("multiply", "divide"):
        weights = function(weights.T, c).T
    elif isinstance(layer, nn.Dense | Convolution):
        layer, biased = replace(layer, bias=True), True
    return replace(first, layer=layer, parameters=(weights, bias)[: 1 + biased])


def _finish(step: ImportedLayer, shape: Shape) -> ImportedLayer:
    if not isinstance(layer := step.layer, Pointwise):
        return step
    if not layer.shape and (known := _built_in(layer.formula)):
        return ImportedLayer(known)
    _, added = _affine(step, "add") or ("", np.empty(0))
    if added.shape == shape and len(shape) == 2 and min(shape) > 1:
        return ImportedLayer(nn.PositionEmbedding(), (added,))
    # Numbered afresh, so that the same network from another file has the same layers.
    constants = constants_in(layer.formula)
    renamed: dict[Expr, Expr] = {
        Read(t, ()): Read(Tensor(f"c{n}", t.shape), ()) for n, t in enumerate(constants, 1)
    }
    layer = replace(layer, formula=rewrite(layer.formula, renamed.get))
    return ImportedLayer(layer, statistics=tuple(step.constants[tensor] for tensor in constants))


def _built_in(formula: Expr) -> Layer | None:
    if formula in _ACTIVATIONS:
        return _ACTIVATIONS[formula]
    match formula:
        case Apply("where", (test, z, Apply("multiply", (Const(slope), same)))):
            if test == (Z > 0) and z == same == Z:
                return nn.LeakyReLU(slope)
        case Apply("add", (scaled, Const(offset))) if (factor := _factor(scaled)) is not None:
            return nn.Rescale(factor, offset)
        case _ if (factor := _factor(formula)) is not None:
            return nn.Rescale(factor)
    return nn.GELU() if _is_gelu(formula) else None


def _factor(formula: Expr) -> float | None:
    match formula:
        case Apply("multiply", (Const(factor), z) | (z, Const(factor))) if z == Z:
            return factor
        case Apply("divide", (z, Const(divisor))) if z == Z and divisor:
            return 1 / divisor
    return 1.0 if formula == Z else -1.0 if formula == -Z else None


def _is_gelu(formula: Expr) -> bool:
    """Recognise an activation by its values, since exporters order its factors differently.

    Arithmetic around a single erf is smooth: it cannot differ only between the points tried.
    """
    parts = [part for part in walk(formula) if isinstance(part, Apply)]
    others = [p.function for p in parts if p.function not in _ARITHMETIC]
    if others != ["erf"] or len(parts) > 10 or reads(formula) != (Z,):
        return False
    z = {Z.tensor.name: np.append(np.linspace(-6, 6, 48), [-1e9, 1e9])}
    with np.errstate(all="ignore"):
        found, wanted = (on_grid(f, (), z) for f in (formula, nn.GELU().function(Z)))
    return np.allclose(found, wanted, rtol=1e-7, atol=1e-7)
