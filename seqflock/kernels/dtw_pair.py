"""Exact DTW of one pair, vectorised along anti-diagonals, whose cells do not depend on each other."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from seqflock.kernels.dtw_cell import band_reach, cell, many_channel_cost, one_channel_cost, specialised
from seqflock.kernels.simd import VECTOR_BYTES, constant, load, multiply_add, store


def pair_distance(x: np.ndarray, y: np.ndarray, band: float | None, squared: bool) -> float:
    """DTW of two (time, channel) arrays of one dtype. NaN if either holds a value that is not finite."""
    return _walker(x.dtype, x.shape[1] == 1, squared)(x, y, 1.0 if band is None else band)


@cache
def _walker(dtype: np.dtype, one_channel: bool, squared: bool) -> Callable[..., Any]:
    width = VECTOR_BYTES // dtype.itemsize

    def walk(x: np.ndarray, y: np.ndarray, band: float) -> float:
        n, m, channels = len(x), len(y), x.shape[1]
        # Channel by channel, with y reversed, so that a diagonal reads both at consecutive positions.
        rows, columns = np.zeros((channels, n + width), x.dtype), np.zeros((channels, m + width), x.dtype)
        finite = True
        for channel in range(channels):
            for i in range(n):
                rows[channel, i] = x[i, channel]
                finite &= np.isfinite(x[i, channel])
            for j in range(m):
                columns[channel, m - 1 - j] = y[j, channel]
                finite &= np.isfinite(y[j, channel])
        if not finite:
            return np.nan

        # Three diagonals take turns in one array; row i of each lies at i + 1.
        size = n + width + 2
        diagonals = np.full(3 * size, np.inf, x.dtype)
        older, previous, current = 0, size, 2 * size
        diagonals[older] = 0
        reach, per_row = band_reach(n, m, band), 2 * (n + m)
        first, last = 0, -1
        for total in range(n + m - 1):  # total = i + j
            balance = (2 * total + 1) * n - m
            first += first * per_row < balance - reach or total - first >= m
            last += (last + 1) * per_row <= balance + reach and last + 1 < n
            for i in range(first, last + 1, width):
                j = m - 1 - total + i
                if one_channel:
                    cost = one_channel_cost(load(rows, i) - load(columns, j), squared)
                else:
                    cost = constant(x, 0)
                    for channel in range(channels):
                        gap = load(rows, channel * (n + width) + i) - load(columns, channel * (m + width) + j)
                        cost = multiply_add(gap, gap, cost)
                    cost = many_channel_cost(cost, squared)
                up, left = load(diagonals, previous + i), load(diagonals, previous + i + 1)
                store(diagonals, current + i + 1, cell(cost, load(diagonals, older + i), up, left))
            diagonals[current + first] = diagonals[current + last + 2] = np.inf
            older, previous, current = previous, current, older
        return diagonals[previous + n]

    return specialised(walk, dtype, one_channel, squared)
