"""The block of 64-bit words through which Python tells the native loop what to do."""

from __future__ import annotations

from enum import IntEnum, auto


class Word(IntEnum):
    SHARED = 0  # addresses of the memory regions; each thread's local one follows the last's
    LOCAL = auto()
    SETTINGS = auto()  # a row for each step
    RECORDS = auto()  # float64, a row for each epoch that the call touches
    PREPARE = auto()  # 1 if the stored values have changed since the last call
    STEPS = auto()
    SAMPLES = auto()  # in an epoch
    BATCH = auto()
    EPOCH = auto()  # where to begin
    START = auto()
    FIRST_SLOT = auto()  # the part of each batch that falls to this process
    SLOTS = auto()
    SEED = auto()
    ROWS = auto()  # the rows to use, as int64; 0 for all, in order
    ROWS_STRIDE = auto()  # bytes from one epoch's rows to the next's; 0 if they are the same
    ORDER = auto()  # room for a shuffled copy of them; 0 for no shuffling
    ORDERED_EPOCH = auto()  # the epoch whose order is there already
    FLIP = auto()
    SHIFT = auto()
    DIVERGED = auto()  # set to the first step whose loss is not finite, counting from 1
    NOT_FINITE = auto()  # set if a sample holds a NaN or an infinity
    ABANDON = auto()  # set by Python if a thread will never arrive
    YIELD = auto()  # functions: give up the core; sum over processes
    EXCHANGE = auto()
    TICKS = auto()  # for a profile: an int64 for each task, and one for waiting
    # The barrier's counter has a cache line to itself.
    ARRIVALS = 32
    STORES = 48  # an address each
    RESULTS = 52  # an address for each batched result
    SOURCES = 60  # for each: its address, then its strides in bytes, the samples' first


SOURCE_WORDS = 5
