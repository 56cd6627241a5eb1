"""Equations to SIMD machine code for these shapes and this processor. It knows no layer.

``rewrites`` make the forward equations cheaper, ``planning`` decides every loop and buffer,
``emit`` writes LLVM, and ``jit`` makes machine code of it.
"""

from .program import Program, Source
from .rewrites import apply_rewrites

__all__ = ["Program", "Source", "apply_rewrites"]
