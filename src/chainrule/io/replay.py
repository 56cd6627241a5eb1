"""Layers and losses that a file holds as equations. They repeat the steps that were recorded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from reprlib import repr as brief

from msgspec import Struct

from ..arrays import Array
from ..equations import Tensor, gradient_of
from ..equations.batch import COUNT, FRACTION, KEY, SLOT
from ..equations.encoding import equation_from, shape_from
from ..nn.events import Inputs
from ..nn.initial import Initial
from ..nn.layer import Layer, Scope, as_tuple
from ..nn.losses import Loss, Targets
from .plain import JSON


class Recording(Struct):
    takes: dict[str, list[int]]  # the shape of each input, by name
    steps: list[dict[str, JSON]]
    gives: str


@dataclass(frozen=True, eq=False, repr=False)
class Stored:
    """A layer or loss from a file, for the shape that it was saved with.

    In a new network, its parameters start at the ``saved`` values.
    """

    written_as: str
    prediction: Recording | None
    training: Recording | None  # if that differs
    saved: Mapping[str, Array] = field(default_factory=dict)

    def play(self, scope: Scope, *given: Tensor) -> Tensor:
        recording = self.training if scope.training and self.training else self.prediction
        if recording is None:
            raise ValueError("its equations are missing")
        replay = _Replay(scope, self.saved)
        for (name, shape), tensor in zip(recording.takes.items(), given, strict=True):
            if tuple(shape) != tensor.shape:
                raise ValueError(f"it was saved as equations for shape {tuple(shape)} alone")
            replay.tensors[name] = tensor
        for step in recording.steps:
            replay.forward(step)
        return replay.lookup(recording.gives)

    def __repr__(self) -> str:
        return self.written_as


@dataclass(frozen=True, eq=False, repr=False)
class StoredLayer(Stored, Layer):
    gain: float | None = None  # type: ignore[misc]

    def forward(self, x: Inputs, scope: Scope) -> Tensor:
        return self.play(scope, *as_tuple(x))


@dataclass(frozen=True, eq=False, repr=False)
class StoredLoss(Stored, Loss):
    targets: Targets = "values"  # type: ignore[misc]

    def forward(self, y: Tensor, t: Tensor, scope: Scope) -> Tensor:
        return self.play(scope, y, t)


class _Replay:
    """``tensors`` maps the names in the file to the tensors of this network."""

    def __init__(self, scope: Scope, saved: Mapping[str, Array]) -> None:
        self.scope, self.saved = scope, saved
        self.tensors = {tensor.name: tensor for tensor in (COUNT, FRACTION, KEY, SLOT)}
        self.states: dict[str, Tensor] = {}  # declared, and yet to be defined

    def lookup(self, name: str) -> Tensor:
        if name not in self.tensors:  # another layer's, as with tied weights
            self._add_earlier_tensors()
        if name not in self.tensors:
            raise ValueError(f"nothing defines {brief(name)}")
        return self.tensors[name]

    def _add_earlier_tensors(self) -> None:
        scope = self.scope
        defined = (equation.target for equation in scope.equations)
        others = (*scope.inputs, *scope.parameters, *scope.statistics, *defined)
        self.tensors = {tensor.name: tensor for tensor in others} | self.tensors

    def forward(self, step: JSON) -> None:
        scope = self.scope
        match step:
            case {"parameter": str(stem), "name": str(name), "shape": shape}:
                self.tensors[name] = scope.parameter(stem, shape_from(shape), self._start(name))
            case {"statistic": str(stem), "name": str(name), "shape": shape}:
                self.tensors[name] = scope.statistic(stem, shape_from(shape), self._start(name))
            case {"random": True, "name": str(name)}:
                self.tensors[name] = scope.random_key()
            case {"apply": tuple(layers), "to": str(x), "name": str(name)}:
                self.tensors[name] = scope.apply(layers, self.lookup(x))
            case {"apply": tuple(layers), "to": list(inputs), "name": str(name)}:
                self.tensors[name] = scope.apply(layers, tuple(map(self.lookup, inputs)))
            case {"derivative": str(of), "by": str(by), "name": str(name)}:
                self.tensors[name] = scope.derivative(self.lookup(of), self.lookup(by))
            case {"update": str(statistic), "to": str(new)}:
                scope.update(self.lookup(statistic), self.lookup(new))
            case {"recurrence": int(length), "reverse": bool(reverse), "steps": list(steps)}:
                with scope.recurrence(length, reverse):
                    for inner in steps:
                        self.forward(inner)
            case {"state": str(stem), "name": str(name), "shape": shape}:
                self.tensors[name] = self.states[name] = scope.state(stem, shape_from(shape))
            case {"mask": str(mask), "of": str(sequence)}:
                scope.set_mask(self.lookup(sequence), self.lookup(mask))
            case {"backward": str(y), "steps": list(steps)}:
                self._backward(y, steps)
            case _:
                self._define(step)

    def _start(self, name: str) -> Initial:
        saved = self.saved
        return lambda rng, shape: saved[name]

    def _define(self, step: JSON) -> None:
        match step:
            case {"define": str(stem), "name": str(name), "shape": shape, "batched": bool(batched)}:
                target = self.states.pop(name, None) or Tensor(stem, shape_from(shape), batched)
                self.tensors[name] = self.scope.add(equation_from(step, target, self.lookup))
            case _:
                raise ValueError(f"{brief(step)} is not a step of a layer")

    def _backward(self, name: str, steps: list[JSON]) -> None:
        self._add_earlier_tensors()  # now, since the scope sets its forward equations aside
        y, scope, forward = self.lookup(name), self.scope, self.tensors
        with scope.backward(y) as arriving:
            self.tensors = forward | {gradient_of(Tensor(name, ())).name: arriving}
            for step in steps:
                match step:
                    case {"gradient": str(of)} if of in forward:
                        scope.add(equation_from(step, gradient_of(forward[of]), self.lookup))
                    case _:
                        self._define(step)
        self.tensors = forward
