"""What a run trains: a network, the samples that it takes, and the hyperparameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...equations import Shape
from ...network import Network
from ...nn.layer import Layer
from ...zoo.pieces import Piece, assemble, pieces_of
from ..options import TrainOptions
from ..splits.preparing import Splits
from .hyperparameters import Hyperparameters, choose_hyperparameters
from .networks import build


@dataclass(frozen=True)
class Start:
    """With a frozen ``body``, the network is only a head, and the samples are their features."""

    network: Network
    splits: Splits
    hyper: Hyperparameters
    body: Sequence[Piece] = ()

    @staticmethod
    def of(layers: str | Sequence[Layer] | None, splits: Splits, options: TrainOptions) -> Start:
        """From random weights."""
        network, spec = build(layers, splits, options.seed)
        return Start(network, splits, choose_hyperparameters(options, splits, network, spec))

    def whole(self, shape: Shape) -> Network:
        """The body and the head, as it is now, for samples of this shape."""
        return assemble([*self.body, *pieces_of(self.network)], shape, self.network.seed)
