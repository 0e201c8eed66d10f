"""The two distances, for callers who want them without a model."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from seqflock.kernels.dtw_lanes import Lanes
from seqflock.kernels.dtw_pair import pair_kernel
from seqflock.kernels.exact_words import DEEPEST_LEVEL, exact_distance
from seqflock.sequences import as_collection, as_sequence, check_channels

Cost = Literal["euclidean", "squared"]

_ARRAY, _FLOAT64 = np.ndarray, np.dtype(np.float64)  # Looking these up on numpy takes a tenth of a short call.
_PLAIN_PAIR = {cost: pair_kernel(_FLOAT64, True, cost == "squared") for cost in get_args(Cost)}
_NOT_FINITE = "distances need finite values; fill or drop missing readings first (the models fill them)"


def dtw(x: ArrayLike, y: ArrayLike, band: float | None = None, cost: Cost = "euclidean") -> float:
    """The sum of point costs on the best warping path between two sequences.

    `band` is the largest difference in relative position that may be matched: 0.1 allows a tenth of the
    length either side of the diagonal. `cost="squared"` squares each point's Euclidean distance.

    >>> dtw([1, 2, 3], [1, 1, 2, 5])
    2.0
    """
    band = None if band is None else _checked_band(band)
    width = 1.0 if band is None else band
    # Plain arrays skip the checks, which take longer than a short pair does. The kernel finds their faults.
    if (
        type(x) is type(y) is _ARRAY
        and x.dtype is y.dtype is _FLOAT64
        and x.ndim == y.ndim == 1
        and cost in _PLAIN_PAIR
    ):
        distance = _PLAIN_PAIR[cost](x, y, width)
        if distance >= 0:
            return distance
    first, second = as_sequence(x, keep_float32=True), as_sequence(y, keep_float32=True)
    check_channels(second, first.shape[1])
    if first.dtype != second.dtype:
        first, second = as_sequence(first), as_sequence(second)
    distance = pair_kernel(first.dtype, first.shape[1] == 1, _is_squared(cost))(first, second, width)
    if math.isnan(distance):
        raise ValueError(_NOT_FINITE)
    return distance


def pairwise_dtw(
    X: Any, Y: Any = None, band: float | None = None, cost: Cost = "euclidean", n_jobs: int = 1
) -> np.ndarray:
    """`dtw` between every sequence of X and every one of Y, or of X itself.

    The arithmetic and the result are float32 if all input is, and float64 otherwise. `n_jobs` counts
    threads, and -1 uses every core.

    >>> pairwise_dtw([[1, 2, 3], [1, 2, 4], [9, 8]])
    array([[ 0.,  1., 19.],
           [ 1.,  0., 18.],
           [19., 18.,  0.]])
    """
    squared, band = _is_squared(cost), _checked_band(band)
    if not isinstance(n_jobs, Integral) or not (n_jobs >= 1 or n_jobs == -1):
        raise ValueError(f"n_jobs must be a positive whole number or -1, not {n_jobs!r}")
    rows = as_collection(X, keep_float32=True)
    columns = [] if Y is None else as_collection(Y, keep_float32=True)
    if columns:
        check_channels(columns[0], rows[0].shape[1])
    if len({array.dtype for array in rows + columns}) > 1:
        rows, columns = [as_sequence(x) for x in rows], [as_sequence(y) for y in columns]
    if not np.isfinite(np.concatenate(rows + columns)).all():
        raise ValueError(_NOT_FINITE)
    threads = (os.cpu_count() or 1) if n_jobs == -1 else n_jobs
    if 0 < len(columns) < len(rows):  # The larger side fills the lanes better.
        return dtw_matrix(columns, rows, band, squared, threads).T.copy()
    return dtw_matrix(rows, columns or None, band, squared, threads)


def dtw_matrix(
    rows: Sequence[np.ndarray],
    columns: Sequence[np.ndarray] | None,
    band: float | None,
    squared: bool = False,
    threads: int = 1,
    symbols: bool = False,
) -> np.ndarray:
    """`pairwise_dtw` on checked arrays of one dtype."""
    lanes = Lanes(rows if columns is None else columns, symbols)
    lengths = np.array([len(row) for row in rows])
    first_packs = np.zeros(len(rows), np.int64)
    if columns is None:  # Each sequence meets only those after it in the packs.
        first_packs[lanes.order] = np.arange(1, len(rows) + 1) // lanes.width
    tasks = np.column_stack([np.arange(len(rows)), np.cumsum(lengths) - lengths, lengths, first_packs])
    out = np.zeros((len(rows), len(lanes.order)), lanes.dtype)
    queries = np.concatenate(rows)
    if threads == 1:
        lanes.fill(out, queries, tasks, band, squared)
    else:
        shares = [tasks[start :: 8 * threads].copy() for start in range(8 * threads)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda share: lanes.fill(out, queries, share, band, squared), shares))
    return np.maximum(out, out.T) if columns is None else out


def distributional_distance(
    x: ArrayLike, y: ArrayLike, max_word: int | None = None, max_level: int | None = None
) -> float:
    """How much two sequences differ in the frequencies of their words (Khaleghi et al., Equation 4).

    Words are 1 to `max_word` samples long (default: log2 of the longer length). Level l sorts samples into
    cubes of side 2^-l, in the data's own units. Level `max_level` carries the weight of all deeper ones;
    by default every level counts. The result is between 0 and 2.

    >>> distributional_distance([0, 1, 0, 1], [0, 0, 0, 0])
    1.0
    """
    first, second = as_sequence(x), as_sequence(y)
    check_channels(second, first.shape[1])
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise ValueError(_NOT_FINITE)
    for name, limit in (("max_word", max_word), ("max_level", max_level)):
        if limit is not None and not (isinstance(limit, Integral) and limit >= 1):
            raise ValueError(f"{name} must be a positive whole number, not {limit!r}")
    longest = max(len(first), len(second))
    words = min(int(max_word or max(longest.bit_length() - 1, 1)), longest)
    return exact_distance(first, second, words, min(int(max_level or DEEPEST_LEVEL), DEEPEST_LEVEL))


def _is_squared(cost: str) -> bool:
    if cost not in ("euclidean", "squared"):
        raise ValueError(f"cost must be 'euclidean' or 'squared', not {cost!r}")
    return cost == "squared"


def _checked_band(band: float | None) -> float | None:
    if band is None:
        return None
    if not (isinstance(band, Real) and 0 <= band <= 1):
        raise ValueError(f"band is a fraction of the length, from 0 to 1, not {band!r}")
    return None if band == 1 else float(band)
