"""DTW beside dtaidistance's C code and aeon, on one core and the same inputs."""

import numpy as np
from aeon.distances import dtw_distance, dtw_pairwise_distance
from dtaidistance import dtw as dtai
from dtaidistance import dtw_ndim

from benchmarks.common import against, best_time, heading, real_set, row
from seqflock import dtw, pairwise_dtw
from seqflock.kernels.dtw_lanes import Lanes

RNG = np.random.default_rng(0)


def walks(count, length, channels=()):
    return [RNG.normal(size=(length() if callable(length) else length, *channels)).cumsum(axis=0) for _ in range(count)]


def dtai_matrix(X, **options):
    module = dtai if X[0].ndim == 1 else dtw_ndim
    return module.distance_matrix_fast(X, parallel=False, **options) ** 2


def band_cells(n, m, band=0.1):
    i, j = np.ogrid[:n, :m]
    return int((np.abs((2 * i + 1) * m - (2 * j + 1) * n) <= max(2 * n * m * band, n, m)).sum())


def window_cells(n, m, window):
    """dtaidistance widens its window by the difference of the lengths."""
    i = np.arange(n)
    return int((np.minimum(m, i + max(m - n, 0) + window) - np.maximum(0, i - max(n - m, 0) - window + 1)).sum())


def equal_area(pairs):
    """dtaidistance's window nearest in area to a 10% band, and the factor that makes up the difference."""
    ours = sum(band_cells(*pair) for pair in pairs)
    areas = {window: sum(window_cells(*pair, window) for pair in pairs) for window in (1, 2, 4, 8, 16, 24, 32, 48)}
    window = min(areas, key=lambda window: abs(areas[window] - ours))
    return window, ours / areas[window]


def matrices():
    heading("pairwise_dtw, squared cost", "input", "faster peer", "float32", "target", "float64", "target")
    inputs = [
        ("random walks, 200 x 400", walks(200, 400), 40),
        ("GunPoint, 200 x 150", real_set("GunPoint")[0], 40),
        ("small: random walks, 24 x 100", walks(24, 100), 40),
        ("PickupGesture, 100 x 29-361", real_set("PickupGestureWiimoteZ")[0], 30),
        ("random walks, 100 x 200-1,000", walks(100, lambda: RNG.integers(200, 1000)), 30),
        ("random walks, 200 x 100, 2 channels", walks(200, 100, [2]), 15),
        ("BasicMotions, 80 x 100, 6 channels", real_set("BasicMotions")[0], 15),
        ("JapaneseVowels, 640 x 7-29, 12 channels", real_set("JapaneseVowels")[0], 6),
    ]
    for title, X, target in inputs:
        transposed = [np.ascontiguousarray(x.reshape(len(x), -1).T) for x in X]
        peers = {"dtaidistance": lambda X=X: dtai_matrix(X), "aeon": lambda X=transposed: dtw_pairwise_distance(X)}
        times = {name: best_time(peer, 0.5) for name, peer in peers.items()}
        faster, cells = min(times, key=times.get), []
        expected = peers[faster]()
        for dtype, share in ((np.float32, 1), (np.float64, 0.5)):
            cast = [x.astype(dtype) for x in X]
            np.testing.assert_allclose(pairwise_dtw(cast, cost="squared"), expected, rtol=1e-3, atol=1e-5)
            cells += against(times[faster] / best_time(lambda X=cast: pairwise_dtw(X, cost="squared")), target * share)
        row(title, f"{faster}, {1000 * times[faster]:,.0f} ms", *cells)


def others():
    heading("Other DTW calls", "call", "ratio", "target")
    X = real_set("pebble")[0]
    single = [x.astype(np.float32) for x in X]
    window, factor = equal_area([(len(x), len(y)) for x in X[::12] for y in X[5::12]])
    peer = min(
        factor * best_time(lambda: dtai_matrix(X, window=window), 0),
        best_time(lambda: dtw_pairwise_distance([x[None] for x in X], window=0.1), 0),
    )
    ours = best_time(lambda: pairwise_dtw(single, band=0.1, cost="squared"))
    row("`pairwise_dtw`, float32, 10% band, Pebble", *against(peer / ours, 15))

    lanes, query = Lanes([x[:, None] for x in single[::6][:48]]), single[1][:, None]
    peer = min(
        best_time(lambda peer=peer: [peer(X[1], y) for y in X[::6][:48]]) for peer in (dtai.distance_fast, dtw_distance)
    )
    ours = best_time(lambda: lanes.distances(query, None, squared=True))
    row("the job's kernel: one Pebble gesture against 48, unbanded", *against(peer / ours, 15))

    for length, target in ((10, 1), (50, 1), (500, 8), (5000, 8)):
        x, y = walks(2, length)
        np.testing.assert_allclose(dtw(x, y, cost="squared"), dtw_distance(x, y))
        peer = min(best_time(lambda f=f, x=x, y=y: f(x, y), 0.3) for f in (dtai.distance_fast, dtw_distance))
        ours = best_time(lambda x=x, y=y: dtw(x, y, cost="squared"), 0.3)
        row(f"`dtw`, float64, one pair of {length:,}", *against(peer / ours, target))

    large = [x.astype(np.float32) for x in walks(400, 400)]
    one, two = (best_time(lambda jobs=jobs: pairwise_dtw(large, n_jobs=jobs), 3) for jobs in (1, 2))
    row("`n_jobs=2` against `n_jobs=1`, 400 x 400", *against(one / two, 1.7))


def main():
    matrices()
    others()
