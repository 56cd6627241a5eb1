"""A trained network's first layers under a new head, for fine-tuning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from ..nn.checks import whole
from ..nn.layer import Layer
from ..nn.losses import Loss
from .graph import Graph
from .network import BaseNetwork

N = TypeVar("N", bound=BaseNetwork)


def with_head(
    base: N, head: Sequence[Layer], keep: int | None, loss: str | Loss | None
) -> tuple[N, tuple[str, ...]]:
    """The new network, and the names of the parameters that it has from ``base``."""
    if not isinstance(head, Sequence) or not head:
        raise ValueError("the head must be a list of layers, such as [Dense(3), Softmax()]")
    count = len(base.layers)
    if keep is None:
        placed = base.architecture.forward.placed
        keep = max((p.path[0] - 1 for p in placed if p.parameters), default=count)
    if whole("keep", keep, -count) > count:
        raise ValueError(f"keep is {keep}, but the network has {count} layers")
    body = base.layers[:keep]
    net = type(base)([*body, *head], base.input_shape, loss, seed=base.seed, dtype=base.dtype)
    kept = Graph(body, base.input_shape, None, None, training=False)
    for tensor in kept.stored:
        net.store[tensor.name][...] = base.store[tensor.name]
    net.store.changed()
    return net, tuple(tensor.name for tensor in kept.parameters)
