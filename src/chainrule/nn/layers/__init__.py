"""The built-in layers. Each states its forward pass as equations, and holds no loop."""

from .activations import GELU, Activation, LeakyReLU, ReLU, Rescale, Sigmoid, SiLU, Softmax, Tanh
from .convolution import Conv1D, Conv2D
from .dense import Dense
from .dropout import Dropout
from .normalization import BatchNorm, LayerNorm
from .pooling import AvgPool1D, AvgPool2D, GlobalAvgPool, MaxPool1D, MaxPool2D
from .residual import Residual
from .shapes import Flatten, Reshape, Upsample2D

__all__ = [
    "GELU", "Activation", "AvgPool1D", "AvgPool2D", "BatchNorm", "Conv1D", "Conv2D", "Dense",
    "Dropout", "Flatten", "GlobalAvgPool", "LayerNorm", "LeakyReLU", "MaxPool1D", "MaxPool2D",
    "ReLU", "Rescale", "Reshape", "Residual", "SiLU", "Sigmoid", "Softmax", "Tanh", "Upsample2D",
]  # fmt: skip
