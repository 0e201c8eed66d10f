"""Exact DTW of one sequence against many, with one of the many in each SIMD lane."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from seqflock.kernels import inlined, kernel
from seqflock.kernels.dtw_cell import band_reach, cell, many_channel_cost, one_channel_cost, specialised
from seqflock.kernels.simd import (
    VECTOR_BYTES,
    Vector,
    absolute,
    broadcast,
    constant,
    floor,
    load,
    multiply_add,
    select_less,
    store,
)

ROWS = 4  # Query rows swept together: enough independent work to hide the latency of one cell.
MOST_UNROLLED = 6  # Up to this many channels, each count gets a kernel of its own.


class Lanes:
    """Sequences of one dtype, sorted by length and laid out in packs of (time, channel, lane).

    With `symbols`, values are whole-number codes, and any two different ones cost 1.
    """

    def __init__(self, sequences: Sequence[np.ndarray], symbols: bool = False) -> None:
        self._symbols = symbols
        joined = np.concatenate(sequences)
        self.dtype = joined.dtype
        self.channels = joined.shape[1]
        self.width = VECTOR_BYTES // joined.itemsize
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        self.order = np.argsort(lengths, kind="stable")
        self._packs = _pack(joined, lengths, self.order, self.width)

    def distances(self, query: np.ndarray, band: float | None, squared: bool = False) -> np.ndarray:
        """DTW from the query to each sequence, in the order in which they were given."""
        out = np.empty((1, len(self.order)), self.dtype)
        self.fill(out, query, np.array([[0, 0, len(query), 0]]), band, squared)
        return out[0]

    def fill(self, out: np.ndarray, queries: np.ndarray, tasks: np.ndarray, band: float | None, squared: bool) -> None:
        """Run tasks of (row of `out`, start in `queries`, length, first pack to visit)."""
        fixed_channels = self.channels if self.channels <= MOST_UNROLLED else 0
        sweep = _sweeper(self.dtype, fixed_channels, squared, band is not None, self._symbols)
        sweep(out, queries, tasks, *self._packs, self.order, band or 0.0)


@inlined
def _aligned_empty(size: int, like: np.ndarray) -> np.ndarray:
    spare = np.empty(size + VECTOR_BYTES // like.itemsize, like.dtype)
    skip = (-np.int64(spare.ctypes.data) % VECTOR_BYTES) // like.itemsize
    return spare[skip : skip + size]


@kernel
def _pack(
    joined: np.ndarray, lengths: np.ndarray, order: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    channels = joined.shape[1]
    ends = np.cumsum(lengths)
    pack_count = -(-len(order) // width)
    lane_lengths = np.empty((pack_count, width), np.int64)
    pack_starts = np.zeros(pack_count + 1, np.int64)
    for pack in range(pack_count):
        for lane in range(width):  # Spare lanes take the longest length, so they widen no band.
            lane_lengths[pack, lane] = lengths[order[min(pack * width + lane, len(order) - 1)]]
        pack_starts[pack + 1] = pack_starts[pack] + lane_lengths[pack, -1] * channels * width
    packed = _aligned_empty(pack_starts[-1], joined)
    packed[:] = 0
    flat = joined.reshape(-1)
    for rank, index in enumerate(order):
        target = pack_starts[rank // width] + rank % width
        source = (ends[index] - lengths[index]) * channels
        for step in range(lengths[index] * channels):
            packed[np.uint64(target + step * width)] = flat[np.uint64(source + step)]
    return packed, pack_starts, lane_lengths


@inlined
def _band_rows(
    centres: np.ndarray, radii: np.ndarray, top: int, n: int, lengths: np.ndarray, reach: np.ndarray, width: int
) -> None:
    """For ROWS query rows from `top`, each lane's columns j as |j - centre| < radius."""
    per_column, half = constant(lengths, 0.5 / n), constant(lengths, 0.5)
    # The half keeps quotients clear of whole numbers, where rounding could tip them.
    margin = constant(lengths, n - 0.5)
    for row in range(ROWS):
        for lane in range(0, width, VECTOR_BYTES // 8):
            middle = constant(lengths, 2 * max(top + row, 0) + 1) * load(lengths, lane)
            slack = load(reach, lane) - margin
            first, last = floor((middle - slack) * per_column), floor((middle + slack) * per_column)
            store(centres, row * width + lane, (first + last) * half)
            store(radii, row * width + lane, (last - first) * half + half)


@inlined
def _in_band(cost: Vector, column: Vector, centres: np.ndarray, radii: np.ndarray, position: int) -> Vector:
    away = absolute(column - load(centres, position))
    return select_less(away, load(radii, position), cost, constant(centres, np.inf))


@inlined
def _at_most_one(cost: Vector, like: np.ndarray) -> Vector:
    """An infinite cost, which marks a padding row, stays."""
    one = constant(like, 1)
    return select_less(cost, constant(like, np.inf), select_less(cost, one, cost, one), cost)


@inlined
def _costs(
    query: np.ndarray, at: int, packed: np.ndarray, to: int, channels: int, width: int, squared: bool
) -> tuple[Vector, Vector, Vector, Vector]:
    """The point costs of ROWS query rows against one column of a pack."""
    if channels == 1:
        y = load(packed, to)
        return (
            one_channel_cost(broadcast(query, at) - y, squared),
            one_channel_cost(broadcast(query, at + 1) - y, squared),
            one_channel_cost(broadcast(query, at + 2) - y, squared),
            one_channel_cost(broadcast(query, at + 3) - y, squared),
        )
    sum0 = sum1 = sum2 = sum3 = constant(query, 0)
    for channel in range(channels):
        y = load(packed, to + channel * width)
        gap0 = broadcast(query, at + channel) - y
        gap1 = broadcast(query, at + channels + channel) - y
        gap2 = broadcast(query, at + 2 * channels + channel) - y
        gap3 = broadcast(query, at + 3 * channels + channel) - y
        sum0, sum1 = multiply_add(gap0, gap0, sum0), multiply_add(gap1, gap1, sum1)
        sum2, sum3 = multiply_add(gap2, gap2, sum2), multiply_add(gap3, gap3, sum3)
    return (
        many_channel_cost(sum0, squared),
        many_channel_cost(sum1, squared),
        many_channel_cost(sum2, squared),
        many_channel_cost(sum3, squared),
    )


@inlined
def _edge(row: int) -> float:
    """The cell left of column 0: every path starts from the one in row -1."""
    return 0.0 if row == -1 else np.inf


@cache
def _sweeper(dtype: np.dtype, fixed_channels: int, squared: bool, banded: bool, symbols: bool) -> Callable[..., Any]:
    width = VECTOR_BYTES // dtype.itemsize

    def sweep(
        out: np.ndarray,
        queries: np.ndarray,
        tasks: np.ndarray,
        packed: np.ndarray,
        pack_starts: np.ndarray,
        lane_lengths: np.ndarray,
        order: np.ndarray,
        band: float,
    ) -> None:
        channels = fixed_channels or max(queries.shape[1], MOST_UNROLLED)
        above = _aligned_empty((lane_lengths[-1, -1] + 1) * width, packed)  # Column j lies at j + 1.
        centres, radii = _aligned_empty(ROWS * width, packed), _aligned_empty(ROWS * width, packed)
        lengths, reach = np.empty(width), np.empty(width)
        for task in range(len(tasks)):
            start, n = tasks[task, 1], tasks[task, 2]
            # Rows of infinity above the query make its length a multiple of ROWS and admit no path.
            spare = -n % ROWS
            query = np.full((spare + n) * channels, np.inf, packed.dtype)
            for step in range(n):
                for channel in range(channels):
                    query[(spare + step) * channels + channel] = queries[start + step, channel]

            for pack in range(tasks[task, 3], len(lane_lengths)):
                longest = lane_lengths[pack, width - 1]
                store(above, 0, constant(packed, _edge(-spare - 1)))
                for j in range(longest):
                    store(above, (j + 1) * width, constant(packed, np.inf))
                if banded:
                    for lane in range(width):
                        lengths[lane] = lane_lengths[pack, lane]
                        reach[lane] = band_reach(n, lane_lengths[pack, lane], band)

                for top in range(-spare, n, ROWS):
                    first, stop = 0, longest
                    if banded:
                        _band_rows(centres, radii, top, n, lengths, reach, width)
                        # The edges are convex in the length, so the shortest and longest lanes bound the rest.
                        bottom, end = (ROWS - 1) * width, width - 1
                        low = min(centres[0] - radii[0], centres[end] - radii[end])
                        high = max(centres[bottom] + radii[bottom], centres[bottom + end] + radii[bottom + end])
                        first, stop = max(int(low + 0.5), 0), min(int(high + 0.5), longest)

                    diagonal = load(above, first * width)
                    store(above, first * width, constant(packed, np.inf))
                    left0, left1 = constant(packed, _edge(top)), constant(packed, _edge(top + 1))
                    left2, left3 = constant(packed, _edge(top + 2)), constant(packed, np.inf)
                    column = constant(packed, first)
                    at, to = (top + spare) * channels, pack_starts[pack]
                    for j in range(first, stop):
                        cost0, cost1, cost2, cost3 = _costs(
                            query, at, packed, to + j * channels * width, channels, width, squared
                        )
                        if symbols:
                            cost0, cost1 = _at_most_one(cost0, packed), _at_most_one(cost1, packed)
                            cost2, cost3 = _at_most_one(cost2, packed), _at_most_one(cost3, packed)
                        if banded:
                            cost0 = _in_band(cost0, column, centres, radii, 0)
                            cost1 = _in_band(cost1, column, centres, radii, width)
                            cost2 = _in_band(cost2, column, centres, radii, 2 * width)
                            cost3 = _in_band(cost3, column, centres, radii, 3 * width)
                            column = column + constant(packed, 1)
                        up = load(above, (j + 1) * width)
                        new0 = cell(cost0, diagonal, up, left0)
                        new1 = cell(cost1, left0, new0, left1)
                        new2 = cell(cost2, left1, new1, left2)
                        left3 = cell(cost3, left2, new2, left3)
                        store(above, (j + 1) * width, left3)
                        diagonal, left0, left1, left2 = up, new0, new1, new2

                for lane in range(min(width, len(order) - pack * width)):
                    distance = above[lane_lengths[pack, lane] * width + lane]
                    out[tasks[task, 0], order[pack * width + lane]] = distance

    return specialised(sweep, dtype, fixed_channels, squared, banded, symbols)
