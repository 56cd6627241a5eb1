"""What a layer is, and the scope in which it writes its equations."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..equations import Equation, Expr, Formula, Shape, Sheet, Tensor, flat_index, gradient_of
from ..equations.batch import COUNT, FRACTION, KEY, SLOT
from ..equations.functions import noise
from ..equations.notation import Sizes, as_shape
from .checks import tensor_name
from .limits import MAX_PARAMETERS, Budget, check_layers

Initial: TypeAlias = ArrayLike | Callable[[np.random.Generator, Shape], ArrayLike]

_HOW_TO_WRITE = (
    "A formula is built from elements such as x[i], numbers, + - * / and chainrule's own functions "
    "(cr.exp, not math.exp or np.exp). An index adds whole multiples of variables, as in 2 * i + u."
)


class ShapeError(ValueError):
    """A layer cannot take the shape that it is given."""


class Layer(ABC):
    """A step of a network, stated as equations. Its backward pass is derived from them."""

    # How much larger the weights before this layer start, to make up for what it takes away.
    gain: ClassVar[float | None] = None

    @abstractmethod
    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        """Write the equations for one sample ``x`` in ``scope``, and return the output."""


def describe(layer: object) -> str:
    """``Conv2D(6, 5, padding='same')``: a layer as it was written, without its defaults."""
    if written := getattr(layer, "written_as", None):  # one that came from a file, as equations
        return str(written)
    shown = []
    for field in fields(layer) if is_dataclass(layer) else ():
        value = getattr(layer, field.name)
        nested = isinstance(value, tuple) and any(isinstance(part, Layer) for part in value)
        text = "…" if nested else repr(value)
        if field.default is MISSING:
            shown.append(text)
        elif text != repr(field.default):
            shown.append(f"{field.name}={text}")
    return f"{type(layer).__name__}({', '.join(shown)})"


@dataclass(frozen=True)
class Placed:
    """A layer in a network: what it reads, what it gives, and what it added to the scope."""

    layer: Layer
    path: tuple[int, ...]  # (3, 1) is the first layer inside the third
    input: Tensor
    output: Tensor
    parameters: tuple[Tensor, ...]
    equations: tuple[Equation, ...]


@dataclass(frozen=True)
class Logits:
    """What an activation hands over to a loss, which is steadier when computed from ``z``."""

    activation: type[Layer]
    z: Tensor
    helpers: tuple[Tensor, ...] = ()  # softmax's maximum and sum


class Scope(Sheet):
    """Collects the equations, parameters and statistics of a network as its layers write them.

    A name gets the number of the latest layer with parameters: ``W2``, ``Z2``, ``A2``.
    """

    def __init__(self, x: Tensor, training: bool, frozen: Collection[str] = ()) -> None:
        super().__init__([x.name, COUNT.name, FRACTION.name, KEY.name, SLOT.name])
        self.input = x
        self.training = training
        self.frozen = frozenset(frozen)
        self.parameters: dict[Tensor, Initial] = {}
        self.statistics: dict[Tensor, Initial] = {}
        self._updates: dict[Tensor, Tensor] = {}  # a statistic, and its value after the step
        self.updates: Mapping[Tensor, Tensor] = MappingProxyType(self._updates)
        self.placed: list[Placed] = []  # a layer that holds others comes after them
        self.logits: dict[Tensor, Logits] = {}  # by the activation's output
        self.suffix = "0"
        self._numbered: dict[tuple[int, ...], int] = {}
        self._path: tuple[int, ...] = ()
        self._children: dict[tuple[int, ...], int] = {}
        self._gain = 1.0
        self._stored = 0
        self._streams = 0
        self._budget, self._paid_for = Budget(), 0
        self._stating = False  # a backward

    def new_name(self, wanted: str) -> str:
        return super().new_name((tensor_name(wanted) if self._path else wanted) + self.suffix)

    def check_size(self) -> None:
        """Refuse the equations so far if no machine could run them."""
        self._budget.spend(self.equations[self._paid_for :])
        self._paid_for = len(self.equations)

    def apply(self, layers: Sequence[Layer], x: Tensor) -> Tensor:
        """Pass ``x`` through the layers in turn."""
        parent = self._path
        for place, layer in enumerate(layers):
            self._children[parent] = self._children.get(parent, 0) + 1
            self._path = (*parent, self._children[parent])
            gains = (getattr(later, "gain", None) for later in layers[place + 1 : place + 5])
            self._gain = next((gain for gain in gains if isinstance(gain, int | float)), 1.0)
            x = self._place(layer, x)
        self._path = parent
        return x

    def _place(self, layer: Layer, x: Tensor) -> Tensor:
        path, label = self._path, "layer " + ".".join(map(str, self._path))
        if not isinstance(layer, Layer):
            advice = f"; write {layer.__name__}()" if isinstance(layer, type) else ""
            raise TypeError(f"{label} is {layer!r}, which is not a layer{advice}")
        if self._stating:
            raise ValueError("a backward is stated in equations, not by applying layers")
        check_layers(len(self.placed) + 1, len(path))
        parameters, equations = len(self.parameters), len(self.equations)
        try:
            y = layer.forward(x, self)
            self.check_size()
        except TypeError as error:
            if not (str(error).startswith("layer ") or hasattr(error, "__notes__")):
                error.add_note(f"In {label}, {describe(layer)}. {_HOW_TO_WRITE}")
            raise
        except (ValueError, IndexError) as error:
            if str(error).startswith("layer "):  # an inner layer, already named
                raise
            message = f"{label}, {describe(layer)}, on input of shape {x.shape}: {error}"
            raise (IndexError if isinstance(error, IndexError) else ShapeError)(message) from error
        if not isinstance(y, Tensor) or not y.batched:
            raise TypeError(f"{label}, {describe(layer)}, must return a tensor made from its input")
        added = tuple(self.parameters)[parameters:], tuple(self.equations[equations:])
        self.placed.append(Placed(layer, path, x, y, *added))
        return y

    def parameter(self, name: str, shape: Sizes, initial: Initial = 0.0) -> Tensor:
        """A tensor that training learns. It starts at ``initial``, or ``initial(rng, shape)``."""
        return self._store(self.parameters, name, shape, initial)

    def weights(self, name: str, shape: Sizes) -> Tensor:
        """A parameter whose rows weigh inputs, drawn so that the signal keeps its size.

        The variance is gain² / inputs: He's rule before a rectifier, LeCun's otherwise.
        """
        limit = self._gain * math.sqrt(3 / math.prod(as_shape(shape)[1:]))
        return self.parameter(name, shape, lambda rng, size: rng.uniform(-limit, limit, size))

    def statistic(self, name: str, shape: Sizes, initial: Initial = 0.0) -> Tensor:
        """A tensor that is kept and saved but not learned. ``update`` changes it."""
        return self._store(self.statistics, name, shape, initial)

    def update(self, statistic: Tensor, new: Tensor) -> None:
        """After each training step, the statistic takes the value of ``new``."""
        if statistic not in self.statistics:
            raise ValueError("only a tensor from scope.statistic can be updated")
        if not any(equation.target == new for equation in reversed(self.equations)):
            raise ValueError(f"the new value of {statistic.name} must come from scope.define")
        if new.batched or new.shape != statistic.shape or self._stating:
            raise ValueError(
                f"the new value of {statistic.name} must have shape {statistic.shape}, and be one "
                "for the whole batch, as from scope.batch_mean"
            )
        self._updates[statistic] = new

    def _store(
        self, kept: dict[Tensor, Initial], name: str, shape: Sizes, initial: Initial
    ) -> Tensor:
        self.suffix = str(self._numbered.setdefault(self._path, len(self._numbered) + 1))
        tensor = Tensor(self.new_name(tensor_name(name)), as_shape(shape))
        self._stored += tensor.size
        if self._stored > MAX_PARAMETERS:
            raise ValueError(f"a network has at most {MAX_PARAMETERS:,} parameters")
        kept[tensor] = partial(_first_values, tensor.name, initial)
        return tensor

    def batch_mean(self, name: str, shape: Sizes, formula: Formula) -> Tensor:
        """The mean of a formula over the samples of the batch."""
        unweighted = self.define(name, shape, formula, batched=False)
        equation = self.equations.pop()
        terms = tuple(replace(term, body=FRACTION[()] * term.body) for term in equation.terms)
        self.equations.append(replace(equation, terms=terms))
        return unweighted

    def random(self, shape: Sizes) -> Callable[..., Expr]:
        """``random(shape)(i, j)`` is a number in [0, 1), new for each sample, element and step."""
        sizes, key = as_shape(shape), self.random_key()
        return lambda *at: noise(key[()], flat_index(at, sizes))

    def random_key(self) -> Tensor:
        """Selects a stream of ``noise`` that no other sample, step or call shares."""
        self._streams += 1
        return self.define("key", (), lambda: noise(noise(KEY[()], self._streams), SLOT[()]))

    @contextmanager
    def backward(self, y: Tensor) -> Iterator[Tensor]:
        """State the backward pass from ``y`` in place of the derived one.

        ``with scope.backward(y) as dy:`` then define helpers, and call ``scope.gradient`` for the
        input and for each parameter.
        """
        if self._stating:
            raise ValueError("one backward cannot be stated inside another")
        forward, self.equations, self._stating = self.equations, [], True
        try:
            yield gradient_of(y)
        finally:
            stated, self.equations, self._stating = tuple(self.equations), forward, False
        Budget().spend(stated)
        place = next((n for n in range(len(forward))[::-1] if forward[n].target == y), None)
        if place is None:
            raise ValueError(f"a backward can be stated only for a defined tensor, not {y.name}")
        covered, reached = {equation.target for equation in stated}, {y}
        for equation in forward[place::-1]:
            if equation.target in reached:
                reached.update(t for t in equation.inputs if gradient_of(t) not in covered)
        if missing := reached & {self.input, *self.parameters}:
            names = ", ".join(sorted(tensor.name for tensor in missing))
            raise ValueError(f"the backward stated for {y.name} gives no gradient for {names}")
        forward[place] = replace(forward[place], backward=stated)

    def gradient(self, tensor: Tensor, formula: Formula) -> None:
        """Inside ``backward``: what this layer adds to the gradient of ``tensor``."""
        if not self._stating:
            raise ValueError("scope.gradient belongs inside `with scope.backward(y) as dy:`")
        self.names.discard(self.define("∂", tensor.shape, formula, batched=tensor.batched).name)
        self.equations[-1] = replace(self.equations[-1], target=gradient_of(tensor))


def _first_values(name: str, initial: Initial, rng: np.random.Generator, shape: Shape) -> ArrayLike:
    values = np.asarray(initial(rng, shape) if callable(initial) else initial)
    if values.shape not in ((), shape):
        raise ValueError(f"{name} has shape {shape}, but its first values have {values.shape}")
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(f"the first values of {name} must be finite numbers")
    return values
