"""A network as an ONNX graph. ``built_in`` layers have operators; others go by ``equations``."""

from .model import export

__all__ = ["export"]
