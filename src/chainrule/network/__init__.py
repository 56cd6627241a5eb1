"""The ``Network`` that users build, train and run, and MPI's ``world`` to train it on."""

from ..training.distributed import world
from .network import Network, from_onnx

__all__ = ["Network", "from_onnx", "world"]
