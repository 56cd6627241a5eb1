"""How long some work is likely to take. It is only told: no choice depends on it."""

from __future__ import annotations

from ...compiler.peak import peak_flops
from ...compiler.target import target
from ...network import Network
from ...runtime.resources import allowed_cores
from ..run import Run

EFFICIENCY = 0.6  # the share of the processor's peak rate that image networks reach
COMPILING = 0.018  # seconds for each equation. Training's factors on both are measured, too


def expected(
    network: Network, images: int, threads: int | None, run: Run, training: bool = False
) -> str:
    """Such as ``about 40 s``, to compile the network and pass so many images through it."""
    architecture, cores = network.architecture, min(threads or 1 << 30, allowed_cores())
    rate = EFFICIENCY * peak_flops(target(), network.dtype) / 2 * cores * run.ranks
    compiling, running = COMPILING * len(architecture.forward.equations), architecture.work / rate
    seconds = 4 * compiling + 2 * images * running if training else compiling + images * running
    return (
        f"about {5 * (1 + int(seconds / 5))} s" if seconds < 90 else f"about {seconds / 60:.0f} min"
    )
