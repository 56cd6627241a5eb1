"""Layers and losses that a file holds as equations. They repeat the steps that were recorded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from reprlib import repr as brief

from ...compiler import Array
from ...equations import Tensor, gradient_of
from ...equations.batch import COUNT, FRACTION, KEY, SLOT
from ...nn.layer import Initial, Layer, Scope
from ...nn.losses import Loss, Targets
from .formulas import equation_from, shape_from
from .plain import JSON, entry, expect


@dataclass(frozen=True, eq=False, repr=False)
class Stored:
    """It takes only the shape it was saved with. In a new network it starts at its saved values."""

    written_as: str
    modes: Mapping[str, JSON]  # a recording for "prediction", and for "training" if that differs
    saved: Mapping[str, Array] = field(default_factory=dict)

    def play(self, scope: Scope, *given: Tensor) -> Tensor:
        mode = "training" if scope.training and "training" in self.modes else "prediction"
        recording, replay = entry(self.modes, mode, dict), _Replay(scope, self.saved)
        for (name, shape), tensor in zip(
            entry(recording, "takes", dict).items(), given, strict=True
        ):
            if shape_from(shape) != tensor.shape:
                raise ValueError(f"it was saved as equations for shape {tuple(shape)} alone")
            replay.tensors[name] = tensor
        for step in entry(recording, "steps", list):
            replay.forward(step)
        scope.check_size()
        return replay.lookup(entry(recording, "gives", str))

    def __repr__(self) -> str:
        return self.written_as


@dataclass(frozen=True, eq=False, repr=False)
class StoredLayer(Stored, Layer):
    gain: float | None = None  # type: ignore[misc]

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        return self.play(scope, x)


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

    def lookup(self, name: str) -> Tensor:
        if name not in self.tensors:  # another layer's, as with tied weights
            self._look_around()
        if name not in self.tensors:
            raise ValueError(f"nothing defines {brief(name)}")
        return self.tensors[name]

    def _look_around(self) -> None:
        scope = self.scope
        defined = (equation.target for equation in scope.equations)
        others = (scope.input, *scope.parameters, *scope.statistics, *defined)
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
            case {"update": str(statistic), "to": str(new)}:
                scope.update(self.lookup(statistic), self.lookup(new))
            case {"backward": str(y), "steps": list(steps)}:
                self._backward(y, steps)
            case _:
                self._define(step)

    def _start(self, name: str) -> Initial:
        saved = self.saved
        return lambda rng, shape: saved[name]

    def _define(self, step: JSON) -> None:
        match step:
            case {"define": str(stem), "name": str(name), "shape": shape, "batched": batched}:
                batched = expect(batched, bool, "'batched'")
                target = Tensor(self.scope.new_name(stem), shape_from(shape), batched)
                self.scope.equations.append(equation_from(step, target, self.lookup))
                self.tensors[name] = target
            case _:
                raise ValueError(f"{brief(step)} is not a step of a layer")

    def _backward(self, name: str, steps: list[JSON]) -> None:
        self._look_around()  # now, since the scope sets its forward equations aside
        y, scope, forward = self.lookup(name), self.scope, self.tensors
        with scope.backward(y) as arriving:
            self.tensors = forward | {gradient_of(Tensor(name, ())).name: arriving}
            for step in steps:
                match step:
                    case {"gradient": str(of)} if of in forward:
                        equation = equation_from(step, gradient_of(forward[of]), self.lookup)
                        scope.equations.append(equation)
                    case _:
                        self._define(step)
        self.tensors = forward
