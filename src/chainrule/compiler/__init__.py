"""Equations to SIMD machine code for these shapes and this processor. It knows no layer.

``rewrites`` make the forward equations cheaper, ``planning`` decides every loop and buffer,
``emit`` writes LLVM, ``jit`` makes machine code of it, and a ``Workspace`` runs that on threads.
"""

from .executable import Executable, compile_program
from .program import Program
from .resources import MAX_THREADS, allowed_cores, cores_limited
from .rewrites import economise
from .sources import Source, is_strided, readable
from .store import Array, Store
from .workspace import Outcome, Workspace

__all__ = [
    "MAX_THREADS", "Array", "Executable", "Outcome", "Program", "Source", "Store", "Workspace",
    "allowed_cores", "compile_program", "cores_limited", "economise", "is_strided",
    "readable",
]  # fmt: skip
