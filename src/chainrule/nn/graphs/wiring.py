"""How a network's layers are connected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...equations import Shape, Tensor
from ...equations.limits import MAX_OUTPUTS
from ..initial import LOOK_AHEAD, gain_before
from ..layer import Layer, Scope


@dataclass(frozen=True)
class Wiring:
    """A network's values are numbered from 0: first its inputs, then each layer's output."""

    inputs: int
    reads: tuple[tuple[int, ...], ...]  # for each layer, the values that it is given
    outputs: tuple[int, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.outputs) <= MAX_OUTPUTS:
            raise ValueError(f"a network has 1 to {MAX_OUTPUTS} outputs, not {len(self.outputs)}")
        for made, values in enumerate([*self.reads, self.outputs], self.inputs):
            if not values or not all(0 <= value < made for value in values):
                raise ValueError("a layer or output must read inputs, or layers that come before")

    @staticmethod
    def chain(layers: int) -> Wiring:
        """That of a list: each layer reads the one before."""
        return Wiring(1, tuple((value,) for value in range(layers)), (layers,))

    @property
    def is_chain(self) -> bool:
        return self == Wiring.chain(len(self.reads))

    def apply(self, layers: Sequence[Layer], scope: Scope) -> list[Tensor]:
        """Write the layers' equations. Returns every value."""
        values = list(scope.inputs)
        reader = {v: n for n, reads in reversed(list(enumerate(self.reads))) for v in reads}
        for number, (layer, reads) in enumerate(zip(layers, self.reads, strict=True)):
            after: list[Layer] = []
            while len(after) < LOOK_AHEAD and self.inputs + number in reader:
                after.append(layers[number := reader[self.inputs + number]])
            x = values[reads[0]] if len(reads) == 1 else tuple(values[value] for value in reads)
            values.append(scope.apply([layer], x, gain_before(after)))
        return values


def input_tensors(shapes: Sequence[Shape]) -> tuple[Tensor, ...]:
    """``X``, or ``X1``, ``X2`` and so on."""
    names = ["X"] if len(shapes) == 1 else [f"X{n + 1}" for n in range(len(shapes))]
    return tuple(Tensor(*pair, batched=True) for pair in zip(names, shapes, strict=True))


def suffixes(outputs: int) -> list[str]:
    """What the names of each output's target, loss and accuracy end in."""
    return [""] if outputs == 1 else [f"_{n + 1}" for n in range(outputs)]
