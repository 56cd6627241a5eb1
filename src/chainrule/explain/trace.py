"""One batch through a network and back, with every step kept."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ..equations import Equation, Tensor, backward, evaluate, gradient_of, needed_for
from ..equations.evaluator import Floats
from ..io import atomic_write
from ..io.disk import FilePath
from ..network import Network
from ..nn.checks import flag, positive
from ..nn.optimizers import SGD, Update
from ..nn.summary import table
from ..runtime.reference import evaluate_batch
from ..runtime.samples import as_numbers, as_samples
from .attribution import Attribution, attribute
from .health import Health, health
from .ledger import Ledger
from .legend import Legend
from .stages import stages_of
from .step import Step

Where = int | Sequence[int] | None
RATES = tuple(float(f"{digit}e-{power}") for power in range(1, 10) for digit in (3, 1))[1:]
MODEST = 0.2  # the share of the loss that a step at the default rate may take off


class Arrays(dict[str, Floats]):
    """Read-only arrays by name."""

    def __init__(self, what: str, arrays: dict[str, Floats]) -> None:
        super().__init__(arrays)
        self.what = what
        for array in arrays.values():
            array.flags.writeable = False

    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"there is no {self.what} {name!r}; the names are {', '.join(self)}")

    def require(self, name: str) -> None:
        if name not in self:
            self.__missing__(name)


class Trace:
    """Every value and gradient of ``x`` as one batch, in float64. It keeps its own weights.

    ``values`` and ``gradients`` are arrays by name; all but the parameters' have the samples on
    axis 0. Only what the loss is computed from has a gradient: the two cross-entropies start
    from the values before the last activation.

    Args:
        x, y: a batch, or one sample.
        training: if False, dropout is off and batch norm uses its running statistics.
        lr: the rate α of the step of gradient descent. By default, the largest of 0.1, 0.03,
            0.01 and so on that lowers the loss by no more than a fifth.
        classes, features: names for the outputs and the inputs, shown on the page.
    """

    def __init__(
        self,
        net: Network,
        x: ArrayLike,
        y: ArrayLike,
        *,
        training: bool = True,
        lr: float | None = None,
        classes: Sequence[object] | None = None,
        features: Sequence[object] | None = None,
        title: str | None = None,
    ) -> None:
        if not isinstance(net, Network):
            raise TypeError(f"a trace needs a Network, not {type(net).__name__}")
        flag("training", training)
        if lr is not None:
            positive("lr", lr)
        self.architecture, self.training, self.title = net.architecture, training, title
        outputs = net.output_shape[-1] if net.output_shape else 1
        self.classes = _names("classes", classes, {outputs, max(outputs, 2)})
        self.features = _names("features", features, {net.input_shape[-1]})
        samples = as_samples(net.architecture, *as_batch(net, x, y))
        self.samples, self.objective = len(samples), samples.objective
        self.graph = graph = net.architecture.graph(samples.objective, training)
        self.stages = stages_of(graph, net.loss)
        self.store = net.weights.copy()

        loss = graph.metrics["loss"]
        self.forward = needed_for([loss, graph.output], graph.equations)
        self.backward = backward(self.forward, loss, [graph.input, *graph.parameters], "L")
        data = [np.array(samples.x, np.float64), np.array(samples.y, np.float64)]
        equations = self.forward + self.backward
        self.everything = found = evaluate_batch(
            graph, equations, self.store, data, net.weights.next_seed
        )
        kept = [*graph.given, *graph.stored, *(equation.target for equation in self.forward)]
        self.values = Arrays("value", {t.name: found[t.name] for t in kept})
        gradients = {t.name: found.get(gradient_of(t).name) for t in kept}
        self.gradients = Arrays(
            "gradient for", {name: g for name, g in gradients.items() if g is not None}
        )
        self.loss = float(found[loss.name])
        self.legend: Legend | None = None  # a model adds what it knows of its data
        self._lr = lr

    @cached_property
    def lr(self) -> float:
        if self._lr is not None:
            return float(self._lr)
        # A larger step fits these samples at once, and spoils the answers for all others.
        most = MODEST * abs(self.loss)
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
        found = evaluate(self.updates, self.everything | {"α": self.lr if lr is None else lr})
        pairs = zip(self.graph.parameters, self.updates, strict=True)
        moved = {tensor.name: found[update.target.name] for tensor, update in pairs}
        return float(evaluate(self.forward, found | moved)[self.graph.metrics["loss"].name])

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.forward + self.backward, self.everything, self.samples)

    @cached_property
    def ledger_with_updates(self) -> Ledger:
        found = evaluate(self.updates, self.everything | {"α": self.lr})
        return Ledger(self.forward + self.backward + self.updates, found, self.samples)

    def explain(self, name: str, index: Where = None) -> Step:
        """The chain rule for ``gradients[name][index]``; by default, for the largest gradient.

        In a trace of one sample, the index may leave the sample out.
        """
        if (tensor := self.ledger.tensors.get(name)) and tensor.gradient:
            name = tensor.gradient.by.name
        if name in self.values and name not in self.gradients:
            raise KeyError(
                f"{name} has no gradient: it is fixed, or the loss is not computed from {name} "
                "(cross-entropy starts from the values before the last activation)"
            )
        self.gradients.require(name)
        return _step(self.ledger, gradient_of(Tensor(name, ())).name, index)

    def explain_value(self, name: str, index: Where = None) -> Step:
        """How the forward pass came to ``values[name][index]``."""
        self.values.require(name)
        if name not in self.ledger.tensors:
            raise KeyError(f"{name} plays no part in this pass")
        return _step(self.ledger, name, index)

    def explain_update(self, name: str, index: Where = None) -> Step:
        """One weight after a step of gradient descent, ``w − α · ∂L/∂w``."""
        names = [tensor.name for tensor in self.graph.parameters]
        if name not in names:
            raise KeyError(f"{name!r} is not a parameter; those are {', '.join(names)}")
        target, place = self.updates[names.index(name)].target, self.explain(name, index).index
        return Step(self.ledger_with_updates, target.name, place)

    def attribution(self) -> Attribution:
        """Which inputs made the prediction what it is."""
        x, chosen = self.values[self.graph.input.name], self.legend.chosen if self.legend else None
        return attribute(self.architecture, self.store, x, chosen)

    def health(self) -> Health:
        """The size of the gradient at each layer, and the units that let none through."""
        return health(self.stages, self.values, self.gradients)

    def html(self) -> str:
        """The interactive page, which needs nothing outside itself."""
        from .page import trace_page

        return trace_page(self)

    def save_html(self, path: FilePath) -> None:
        atomic_write(path, self.html().encode(errors="replace"))

    def _repr_html_(self) -> str | None:
        from .page import inline

        return inline(self)

    def __repr__(self) -> str:
        rows = [["name", "shape", "largest value", "largest gradient"]]
        for name, array in self.values.items():
            sizes = (
                f"{np.abs(a).max():.4g}" if a is not None else ""
                for a in (array, self.gradients.get(name))
            )
            rows.append([name, str(array.shape), *sizes])
        count = "1 sample" if self.samples == 1 else f"{self.samples} samples"
        return f"Trace of {count}, loss {self.loss:.6g}\n{table(rows, left=2)}"


def as_batch(net: Network, x: ArrayLike, y: ArrayLike | None) -> tuple[ArrayLike, ArrayLike]:
    """One sample, given without the samples' axis, becomes a batch of one."""
    inputs, targets, shape = as_numbers("x", x), as_numbers("y", y), net.input_shape
    if inputs.shape != shape and (len(shape) == 1 or (*inputs.shape, 1) != shape):
        return inputs, targets
    return inputs[None], targets if targets.shape[:1] == (1,) else targets[None]


def _names(what: str, names: Sequence[object] | None, counts: set[int]) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, str) or len(names) not in counts:
        raise ValueError(f"{what} must be a list of {max(counts)} names, not {names!r:.80}")
    return list(map(str, names))


def _descent(parameter: Tensor) -> Equation:
    update = Update(parameter)
    w, g = parameter[update.at], gradient_of(parameter)[update.at]
    update.assign(parameter, SGD().step(w, g, update))
    return update.equations[-1]


def _step(ledger: Ledger, name: str, index: Where) -> Step:
    array = ledger.arrays[name]
    if index is None:
        largest = np.unravel_index(np.abs(array).argmax(), array.shape)
        return Step(ledger, name, tuple(map(int, largest)))
    try:
        place = tuple(map(operator.index, np.atleast_1d(np.array(index, dtype=object))))
    except TypeError:
        raise TypeError(f"an index is made of whole numbers, not {index!r}") from None
    shape = (1,) * (ledger.samples == 1 and name in ledger.batched) + array.shape
    fitted = shape if len(place) == len(shape) else array.shape
    if len(place) != len(fitted) or not all(
        -n <= i < n for i, n in zip(place, fitted, strict=True)
    ):
        raise IndexError(f"{name} has shape {shape}, which has no element {place}")
    wrapped = tuple(i % n for i, n in zip(place, fitted, strict=True))
    return Step(ledger, name, wrapped[len(fitted) - array.ndim :])
