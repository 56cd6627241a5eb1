"""An ONNX file with the encoding inside: cells or pixels go in, and labels or units come out."""

from .file import export_raw

__all__ = ["export_raw"]
