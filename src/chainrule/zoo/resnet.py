"""ResNet-18: He, Zhang, Ren and Sun, "Deep Residual Learning for Image Recognition", 2015."""

from __future__ import annotations

from ..nn.layers import GlobalAvgPool, MaxPool2D, ReLU
from .pieces import Piece, residual
from .published import Published


def resnet18(given: Published) -> list[Piece]:
    pieces = [given.conv("conv1", stride=2, padding=3), given.batch_norm("bn1"), Piece(ReLU())]
    pieces.append(Piece(MaxPool2D(3, stride=2, padding=1)))
    for stage in (1, 2, 3, 4):
        pieces += _block(given, f"layer{stage}.0", stride=min(stage, 2))
        pieces += _block(given, f"layer{stage}.1", stride=1)
    return [*pieces, Piece(GlobalAvgPool()), given.dense("fc")]


def _block(given: Published, name: str, stride: int) -> list[Piece]:
    main = [
        given.conv(f"{name}.conv1", stride=stride, padding=1),
        given.batch_norm(f"{name}.bn1"),
        Piece(ReLU()),
        given.conv(f"{name}.conv2", padding=1),
        given.batch_norm(f"{name}.bn2"),
    ]
    shortcut = []
    if stride > 1:
        shortcut.append(given.conv(f"{name}.downsample.0", stride=stride))
        shortcut.append(given.batch_norm(f"{name}.downsample.1"))
    return [residual(main, shortcut), Piece(ReLU())]
