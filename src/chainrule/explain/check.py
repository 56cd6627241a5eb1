"""The gradient check: central differences in float64 against the backward pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import ArrayLike

from ..equations import Equation, Tensor, evaluate, needed_for
from ..equations.evaluator import Floats
from ..nn.architecture import Architecture
from ..nn.summary import table
from ..runtime.inference import Inference
from ..runtime.samples import as_inputs, as_numbers, as_samples
from ..runtime.weights import Weights
from .kinks import with_fixed_choices
from .layers import TracedLayer
from .passes import Passes

TOLERANCE = 1e-6
NUDGE = 1e-3  # how far to move away from the given point, relative to each array's spread
STEP_SIZES = (1e-5, 1e-6, 1e-7, 1e-8, 1e-4, 1e-3, 1e-2)  # tried in turn, until one agrees
SAMPLES = 3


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
    x: ArrayLike | None,
    y: ArrayLike | None,
    gradients: Mapping[str, ArrayLike] | None,
) -> GradientCheck:
    """What ``check_gradients`` does, for a network's weights."""
    if (x is None and y is not None) or (gradients is not None and y is None):
        raise ValueError("pass both x and y")
    given, rng = weights.architecture, np.random.default_rng(0)
    exact = given.replace(dtype="float64")
    x = rng.normal(size=(SAMPLES, *exact.input_shape)) if x is None else x
    y = _random_targets(exact, len(as_inputs(exact, x)), rng) if y is None else y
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
    samples = as_samples(architecture, *(passes.values[t.name] for t in passes.graph.given))
    _, compiled = Inference(architecture, weights).gradients(samples, weights.next_seed, 1)
    return passes.gradients | compiled


def _nudged(passes: Passes, rng: np.random.Generator) -> Passes:
    """At a point close by. The steps go upwards, where logarithms and roots are still defined."""

    def moved(array: Floats) -> Floats:
        return array + NUDGE * _spread(array) * rng.random(array.shape)

    weights, (x, y) = passes.weights.copy(), (passes.values[t.name] for t in passes.graph.given)
    weights.update({t.name: moved(weights[t.name]) for t in passes.graph.parameters})
    near = Passes(weights, moved(x), y)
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
        g, start = claims[tensor.name], values[tensor.name]
        affected = _depending_on(tensor, smooth)
        # Every element moves uphill, so that no two errors of the same kind can cancel.
        uphill = np.where((g > 0) | (g < 0), np.sign(g), rng.choice([-1, 1], g.shape))
        direction = uphill * rng.uniform(0.5, 1.5, g.shape)
        claimed = float(np.sum(g * direction))

        def loss(h: float) -> float:
            moved = values | {tensor.name: start + h * direction}
            return float(evaluate(affected, moved)[result.name])

        measured = _slope(loss, max(_spread(start), 0.1), claimed)
        return Comparison(layer.title, tensor.name, claimed, *measured)

    return GradientCheck(tuple(starmap(comparison, _going_back(layers, set(claims)))))


def _going_back(layers: list[TracedLayer], known: set[str]) -> Iterator[tuple[TracedLayer, Tensor]]:
    """Each gradient, last to first, with the layer that completes it: its tensor's first reader."""
    handed_on = {t for layer in layers for t in (layer.input, layer.output, *layer.parameters)}
    completed_by: dict[Tensor, TracedLayer] = {}
    for layer in layers:
        own = {equation.target for equation in layer.equations}
        for equation in layer.equations:
            for tensor in handed_on.intersection(equation.inputs) - own:
                completed_by.setdefault(tensor, layer)
    for layer in reversed(layers):
        tensors = (t for t, by in completed_by.items() if by is layer and t.name in known)
        yield from ((layer, t) for t in sorted(tensors, key=lambda t: (t.batched, t.name)))


def _depending_on(tensor: Tensor, equations: list[Equation]) -> list[Equation]:
    changed, affected = {tensor}, []
    for equation in equations:
        if changed.intersection(equation.inputs):
            changed.add(equation.target)
            affected.append(equation)
    return affected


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


def _random_targets(net: Architecture, count: int, rng: np.random.Generator) -> ArrayLike:
    if net.loss.targets == "classes":
        return rng.integers(net.output_shape[-1], size=(count, *net.output_shape[:-1]))
    shape = (count, *net.output_shape)
    return rng.integers(2, size=shape) if net.loss.targets == "binary" else rng.random(shape)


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
