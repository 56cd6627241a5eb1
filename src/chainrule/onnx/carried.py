"""An ensemble's own description, carried in its file's metadata.

Its operators do not say where a member begins or ends, so they cannot be read back as layers.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Mapping

import numpy as np

from ..io.description import architecture_from, architecture_text
from ..nn.layers import Ensemble, TableEmbedding
from ..nn.losses import Loss
from ..runtime.parameters import Parameters
from ..runtime.weights import Weights

LAYERS, WEIGHTS = "chainrule.layers", "chainrule.weights"


def to_carry(weights: Weights) -> dict[str, str]:
    """Nothing, for a network that its operators describe."""
    net = weights.architecture
    if not any(isinstance(p.layer, Ensemble | TableEmbedding) for p in net.forward.placed):
        return {}
    values = np.concatenate([array.ravel() for array in weights.arrays.values()]).astype("<f4")
    text = architecture_text(net.replace(dtype="float32"))
    return {LAYERS: text, WEIGHTS: b64encode(values.tobytes()).decode()}


def carried(metadata: Mapping[str, str], loss: Loss | None) -> Weights:
    net = architecture_from(metadata[LAYERS], saved := dict[str, np.ndarray]())
    values = np.frombuffer(b64decode(metadata.get(WEIGHTS, "")), "<f4")
    ends = np.cumsum([0, *(tensor.size for tensor in net.forward.stored)])
    if ends[-1] != len(values):
        raise ValueError("the weights in its metadata do not fit the layers there")
    weights = Weights(net.replace(loss=loss) if loss else net)
    parts = zip(weights.tensors, np.split(values, ends[1:-1]), strict=True)
    saved |= {tensor.name: part.reshape(tensor.shape) for tensor, part in parts}
    Parameters(weights, weights.tensors).update(saved)
    return weights
