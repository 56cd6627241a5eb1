"""What a layer is, and the scope in which it writes its equations."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from functools import partial
from itertools import count
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from ..equations import (
    Equation,
    Expr,
    Formula,
    Index,
    Sheet,
    Tensor,
    backward,
    flat_index,
    gradient_of,
    maximum,
    total,
)
from ..equations.batch import COUNT, FRACTION, KEY, SLOT
from ..equations.equation import LOSS
from ..equations.expressions import ONE
from ..equations.functions import noise
from ..equations.notation import Sizes, as_shape
from ..equations.stacking import Stack
from .checks import tensor_name
from .events import (
    Applied,
    BackwardStated,
    Declared,
    Defined,
    Derived,
    Event,
    Inputs,
    KeyDrawn,
    Masked,
    Path,
    Recurred,
    StateDeclared,
    Updated,
)
from .initial import RULES, Initial, first_values, for_each, gain_before, uniform
from .limits import Budget, check_layers
from .lookups import IndexSources
from .masks import Masks

_HOW_TO_WRITE = (
    "A formula is built from elements such as x[i], numbers, + - * / and chainrule's own functions "
    "(cr.exp, not math.exp or np.exp). An index adds whole multiples of variables, as in 2 * i + u."
)


class LayerError(Exception):
    """A layer could not write its equations."""

    path: Path = ()  # of that layer, once the message names it


class ShapeError(LayerError, ValueError):
    """A layer cannot take the shape that it is given."""


class RangeError(LayerError, IndexError):
    """An index could leave its tensor."""


class FormulaError(LayerError, TypeError):
    """Something is used as a layer, a tensor or a formula, and is none."""


class Node(ABC):
    """What a layer can be called on, to build a graph. ``symbols.Symbol`` is the one kind."""

    @classmethod
    @abstractmethod
    def after(cls, layer: Layer, inputs: Sequence[Self]) -> Self: ...


N = TypeVar("N", bound=Node)


class Layer(ABC):
    """A part of a network, stated as equations. Its backward pass is derived from them."""

    # How much larger the weights before this layer start, to make up for what it takes away.
    gain: ClassVar[float | None] = None
    # Whether its statistics never change in training, so that an ensemble's members share them.
    fixed_statistics: ClassVar[bool] = False

    @abstractmethod
    def forward(self, x: Any, scope: Scope) -> Tensor:
        """Write the equations for one sample ``x`` in ``scope``, and return the output.

        ``x`` is a tensor, or a tuple of them if the layer is called on several.
        """

    def __call__(self, x: N | Sequence[N], *others: N) -> N:
        """This layer's output in a graph. Each call has weights of its own; see ``Shared``."""
        inputs: list[Any] = [*(x if isinstance(x, list | tuple) else [x]), *others]
        if not inputs or not all(isinstance(node, Node) for node in inputs):
            raise TypeError(
                f"{describe(self)} is called on an Input or on another layer's output. To run it "
                "on data, put it in a Network; inside a forward, use scope.apply([layer], x)"
            )
        return inputs[0].after(self, inputs)  # type: ignore[no-any-return]


def describe(layer: object) -> str:
    """``Conv2D(6, 5, padding='same')``: a layer as it was written, without its defaults."""
    if written := getattr(layer, "written_as", None):  # one that came from a file, as equations
        return str(written)
    shown = []
    for field in fields(layer) if is_dataclass(layer) else ():
        if not field.repr:
            continue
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
    path: Path
    inputs: tuple[Tensor, ...]
    output: Tensor
    parameters: tuple[Tensor, ...]
    equations: tuple[Equation, ...]
    events: tuple[Event, ...]
    alone: Placed | None = None  # in an ensemble: as one member wrote it

    def stacked(self, stack: Stack) -> Placed:
        return replace(
            self,
            inputs=tuple(map(stack.tensor, self.inputs)),
            output=stack.tensor(self.output),
            parameters=tuple(map(stack.tensor, self.parameters)),
            equations=tuple(map(stack.equation, self.equations)),
            alone=self.alone or self,
        )

    @property
    def input(self) -> Tensor:
        """The first, if there are several."""
        return self.inputs[0]


@dataclass(frozen=True)
class Logits:
    """What an activation hands over to a loss, which is steadier when computed from ``z``."""

    activation: type[Layer]
    z: Tensor
    helpers: tuple[Tensor, ...] = ()  # softmax's maximum and sum


class Stacked(NamedTuple):
    """The outputs of an ensemble's members are ``stack.tensor(one)``."""

    stack: Stack
    one: Tensor


class Scope(Sheet):
    """Collects the equations, parameters and statistics of a network as its layers write them.

    A name gets the number of the latest layer with parameters: ``W2``, ``Z2``, ``A2``.
    """

    def __init__(
        self, x: Inputs, training: bool, frozen: Collection[str] = (), numbered: bool = True
    ) -> None:
        """``numbered`` is False for a layer that is tried before its place is known."""
        self.inputs = as_tuple(x)  # the network's
        self.input = self.inputs[0]
        super().__init__([tensor.name for tensor in (*self.inputs, COUNT, FRACTION, KEY, SLOT)])
        self.training = training
        self.frozen = frozenset(frozen)
        self.parameters: dict[Tensor, Initial] = {}
        self.statistics: dict[Tensor, Initial] = {}
        self.updates: dict[Tensor, Tensor] = {}  # a statistic, and its value after the step
        self.events: list[Event] = []  # of the layer that is running
        self.placed: list[Placed] = []  # a layer that holds others comes after them
        self.logits: dict[Tensor, Logits] = {}  # by the activation's output
        self.members: dict[Tensor, Stacked] = {}  # by the ensemble's output
        self.masks = Masks()
        self.index_sources = IndexSources()
        self.suffix = "0"
        self._numbered: dict[Path, int] = {}
        self._path: Path = ()
        self._children: Counter[Path] = Counter()
        self.gain = 1.0  # for the weights of the layer that is running, by what comes after it
        self._is_numbered = numbered
        self._shared: dict[Hashable, tuple[Tensor, str]] = {}  # each with its suffix
        self._sharing: Iterator[Hashable] | None = None  # a key for each tensor that is declared
        self._streams = 0
        self._budget = Budget()
        self._in_backward = False

    def new_name(self, wanted: str) -> str:
        return super().new_name((tensor_name(wanted) if self._path else wanted) + self.suffix)

    def add(self, equation: Equation) -> Tensor:
        self._budget.compute(equation)
        if equation.target.gradient:  # named after its tensor
            self.equations.append(equation)
        else:
            super().add(equation)
        self.index_sources.add(self.equations[-1])
        self.masks.pass_on(self.equations[-1])
        self.events.append(Defined(equation.target.name, self.equations[-1]))
        return self.equations[-1].target

    def apply(self, layers: Sequence[Layer], x: Inputs, gain: float = 1.0) -> Tensor:
        """Pass ``x`` through the layers in turn. ``gain`` is for those with no activation after."""
        if self._in_backward:
            raise ValueError("a backward is stated in equations, not by applying layers")
        x = x if isinstance(x, Tensor) else tuple(x)
        parent, events, paths, y = self._path, self.events, [], x
        for place, layer in enumerate(layers):
            self._children[parent] += 1
            self._path, self.events = (*parent, self._children[parent]), []
            self.gain = gain_before(layers[place + 1 :], gain)
            paths.append(self._path)
            y = self._place(layer, y)
        if not isinstance(y, Tensor):
            raise ValueError("it takes a layer to make one tensor of several")
        self._path, self.events = parent, events
        events.append(Applied(tuple(paths), x, y))
        return y

    def apply_stacked(self, layers: Sequence[Layer], x: Tensor, copies: int) -> Stacked:
        """Apply copies of the layers side by side, each with parameters of its own."""
        equations, placed = len(self.equations), len(self.placed)
        shared, self._shared = self._shared, {}
        y, self._shared = self.apply(layers, x, self.gain), shared
        if self._sharing or any(p.output in self.masks or p.alone for p in self.placed[placed:]):
            raise ValueError("it can neither be shared, hold another, nor take padded sequences")
        own = (
            event.tensor
            for inner in self.placed[placed:]
            for event in inner.events
            if isinstance(event, Declared) and (event.learned or not inner.layer.fixed_statistics)
        )
        stack = Stack(copies, own)
        for tensor in stack.own:
            self._budget.store(stack.tensor(tensor))
        self.parameters, self.statistics = (
            {stack.tensor(t): for_each(first) if t in stack.own else first for t, first in kept}
            for kept in (self.parameters.items(), self.statistics.items())
        )
        self.stack_since(equations, stack)
        self.updates = {stack.tensor(t): stack.tensor(new) for t, new in self.updates.items()}
        self.placed[placed:] = [inner.stacked(stack) for inner in self.placed[placed:]]
        return Stacked(stack, y)

    def stack_since(self, first: int, stack: Stack) -> None:
        """Make the equations from number ``first`` on those of all the copies."""
        self.equations[first:] = map(stack.equation, self.equations[first:])
        for equation in self.equations[first:]:
            self._budget.compute(equation)

    @contextmanager
    def sharing(self, key: Hashable) -> Iterator[None]:
        """Blocks with the same key get the same parameters and statistics, in the same order."""
        outer, self._sharing = self._sharing, ((key, number) for number in count())
        try:
            yield
        finally:
            self._sharing = outer

    def _place(self, layer: Layer, x: Inputs) -> Tensor:
        path, parameters, equations = self._path, len(self.parameters), len(self.equations)
        check_layers(len(self.placed) + 1, len(path))
        with _blamed_on(layer, path, x, self._is_numbered):
            if not isinstance(layer, Layer):
                advice = f"; write {layer.__name__}()" if isinstance(layer, type) else ""
                raise FormulaError(f"is {layer!r}, which is not a layer{advice}")
            y = layer.forward(x, self)
            if not isinstance(y, Tensor) or not y.batched:
                raise FormulaError(f"({describe(layer)}) must return a tensor made from its input")
            self.masks.check_heeded(self.equations[equations:])
        added = tuple(self.parameters)[parameters:], tuple(self.equations[equations:])
        self.placed.append(Placed(layer, path, as_tuple(x), y, *added, tuple(self.events)))
        return y

    def parameter(self, name: str, shape: Sizes, initial: Initial = 0.0) -> Tensor:
        """A tensor that training learns. It starts at ``initial``, or ``initial(rng, shape)``."""
        return self._declare(name, shape, initial, learned=True)

    def weights(self, name: str, shape: Sizes, initial: Initial | None = None) -> Tensor:
        """A parameter whose rows weigh inputs. By default the signal keeps its size."""
        sizes = as_shape(shape)
        inputs, outputs = math.prod(sizes[1:]), math.prod(sizes[:1])
        if isinstance(initial, str):
            initial = RULES[initial](inputs, outputs)
        return self.parameter(
            name, sizes, uniform(self.gain, inputs) if initial is None else initial
        )

    def statistic(self, name: str, shape: Sizes, initial: Initial = 0.0) -> Tensor:
        """A tensor that is kept and saved but not learned. ``update`` changes it."""
        return self._declare(name, shape, initial, learned=False)

    def update(self, statistic: Tensor, new: Tensor) -> None:
        """After each training step, the statistic takes the value of ``new``."""
        earlier = (kept for kept, value in self.updates.items() if value == statistic)
        kept = next(earlier, statistic)  # a shared layer goes on from its last use's value
        if kept not in self.statistics:
            raise ValueError("only a tensor from scope.statistic can be updated")
        if not any(equation.target == new for equation in reversed(self.equations)):
            raise ValueError(f"the new value of {statistic.name} must come from scope.define")
        if new.batched or new.shape != statistic.shape or self._in_backward:
            raise ValueError(
                f"the new value of {statistic.name} must have shape {statistic.shape}, and be one "
                "for the whole batch, as from scope.batch_mean"
            )
        self.updates[kept] = new
        self.events.append(Updated(statistic, new))

    def _declare(self, name: str, shape: Sizes, initial: Initial, learned: bool) -> Tensor:
        key = next(self._sharing) if self._sharing else None
        if key in self._shared:
            tensor, self.suffix = self._shared[key]
            if tensor.shape != as_shape(shape):
                raise ValueError(
                    f"it needs {name} of shape {as_shape(shape)}, but shares {tensor.name} of "
                    f"shape {tensor.shape}"
                )
            tensor = self.updates.get(tensor, tensor)
        else:
            self.suffix = str(self._numbered.setdefault(self._path, len(self._numbered) + 1))
            tensor = Tensor(self.new_name(tensor_name(name)), as_shape(shape))
            self._budget.store(tensor)
            self.index_sources.unforeseen.add(tensor)
            kept = self.parameters if learned else self.statistics
            kept[tensor] = partial(first_values, tensor.name, initial)
            if key:
                self._shared[key] = tensor, self.suffix
        self.events.append(Declared(name, tensor, learned))
        return tensor

    def derivative(self, of: Tensor, by: Tensor) -> Tensor:
        """The derivative of the sum of the elements of ``of``, by each element of ``by``.

        It is a tensor like any other: training goes through it, and so may another derivative.
        """
        if self._in_backward or not (of.batched and by.batched):
            raise ValueError("a derivative is of one sample's tensor by another, in a forward")
        if self.open:
            raise ValueError("a derivative cannot be taken inside a recurrence; take it afterwards")
        name = of.name + "′" * (of.name == LOSS)  # each call has gradients of its own
        while gradient_of(of, name).name in self.names:
            name += "′"
        self.names.add(gradient_of(of, name).name)
        for equation in backward(self.equations, of, [by], name):
            self._budget.compute(equation)
            self.index_sources.add(equation)
            self.equations.append(equation)
        self.events.append(Derived(of, by, derivative := gradient_of(by, name)))
        return derivative

    def batch_mean(self, name: str, shape: Sizes, formula: Formula) -> Tensor:
        """The mean of a formula over the samples of the batch."""
        equation = self.draft(name, shape, formula, batched=False)
        terms = tuple(replace(term, body=FRACTION[()] * term.body) for term in equation.terms)
        return self.add(replace(equation, terms=terms))

    def random(self, shape: Sizes) -> Callable[..., Expr]:
        """``random(shape)(i, j)`` is a number in [0, 1), new for each sample, element and step."""
        sizes, key = as_shape(shape), self.random_key()
        return lambda *at: noise(key[()], flat_index(at, sizes))

    def random_key(self) -> Tensor:
        """Selects a stream of ``noise`` that no other sample, step or call shares."""
        self._streams += 1
        key = self.define("key", (), lambda: noise(noise(KEY[()], self._streams), SLOT[()]))
        self.events[-1] = KeyDrawn(key)  # its equation depends on the layers before this one
        return key

    @contextmanager
    def recurrence(self, steps: int, reverse: bool = False) -> Iterator[None]:
        if self._in_backward:
            raise ValueError("a stated backward cannot hold a recurrence")
        events, self.events = self.events, []
        with super().recurrence(steps, reverse):
            yield
        events.append(Recurred(int(steps), bool(reverse), tuple(self.events)))
        self.events = events

    def state(self, name: str, shape: Sizes) -> Tensor:
        state = super().state(name, shape)
        self.index_sources.unforeseen.add(state)
        self.events.append(StateDeclared(name, state))
        return state

    def set_mask(self, sequence: Tensor, mask: Tensor) -> None:
        """``mask[t]`` is 1 where step ``t`` of the sequence is real, and 0 where it is padding."""
        if not mask.shape or mask.shape != sequence.shape[:1]:
            raise ValueError(f"a mask of shape {mask.shape} is not one number for each step")
        self.masks[sequence] = mask
        self.events.append(Masked(sequence, mask))

    def without_padding(self, x: Tensor) -> Callable[[Sequence[Index]], Expr]:
        """A weight for the element at each index, which makes a mean one over the real steps."""
        mask = self.masks.get(x)
        if mask is None:
            return lambda at: ONE
        (steps,) = mask.shape
        length = self.define("length", (), lambda: total(steps, lambda t: mask[t]))
        share = self.define("share", steps, lambda t: mask[t] * steps / maximum(length[()], 1))
        return lambda at: share[at[0]] if at else ONE

    @contextmanager
    def backward(self, y: Tensor) -> Iterator[Tensor]:
        """State the backward pass from ``y`` in place of the derived one.

        ``with scope.backward(y) as dy:`` then define helpers, and call ``scope.gradient`` for the
        input and for each parameter.
        """
        if self._in_backward:
            raise ValueError("one backward cannot be stated inside another")
        if self.open or any(e.recurrence and e.target == y for e in self.equations):
            raise ValueError("a backward cannot be stated inside a recurrence")
        forward, events, budget = self.equations, self.events, self._budget
        self.equations, self.events, self._budget, self._in_backward = [], [], Budget(), True
        try:
            yield gradient_of(y)
        finally:
            stated = tuple(self.equations)
            events.append(BackwardStated(y, tuple(self.events)))
            self.equations, self.events, self._budget = forward, events, budget
            self._in_backward = False
        place = next((n for n in range(len(forward))[::-1] if forward[n].target == y), None)
        if place is None:
            raise ValueError(f"a backward can be stated only for a defined tensor, not {y.name}")
        covered, reached = {equation.target for equation in stated}, {y}
        for equation in forward[place::-1]:
            if equation.target in reached and equation.target not in self.masks.values():
                reached.update(t for t in equation.inputs if gradient_of(t) not in covered)
        if missing := reached & {*self.inputs, *self.parameters}:
            names = ", ".join(sorted(tensor.name for tensor in missing))
            raise ValueError(f"the backward stated for {y.name} gives no gradient for {names}")
        forward[place] = replace(forward[place], backward=stated)

    def gradient(self, tensor: Tensor, formula: Formula) -> None:
        """Inside ``backward``: what this layer adds to the gradient of ``tensor``."""
        if not self._in_backward:
            raise ValueError("scope.gradient belongs inside `with scope.backward(y) as dy:`")
        equation = self.draft("∂", tensor.shape, formula, tensor.batched)
        self.add(replace(equation, target=gradient_of(tensor)))


def as_tuple(x: Inputs) -> tuple[Tensor, ...]:
    return (x,) if isinstance(x, Tensor) else x


@contextmanager
def _blamed_on(layer: Layer, path: Path, x: Inputs, numbered: bool) -> Iterator[None]:
    """Name the innermost layer in an error, whose kind stays the same."""
    try:
        yield
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        if isinstance(error, LayerError) and error.path:
            raise
        if isinstance(error, AttributeError) and (error.obj is not x or isinstance(x, Tensor)):
            raise
        label = "layer " + ".".join(map(str, path)) if numbered else "the layer"
        shapes = " and ".join(str(tensor.shape) for tensor in as_tuple(x))
        named: LayerError
        if isinstance(error, FormulaError):
            named = FormulaError(f"{label} {error}")
        elif isinstance(error, AttributeError):
            named = FormulaError(f"{label}, {describe(layer)}, takes one input; concat joins them")
        elif isinstance(error, TypeError):
            named = FormulaError(f"{label}, {describe(layer)}: {error}. {_HOW_TO_WRITE}")
        else:
            kind = RangeError if isinstance(error, IndexError) else ShapeError
            named = kind(f"{label}, {describe(layer)}, on input of shape {shapes}: {error}")
        named.path = path
        raise named from error
