"""Turn a kernel into a loop nest, trying each order in which its operands could be laid out."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import inf

from ....equations import Tensor
from ...target import Target
from ..fusion import Kernel
from ..layout import Layout
from ..tasks import Nest
from .loops import Footprints, arrange_loops, split_among_threads
from .lowering import find_guards, lower
from .tiling import best_tiling, possible_lanes

TRANSPOSE_CYCLES = 4  # to transpose one vector; three times that from beyond the cache
WORTH_SHARING = 3_000  # cycles


@dataclass(frozen=True)
class NestPlanner:
    layout: Layout
    stored: Collection[Tensor]  # the tensors that must reach memory
    invariant: Collection[Tensor]
    target: Target
    itemsize: int

    def plan(self, kernel: Kernel, private: bool) -> tuple[Nest, dict[Tensor, int]]:
        """The fastest nest, and the ``last_axis`` of each transposed copy that it reads."""
        layout, target, strategy = self.layout, self.target, self.layout.strategy
        block, width = strategy.block(private), target.vector_bytes // self.itemsize
        guards = find_guards(kernel)
        writes = tuple(
            layout.buffer(s.target) for s in kernel.statements if s.target in self.stored
        )
        looks_up = bool(kernel.anchor.lookups)
        by_sample = kernel.anchor.per_sample and strategy.lanes > 1 and not looks_up
        options: list[dict[Tensor, int]] = [{}]
        if kernel.is_looped and not by_sample and not looks_up:
            tensors = dict.fromkeys(read.tensor for read in kernel.anchor.reads)
            options += [
                {tensor: axis} for tensor in tensors for axis in layout.transposed_copies(tensor)
            ]

        to_beat, steps = inf, kernel.step.size if kernel.step else 1
        for option in options:
            lowered = lower(kernel, layout, block, option, guards)
            lanes = [strategy.lane] if by_sample else possible_lanes(lowered)
            if block in lanes and block.size > strategy.group:
                lanes.remove(block)  # this loop stops early in a short batch
            extra = sum(self._transpose_cycles(tensor, private) for tensor in option) / steps
            found = best_tiling(
                lowered, lanes, writes, guards, width, target.registers, to_beat - extra
            )
            if found:
                flat, tiling, copies, to_beat = lowered, found, option, found.cycles + extra

        footprints = Footprints(flat, writes, self.itemsize)
        space, loops, blocks = arrange_loops(footprints, tiling, target.l1_bytes, target.l2_bytes)
        split = None
        if not private and strategy.threads > 1 and tiling.cycles > WORTH_SHARING:
            split = split_among_threads(footprints, space, tiling.tile, strategy.thread)
        nest = Nest(
            ", ".join(dict.fromkeys(s.target.name.split(" (")[0] for s in kernel.statements)),
            tuple(dict.fromkeys(read.tensor for read in flat.inputs())),
            writes,
            replace(flat, space=space, loops=loops),
            tiling.lane,
            tiling.tile,
            blocks,
            guards,
            bool(loops) and footprints.after_sums() > target.l1_bytes,
            split,
            tiling.cycles * steps,
            kernel.step,
        )
        return nest, copies

    def _transpose_cycles(self, tensor: Tensor, private: bool) -> float:
        if tensor in self.invariant:
            return 0
        strategy = self.layout.strategy
        size = self.itemsize * tensor.size
        if tensor.batched:
            size *= strategy.lanes * strategy.block(private).size
        price = TRANSPOSE_CYCLES * (3 if size > self.target.l2_bytes and not tensor.batched else 1)
        serves = strategy.chunks if private and not tensor.batched else 1
        return 20 + price * size / self.target.vector_bytes / serves
