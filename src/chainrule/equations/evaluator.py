"""What the equations mean: plain NumPy in float64. The compiled code is tested against this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product as each_combination
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from .equation import Equation, Term, check_defined_once, in_blocks
from .expressions import Apply, Const, Expr, Position, Read, Tensor, factors, reads, substitute
from .functions import FUNCTIONS
from .indices import Index, Lookup, Var, is_one_to_one, lookups_in, vars_of

Floats: TypeAlias = NDArray[np.float64]


def evaluate(equations: Iterable[Equation], given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """Every tensor by name. Batched ones, here and in ``given``, have the samples on axis 0."""
    values = {name: np.asarray(array, dtype=np.float64) for name, array in given.items()}
    equations = list(equations)
    check_defined_once(equations)
    inputs = (t for e in equations for t in e.inputs if t.batched and t.name in values)
    samples = next((len(values[tensor.name]) for tensor in inputs), 1)
    with np.errstate(all="ignore"):  # where() computes both of its branches
        for block in in_blocks(equations):
            _evaluate_block(block, values, samples)
    return values


def _evaluate_block(block: Sequence[Equation], values: dict[str, Floats], samples: int) -> None:
    """One equation, or a recurrence: its terms that read its own tensors go a step at a time."""
    loop, stepwise = block[0].recurrence, []
    results = {
        e.target: np.zeros((samples if e.target.batched else 1, *e.target.shape)) for e in block
    }

    def add(result: Floats, equation: Equation, term: Term) -> None:
        if equation.kind == "sum":
            part = _sum(term, values, samples if equation.target.batched or term.batched else 1)
        else:
            part = _maximum(term, values, equation.kind == "argmax")
        _add(result, term, part, values)

    for equation in block:
        for term in equation.terms:
            if loop and any(read.tensor in results for read in term.reads):
                stepwise.append((equation, term))
            else:
                add(results[equation.target], equation, term)
    for target, result in results.items():
        values[target.name] = result if target.batched else result.reshape(target.shape)
    for step in loop.order if loop else ():
        for equation, term in stepwise:
            add(results[equation.target][:, step], equation, _one_step(term, step))


def _one_step(term: Term, step: int) -> Term:
    """What a term of a recurrence adds to ``target[step]``."""
    now = dict.fromkeys(term.at[0].vars, Index.of(step))
    at = tuple(index.substitute(now) for index in term.at[1:])
    return Term(at, substitute(term.body, now), tuple(var for var in term.vars if var not in now))


def value_of(expr: Expr, leaf: Callable[[Read | Position], Floats]) -> Floats:
    """A formula's values, from those that ``leaf`` gives for its elements and positions."""
    match expr:
        case Const(value):
            return np.asarray(value, np.float64)
        case Read() | Position():
            return leaf(expr)
        case Apply(function, args):
            inner = [value_of(arg, leaf) for arg in args]
            return np.asarray(FUNCTIONS[function].value(*inner), np.float64)
    raise TypeError(f"{expr} is not part of an equation")


def on_grid(expr: Expr, variables: tuple[Var, ...], values: Mapping[str, Floats]) -> Floats:
    """A formula at every point: axis 0 for the samples, then an axis for each variable.

    An axis that the formula does not depend on has length 1.
    """

    def leaf(node: Read | Position) -> Floats:
        if isinstance(node, Position):
            return _index_grid(node.index, variables).astype(np.float64)
        array, margins = _array(node.tensor, values), _margins(node.at, node.tensor)
        padded = np.pad(array, margins) if any(map(any, margins)) else array
        if lookups_in(node.at):
            return padded[_places(node, len(padded), variables, values)]
        return _view(padded, node, variables)

    grid = value_of(expr, leaf)
    return grid if grid.ndim else grid.reshape((1,) * (1 + len(variables)))


def _sum(term: Term, values: Mapping[str, Floats], samples: int) -> Floats:
    """The term summed: axis 0 for the samples, then an axis for each variable in ``at``."""
    sizes = (samples, *(var.size for var in term.vars))
    operands: list[object] = []
    for factor in factors(term.body):
        grid = on_grid(factor, term.vars, values)
        operands += [grid.squeeze(), [axis for axis, size in enumerate(grid.shape) if size > 1]]
    used = {axis for axes in operands[1::2] for axis in axes}  # type: ignore[attr-defined]
    for axis in sorted(set(range(len(sizes))) - used):
        operands += [np.ones(sizes[axis]), [axis]]
    kept = [0, *(1 + term.vars.index(var) for var in vars_of(term.at))]
    return np.asarray(np.einsum(*operands, kept, optimize=bool(term.multiply_adds)))  # type: ignore[call-overload]


def _maximum(term: Term, values: Mapping[str, Floats], position: bool) -> Floats:
    free = vars_of(term.at)
    variables = free + term.summed
    grid = on_grid(term.body, variables, values)
    for read in reads(term.body):
        for index, size in zip(read.at, read.tensor.shape, strict=True):
            places = _index_grid(index, variables)  # that of a lookup is 0, and so inside
            grid = np.where((places >= 0) & (places < size), grid, -np.inf)
    grid = np.broadcast_to(grid, (len(grid), *(var.size for var in variables)))
    windows = grid.reshape(*grid.shape[: 1 + len(free)], -1)
    return np.asarray(windows.argmax(axis=-1) if position else windows.max(axis=-1), np.float64)


def _add(result: Floats, term: Term, part: Floats, values: Mapping[str, Floats]) -> None:
    """Add ``part``, which has an axis for each variable in ``at``, at the places ``at`` names."""
    free = vars_of(term.at)
    place = Read(Tensor("", result.shape[1:]), term.at)
    margins = _margins(term.at, place.tensor)
    padded = np.zeros([size + sum(pair) for size, pair in zip(result.shape, margins, strict=True)])
    if lookups_in(term.at):
        *places, part = np.broadcast_arrays(*_places(place, len(padded), free, values), part)
        np.add.at(padded, tuple(places), part)
    else:
        summed = part if len(part) <= len(result) else part.sum(axis=0, keepdims=True)
        _add_to_view(_view(padded, place, free), term, summed)
    result += padded[
        tuple(slice(m[0], m[0] + n) for m, n in zip(margins, result.shape, strict=True))
    ]


def _add_to_view(view: Floats, term: Term, part: Floats) -> None:
    free = vars_of(term.at)
    # Places that overlap are added one after another, a value of the smallest variables at a time.
    stepped: dict[Var, Index] = {}
    for var in sorted(free, key=lambda var: var.size):
        overlapping = [i for i in term.at if not is_one_to_one([i.substitute(stepped)])]
        if var in vars_of(overlapping):
            stepped[var] = Index()
    choices: list[Sequence[int | slice]] = [
        range(var.size) if var in stepped else [slice(None)] for var in free
    ]
    for point in each_combination([slice(None)], *choices):
        view[point] += part[point]


def _places(
    read: Read, samples: int, variables: tuple[Var, ...], values: Mapping[str, Floats]
) -> tuple[NDArray[np.int64], ...]:
    """A read with lookups as NumPy's index into its padded array, for every point."""
    places = [np.arange(samples).reshape(-1, *(1 for _ in variables))]
    for index, (before, _) in zip(read.at, _margins(read.at, read.tensor)[1:], strict=True):
        found = (_looked_up(lookup, variables, values) for lookup in lookups_in([index]))
        places.append(sum(found, _index_grid(index, variables) + before))
    return tuple(places)


def _looked_up(
    lookup: Lookup, variables: tuple[Var, ...], values: Mapping[str, Floats]
) -> NDArray[np.int64]:
    grid = on_grid(Read(lookup.tensor, lookup.at), variables, values)
    if (wrong := is_no_index(grid, lookup.size)).any():
        raise IndexError(
            f"{lookup.tensor.name} holds {grid[wrong][0]:g}, "
            f"which is not a whole number from 0 to {lookup.size - 1}"
        )
    return grid.astype(np.int64)


def is_no_index(numbers: Floats, size: int) -> NDArray[np.bool_]:
    return np.asarray(~((numbers >= 0) & (numbers < size) & (numbers == np.floor(numbers))))


def _array(tensor: Tensor, values: Mapping[str, Floats]) -> Floats:
    array = values[tensor.name] if tensor.table is None else np.array(tensor.table)
    return array.reshape(-1, *tensor.shape)


def _margins(at: tuple[Index, ...], tensor: Tensor) -> list[tuple[int, int]]:
    """How far the indices reach past each end of each axis, the samples' axis first."""
    spans = zip(at, tensor.shape, strict=True)
    return [(0, 0), *((max(0, -i.lowest), max(0, i.highest + 1 - size)) for i, size in spans)]


def _view(padded: Floats, read: Read, variables: tuple[Var, ...]) -> Floats:
    """The elements that a read names, as a view: an affine index is a stride for each variable."""
    before = [margin[0] for margin in _margins(read.at, read.tensor)[1:]]
    corner = padded[:, *(slice(i.offset + b, None) for i, b in zip(read.at, before, strict=True))]
    address = Index.combine(zip(read.at, padded.strides[1:], strict=True))
    used = vars_of(read.at)
    shape = [len(padded), *(var.size if var in used else 1 for var in variables)]
    return as_strided(corner, shape, [padded.strides[0], *map(address.coefficient, variables)])


def _index_grid(index: Index, variables: tuple[Var, ...]) -> NDArray[np.int64]:
    grid = np.full((1,) * (1 + len(variables)), index.offset)
    for var, step in index.terms:
        shape = [1, *(var.size if other == var else 1 for other in variables)]
        grid = grid + step * np.arange(var.size).reshape(shape)
    return grid
