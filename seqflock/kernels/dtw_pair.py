"""Exact DTW of one pair, vectorised along anti-diagonals, whose cells do not depend on each other."""

from collections.abc import Callable
from functools import cache

import numpy as np

from seqflock.kernels.dtw_cell import band_reach, cell, many_channel_cost, one_channel_cost, specialised
from seqflock.kernels.simd import VECTOR_BYTES, constant, load, multiply_add, store


@cache
def pair_kernel(dtype: np.dtype, one_channel: bool, squared: bool) -> Callable[[np.ndarray, np.ndarray, float], float]:
    """DTW of two arrays of shape (time,) or (time, channel), in a band. NaN unless all values are finite."""
    width = VECTOR_BYTES // dtype.itemsize

    def walk(x: np.ndarray, y: np.ndarray, band: float) -> float:
        n, m = len(x), len(y)
        channels = 1 if one_channel else x.size // n
        # One array holds three diagonals that take turns, with row i of each at i + 1. Then come x and y,
        # channel by channel and with y reversed, so that a diagonal reads both at consecutive positions.
        size = n + width + 2
        older, previous, current, rows, columns = 0, size, 2 * size, 3 * size, 3 * size + channels * n
        work = np.full(columns + channels * m + width, np.inf, x.dtype)
        finite = n > 0 and m > 0
        for at, value in enumerate(x.flat):
            work[rows + at % channels * n + at // channels] = value
            finite &= np.isfinite(value)
        for at, value in enumerate(y.flat):
            work[columns + at % channels * m + m - 1 - at // channels] = value
            finite &= np.isfinite(value)
        if not finite:
            return np.nan

        work[older] = 0
        reach, per_row = band_reach(n, m, band), 2 * (n + m)
        first, last = 0, -1
        for total in range(n + m - 1):  # total = i + j
            balance = (2 * total + 1) * n - m
            first += first * per_row < balance - reach or total - first >= m
            last += (last + 1) * per_row <= balance + reach and last + 1 < n
            for i in range(first, last + 1, width):
                j = m - 1 - total + i
                if one_channel:
                    cost = one_channel_cost(load(work, rows + i) - load(work, columns + j), squared)
                else:
                    cost = constant(x, 0)
                    for channel in range(channels):
                        gap = load(work, rows + channel * n + i) - load(work, columns + channel * m + j)
                        cost = multiply_add(gap, gap, cost)
                    cost = many_channel_cost(cost, squared)
                up, left = load(work, previous + i), load(work, previous + i + 1)
                store(work, current + i + 1, cell(cost, load(work, older + i), up, left))
            work[current + first] = work[current + last + 2] = np.inf
            older, previous, current = previous, current, older
        return work[previous + n]

    return specialised(walk, dtype, one_channel, squared)
