"""The public ``Network``: the trainable one, with the doors to the parts that are built on it.

Those parts are imported on first use, so that ``import chainrule`` stays quick.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .network import BaseNetwork
from .network.transfer import with_head
from .nn.layer import Layer
from .nn.losses import Loss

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
        """Write the network as it predicts, in float32. ``classes`` go in the metadata."""
        from .onnx import export

        export(self, path, classes)

    def with_head(
        self, head: Sequence[Layer], *, keep: int | None = None, loss: str | Loss | None = None
    ) -> tuple[Network, tuple[str, ...]]:
        """A copy with new last layers, and the names of the parameters that it has kept.

        ``layers[:keep]`` stay, with their weights: by default, all before the last layer that has
        parameters. Give the names to ``fit`` as ``frozen`` to train the head alone.
        """
        return with_head(self, head, keep, loss)


def from_onnx(
    path: str | os.PathLike[str],
    *,
    loss: str | Loss | None = None,
    input_shape: int | Sequence[int] | None = None,
    channels_first: bool | None = None,
) -> Network:
    """A network from an ONNX file. It takes images channels-last, like any other.

    Args:
        loss: as for ``Network``. A cross-entropy adds the softmax or sigmoid that the file lacks.
        input_shape: of one sample, channels last, where the file leaves its sizes free.
        channels_first: whether the file's own input is; by default, its operators tell.
    """
    from .onnx import read

    return read(path, Network, loss=loss, input_shape=input_shape, channels_first=channels_first)
