"""The gradient check: central differences in float64 against the backward pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import ArrayLike

from ..equations import Equation, Tensor, backward, evaluate, gradient_of, needed_for
from ..equations.evaluator import Floats
from ..network import Network
from ..nn.summary import table
from ..runtime.reference import evaluate_batch
from ..runtime.samples import as_inputs, as_numbers, as_samples
from .branches import with_fixed_choices
from .stages import Stage, stages_of
from .trace import as_batch

TOLERANCE = 1e-6
NUDGE = 1e-3
STEPS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-4, 1e-3, 1e-2)  # the likeliest to serve come first
SAMPLES = 3


@dataclass(frozen=True)
class Comparison:
    """The slope of the loss as one tensor moves in a random direction, found in two ways."""

    layer: str  # whose backward pass gives this gradient
    name: str
    claimed: float
    measured: float
    doubt: float = 0.0  # how far the central difference itself may be off

    @property
    def error(self) -> float:
        size = max(abs(self.claimed), abs(self.measured))
        return abs(self.claimed - self.measured) / size if size else 0.0

    @property
    def ok(self) -> bool:
        return abs(self.claimed - self.measured) <= TOLERANCE * abs(self.measured) + self.doubt

    @property
    def is_flat(self) -> bool:
        """Whether the slope is lost in rounding, so that agreeing with it shows little."""
        return self.ok and abs(self.measured) <= self.doubt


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
            flat = row.is_flat
            numbers = (
                f"{row.claimed:.6g}",
                f"{row.measured:.6g}",
                "" if flat else f"{row.error:.0e}",
            )
            verdict = "too small to tell" if flat else "ok" if row.ok else "WRONG"
            rows.append([row.layer, f"∂L/∂{row.name}", *numbers, verdict])
        wrong = next((row for row in self.comparisons if not row.ok), None)
        if wrong is None:
            count = sum(row.is_flat for row in self.comparisons)
            but = f", though {count} of them are too close to 0 to tell" if count else ""
            return f"{table(rows, left=2)}\nAll gradients agree with central differences{but}."
        how = f"is off by {100 * wrong.error:.2g}%" if np.isfinite(wrong.error) else "is not finite"
        return (
            f"{table(rows, left=2)}\nThe first fault is in {wrong.layer}: ∂L/∂{wrong.name} {how}."
        )


def check_gradients(
    net: Network,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    gradients: Mapping[str, ArrayLike] | None = None,
) -> GradientCheck:
    """Hold a network's backward pass to central differences of its loss. It changes nothing.

    The parameters' gradients come from the compiled training code, in float64; those between the
    layers come from the backward equations. Data that is left out is drawn at random.

    ``gradients`` are your own, by name, for this ``x`` and ``y``: they are checked instead.
    """
    if not isinstance(net, Network):
        raise TypeError(f"the check needs a Network, not {type(net).__name__}")
    if (x is None and y is not None) or (gradients is not None and y is None):
        raise ValueError("pass both x and y")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SAMPLES, *net.input_shape)) if x is None else x
    y = _random_targets(net, len(as_inputs(net.architecture, x)), rng) if y is None else y
    samples = as_samples(net.architecture, *as_batch(net, x, y))
    exact = Network(net.layers, net.input_shape, net.loss, seed=net.seed, dtype="float64")
    exact.weights.edit()[...], exact.weights.steps_trained = net.weights.flat, net.steps_trained
    point = _Point(exact, np.array(samples.x, np.float64), samples.y)
    if not np.isfinite(point.loss):
        raise ValueError(
            f"the loss is {point.loss} on this data; pass an x and y that suit the network"
        )
    if gradients is not None:
        return point.compare(_checked(gradients, point.gradients), rng)
    # On a kink or a tie, several gradients are right, and exact zeros would hide a wrong one.
    if all(np.isfinite(g).all() for g in point.gradients.values()):
        point = point.nudged(rng)
    return point.compare(point.gradients, rng)


class _Point:
    """A network and a batch, evaluated."""

    def __init__(self, net: Network, x: Floats, y: ArrayLike) -> None:
        self.net, self.x, self.y = net, x, y
        samples = as_samples(net.architecture, x, y)
        self.graph = graph = net.architecture.graph(samples.objective, training=True)
        self.result = graph.metrics["loss"]
        self.forward = needed_for([self.result], graph.equations)
        by = [graph.input, *graph.parameters]
        both = self.forward + backward(self.forward, self.result, by, "L")
        found = evaluate_batch(graph, both, net.weights, [x, samples.y], net.weights.next_seed)
        self.values = {name: array.copy() for name, array in found.items()}
        self.loss = float(found[self.result.name])
        tensors = [graph.input, *(equation.target for equation in self.forward)]
        names = ((tensor.name, gradient_of(tensor).name) for tensor in tensors)
        self.gradients = {name: found[of] for name, of in names if of in found}
        if graph.parameters:
            self.gradients |= net.gradients(x, y, threads=1)[1]

    def nudged(self, rng: np.random.Generator) -> _Point:
        """A point close by. The steps go upwards, where logarithms and roots are still defined."""

        def moved(array: Floats) -> Floats:
            return array + NUDGE * _spread(array) * rng.random(array.shape)

        self.net.parameters.update({n: moved(array) for n, array in self.net.parameters.items()})
        near = _Point(self.net, moved(self.x), self.y)
        return near if np.isfinite(near.loss) else self

    def compare(self, claims: Mapping[str, Floats], rng: np.random.Generator) -> GradientCheck:
        smooth, values = with_fixed_choices(self.forward, self.values)
        *layers, last = stages_of(self.graph, self.net.loss)
        # Cross-entropy's backward pass starts before the last activation, and skips that one's.
        stages = [*(stage for stage in layers if stage.output.name in self.gradients), last]

        def comparison(stage: Stage, tensor: Tensor) -> Comparison:
            g, start, affected = claims[tensor.name], values[tensor.name], _after(tensor, smooth)
            # Every element moves uphill, so that no two errors of the same kind can cancel.
            uphill = np.where((g > 0) | (g < 0), np.sign(g), rng.choice([-1, 1], g.shape))
            direction = uphill * rng.uniform(0.5, 1.5, g.shape)
            claimed = float(np.sum(g * direction))

            def loss(h: float) -> float:
                moved = values | {tensor.name: start + h * direction}
                return float(evaluate(affected, moved)[self.result.name])

            measured = _slope(loss, max(_spread(start), 0.1), claimed)
            return Comparison(stage.title, tensor.name, claimed, *measured)

        return GradientCheck(tuple(starmap(comparison, _going_back(stages, set(claims)))))


def _going_back(stages: list[Stage], known: set[str]) -> Iterator[tuple[Stage, Tensor]]:
    """Each gradient, under the stage that completes it: the first one to read its tensor."""
    handed_on = {t for stage in stages for t in (stage.input, stage.output, *stage.parameters)}
    completed_by: dict[Tensor, Stage] = {}
    for stage in stages:
        own = {equation.target for equation in stage.equations}
        for equation in stage.equations:
            for tensor in handed_on.intersection(equation.inputs) - own:
                completed_by.setdefault(tensor, stage)
    for stage in reversed(stages):
        tensors = (t for t, by in completed_by.items() if by is stage and t.name in known)
        yield from ((stage, t) for t in sorted(tensors, key=lambda t: (t.batched, t.name)))


def _after(tensor: Tensor, equations: list[Equation]) -> list[Equation]:
    changed, affected = {tensor}, []
    for equation in equations:
        if changed.intersection(equation.inputs):
            changed.add(equation.target)
            affected.append(equation)
    return affected


def _slope(loss: Callable[[float], float], scale: float, claimed: float) -> tuple[float, float]:
    """The central difference and its doubt, from the step at which it is steadiest."""
    found = []
    for step in STEPS:
        h = step * scale
        up, down = loss(h), loss(-h)
        slope, rounding = (up - down) / (2 * h), 1e-15 * max(1, abs(up), abs(down)) / h
        if abs(slope - claimed) <= TOLERANCE * abs(slope) and slope:
            return slope, 0.0
        if np.isfinite(slope):
            found.append((step, slope, rounding))
    doubts = ((abs(a[1] - b[1]) + a[2], a[1]) for a, b in pairwise(sorted(found)))
    doubt, slope = min(doubts, default=(0.0, np.nan))
    return slope, 10 * doubt


def _spread(array: Floats) -> float:
    return float(np.std(array)) if np.ptp(array) else float(np.abs(array).max()) or 1.0


def _random_targets(net: Network, count: int, rng: np.random.Generator) -> ArrayLike:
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
