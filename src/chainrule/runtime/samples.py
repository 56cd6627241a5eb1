"""The user's arrays, checked against a network. They are never copied if that can be avoided."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..compiler import Source
from ..equations import Shape
from ..nn.checks import only
from ..nn.graphs.architecture import Architecture
from ..nn.graphs.graph import Graph, Objective, Scoring, TargetForm
from .lookups import check_indices
from .resources import allowed_cores
from .sources import readable, source_of

# An array or, for a network with several inputs or outputs, a list with one for each.
Data: TypeAlias = ArrayLike | Sequence[ArrayLike | None] | None

_PIECE = 1 << 20  # elements checked at once, so that a check needs little memory


@dataclass(frozen=True)
class Samples:
    """Inputs and targets that fit a network. Only ``rows`` of them are used, if that is given.

    For training, ``rows`` may have two axes: an order for each pass.
    """

    inputs: tuple[Array, ...]
    targets: tuple[Array, ...]
    objective: Objective
    weights: Array | None = None
    rows: Array | None = None

    @property
    def x(self) -> Array:
        return only("input", self.inputs)

    @property
    def y(self) -> Array:
        return only("output", self.targets)

    def __len__(self) -> int:
        return len(self.inputs[0]) if self.rows is None else self.rows.shape[-1]

    def subset(self, rows: Array) -> Samples:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def by_name(self) -> dict[str, object]:
        """The arrays, as ``fit`` calls them."""
        x, y = (part[0] if len(part) == 1 else part for part in (self.inputs, self.targets))
        return {"x": x, "y": y, "sample_weight": self.weights, "rows": self.rows}

    def arrays(self) -> list[Array]:
        """For ``graph.given``, as compiled code reads them."""
        given = (*self.inputs, *self.targets, self.weights)
        return [readable(array) for array in given if array is not None]

    def sources(self, graph: Graph, augmented: bool = False) -> tuple[Source, ...]:
        """Only the first input is ``augmented``."""
        pairs = zip(graph.given, self.arrays(), strict=False)
        return tuple(source_of(t, a, augmented and t == graph.inputs[0]) for t, a in pairs)

    def classes(self, output: int | None = None) -> Array | None:
        """The class of every row, if each has exactly one: by default, for the first output so."""
        if output is None:
            found = map(self.classes, range(len(self.targets)))
            return next((classes for classes in found if classes is not None), None)
        y, form = self.targets[output], self.objective.forms[output]
        if form.labels:
            return y.astype(np.int64) if y.ndim == 1 else None
        if form.scoring == "largest" and y.ndim == 2:
            return np.asarray(y.argmax(axis=1))
        if form.scoring == "threshold" and y.size == len(y):
            return (y.reshape(-1) > 0.5).astype(np.int64)
        return None


def as_samples(
    architecture: Architecture, x: Data, y: Data, weights: ArrayLike | None = None
) -> Samples:
    inputs = all_inputs(architecture, x)
    if not (count := len(inputs[0])):
        raise ValueError("x has no samples")
    given = enumerate(named("y", y, len(architecture.losses)).items())
    targets, forms = zip(
        *(_as_targets(architecture, n, *pair, count) for n, pair in given), strict=True
    )
    if weights is not None:
        weights = as_numbers("sample_weight", weights)
        if weights.shape != (count,):
            raise ValueError(f"sample_weight has shape {weights.shape} but x has {count} samples")
        check_finite("sample_weight", weights, architecture.dtype)
        _refuse("sample_weight", weights, "is negative", lambda part: part < 0)
    objective = Objective(forms, sample_weights=weights is not None)
    if architecture.forward.lookups:
        graph = architecture.graph(objective, training=True)
        check_indices(graph, [*inputs, *targets], architecture.dtype)
    return Samples(inputs, targets, objective, weights)


def named(name: str, data: Data, count: int) -> dict[str, Any]:
    """``x`` itself, or ``x[0]``, ``x[1]`` and so on if there are to be several."""
    if count == 1:
        return {name: data}
    if not isinstance(data, list | tuple) or len(data) != count:
        found = f"{len(data)}" if isinstance(data, list | tuple) else f"one {type(data).__name__}"
        ends = "input" if name == "x" else "output"
        raise ValueError(
            f"{name} must be a list of {count} arrays, one for each {ends}, not {found}"
        )
    return {f"{name}[{number}]": part for number, part in enumerate(data)}


def all_inputs(architecture: Architecture, x: Data) -> tuple[Array, ...]:
    """An array for each input, all finite and with as many samples."""
    shapes, arrays = architecture.input_shapes, []
    for (name, values), shape in zip(named("x", x, len(shapes)).items(), shapes, strict=True):
        arrays.append(array := _as_input(name, values, shape))
        check_finite(name, array, architecture.dtype)
        if len(array) != len(arrays[0]):
            raise ValueError(f"x[0] has {len(arrays[0])} samples but {name} has {len(array)}")
    return tuple(arrays)


def as_inputs(architecture: Architecture, x: Any) -> Array:
    """For a network with one input. Only the shape is checked."""
    return _as_input("x", x, architecture.input_shape)


def _as_input(name: str, values: ArrayLike, shape: Shape) -> Array:
    array = as_numbers(name, values)
    fitted = _fit_shape(array, shape)
    if fitted is None:
        one = array.shape in (shape, shape[:-1])
        advice = f"; for one sample, pass {name}[None]" if one else ""
        raise ValueError(
            f"{name} has shape {array.shape} but the network takes {_rows_of(shape)}{advice}"
        )
    return fitted


def needs_targets(architecture: Architecture, output: int) -> bool:
    graph = architecture.forward
    return graph.targets[output] not in graph.unread


def as_numbers(name: str, values: ArrayLike | None) -> Array:
    if values is None:
        raise ValueError(f"{name} is missing")
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them first")
    try:
        array = np.asarray(values)
        array = array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def check_finite(name: str, array: Array, dtype: str) -> None:
    if array.dtype.kind != "f" or not array.size:
        return
    limit = float(np.finfo(dtype).max)

    def in_range(parts: list[Array]) -> bool:
        return all(-limit <= float(part.min()) <= float(part.max()) <= limit for part in parts)

    parts = [piece for _, piece in pieces(array)]
    threads = min(allowed_cores(), len(parts) // 4) if len(parts) > 4 else 1
    if threads > 1:  # reading the data takes as long as an epoch of a very small network
        with ThreadPoolExecutor(threads) as pool:
            clean = all(pool.map(in_range, (parts[n::threads] for n in range(threads))))
    else:
        clean = in_range(parts)
    if not clean:
        _refuse(name, array, "is not finite", lambda part: ~np.isfinite(part))
        _refuse(name, array, f"is too large for {dtype}", lambda part: abs(part) > limit)


def _as_targets(
    architecture: Architecture, output: int, name: str, y: ArrayLike | None, samples: int
) -> tuple[Array, TargetForm]:
    shape, loss = architecture.output_shapes[output], architecture.losses[output]
    if y is None and not needs_targets(architecture, output):
        return np.broadcast_to(np.zeros(shape, np.uint8), (samples, *shape)), TargetForm()
    array = as_numbers(name, y)
    if not array.ndim or len(array) != samples:
        raise ValueError(f"x has {samples} samples but {name} has shape {array.shape}")
    check_finite(name, array, architecture.dtype)
    exclusive = loss.targets == "classes"
    if exclusive and array.shape[1:] in (shape[:-1], (*shape[:-1], 1)):
        labels = array.reshape(samples, *shape[:-1])
        if labels.min() < 0 or labels.max() >= shape[-1] or labels.dtype.kind == "f":
            problem = f"is not a class from 0 to {shape[-1] - 1}"
            _refuse(name, labels, problem, lambda v: (v < 0) | (v >= shape[-1]) | (v % 1 != 0))
        return labels, TargetForm(labels=True, scoring="largest")

    targets = _fit_shape(array, shape)
    if targets is None:
        advice = f", or class indices of shape {_rows_of(shape[:-1])}" if exclusive else ""
        raise ValueError(
            f"{name} has shape {array.shape} but the network gives {_rows_of(shape)}{advice}"
        )
    scoring: Scoring | None = None
    squashed = architecture.predicts[output] != "values" and len(shape) == 1
    if loss.targets != "values":
        _refuse(name, targets, "is not a probability from 0 to 1", lambda v: (v < 0) | (v > 1))
        scoring = "largest" if exclusive else "threshold"
    elif squashed and _first(targets, lambda v: (v != 0) & (v != 1)) is None:
        # The textbook classifier: sigmoid outputs under squared error, with targets of 0 and 1.
        one_hot = shape[0] > 1 and _first(targets, lambda v: v.sum(axis=-1) != 1) is None
        scoring = "largest" if one_hot else "threshold"
    if exclusive and (
        found := _first(targets, lambda v: abs(v.sum(axis=-1, dtype=float) - 1) > 1e-3)
    ):
        raise ValueError(f"the probabilities in sample {found[0]} of {name} do not add up to 1")
    return targets, TargetForm(scoring=scoring)


def _fit_shape(array: Array, shape: Shape) -> Array | None:
    """The array with this shape for each sample. A last axis of length 1 may be left out."""
    if array.ndim and array.shape[1:] == shape:
        return array
    if array.ndim and (*array.shape[1:], 1) == shape:
        return array[..., None]
    return array[..., 0] if len(shape) != 1 and array.shape[1:] == (*shape, 1) else None


def _rows_of(shape: Shape) -> str:
    return f"({', '.join(['samples', *map(str, shape)])}{'' if shape else ','})"


def pieces(array: Array) -> Iterator[tuple[int, Array]]:
    """A few rows at a time, each with the number of its first."""
    array = np.atleast_1d(array)
    step = max(1, _PIECE // max(1, array[:1].size))
    return ((start, array[start : start + step]) for start in range(0, len(array), step))


def _first(array: Array, test: Callable[[Array], Array]) -> tuple[int, ...] | None:
    for start, piece in pieces(array):
        found = test(piece)
        if found.any():
            sample, *rest = map(int, np.unravel_index(found.argmax(), found.shape))
            return start + sample, *rest
    return None


def _refuse(name: str, array: Array, problem: str, test: Callable[[Array], Array]) -> None:
    if found := _first(array, test):
        place = ", ".join(map(str, found))
        raise ValueError(f"sample {found[0]} {problem}: {name}[{place}] is {array[found]}")
