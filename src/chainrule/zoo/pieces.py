"""Layers together with their values, from which a network is made at any size with one copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from ..network import Network
from ..nn.graphs.architecture import Architecture
from ..nn.graphs.parts import stored_by_layer
from ..nn.graphs.wiring import Wiring
from ..nn.layer import Layer
from ..nn.layers import Residual
from ..runtime.weights import Weights


class Piece(NamedTuple):
    """``values`` are the layer's parameters and statistics, in the order that it declares them."""

    layer: Layer
    values: Sequence[ArrayLike] = ()
    reads: tuple[int, ...] = (1,)  # how many layers back each of its inputs was made


def residual(main: Sequence[Piece], shortcut: Sequence[Piece] = ()) -> Piece:
    layer = Residual([piece.layer for piece in main], [piece.layer for piece in shortcut])
    return Piece(layer, [value for piece in (*main, *shortcut) for value in piece.values])


def pieces_of(network: Network) -> list[Piece]:
    """One for each of its layers. The values are not copied."""
    architecture = network.architecture
    parts = zip(network.layers, _names(architecture), architecture.wiring.reads, strict=True)
    return [
        Piece(layer, [network.weights[name] for name in names], tuple(made - at for at in reads))
        for made, (layer, names, reads) in enumerate(parts, 1)
    ]


def architecture_of(pieces: Sequence[Piece], shape: Sequence[int]) -> Architecture:
    reads = (tuple(made - back for back in piece.reads) for made, piece in enumerate(pieces, 1))
    layers, wiring = [piece.layer for piece in pieces], Wiring(1, tuple(reads), (len(pieces),))
    return Architecture(layers, [tuple(shape)], None, "float32", wiring)


def assemble(pieces: Sequence[Piece], shape: Sequence[int], seed: int = 0) -> Network:
    weights = Weights(architecture := architecture_of(pieces, shape), seed)
    for piece, names in zip(pieces, _names(architecture), strict=True):
        weights.update(dict(zip(names, piece.values, strict=True)))
    return Network.of(weights)


def _names(architecture: Architecture) -> list[list[str]]:
    return [[tensor.name for tensor in tensors] for tensors in stored_by_layer(architecture)]
