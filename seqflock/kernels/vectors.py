"""Arithmetic on float32 rows. Each row's result depends on that row alone, which BLAS does not promise."""

import numpy as np

from seqflock.kernels import kernel
from seqflock.kernels.simd import FLOAT32_LANES as LANES
from seqflock.kernels.simd import constant, load, multiply_add, total

COPY = 1e-5  # Unit vectors this close are the same sequence.


@kernel
def projected(rows: np.ndarray, axes: np.ndarray, to_unit_length: bool) -> np.ndarray:
    """`rows @ axes.T`. A row of the result that is zero stays so."""
    width = rows.shape[1]
    whole = width - width % LANES
    out = np.empty((len(rows), len(axes)), np.float32)
    for row in range(len(rows)):
        squares = 1e-30
        for axis in range(len(axes)):
            sums = constant(rows, 0)
            for at in range(0, whole, LANES):
                sums = multiply_add(load(rows, row * width + at), load(axes, axis * width + at), sums)
            product = float(total(sums))
            for at in range(whole, width):
                product += rows[row, at] * axes[axis, at]
            out[row, axis] = product
            squares += product * product
        if to_unit_length:
            for axis in range(len(axes)):
                out[row, axis] /= np.sqrt(squares)
    return out


@kernel
def euclidean(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The distance from each row to each of the others."""
    width = rows.shape[1]
    whole = width - width % LANES
    out = np.empty((len(rows), len(others)), np.float32)
    for row in range(len(rows)):
        for other in range(len(others)):
            sums = constant(rows, 0)
            for at in range(0, whole, LANES):
                gap = load(rows, row * width + at) - load(others, other * width + at)
                sums = multiply_add(gap, gap, sums)
            squares = total(sums)
            for at in range(whole, width):
                squares += (rows[row, at] - others[other, at]) ** 2
            out[row, other] = np.sqrt(squares)
    return out


@kernel
def neighbour_means(distances: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """For each row of distances to some points, the mean of the values of the `count` nearest.

    Weights fall off at the distance of the last of them. A copy of the row's own point is passed over, so that a
    member of the sample is treated like a later sequence.
    """
    out = np.zeros((len(distances), values.shape[1]), np.float32)
    nearest, gaps = np.zeros(count, np.int64), np.empty(count)
    for row in range(len(distances)):
        gaps[:] = np.inf
        for point in range(distances.shape[1]):
            gap = distances[row, point]
            if COPY < gap < gaps[count - 1]:
                rank = count - 1
                while rank and gaps[rank - 1] > gap:
                    gaps[rank], nearest[rank] = gaps[rank - 1], nearest[rank - 1]
                    rank -= 1
                gaps[rank], nearest[rank] = gap, point
        found = count
        while found and gaps[found - 1] == np.inf:
            found -= 1
        weights = 0.0
        for rank in range(found):
            weight = np.exp(-((gaps[rank] / gaps[found - 1]) ** 2))
            weights += weight
            for at in range(values.shape[1]):
                out[row, at] += (values[nearest[rank], at] - out[row, at]) * (weight / weights)
    return out
