"""Matrices for the packed engine, in memory that is used again. Fresh pages cost a fifth of its time."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fieldmarks.relevance.tiles import LANES

_pool = threading.local()


def whole_lanes(maps: int) -> int:
    return -(-maps // LANES) * LANES


@contextmanager
def recycling(entries: int) -> Iterator[None]:
    """Inside this block, matrices of up to this many entries take the place of those that were dropped."""
    _pool.free, _pool.entries = [], entries
    try:
        yield
    finally:
        del _pool.free


def matrix(rows: int, maps: int) -> np.ndarray:
    """Uninitialised, with each row on a cache line and at least `maps` wide."""
    width = whole_lanes(maps)
    width += LANES * (width % (8 * LANES) == 0)  # or the rows of a block would fight for the same cache sets
    needed, free = rows * width + LANES, getattr(_pool, "free", None)
    if free is None or not _pool.entries // 64 < needed <= _pool.entries:
        memory = np.empty(needed, np.float32)
    else:
        # Pages that are never touched cost nothing. All views of `memory` keep it alive.
        block = free.pop() if free else np.empty(_pool.entries, np.float32)
        memory = np.frombuffer(block.data, np.float32)
        weakref.finalize(memory, free.append, block)
    offset = -memory.ctypes.data // memory.itemsize % LANES
    return memory[offset : offset + rows * width].reshape(rows, width)
