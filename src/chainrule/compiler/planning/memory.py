"""The memory plan: one offset for each buffer, shared by buffers that are never alive together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ...equations import Tensor
from ..abi import ALIGNMENT, offsets, round_up
from ..program import Program
from .layout import Layout
from .tasks import Stage

SHARED, LOCAL, SETTINGS = "shared", "local", "settings"  # other regions are "store0" and so on


@dataclass(frozen=True)
class Place:
    region: str
    offset: int
    size: int


@dataclass(frozen=True)
class Memory:
    places: dict[Tensor, Place]
    sizes: dict[str, int]  # of each region; each thread has a LOCAL of its own
    thread_stride: int  # SHARED begins with a part of this size for each thread,
    partial_size: int  # which begins with this many elements of its partial sums


@dataclass(frozen=True)
class _Life:
    buffer: Tensor
    size: int
    first: tuple[int, int]  # (stage, task)
    last: tuple[int, int]


def plan_memory(program: Program, stages: Sequence[Stage], layout: Layout) -> Memory:
    strategy = layout.strategy
    places: dict[Tensor, Place] = {}
    sizes = {SHARED: strategy.threads * layout.thread_stride, LOCAL: 0}
    for number, store in enumerate(program.stores):
        starts, sizes[f"store{number}"] = offsets(store)
        for tensor, start in starts.items():
            places[layout.buffer(tensor)] = Place(f"store{number}", start, tensor.size)
    sizes[SETTINGS] = len(program.settings)
    for start, tensor in enumerate(program.settings):
        places[layout.buffer(tensor)] = Place(SETTINGS, start, 1)
    for partial in layout.partials:
        buffer = layout.buffer(partial)
        places[buffer] = Place(SHARED, layout.partial_starts[partial.name], buffer.size)

    uses = defaultdict(list)  # for each buffer: (stage, task)
    for s, stage in enumerate(stages):
        for t, task in enumerate(stage.tasks):
            for buffer in task.reads + task.writes:
                uses[buffer].append((s, t))
    lasting = {layout.buffer(t) for t in program.records + program.results if not t.batched}
    lasting |= set(map(layout.buffer, layout.kept_clear))
    # A margin stays zero only if its space is shared just with buffers of the very same form.
    forms = {
        layout.buffer(t): (t.shape, t.batched, layout.margins[t], t in layout.one_step)
        for t in layout.zeroed
    }

    pools: dict[tuple[str, Hashable], list[_Life]] = defaultdict(list)
    for buffer, times in uses.items():
        if buffer in places:
            continue
        first, last = times[0][0], times[-1][0]
        if first == last and stages[first].private:
            life, region = (
                _Life(buffer, buffer.size * strategy.group, times[0], times[-1]),
                LOCAL,
            )
        else:
            forever = buffer in lasting or (stages[first].prepares and not stages[last].prepares)
            size = buffer.size * (strategy.blocks if buffer.batched else 1)
            first, last = (0, len(stages)) if forever else (first, last)
            life, region = _Life(buffer, size, (first, 0), (last, 0)), SHARED  # whole stages
        pools[region, forms.get(buffer)].append(life)

    for (region, _), lives in pools.items():
        base = sizes[region]
        for life, offset in _first_fit(lives).items():
            places[life.buffer] = Place(region, base + offset, life.size)
            sizes[region] = max(sizes[region], base + offset + _padded(life.size))
    return Memory(places, sizes, layout.thread_stride, layout.partial_size)


def _padded(size: int) -> int:
    return round_up(size) + ALIGNMENT  # a spare line, so that equal buffers do not collide


def _first_fit(lives: Sequence[_Life]) -> dict[_Life, int]:
    """Largest first, each at the lowest offset that is free for all of its life."""
    placed: dict[_Life, int] = {}
    for life in sorted(lives, key=lambda life: -life.size):
        offset = 0
        for start, size in sorted(
            (start, _padded(other.size))
            for other, start in placed.items()
            if other.first <= life.last and life.first <= other.last
        ):
            if start >= offset + _padded(life.size):
                break
            offset = max(offset, start + size)
        placed[life] = offset
    return placed
