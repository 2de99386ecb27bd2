"""Compiled loops over matrices with one row per live entry and one column per map."""

from typing import Any

import numpy as np
from numba import njit

compiled = njit(fastmath=True, nogil=True, cache=True, error_model="numpy")

# Sources are taken in blocks that stay in the first-level cache while every target adds them up.
BLOCK = 48


@njit(inline="always")
def _add_rows(out: Any, row: int, first: Any, values: Any, rows: Any, weights: Any, count: Any) -> None:
    """`out[row, first:] += weights[:count] @ values[rows[:count]]`. Both lists have room for 3 more."""
    for spare in range(count, count + 3):
        rows[spare], weights[spare] = rows[0], 0
    width = np.uint64(values.shape[1])
    k = 0
    while count - k > 4:
        r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        r4, r5, r6, r7 = rows[k + 4], rows[k + 5], rows[k + 6], rows[k + 7]
        w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        w4, w5, w6, w7 = weights[k + 4], weights[k + 5], weights[k + 6], weights[k + 7]
        for n in range(width):
            out[row, first + n] += (
                w0 * values[r0, n] + w1 * values[r1, n] + w2 * values[r2, n] + w3 * values[r3, n]
                + w4 * values[r4, n] + w5 * values[r5, n] + w6 * values[r6, n] + w7 * values[r7, n]
            )  # fmt: skip
        k += 8
    if k < count:
        r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for n in range(width):
            out[row, first + n] += (
                w0 * values[r0, n] + w1 * values[r1, n] + w2 * values[r2, n] + w3 * values[r3, n]
            )


@compiled
def gather(
    start: int,
    stop: int,
    out: Any,
    live: Any,
    first: Any,
    values: Any,
    starts: Any,
    sources: Any,
    scales: Any,
) -> None:
    """Add a sparse matrix's product with `values` to `out`, whose rows are the entries `live`."""
    rows, weights = np.empty(BLOCK + 3, np.uint32), np.empty(BLOCK + 3, np.float32)
    for row in range(start, stop):
        end = starts[live[row] + 1]
        for block in range(starts[live[row]], end, BLOCK):
            count = min(BLOCK, end - block)
            for k in range(count):
                rows[k], weights[k] = sources[block + k], scales[block + k]
            _add_rows(out, row, first, values, rows, weights, count)


@compiled
def spread(
    start: int,
    stop: int,
    out: Any,
    out_starts: Any,
    out_channels: Any,
    taps: Any,
    weight: Any,
    first: Any,
    values: Any,
    starts: Any,
    sources: Any,
    scales: Any,
    channels: Any,
) -> None:
    """A transposed convolution between live entries that also skips zero weights.

    `taps[position, tap]` is the position that reads this one through that tap, or -1. `weight` is
    `[tap, input channel, output channel in its group]`. The `starts` are by position and group.
    """
    rows, weights = np.empty(BLOCK + 4, np.uint32), np.empty(BLOCK + 4, np.float32)
    groups = (len(out_starts) - 1) // len(taps)
    for position in range(start, stop):
        for tap in range(taps.shape[1]):
            reader = taps[position, tap]
            if reader < 0:
                continue
            for group in range(groups):
                begin, end = starts[reader * groups + group], starts[reader * groups + group + 1]
                blocks = (end - begin + BLOCK - 1) // BLOCK
                target = position * groups + group
                for block in range(blocks):
                    low = np.uint64(begin + (end - begin) * block // blocks)
                    high = np.uint64(begin + (end - begin) * (block + 1) // blocks)
                    for row in range(np.uint64(out_starts[target]), np.uint64(out_starts[target + 1])):
                        channel, count = out_channels[row], np.uint64(0)
                        for k in range(low, high):
                            w = weight[tap, channel, channels[k]]
                            rows[count], weights[count] = sources[k], w * scales[k]
                            count += np.uint64(w != 0)
                        _add_rows(out, row, first, values, rows, weights, np.int64(count))
