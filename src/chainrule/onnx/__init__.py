"""ONNX both ways: ``writing`` turns layers into operators, and ``reading`` does the reverse."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ImportError(
        'ONNX files need the onnx package: run pip install ".[onnx]" in chainrule\'s folder'
    )

from .reading import read, read_classes, read_metadata
from .writing import export

__all__ = ["export", "read", "read_classes", "read_metadata"]
