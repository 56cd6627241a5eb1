"""ConvNeXt-Tiny: Liu, Mao, Wu, Feichtenhofer, Darrell and Xie, "A ConvNet for the 2020s", 2022."""

from __future__ import annotations

from ..nn.layers import GELU, GlobalAvgPool
from .pieces import Piece, residual
from .published import Published

BLOCKS = (3, 3, 9, 3)  # in each stage
EPSILON = 1e-6


def convnext_tiny(given: Published) -> list[Piece]:
    pieces = [given.conv("stem.0", stride=4), given.layer_norm("stem.1", EPSILON)]
    for stage, blocks in enumerate(BLOCKS):
        name = f"stages.{stage}"
        if stage:
            pieces.append(given.layer_norm(f"{name}.downsample.0", EPSILON))
            pieces.append(given.conv(f"{name}.downsample.1", stride=2))
        pieces += [_block(given, f"{name}.blocks.{block}") for block in range(blocks)]
    pieces += [Piece(GlobalAvgPool()), given.layer_norm("head.norm", EPSILON)]
    return [*pieces, given.dense("head.fc")]


def _block(given: Published, name: str) -> Piece:
    channels = len(given.tensors[f"{name}.gamma"])
    return residual(
        [
            given.conv(f"{name}.conv_dw", padding=3, groups=channels),
            given.layer_norm(f"{name}.norm", EPSILON),
            given.conv(f"{name}.mlp.fc1"),
            Piece(GELU()),
            given.conv(f"{name}.mlp.fc2", scale=f"{name}.gamma"),
        ]
    )
