"""Compiled loops over matrices with one row per live entry and one column per map."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from fieldmarks.relevance.tiles import TILE, add_tile


def compiled(function: Any) -> Any:
    kernel = njit(function, fastmath=True, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder is writable, so each process compiles it
        kernel.enable_caching()
    return kernel


# One tile of this many sources stays in the first-level cache while every target adds them up.
BLOCK = 64
ALL = np.uint64(2**BLOCK - 1)


class Sources(NamedTuple):
    """A sparse matrix times `values`, which are the maps from `first` to `first + width`."""

    first: int
    width: int
    values: np.ndarray
    starts: np.ndarray  # of the sparse matrix's rows, or of runs of them
    rows: np.ndarray
    scales: np.ndarray
    longest: int  # the most entries between two starts


class Filter(NamedTuple):
    """A convolution between live entries. A contribution counts if weight × both signs is above 0."""

    weight: np.ndarray  # [input channel, tap, output channel in its group]
    taps: np.ndarray  # [position, tap]: the position that reads this one through that tap, or -1
    starts: np.ndarray  # of the live inputs, by position and group
    channels: np.ndarray  # of each live input
    signs: np.ndarray  # of each live input


@compiled
def gather(start: int, stop: int, clear: bool, out: Any, live: Any, sources: Sources) -> None:
    """Add the sources to `out`, whose rows are the entries `live`."""
    first, width, values, starts, rows, scales, _ = sources
    offsets, weights = np.empty(BLOCK, np.int64), np.empty(BLOCK, np.float32)
    for row in range(start, stop):
        if clear:
            out[row] = 0
        end = starts[live[row] + 1]
        for block in range(starts[live[row]], end, BLOCK):
            count = min(BLOCK, end - block)
            for k in range(count):
                offsets[k], weights[k] = rows[block + k] * values.shape[1], scales[block + k]
            for column in range(0, width, TILE):
                at = row * out.shape[1] + first + column
                add_tile(
                    out,
                    at,
                    values,
                    column,
                    offsets,
                    weights,
                    0,
                    ALL >> np.uint64(BLOCK - count),
                    min(TILE, width - column),
                )


@compiled
def spread(
    start: int, stop: int, clear: bool, out: Any, conv: Filter, sources: Sources, channels: Any, signs: Any
) -> None:
    """Add the transposed convolution of the sources to `out`. `channels` and `signs` are the sources'."""
    first, width, values, starts, rows, scales, _ = sources
    groups, per_group = (len(conv.starts) - 1) // len(conv.taps), conv.weight.shape[2]
    weight = conv.weight.reshape(len(conv.weight), -1)
    reading = np.empty(conv.taps.shape[1] * sources.longest, np.uint32)
    columns = np.empty(len(reading), np.uint32)
    targets = len(weight) // groups
    weights, chosen = np.empty((targets, BLOCK), np.float32), np.empty(targets, np.uint64)
    offsets, own_scales, own_signs = (
        np.empty(BLOCK, np.int64),
        np.empty(BLOCK, np.float32),
        np.empty(BLOCK, np.float32),
    )
    for position in range(start, stop):
        if clear:
            out[conv.starts[position * groups] : conv.starts[(position + 1) * groups]] = 0
        for group in range(groups):
            top, bottom = conv.starts[position * groups + group], conv.starts[position * groups + group + 1]
            count = 0
            for tap in range(conv.taps.shape[1]):
                reader = conv.taps[position, tap]
                if reader >= 0 and bottom > top:
                    for k in range(starts[reader * groups + group], starts[reader * groups + group + 1]):
                        reading[count], columns[count] = k, tap * per_group + channels[k]
                        count += 1
            blocks = (count + BLOCK - 1) // BLOCK
            for block in range(blocks):
                low, high = count * block // blocks, count * (block + 1) // blocks
                own_columns = columns[low:high]
                for n in range(high - low):
                    source = reading[low + n]
                    offsets[n] = rows[source] * values.shape[1]
                    own_scales[n], own_signs[n] = scales[source], signs[source]
                for target in range(bottom - top):
                    channel, sign, bits = conv.channels[top + target], conv.signs[top + target], np.uint64(0)
                    for n in range(high - low):
                        w = weight[channel, own_columns[n]] * own_signs[n] * sign
                        weights[target, n] = w * own_scales[n]
                        bits |= np.uint64(w > 0) << np.uint64(n)
                    chosen[target] = bits
                for column in range(0, width, TILE):
                    for target in range(bottom - top):
                        at, tile = (top + target) * out.shape[1] + first + column, min(TILE, width - column)
                        add_tile(
                            out, at, values, column, offsets, weights, target * BLOCK, chosen[target], tile
                        )
