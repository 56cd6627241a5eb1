"""One member of an ensemble, as a network of its own."""

from __future__ import annotations

from ..nn.layers import Ensemble
from ..runtime.weights import Weights


def first_member(weights: Weights) -> Weights:
    """The weights themselves, if they are not those of an ensemble."""
    whole, *others = weights.architecture.layers
    if others or not isinstance(whole, Ensemble):
        return weights
    architecture = weights.architecture.replace(
        layers=whole.layers, input_shape=weights.architecture.input_shape, wiring=None
    )
    member = Weights(architecture, weights.seed, weights.steps_trained)
    pairs = zip(member.tensors, weights.arrays.values(), strict=True)
    member.update({t.name: array if array.shape == t.shape else array[0] for t, array in pairs})
    return member
