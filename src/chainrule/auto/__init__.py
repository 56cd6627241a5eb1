"""From a user's files to a model: the splits, the defaults, the scores and the report."""

from .model import Model, load
from .training import train

__all__ = ["Model", "load", "train"]
