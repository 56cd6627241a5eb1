"""How ONNX's recurrent operators lay out the weights of ours."""

from __future__ import annotations

from ..equations import Shape
from ..nn.layers import GRU, LSTM, RNN
from ..nn.layers.sequences.recurrent import Recurrent

# For each of the operator's gates, its place among the layer's. The operator has the layer's name.
GATES: dict[type[Recurrent], Shape] = {RNN: (0,), LSTM: (0, 3, 1, 2), GRU: (1, 0, 2)}
