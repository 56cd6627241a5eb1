"""The forward and backward pass of one batch in float64, and a step of gradient descent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..caching import cached_property
from ..equations import Equation, Tensor, backward, evaluate, gradient_of, needed_for
from ..equations.evaluator import Floats
from ..nn.checks import flag, positive
from ..nn.graphs.architecture import Architecture
from ..nn.optimizers import SGD, Update
from ..runtime.reference import evaluate_batch
from ..runtime.samples import Data, as_numbers, as_samples, named
from ..runtime.weights import Weights
from .annotation import Annotation
from .layers import traced_layers
from .lookups import index_ranges
from .random_data import as_data
from .tape import Tape

RATES = tuple(float(f"{digit}e-{power}") for power in range(1, 10) for digit in (3, 1))[1:]
MOST_GAIN = 0.2  # the share of the loss that a step at the default rate may take off


class Arrays(dict[str, Floats]):
    """Read-only arrays by name."""

    def __init__(self, what: str, arrays: dict[str, Floats]) -> None:
        super().__init__(arrays)
        self.what = what
        for array in arrays.values():
            array.flags.writeable = False

    def __missing__(self, name: str) -> NoReturn:
        raise self.unknown(name)

    def unknown(self, name: str) -> KeyError:
        return KeyError(f"there is no {self.what} {name!r}; the names are {', '.join(self)}")


class Passes:
    """The numbers behind a ``Trace``, a page, a lesson and the gradient check."""

    annotation: Annotation | None = None  # set by a model, which knows what the data means
    ensemble: Weights | None = None  # set by a model, if these weights are one member's

    def __init__(
        self,
        weights: Weights,
        x: Data,
        y: Data,
        *,
        training: bool = True,
        lr: float | None = None,
        classes: Sequence[object] | None = None,
        features: Sequence[object] | None = None,
        title: str | None = None,
    ) -> None:
        flag("training", training)
        if lr is not None:
            positive("lr", lr)
        self.weights, self.training, self.title, self._lr = weights.copy(), training, title, lr
        architecture = weights.architecture
        widths = [(shape or (1,))[-1] for shape in architecture.output_shapes]
        self.classes, self.named_output = _names(
            "classes", classes, [{n, max(n, 2)} for n in widths]
        )
        self.features, self.named_input = _names(
            "features", features, [{shape[-1]} for shape in architecture.input_shapes]
        )
        samples = as_samples(architecture, *_as_batch(architecture, x, y))
        self.samples, self.objective = len(samples), samples.objective
        self.graph = graph = architecture.graph(samples.objective, training)
        self.layers = traced_layers(graph, architecture.losses)

        loss = graph.metrics["loss"]
        self.forward = needed_for([loss, *graph.outputs], graph.equations)
        derived = backward(self.forward, loss, [*graph.inputs, *graph.parameters], "L")
        indices = set(map(gradient_of, index_ranges(graph)))  # an index has no slope
        self.backward = [e for e in derived if e.terms or e.target not in indices]
        data = [np.array(array, np.float64) for array in (*samples.inputs, *samples.targets)]
        equations = self.forward + self.backward
        found = evaluate_batch(graph, equations, self.weights, data, weights.next_seed)
        kept = [*graph.given, *graph.stored, *(equation.target for equation in self.forward)]
        self.values = Arrays("value", {t.name: found[t.name] for t in kept})
        gradients = {t.name: found.get(gradient_of(t).name) for t in kept}
        self.gradients = Arrays(
            "gradient for", {name: g for name, g in gradients.items() if g is not None}
        )
        self.arrays, self.loss = found, float(found[loss.name])

    @cached_property
    def lr(self) -> float:
        """The learning rate: as given, or the largest that lowers the loss by at most a fifth."""
        if self._lr is not None:
            return float(self._lr)
        # A larger step fits these samples at once, and spoils the answers for all others.
        most = MOST_GAIN * abs(self.loss)
        with np.errstate(over="ignore"):
            slope = sum(
                np.square(self.gradients.get(t.name, 0)).sum() for t in self.graph.parameters
            )
        likely = (rate for rate in RATES if rate * slope <= 2 * most)
        modest = (rate for rate in likely if 0 < self.loss - self.loss_after_step(rate) <= most)
        return next(modest, RATES[0])

    @cached_property
    def updates(self) -> list[Equation]:
        """The equations of plain gradient descent, as the optimizer writes them."""
        return [_descent(parameter) for parameter in self.graph.parameters]

    def loss_after_step(self, lr: float | None = None) -> float:
        """The loss of this batch after ``w ← w − α · ∂L/∂w``. The network does not change."""
        if lr is not None:
            positive("lr", lr)
        found = evaluate(self.updates, self.arrays | {"α": self.lr if lr is None else lr})
        pairs = zip(self.graph.parameters, self.updates, strict=True)
        moved = {tensor.name: found[update.target.name] for tensor, update in pairs}
        return float(evaluate(self.forward, found | moved)[self.graph.metrics["loss"].name])

    @cached_property
    def tape(self) -> Tape:
        return Tape(self.forward + self.backward, self.arrays, self.samples)

    @cached_property
    def tape_with_updates(self) -> Tape:
        found = evaluate(self.updates, self.arrays | {"α": self.lr})
        return Tape(self.forward + self.backward + self.updates, found, self.samples)


def _as_batch(architecture: Architecture, x: Data, y: Data) -> tuple[Data, Data]:
    """One sample, given without the samples' axis, becomes a batch of one."""
    shapes = architecture.input_shapes
    inputs = [as_numbers(*pair) for pair in named("x", x, len(shapes)).items()]
    for array, shape in zip(inputs, shapes, strict=True):
        if array.shape != shape and (len(shape) == 1 or (*array.shape, 1) != shape):
            return x, y
    targets: list[Any] = []
    for name, given in named("y", y, len(architecture.losses)).items():
        target = None if given is None else as_numbers(name, given)
        targets.append(target if target is None or target.shape[:1] == (1,) else target[None])
    return as_data([array[None] for array in inputs]), as_data(targets)


def _names(
    what: str, names: Sequence[object] | None, counts: list[set[int]]
) -> tuple[list[str] | None, int]:
    """The names, and the first input or output that has so many."""
    if names is None:
        return None, 0
    fitting = [number for number, allowed in enumerate(counts) if len(names) in allowed]
    if isinstance(names, str) or not fitting:
        wanted = " or ".join(dict.fromkeys(str(max(allowed)) for allowed in counts))
        raise ValueError(f"{what} must be a list of {wanted} names, not {names!r:.80}")
    return list(map(str, names)), fitting[0]


def _descent(parameter: Tensor) -> Equation:
    update = Update(parameter)
    w, g = parameter[update.at], gradient_of(parameter)[update.at]
    update.assign(parameter, SGD().step(w, g, update))
    return update.equations[-1]
