"""The gradient check: central differences in float64 against the backward pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import ArrayLike

from ..equations import Equation, Index, Tensor, Term, Var, depending_on, evaluate, needed_for
from ..equations.evaluator import Floats
from ..nn.graphs.summary import table
from ..runtime.inference import Inference
from ..runtime.samples import Data, all_inputs, as_numbers, as_samples
from ..runtime.weights import Weights
from .kinks import with_fixed_choices
from .layers import TracedLayer
from .lookups import given_behind, index_ranges
from .passes import Passes
from .random_data import as_data, random_inputs, random_targets

TOLERANCE = 1e-6
NUDGE = 1e-3  # how far to move away from the given point, relative to each array's spread
STEP_SIZES = (1e-5, 1e-6, 1e-7, 1e-8, 1e-4, 1e-3, 1e-2)  # tried in turn, until one agrees
SAMPLES = 3
ENDLESS = 1e29  # from here on a number stands for infinity, as in a mask of one's own


@dataclass(frozen=True)
class Comparison:
    """The slope of the loss as one tensor moves in a random direction, found in two ways."""

    layer: str  # whose backward pass gives this gradient
    name: str
    claimed: float
    measured: float
    uncertainty: float  # how far the central difference may be off

    @property
    def error(self) -> float:
        size = max(abs(self.claimed), abs(self.measured))
        return abs(self.claimed - self.measured) / size if size else 0.0

    @property
    def ok(self) -> bool:
        allowed = TOLERANCE * abs(self.measured) + self.uncertainty
        return abs(self.claimed - self.measured) <= allowed

    @property
    def is_flat(self) -> bool:
        """Whether the slope is lost in rounding, so that agreeing with it shows little."""
        return self.ok and abs(self.measured) <= self.uncertainty


@dataclass(frozen=True, repr=False)
class GradientCheck:
    """``comparisons`` run from the loss back to the input, as the backward pass does."""

    comparisons: tuple[Comparison, ...]

    @property
    def ok(self) -> bool:
        return self.first_wrong is None

    @property
    def first_wrong(self) -> str | None:
        """The layer where the gradient first goes wrong. Those before it inherit the error."""
        return next((row.layer for row in self.comparisons if not row.ok), None)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        rows = [["backward pass of", "gradient", "claimed", "measured", "error", ""]]
        for row in self.comparisons:
            slopes = f"{row.claimed:.6g}", f"{row.measured:.6g}"
            error = "" if row.is_flat else f"{row.error:.0e}"
            verdict = "too small to tell" if row.is_flat else "ok" if row.ok else "WRONG"
            rows.append([row.layer, f"∂L/∂{row.name}", *slopes, error, verdict])
        wrong = next((row for row in self.comparisons if not row.ok), None)
        if wrong is None:
            count = sum(row.is_flat for row in self.comparisons)
            but = f", though {count} of them are too close to 0 to tell" if count else ""
            return f"{table(rows, left=2)}\nAll gradients agree with central differences{but}."
        how = f"is off by {100 * wrong.error:.2g}%" if np.isfinite(wrong.error) else "is not finite"
        fault = f"The first fault is in {wrong.layer}: ∂L/∂{wrong.name} {how}."
        return f"{table(rows, left=2)}\n{fault}"


def check(
    weights: Weights,
    x: Data,
    y: Data,
    gradients: Mapping[str, ArrayLike] | None,
) -> GradientCheck:
    """What ``check_gradients`` does, for a network's weights."""
    exact, rng = weights.architecture.replace(dtype="float64"), np.random.default_rng(0)
    lacks_y = y is None and not exact.forward.unread.issuperset(exact.forward.targets)
    if (x is None and y is not None) or (gradients is not None and (x is None or lacks_y)):
        raise ValueError("pass both x and y")
    x = random_inputs(exact, SAMPLES, rng) if x is None else x
    y = random_targets(exact, len(all_inputs(exact, x)[0]), rng) if y is None else y
    passes = Passes(weights.copy(exact), x, y)
    if not np.isfinite(passes.loss):
        raise ValueError(
            f"the loss is {passes.loss} on this data; pass an x and y that suit the network"
        )
    if gradients is not None:
        return _compare(passes, _checked(gradients, passes.gradients), rng)
    # On a kink or a tie, several gradients are right, and exact zeros would hide a wrong one.
    if all(np.isfinite(g).all() for g in _gradients(passes).values()):
        passes = _nudged(passes, rng)
    return _compare(passes, _gradients(passes), rng)


def _gradients(passes: Passes) -> dict[str, Floats]:
    """From the compiled code for the parameters, and from the equations for the rest."""
    if not passes.graph.parameters:
        return passes.gradients
    weights, architecture = passes.weights, passes.weights.architecture
    x = as_data([passes.values[tensor.name] for tensor in passes.graph.inputs])
    samples = as_samples(architecture, x, _targets(passes))
    _, compiled = Inference(architecture, weights).gradients(samples, weights.next_seed, 1)
    return passes.gradients | compiled


def _targets(passes: Passes) -> Data:
    return as_data([passes.values[tensor.name] for tensor in passes.graph.targets])


def _nudged(passes: Passes, rng: np.random.Generator) -> Passes:
    """At a point close by. The steps go upwards, where logarithms and roots are still defined."""

    def moved(array: Floats) -> Floats:
        return array + NUDGE * _spread(array) * rng.random(array.shape)

    weights, graph, values = passes.weights.copy(), passes.graph, passes.values
    weights.update({t.name: moved(weights[t.name]) for t in graph.parameters})
    # Indices must stay whole, and padding must stay padding.
    exact = {*index_ranges(graph), *given_behind(graph, graph.masks.values(), graph.equations)}
    x = [values[t.name] if t in exact else moved(values[t.name]) for t in graph.inputs]
    near = Passes(weights, as_data(x), _targets(passes))
    return near if np.isfinite(near.loss) else passes


def _compare(
    passes: Passes, claims: Mapping[str, Floats], rng: np.random.Generator
) -> GradientCheck:
    result = passes.graph.metrics["loss"]
    smooth, values = with_fixed_choices(needed_for([result], passes.forward), passes.arrays)
    *layers, last = passes.layers
    # Cross-entropy's backward pass starts before the last activation, and skips that one's.
    layers = [*(layer for layer in layers if layer.output.name in passes.gradients), last]

    def comparison(layer: TracedLayer, tensor: Tensor) -> Comparison:
        g = claims[tensor.name]
        moving, affected = _moving(tensor, smooth)
        start = values.get(moving.name, 0)
        # Every element moves uphill, so that no two errors of the same kind can cancel.
        uphill = np.where((g > 0) | (g < 0), np.sign(g), rng.choice([-1, 1], g.shape))
        movable = np.abs(values[tensor.name]) < ENDLESS
        direction = movable * uphill * rng.uniform(0.5, 1.5, g.shape)
        claimed = float(np.sum(g * direction))

        def loss(h: float) -> float:
            moved = values | {moving.name: start + h * direction}
            return float(evaluate(affected, moved)[result.name])

        measured = _slope(
            loss, max(_spread(np.where(movable, values[tensor.name], 0)), 0.1), claimed
        )
        return Comparison(layer.title, tensor.name, claimed, *measured)

    return GradientCheck(tuple(starmap(comparison, _going_back(layers, set(claims)))))


def _going_back(layers: list[TracedLayer], known: set[str]) -> Iterator[tuple[TracedLayer, Tensor]]:
    """Each gradient, last to first, with the layer that completes it: its tensor's first reader."""
    handed_on = {t for layer in layers for t in (*layer.inputs, layer.output, *layer.parameters)}
    completed_by: dict[Tensor, TracedLayer] = {}
    for layer in layers:
        own = {equation.target for equation in layer.equations}
        for equation in layer.equations:
            for tensor in handed_on.intersection(equation.inputs) - own:
                completed_by.setdefault(tensor, layer)
    for layer in reversed(layers):
        tensors = (t for t, by in completed_by.items() if by is layer and t.name in known)
        yield from ((layer, t) for t in sorted(tensors, key=lambda t: (t.batched, t.name)))


def _moving(tensor: Tensor, equations: list[Equation]) -> tuple[Tensor, list[Equation]]:
    """What to move, and the equations that follow it.

    A recurrence reads its own results, so there an offset is added to each step as it is made.
    """
    changed = depending_on([tensor], equations)
    affected = [
        e for e in equations if e.target in changed and (e.target != tensor or e.recurrence)
    ]
    for number, equation in enumerate(affected):
        if equation.target == tensor:
            offset = Tensor("the offset", tensor.shape, batched=True)
            every = tuple(Var(f"i{axis}", size) for axis, size in enumerate(tensor.shape))
            term = Term(tuple(map(Index.of, every)), offset[every], every)
            affected[number] = replace(equation, terms=(*equation.terms, term))
            return offset, affected
    return tensor, affected


def _slope(loss: Callable[[float], float], scale: float, claimed: float) -> tuple[float, float]:
    """The central difference and its uncertainty, at the step size where it varies least."""
    found = []
    for step in STEP_SIZES:
        h = step * scale
        up, down = loss(h), loss(-h)
        slope, rounding = (up - down) / (2 * h), 1e-15 * max(1, abs(up), abs(down)) / h
        if abs(slope - claimed) <= TOLERANCE * abs(slope) and slope:
            return slope, 0.0
        if np.isfinite(slope):
            found.append((step, slope, rounding))
    uncertainties = ((abs(a[1] - b[1]) + a[2], a[1]) for a, b in pairwise(sorted(found)))
    uncertainty, slope = min(uncertainties, default=(0.0, np.nan))
    return slope, 10 * uncertainty


def _spread(array: Floats) -> float:
    return float(np.std(array)) if np.ptp(array) else float(np.abs(array).max()) or 1.0


def _checked(given: Mapping[str, ArrayLike], true: Mapping[str, Floats]) -> dict[str, Floats]:
    if not given or (unknown := set(given) - set(true)):
        wrong = f"there is no gradient for {min(unknown)!r}" if given else "gradients is empty"
        raise ValueError(f"{wrong}; the names are {', '.join(true)}")
    arrays = {name: as_numbers(name, array).astype(np.float64) for name, array in given.items()}
    for name, array in arrays.items():
        if true[name].shape not in (array.shape, (1, *array.shape)):
            raise ValueError(
                f"the gradient of {name} has shape {true[name].shape}, not {array.shape}"
            )
    return {name: array.reshape(true[name].shape) for name, array in arrays.items()}
