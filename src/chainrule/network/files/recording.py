"""Writing down, step by step, what a layer or a loss does in its scope."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

from ...equations import Shape, Tensor
from ...equations.notation import Sizes
from ...nn.layer import Initial, Layer, Scope
from ...nn.losses import Loss
from .formulas import equation_data
from .plain import JSON

Place: TypeAlias = tuple[int, ...]  # a layer's path in the network; the loss has ()


@dataclass
class Recording:
    """In an ``"apply"`` step, inner layers stand as (layer, place) until they are described."""

    takes: list[Tensor]
    steps: list[dict[str, JSON]] = field(default_factory=list)
    gives: str = ""


class Recorder(Scope):
    """Runs a network's layers and loss in one mode, and keeps a recording for each place."""

    def __init__(
        self, layers: Sequence[Layer], input_shape: Shape, loss: Loss, training: bool
    ) -> None:
        super().__init__(Tensor("X", input_shape, batched=True), training)
        self.recordings: dict[Place, Recording] = {}
        self._steps: list[dict[str, JSON]] = []  # of the layer that is running
        self._stems: dict[str, str] = {}  # each name, as it was asked for
        self._noted = 0  # equations
        y = self.apply(layers, self.input)
        self.suffix = ""
        target = Tensor(self.new_name("Y"), y.shape, batched=True)
        with self._recording(y, target) as recording:
            recording.gives = loss.forward(y, target, self).name

    def new_name(self, wanted: str) -> str:
        name = super().new_name(wanted)
        self._stems[name] = wanted
        return name

    def apply(self, layers: Sequence[Layer], x: Tensor) -> Tensor:
        self._catch_up()
        first = self._children.get(self._path, 0) + 1
        inner = [(layer, (*self._path, number)) for number, layer in enumerate(layers, first)]
        y = super().apply(layers, x)
        self._steps.append({"apply": inner, "to": x.name, "name": y.name})
        return y

    def _place(self, layer: Layer, x: Tensor) -> Tensor:
        with self._recording(x) as recording:
            y = super()._place(layer, x)
            recording.gives = y.name
        return y

    def _store(
        self, kept: dict[Tensor, Initial], name: str, shape: Sizes, initial: Initial
    ) -> Tensor:
        self._catch_up()
        tensor = super()._store(kept, name, shape, initial)
        kind = "parameter" if kept is self.parameters else "statistic"
        self._steps.append({kind: name, "name": tensor.name, "shape": tensor.shape})
        return tensor

    def update(self, statistic: Tensor, new: Tensor) -> None:
        self._catch_up()
        super().update(statistic, new)
        self._steps.append({"update": statistic.name, "to": new.name})

    def random_key(self) -> Tensor:
        self._catch_up()
        key = super().random_key()
        self._noted = len(self.equations)
        self._steps.append({"random": True, "name": key.name})
        return key

    @contextmanager
    def backward(self, y: Tensor) -> Iterator[Tensor]:
        self._catch_up()
        stated: list[dict[str, JSON]] = []
        with super().backward(y) as arriving, self._noting_in(stated):
            yield arriving
        self._noted = len(self.equations)
        self._steps.append({"backward": y.name, "steps": stated})

    @contextmanager
    def _recording(self, *takes: Tensor) -> Iterator[Recording]:
        recording = self.recordings[self._path] = Recording(list(takes))
        with self._noting_in(recording.steps):
            yield recording

    @contextmanager
    def _noting_in(self, steps: list[dict[str, JSON]]) -> Iterator[None]:
        outer, self._steps, self._noted = self._steps, steps, len(self.equations)
        yield
        self._catch_up()
        self._steps = outer

    def _catch_up(self) -> None:
        """Equations are noted late, because the scope may change one just after adding it."""
        for equation in self.equations[self._noted :]:
            target = equation.target
            step: dict[str, JSON]
            if target.name in self._stems:
                step = {"define": self._stems[target.name], "name": target.name}
                step |= {"shape": target.shape, "batched": target.batched}
            else:
                step = {"gradient": target.gradient.by.name}
            self._steps.append(step | equation_data(equation))
        self._noted = len(self.equations)
