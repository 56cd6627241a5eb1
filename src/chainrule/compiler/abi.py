"""What compiled code and its caller agree on: where tensors lie, and the arguments of a call."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from ..equations import Tensor

# In elements. Tensors start on a cache line, and a vector read at the very end stays in bounds.
ALIGNMENT = 16


def round_up(count: int, multiple: int = ALIGNMENT) -> int:
    return -(-count // multiple) * multiple


def offsets(tensors: Sequence[Tensor]) -> tuple[dict[Tensor, int], int]:
    """Where each tensor starts, and where the last one ends."""
    starts, end = {}, 0
    for tensor in tensors:
        starts[tensor], end = end, end + round_up(tensor.size)
    return starts, end


_next = count().__next__


class Word:
    """Where each argument of the native loop lies, in a block of 64-bit words.

    They are plain numbers: looking up an enumeration's members would slow the shortest calls.
    """

    SHARED = _next()  # addresses of the memory regions; each thread's local one follows the last's
    LOCAL = _next()
    SETTINGS = _next()  # a row for each step
    RECORDS = _next()  # float64, a row for each epoch that the call touches
    PREPARE = _next()  # 1 if the stored values have changed since the last call
    STEPS = _next()
    SAMPLES = _next()  # in an epoch
    BATCH = _next()
    EPOCH = _next()  # where to begin
    START = _next()
    FIRST_SLOT = _next()  # the part of each batch that falls to this process
    SLOTS = _next()
    SEED = _next()
    ROWS = _next()  # the rows to use, as int64; 0 for all, in order
    ROWS_STRIDE = _next()  # bytes from one epoch's rows to the next's; 0 if they are the same
    ORDER = _next()  # a buffer for a shuffled copy of them; 0 for no shuffling
    ORDERED_EPOCH = _next()  # the epoch whose shuffled order that buffer already holds
    FLIP = _next()  # augmentation: 1 to mirror images at random
    SHIFT = _next()  # and the largest random shift, in pixels
    DIVERGED = _next()  # set to the first step whose loss is not finite, counting from 1
    NOT_FINITE = _next()  # set if a sample holds a NaN or an infinity
    ABANDON = _next()  # set by Python if a thread will never arrive
    YIELD = _next()  # the function that gives up the core
    EXCHANGE = _next()  # the function that sums buffers over all processes
    TICKS = _next()  # for a profile: an int64 for each task, and one for waiting
    # The barrier's counter has a cache line to itself.
    ARRIVALS = 32
    STORES = 48  # an address each
    RESULTS = 52  # an address for each batched result
    SOURCES = 60  # for each: its address, then its strides in bytes, the samples' first


SOURCE_WORDS = 5
SPARE_TICKS = 16  # after each thread's row of TICKS, so that no two share a cache line
