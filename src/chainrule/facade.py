"""The public ``Network``: the trainable one, with the doors to the parts that are built on it.

Those parts are imported on first use, so that ``import chainrule`` stays quick.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .network import BaseNetwork

if TYPE_CHECKING:
    from .explain import Trace


class Network(BaseNetwork):
    __doc__ = BaseNetwork.__doc__

    def trace(self, x: ArrayLike, y: ArrayLike, **options: Any) -> Trace:
        """Every value and gradient of ``x`` as one training batch, in float64, ready to explain."""
        from .explain import Trace

        return Trace(self, x, y, **options)

    def to_onnx(
        self, path: str | os.PathLike[str], classes: Sequence[object] | None = None
    ) -> None:
        """Write the network as it predicts. ``classes`` are labels, to go in the metadata."""
        from .onnx import export

        export(self, path, classes)


def from_onnx(path: str | os.PathLike[str], **options: Any) -> Network:
    """A network from an ONNX file. It takes images channels-last, like any other."""
    from .onnx import read

    return read(path, Network, **options)
