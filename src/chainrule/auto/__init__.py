"""A network with its data's encoding: trained on files, predicting labels, reporting on itself."""

from .model import Model, load
from .training import train

__all__ = ["Model", "load", "train"]
