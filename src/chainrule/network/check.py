"""The gradient check of a network."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from ..explain.check import GradientCheck, check
from ..runtime.samples import Data
from .network import Network


def check_gradients(
    net: Network,
    x: Data = None,
    y: Data = None,
    *,
    gradients: Mapping[str, ArrayLike] | None = None,
) -> GradientCheck:
    """Hold a network's backward pass to central differences of its loss. It changes nothing.

    The parameters' gradients come from the compiled training code, in float64; those between the
    layers come from the backward equations. Data that is left out is drawn at random.

    ``gradients`` are your own, by name, for this ``x`` and ``y``: they are checked instead.
    """
    if not isinstance(net, Network):
        raise TypeError(f"the check needs a Network, not {type(net).__name__}")
    return check(net.weights, x, y, gradients)
