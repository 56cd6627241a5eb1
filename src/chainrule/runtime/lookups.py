"""Checks on the numbers that a network uses as indices, made before any native code runs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..equations import Lookup, Read, evaluate, needed_for
from ..equations.evaluator import Floats, is_no_index, on_grid
from ..equations.indices import vars_of
from ..nn.graphs.graph import Graph

_PIECE = 1 << 18  # numbers checked at once, so that a check needs little memory


def check_indices(graph: Graph, arrays: Sequence[Array], dtype: str) -> None:
    """``arrays`` are for the first of ``graph.given``. Indices that need the others are skipped."""
    for lookup in (lookup for lookup in graph.lookups if lookup.tensor not in graph.unforeseen):
        equations = needed_for([lookup.tensor], graph.equations)
        used = {lookup.tensor, *(tensor for equation in equations for tensor in equation.inputs)}
        if not used.isdisjoint(graph.given[len(arrays) :]):
            continue
        step = max(1, _PIECE // max(tensor.size for tensor in used))
        for start in range(0, len(arrays[0]), step):
            pairs = zip(graph.given, arrays, strict=False)
            data = {t.name: array[start : start + step] for t, array in pairs if t in used}
            found = _numbers(lookup, evaluate(equations, data))
            problem = f"is not a whole number from 0 to {lookup.size - 1}"
            _refuse(lookup, found, is_no_index(found, lookup.size), start, problem)
            if equations:  # as in x − 10⁹, where x may be too large to be held exactly
                rounded = {name: array.astype(dtype) for name, array in data.items()}
                changed = np.rint(_numbers(lookup, evaluate(equations, rounded))) != found
                problem = f'comes from numbers too large for {dtype}; pass dtype="float64"'
                _refuse(lookup, found, changed, start, problem)


def _numbers(lookup: Lookup, values: dict[str, Floats]) -> Floats:
    return on_grid(Read(lookup.tensor, lookup.at), vars_of(lookup.at), values)


def _refuse(lookup: Lookup, numbers: Floats, wrong: Array, start: int, problem: str) -> None:
    if wrong.any():
        sample, *point = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
        values = dict(zip(vars_of(lookup.at), point, strict=True))
        place = ", ".join(map(str, [start + sample, *(i.value(values) for i in lookup.at)]))
        raise ValueError(
            f"sample {start + sample} has an index that {problem}: "
            f"{lookup.tensor.name}[{place}] is {numbers[sample, *point]:.17g}"
        )
