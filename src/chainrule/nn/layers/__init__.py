"""The built-in layers. Each states its forward pass as equations, and holds no loop."""

from .activations import GELU, Activation, LeakyReLU, ReLU, Rescale, Sigmoid, SiLU, Softmax, Tanh
from .convolution import Conv1D, Conv2D
from .dense import Dense
from .dropout import Dropout
from .ensemble import Ensemble
from .merging import Add, Concat, Multiply, Subtract
from .normalization import BatchNorm, LayerNorm
from .pooling import AvgPool1D, AvgPool2D, GlobalAvgPool, MaxPool1D, MaxPool2D
from .residual import Residual
from .sequences.attention import Attention, PositionEmbedding, TransformerBlock
from .sequences.embedding import Embedding
from .sequences.masking import Masking
from .sequences.recurrent import GRU, LSTM, RNN
from .shapes import Flatten, Reshape, Upsample2D
from .shared import Shared
from .tabular import GatedDense, TableEmbedding
from .transposed import ConvTranspose2D

__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "RNN",
    "Activation",
    "Add",
    "Attention",
    "AvgPool1D",
    "AvgPool2D",
    "BatchNorm",
    "Concat",
    "Conv1D",
    "Conv2D",
    "ConvTranspose2D",
    "Dense",
    "Dropout",
    "Embedding",
    "Ensemble",
    "Flatten",
    "GatedDense",
    "GlobalAvgPool",
    "LayerNorm",
    "LeakyReLU",
    "Masking",
    "MaxPool1D",
    "MaxPool2D",
    "Multiply",
    "PositionEmbedding",
    "ReLU",
    "Rescale",
    "Reshape",
    "Residual",
    "Shared",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Subtract",
    "TableEmbedding",
    "Tanh",
    "TransformerBlock",
    "Upsample2D",
]  # fmt: skip
