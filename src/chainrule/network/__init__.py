"""Building a network from layers, training it, running it, and keeping it in a file."""

from .checkpoint import Checkpoint
from .files import ModelFileError
from .history import History
from .network import BaseNetwork
from .ranks import world
from .recipe import Augment, EarlyStopping
from .trainer import Diverged

__all__ = [
    "Augment",
    "BaseNetwork",
    "Checkpoint",
    "Diverged",
    "EarlyStopping",
    "History",
    "ModelFileError",
    "world",
]
