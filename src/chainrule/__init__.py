"""Train neural networks fast on a CPU, and see the chain rule behind every gradient."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .equations import (
    Expr,
    Tensor,
    cos,
    equal,
    erf,
    exp,
    largest,
    log,
    maximum,
    mean,
    minimum,
    position,
    position_of_largest,
    relu,
    sigmoid,
    sin,
    softplus,
    sqrt,
    tanh,
    total,
    where,
)
from .equations.display.ascii_spelling import spell_out_on
from .io import ModelFileError
from .network import Network, from_onnx
from .nn.graphs.symbols import Input, Symbol, concat
from .nn.layer import Layer, Scope, ShapeError
from .nn.layers import (
    GELU,
    GRU,
    LSTM,
    RNN,
    Activation,
    Add,
    Attention,
    AvgPool1D,
    AvgPool2D,
    BatchNorm,
    Concat,
    Conv1D,
    Conv2D,
    ConvTranspose2D,
    Dense,
    Dropout,
    Embedding,
    Ensemble,
    Flatten,
    GatedDense,
    GlobalAvgPool,
    LayerNorm,
    LeakyReLU,
    Masking,
    MaxPool1D,
    MaxPool2D,
    Multiply,
    PositionEmbedding,
    ReLU,
    Rescale,
    Reshape,
    Residual,
    Shared,
    Sigmoid,
    SiLU,
    Softmax,
    Subtract,
    TableEmbedding,
    Tanh,
    TransformerBlock,
    Upsample2D,
)
from .nn.losses import Huber, Loss, PointwiseLoss
from .nn.optimizers import SGD, Adam, AdamW, Optimizer, RMSprop
from .nn.schedules import Cosine, OneCycle, Schedule, StepDecay, WarmUp
from .training.checkpoint import Checkpoint
from .training.config import Augment
from .training.history import History
from .training.stopping import EarlyStopping
from .training.trainer import Diverged

if TYPE_CHECKING:
    from .auto import Model, load, train
    from .explain import Trace
    from .network.check import check_gradients
    from .zoo import pretrained

__version__ = "0.1.0"

spell_out_on(sys.stdout)

# Imported on first use, so that ``import chainrule`` stays quick.
_LAZY = {
    "Trace": "explain",
    "check_gradients": "network.check",
    "Model": "auto",
    "load": "auto",
    "train": "auto",
    "pretrained": "zoo",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'chainrule' has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)


__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "RNN",
    "SGD",
    "Activation",
    "Adam",
    "AdamW",
    "Add",
    "Attention",
    "Augment",
    "AvgPool1D",
    "AvgPool2D",
    "BatchNorm",
    "Checkpoint",
    "Concat",
    "Conv1D",
    "Conv2D",
    "ConvTranspose2D",
    "Cosine",
    "Dense",
    "Diverged",
    "Dropout",
    "EarlyStopping",
    "Embedding",
    "Ensemble",
    "Expr",
    "Flatten",
    "GatedDense",
    "GlobalAvgPool",
    "History",
    "Huber",
    "Input",
    "Layer",
    "LayerNorm",
    "LeakyReLU",
    "Loss",
    "Masking",
    "MaxPool1D",
    "MaxPool2D",
    "Model",
    "ModelFileError",
    "Multiply",
    "Network",
    "OneCycle",
    "Optimizer",
    "PointwiseLoss",
    "PositionEmbedding",
    "RMSprop",
    "ReLU",
    "Rescale",
    "Reshape",
    "Residual",
    "Schedule",
    "Scope",
    "ShapeError",
    "Shared",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "StepDecay",
    "Subtract",
    "Symbol",
    "TableEmbedding",
    "Tanh",
    "Tensor",
    "Trace",
    "TransformerBlock",
    "Upsample2D",
    "WarmUp",
    "check_gradients",
    "concat",
    "cos",
    "equal",
    "erf",
    "exp",
    "from_onnx",
    "largest",
    "load",
    "log",
    "maximum",
    "mean",
    "minimum",
    "position",
    "position_of_largest",
    "pretrained",
    "relu",
    "sigmoid",
    "sin",
    "softplus",
    "sqrt",
    "tanh",
    "total",
    "train",
    "where",
]
