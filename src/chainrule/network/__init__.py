"""Building a network from layers, training it, running it, and keeping it in a file."""

from .checkpoint import Checkpoint
from .config import Augment
from .distributed import world
from .files import ModelFileError
from .history import History
from .network import Network, from_onnx
from .network import Network as BaseNetwork
from .stopping import EarlyStopping
from .trainer import Diverged

__all__ = [
    "Augment",
    "BaseNetwork",
    "Checkpoint",
    "Diverged",
    "EarlyStopping",
    "History",
    "ModelFileError",
    "Network",
    "from_onnx",
    "world",
]
