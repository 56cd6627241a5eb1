"""An ONNX graph as layers.

``model`` goes through the ``file``'s nodes in order. What does not depend on the input is worked
out at once (``constants``). Everything else is a ``flow``: the layers so far, and a ``view`` of how
the file's axes lie on theirs, so that a transposition or a reshape mostly costs no layer at all.
``assembly`` then joins what the exporter took apart.
"""

from .model import read, read_classes, read_metadata

__all__ = ["read", "read_classes", "read_metadata"]
