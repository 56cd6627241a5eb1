"""The built-in layers. Each states its forward pass as equations, and holds no loop."""

from .activations import GELU, Activation, LeakyReLU, ReLU, Rescale, Sigmoid, SiLU, Softmax, Tanh
from .convolution import Conv1D, Conv2D
from .dense import Dense
from .dropout import Dropout
from .embedding import Embedding
from .masking import Masking
from .normalization import BatchNorm, LayerNorm
from .pooling import AvgPool1D, AvgPool2D, GlobalAvgPool, MaxPool1D, MaxPool2D
from .recurrent import GRU, LSTM, RNN
from .residual import Residual
from .shapes import Flatten, Reshape, Upsample2D

__all__ = [
    "GELU", "GRU", "LSTM", "RNN", "Activation", "AvgPool1D", "AvgPool2D", "BatchNorm", "Conv1D",
    "Conv2D", "Dense", "Dropout", "Embedding", "Flatten", "GlobalAvgPool", "LayerNorm", "LeakyReLU",
    "Masking", "MaxPool1D", "MaxPool2D", "ReLU", "Rescale", "Reshape", "Residual", "SiLU",
    "Sigmoid", "Softmax", "Tanh", "Upsample2D",
]  # fmt: skip
