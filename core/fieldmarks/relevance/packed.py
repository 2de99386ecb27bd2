"""Many maps of one image, kept at their live entries only.

All maps of an image share its ReLU zeros, and the z⁺ rule drops half of the contributions. On a CPU, skipping
both leaves about a tenth of a convolution's multiplications.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from fieldmarks.relevance import kernels
from fieldmarks.relevance.buffers import matrix, whole_lanes
from fieldmarks.relevance.tiles import LANES
from fieldmarks.relevance.transfers import (
    Scale,
    Scatter,
    Spread,
    SumChannels,
    Transfer,
    View,
    entries,
    entry_numbers,
    from_entries,
)

_weights_by_tap = WeakIdKeyDictionary()


@dataclass(frozen=True)
class _Term:
    """The maps from `first` on, as `lift @ values`. Cheap steps change only the sparse `lift`."""

    lift: csr_array
    values: np.ndarray
    width: int
    first: int = 0

    def sources(self, step: int = 1) -> kernels.Sources:
        starts, rows = self.lift.indptr[::step].astype(np.int64), self.lift.indices.astype(np.int64)
        width, longest = whole_lanes(self.width), int(np.diff(starts).max())
        return kernels.Sources(self.first, width, self.values, starts, rows, self.lift.data, longest)

    def entry_of_each_source(self) -> np.ndarray:
        return np.repeat(np.arange(self.lift.shape[0], dtype=np.uint32), np.diff(self.lift.indptr))


@dataclass(frozen=True)
class Packed:
    """`count` maps of one `shape`, as a sum of terms."""

    terms: tuple[_Term, ...]
    shape: tuple[int, ...]
    count: int

    @classmethod
    def of(cls, maps: Tensor) -> "Packed":
        flat = entries(maps)
        live = flat.any(0).numpy()
        values = _zeros(int(live.sum()), len(maps))
        values[:, : len(maps)] = flat.numpy()[:, live].T
        return cls((_Term(_rows_at(live), values, len(maps)),), tuple(maps.shape[1:]), len(maps))

    @classmethod
    def of_channels(cls, relevance: Tensor, channels: list[int], first: int) -> "Packed":
        """Maps `first` and up, each holding one channel of a `[1, C, H, W]` relevance."""
        picked = entries(relevance).view(-1, relevance.shape[1])[:, channels].numpy()
        positions, maps = np.nonzero(picked)
        places = (positions * relevance.shape[1] + np.array(channels)[maps], maps)
        lift = csr_array((picked[positions, maps], places), shape=(relevance.numel(), len(channels)))
        values = _zeros(len(channels), first % LANES + len(channels))
        np.fill_diagonal(values[:, first % LANES :], 1)
        return cls(
            (_Term(lift, values, first % LANES + len(channels), first - first % LANES),),
            tuple(relevance.shape[1:]),
            first + len(channels),
        )

    def __add__(self, other: "Packed") -> "Packed":
        return Packed(self.terms + other.terms, self.shape, max(self.count, other.count))

    def summed(self) -> "Packed":
        """The same maps as one term."""
        live = np.logical_or.reduce([np.diff(term.lift.indptr) > 0 for term in self.terms])
        numbers = np.flatnonzero(live)
        values = matrix(len(numbers), self.count)
        _in_threads(kernels.gather, len(numbers), [(values, numbers, term.sources()) for term in self.terms])
        return replace(self, terms=(_Term(_rows_at(live), values, self.count),))

    def dense(self) -> Tensor:
        (term,) = self.summed().terms
        flat = torch.zeros(self.count, prod(self.shape))
        flat[:, torch.from_numpy(np.diff(term.lift.indptr) > 0)] = torch.from_numpy(term.values)[
            :, : self.count
        ].T
        return from_entries(flat, self.shape)

    def through(self, transfer: Transfer) -> "Packed | Tensor":
        size = prod(self.shape)
        match transfer:
            case Scale(factor):
                scale = entries(factor.expand(1, *self.shape))[0].numpy()
                return replace(self, terms=tuple(_scaled(term, scale) for term in self.terms))
            case Spread():
                return self._spread(transfer)
            case Scatter(index, shape):
                return self._moved(np.arange(size), index[0].numpy(), shape)
            case View(take):
                sources = take(entry_numbers(self.shape))
                return self._moved(entries(sources)[0].numpy(), np.arange(sources.numel()), sources.shape[1:])
            case SumChannels():
                shape = (1, *self.shape[1:])
                return Packed(
                    tuple(_merged_rows(term, self.shape[0]) for term in self.terms), shape, self.count
                )
        return transfer(self.dense())

    def _moved(self, sources: np.ndarray, targets: np.ndarray, shape: tuple[int, ...]) -> "Packed":
        move = csr_array(
            (np.ones(len(sources), np.float32), (targets, sources)), (prod(shape), prod(self.shape))
        )
        return Packed(
            tuple(replace(term, lift=move @ term.lift) for term in self.terms), tuple(shape), self.count
        )

    def _spread(self, conv: Spread) -> "Packed":
        channels, *size = conv.factor.shape[1:]
        taps = _taps(
            tuple(size), self.shape[1:], conv.weight.shape[2:], conv.stride, conv.padding, conv.dilation
        )
        factor = entries(conv.factor).view(-1, channels).numpy()
        live = (factor != 0) & (taps.max(1, keepdims=True) >= 0)
        inputs = factor[live]
        lift = _rows_at(live.ravel(), np.abs(inputs))
        values = matrix(lift.nnz, self.count)
        starts = lift.indptr[:: channels // conv.groups].astype(np.int64)
        own_channels = np.broadcast_to(np.arange(channels, dtype=np.uint32), live.shape)[live]
        weights = kernels.Filter(_by_tap(conv), taps, starts, own_channels, np.sign(inputs))
        per_group, calls = self.shape[0] // conv.groups, []
        for term in self.terms:
            entry = term.entry_of_each_source()
            signs = (
                np.ones(len(entry), np.float32)
                if conv.signs is None
                else entries(conv.signs)[0].numpy()[entry]
            )
            calls.append((values, weights, term.sources(per_group), entry % np.uint32(per_group), signs))
        _in_threads(kernels.spread, len(taps), calls)
        return Packed((_Term(lift, values, self.count),), (channels, *size), self.count)


def _zeros(rows: int, maps: int) -> np.ndarray:
    values = matrix(rows, maps)
    values.fill(0)
    return values


def _rows_at(live: np.ndarray, scales: np.ndarray | None = None) -> csr_array:
    """The lift that puts row k at the k-th live entry."""
    starts = _starts(live)
    count = starts[-1]
    scales = np.ones(count, np.float32) if scales is None else scales
    return csr_array((scales, np.arange(count, dtype=np.int32), starts), shape=(len(live), count))


def _starts(counts: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=starts[1:])
    return starts


def _scaled(term: _Term, scale: np.ndarray) -> _Term:
    lift = term.lift.copy()
    lift.data *= np.repeat(scale, np.diff(lift.indptr))
    lift.eliminate_zeros()
    return replace(term, lift=lift)


def _merged_rows(term: _Term, run: int) -> _Term:
    lift = term.lift
    starts = np.ascontiguousarray(lift.indptr[::run])
    return replace(
        term, lift=csr_array((lift.data, lift.indices, starts), shape=(len(starts) - 1, lift.shape[1]))
    )


def _by_tap(conv: Spread) -> np.ndarray:
    if conv.weight not in _weights_by_tap:
        grouped = conv.weight.flatten(2).unflatten(0, (conv.groups, -1))
        _weights_by_tap[conv.weight] = grouped.permute(0, 2, 3, 1).flatten(0, 1).contiguous().numpy().copy()
    return _weights_by_tap[conv.weight]


@cache
def _taps(*geometry: tuple[int, ...]) -> np.ndarray:
    """`[input position, tap]` → the output position that reads it there, or -1."""
    readers = []
    for size, out_size, kernel, stride, padding, dilation in zip(*geometry, strict=True):
        reader, rest = np.divmod(np.arange(size)[:, None] + padding - dilation * np.arange(kernel), stride)
        readers.append(np.where((rest == 0) & (reader >= 0) & (reader < out_size), reader, -1))
    rows, columns = readers[0][:, None, :, None], readers[1][None, :, None, :]
    taps = np.where((rows >= 0) & (columns >= 0), rows * geometry[1][1] + columns, -1)
    return taps.reshape(prod(geometry[0]), -1)


def _in_threads(kernel: Callable[..., None], length: int, calls: list[tuple[Any, ...]]) -> None:
    """The first call sets the rows and the others add to them.

    Each thread writes rows of its own, so the result doesn't depend on how many there are.
    """

    def work(span: tuple[int, int]) -> None:
        for number, arguments in enumerate(calls):
            kernel(*span, number == 0, *arguments)

    threads = torch.get_num_threads()
    bounds = np.linspace(0, length, min(length, 12 * threads) + 1).astype(int).tolist()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, pairwise(bounds)))
