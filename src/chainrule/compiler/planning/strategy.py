"""How a batch is divided among SIMD lanes and threads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...equations import Var
from ...equations.indices import lookups_in
from ..abi import round_up
from ..target import Target
from .statements import Statement

# Vector instructions in a step that justify a thread; more if weights must pass between cores.
WORK_PER_THREAD, WORK_PER_BYTE_PASSED = 50_000, 2
# The best efficiency of lanes along the features, which need remainders, transposes and lane sums.
FEATURE_LANE_EFFICIENCY = 0.8
MOST_IMBALANCE = 1.35  # uneven shares up to this cost less than passing layers between cores
MIN_RECURRENT_CHUNK, MAX_CHUNK = 16, 128  # samples


@dataclass(frozen=True)
class Strategy:
    """``lanes`` samples make a block, ``group`` blocks a chunk, and ``chunks`` chunks the batch.

    With ``lanes == 1`` the SIMD lanes run along features instead. If ``deep``, each thread takes
    its chunks, one at a time, through as many layers as it can, while they are in its cache.
    Otherwise the threads share out each layer's work on the whole batch.
    """

    lanes: int
    group: int
    chunks: int
    threads: int
    deep: bool

    @property
    def blocks(self) -> int:
        return self.group * self.chunks

    @property
    def lane(self) -> Var:
        return Var("lane", self.lanes)

    @property
    def thread(self) -> Var:
        return Var("thread", self.threads)

    def block(self, private: bool) -> Var:
        """Counts the blocks of one chunk in a thread's private work, otherwise of the batch."""
        return Var("block", self.group if private else self.blocks)


def choose_strategy(
    statements: Sequence[Statement],
    batch: int,
    threads: int | None,
    cores: int,
    target: Target,
    itemsize: int,
) -> Strategy:
    width = target.vector_bytes // itemsize
    batched = [s for s in statements if s.per_sample or s.sums_batch]
    work = max(1, sum(s.points * s.cost for s in batched))  # for one sample
    by_feature = sum(s.points * s.cost / _lane_use(s, width) for s in batched)
    by_sample = work * round_up(batch, width) / batch
    lanes = width if by_sample <= max(work, by_feature) / FEATURE_LANE_EFFICIENCY else 1
    blocks = -(-batch // lanes)
    # Of a table that is looked up in, few rows are read.
    weights = {
        r.tensor for s in batched for r in s.reads if not (r.tensor.batched or lookups_in(r.at))
    }
    weight_bytes = itemsize * sum(tensor.size for tensor in weights)
    if threads is None:
        # Small weights that change at each step could stay in one core's cache; threads lose that.
        changing = any(statement.target in weights for statement in statements)
        passed = weight_bytes * (changing and weight_bytes < target.l2_bytes // 2)
        needed = WORK_PER_THREAD + WORK_PER_BYTE_PASSED * passed
        tables = sum(s.target.size for s in batched if s.scatters and s.sums_batch and s.adds)
        total = work * blocks * lanes + tables  # the optimizer goes through a whole table
        threads = max(1, min(cores, total // width // needed))

    # Fusion will keep about half of the results out of memory.
    block_bytes = itemsize * lanes * sum(s.target.size for s in batched if s.per_sample) // 2
    share = -(-blocks // threads)
    # If deep, every thread reads all the weights. That must be small beside its own data.
    heavy_weights = weight_bytes > target.l2_bytes and weight_bytes > block_bytes * share / 2
    uneven = share * threads > MOST_IMBALANCE * blocks
    if threads > 1 and (uneven or (heavy_weights and share * lanes < 32)):
        return Strategy(lanes, blocks, 1, threads, deep=False)

    # A chunk should stay in the cache, unless it is the weights that take the time to read.
    fitting = max(target.l2_bytes, 2 * weight_bytes) // max(1, block_bytes)
    if any(statement.recurrence for statement in batched):  # a step's weights serve one chunk
        fitting = max(fitting, MIN_RECURRENT_CHUNK // lanes)
    limit = max(1, min(MAX_CHUNK // lanes, fitting))
    group = min(range(1, limit + 1), key=lambda g: round_up(share, g) * (1 + 0.5 / g))
    chunks = min(threads * -(-share // group), -(-blocks // group))
    return Strategy(lanes, group, chunks, threads, deep=chunks > 1)


def _lane_use(statement: Statement, width: int) -> float:
    """The share of lanes at work when they run along a last axis."""
    places = [statement.at, *(read.at for read in statement.reads)]
    sizes = [var.size for at in places if at for var, step in at[-1].terms if step == 1]
    return max((size / round_up(size, width) for size in sizes), default=1 / width)
