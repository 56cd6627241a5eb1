"""Building a network from layers, training it, running it, and keeping it in a file."""

from .history import History
from .network import BaseNetwork
from .recipe import Augment, EarlyStopping
from .trainer import Diverged

__all__ = ["Augment", "BaseNetwork", "Diverged", "EarlyStopping", "History"]
