"""Layers written on one line: ``conv 8 3 same, relu, maxpool 2, flatten, dense 10, softmax``."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from ..data.wording import suggestion
from ..equations.limits import MAX_NESTING
from ..nn import layers as nn
from ..nn.layer import Layer

_KINDS: dict[str, Callable[..., Layer]] = {
    "dense": nn.Dense, "conv": nn.Conv2D, "conv2d": nn.Conv2D, "conv1d": nn.Conv1D,
    "maxpool": nn.MaxPool2D, "maxpool2d": nn.MaxPool2D, "maxpool1d": nn.MaxPool1D,
    "avgpool": nn.AvgPool2D, "avgpool2d": nn.AvgPool2D, "avgpool1d": nn.AvgPool1D,
    "globalavgpool": nn.GlobalAvgPool, "flatten": nn.Flatten, "reshape": nn.Reshape,
    "upsample": nn.Upsample2D, "rescale": nn.Rescale, "relu": nn.ReLU, "leakyrelu": nn.LeakyReLU,
    "gelu": nn.GELU, "silu": nn.SiLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "softmax": nn.Softmax,
    "dropout": nn.Dropout, "batchnorm": nn.BatchNorm, "layernorm": nn.LayerNorm,
    "convtranspose": nn.ConvTranspose2D, "convtranspose2d": nn.ConvTranspose2D,
    "embedding": nn.Embedding, "positionembedding": nn.PositionEmbedding, "masking": nn.Masking,
    "rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU, "attention": nn.Attention,
    "transformer": nn.TransformerBlock, "transformerblock": nn.TransformerBlock,
}  # fmt: skip


def parse_layers(spec: str) -> list[Layer]:
    """After a layer's name come its arguments, as in Python: ``conv 16 3x5 stride=2 same``.

    ``residual(LAYERS)`` and ``residual(LAYERS | SHORTCUT)`` make a block.
    """
    layers, end = _sequence(iter(re.split(r"([,()|])", spec.lower())), 0)
    if end:
        raise ValueError(f"the layers have a stray {end!r}")
    if not layers:
        raise ValueError("no layers were given")
    return layers


def _sequence(pieces: Iterator[str], depth: int) -> tuple[list[Layer], str]:
    """Layers up to the first mark that is no comma, and that mark."""
    if depth > MAX_NESTING:
        raise ValueError(f"residual blocks are nested more than {MAX_NESTING} deep")
    layers: list[Layer] = []
    for text in pieces:
        mark = next(pieces, "")
        if mark == "(" and text.strip() == "residual":
            body, mark = _sequence(pieces, depth + 1)
            shortcut, mark = _sequence(pieces, depth + 1) if mark == "|" else ([], mark)
            if mark != ")":
                raise ValueError("the layers have a 'residual(' with no ')'")
            layers.append(nn.Residual(body, shortcut or None))
            continue
        if text.strip():
            layers.append(_layer(*text.split()))
        if mark != ",":
            return layers, mark
    return layers, ""


def _layer(name: str, *words: str) -> Layer:
    if name not in _KINDS:
        raise ValueError(f"there is no layer {name!r}; {suggestion(name, _KINDS)}")
    spelt = [f"padding={word}" if word in ("same", "valid") else word for word in words]
    pairs = [word.rpartition("=") for word in spelt]
    try:
        named = {key: _value(text) for key, _, text in pairs if key}
        return _KINDS[name](*(_value(text) for key, _, text in pairs if not key), **named)
    except (TypeError, ValueError) as error:
        cause = str(error).rpartition("__init__() ")[2]
        raise ValueError(f"cannot make the layer {' '.join([name, *words])!r}: {cause}") from None


def _value(text: str) -> Any:
    if re.fullmatch(r"-?\d+([x×]-?\d+)*", text):
        sizes = tuple(map(int, re.split("[x×]", text)))
        return sizes if len(sizes) > 1 else sizes[0]
    words = {"true": True, "false": False, "same": "same", "valid": "valid"}
    return words[text] if text in words else float(text)
