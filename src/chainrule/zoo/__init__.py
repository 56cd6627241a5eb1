"""Pretrained networks: published architectures in built-in layers, and the weights for them."""

from .catalogue import CATALOGUE, SMALLEST, pretrained
from .hub import NotDownloaded

__all__ = ["CATALOGUE", "SMALLEST", "NotDownloaded", "pretrained"]
