"""RNN, LSTM and GRU. In the file, the steps come before the batch."""

from __future__ import annotations

import numpy as np

from ....nn import layers as nn
from ...gates import GATES
from ...layers import Constant, Slice, Transpose, inverse
from ..flow import BatchPlace, Flow, ImportedLayer, Link
from ..node import Node, Operator, Value
from ..view import View

_KINDS = {kind.__name__: kind for kind in GATES}
_ACTIVATIONS = {
    "RNN": [b"Tanh"],
    "GRU": [b"Sigmoid", b"Tanh"],
    "LSTM": [b"Sigmoid", b"Tanh", b"Tanh"],
}
_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


def _recurrent(node: Node) -> list[Flow]:
    """The state at every step, and the last state."""
    x, kind = node.rows(), _KINDS[node.operator]
    if x.rank != 3 or x.shape[1] != 1 or (x.batch.axis != 1 and node.context.batch != 1):
        raise ValueError("its input does not have the shape (steps, batch, features)")
    backwards = _BACKWARDS[node.attribute("direction", "forward", among=_BACKWARDS)]
    _check_usual(node, len(backwards))
    (steps, _, features), ways, order = x.shape, len(backwards), list(inverse(GATES[kind]))
    units = node.floats(2, ways, None, None).shape[-1]
    node.attribute("hidden_size", units, among=[units])
    rows = len(order) * units
    W, U = node.floats(1, ways, rows, features), node.floats(2, ways, rows, units)
    biases = node.floats(3, ways, 2 * rows) if node.given(3) else np.zeros((ways, 2 * rows))

    sequence, states, lasts = x.arranged((0, 1, 2), (steps, features)), [], []
    for way, is_backwards in enumerate(backwards):
        weights = tuple(
            a.reshape(len(order), -1)[order].reshape(*kind.gates, units, *a.shape[1:])
            for a in (W[way], U[way], *np.split(biases[way], 2))
        )
        step = ImportedLayer(kind(units, sequence=True), weights, source=node.source(1))
        H = (_reversed(sequence) if is_backwards else sequence).then(step)
        states.append(_reversed(H) if is_backwards else H)
        lasts.append(H.then(ImportedLayer(Slice((steps - 1, range(units))))))
    return [
        Flow(_side_by_side(states), View.plain((steps, ways, 1, units)), BatchPlace(2)),
        Flow(_side_by_side(lasts), View.plain((ways, 1, units)), BatchPlace(1)),
    ]


def _check_usual(node: Node, ways: int) -> None:
    usual = _ACTIVATIONS[node.operator] * ways
    node.attribute("activations", usual, among=[usual])
    node.attribute("layout", 0, among=[0])
    node.attribute("input_forget", 0, among=[0])
    if node.operator == "GRU":
        node.attribute("linear_before_reset", 0, among=[1])
    if node.given(4) or node.given(7):
        raise ValueError("sequence_lens and peepholes are not supported")
    if not all(_is_zero(state) for state in node.inputs[5:7] if state is not None):
        raise ValueError("a first state other than 0 is not supported")


def _is_zero(state: Value) -> bool:
    if not isinstance(state, Flow):
        return not state.any()
    link = state.link
    for _ in range(8):  # exporters cut each layer's zeros from one tensor
        if link.step and isinstance(link.step.layer, Slice | Transpose | nn.Reshape | nn.Flatten):
            link = link.inputs[0]
    if not link.step or not isinstance(link.step.layer, Constant):
        return False
    return not any(values.any() for values in (*link.step.parameters, *link.step.statistics))


def _reversed(sequence: Link) -> Link:
    steps, width = map(range, sequence.shape)
    return sequence.then(ImportedLayer(Slice((steps[::-1], width))))


def _side_by_side(links: list[Link]) -> Link:
    return links[0].then(ImportedLayer(nn.Concat()), *links[1:]) if links[1:] else links[0]


OPERATORS: dict[str, Operator] = dict.fromkeys(_KINDS, _recurrent)
