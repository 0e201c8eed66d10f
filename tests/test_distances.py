import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from seqflock import distributional_distance, dtw, pairwise_dtw
from tests import oracles


def random_sequences(rng, count, channels, longest=24):
    return [rng.normal(size=(rng.integers(1, longest), channels)) for _ in range(count)]


@pytest.mark.parametrize("cost", ["euclidean", "squared"])
@pytest.mark.parametrize("channels", [1, 3, 7])
@pytest.mark.parametrize("band", [None, 0, 0.1, 0.35])
def test_dtw_equals_the_oracle_on_every_path(band, channels, cost):
    sequences = random_sequences(np.random.default_rng(channels), 11, channels)
    expected = np.array([[oracles.dtw(x, y, band, cost) for y in sequences] for x in sequences])
    for dtype, tolerance in [(np.float64, 1e-12), (np.float32, 1e-5)]:
        cast = [x.astype(dtype) for x in sequences]
        matrix = pairwise_dtw(cast, band=band, cost=cost)
        assert matrix.dtype == dtype
        np.testing.assert_allclose(matrix, expected, rtol=tolerance)
        np.testing.assert_array_equal(pairwise_dtw(cast, cast[:3], band, cost), matrix[:, :3])
        np.testing.assert_array_equal(pairwise_dtw(cast[:3], cast, band, cost, n_jobs=2), matrix[:3])
        np.testing.assert_array_equal([[dtw(x, y, band, cost) for y in cast] for x in cast], matrix)


@pytest.mark.parametrize("seed", range(5))
def test_both_kernels_agree_on_the_band_of_long_unequal_sequences(seed):
    rng = np.random.default_rng(seed)
    sequences = [x.astype(np.float32) for x in random_sequences(rng, 20, 1, longest=700)]
    band = rng.choice([0, 0.01, 0.1, 0.5, 0.99])
    single = [[dtw(x, y, band) for y in sequences] for x in sequences]
    np.testing.assert_array_equal(pairwise_dtw(sequences, sequences, band), single)


@pytest.mark.parametrize("channels", [1, 4])
def test_squared_cost_equals_aeon(channels):
    from aeon.distances import dtw_distance

    rng = np.random.default_rng(0)
    x, y, z = (rng.normal(size=(length, channels)) for length in (80, 53, 80))
    assert dtw(x, y, cost="squared") == pytest.approx(dtw_distance(x.T, y.T))
    assert dtw(x, z, band=0.1, cost="squared") == pytest.approx(dtw_distance(x.T, z.T, window=0.1))


def test_a_narrow_band_admits_a_path_between_very_unequal_lengths():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=40), rng.normal(size=410)
    distances = {dtw(x, y, 0.01), dtw(y, x, 0.01), pairwise_dtw([x, y], band=0.01)[0, 1]}
    assert distances == {pairwise_dtw([y], [x], band=0.01)[0, 0]}
    assert distances.pop() == pytest.approx(oracles.dtw(x, y, 0.01))


def test_long_sequences_take_linear_memory():
    x = np.sin(np.arange(20_000) / 50)
    dtw(x[:9], x[:9])
    tracemalloc.start()
    distance = dtw(x, x + 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 8 * 20_000 < distance <= 10 * 20_000
    assert peak < 5e6


def test_kernels_are_right_on_a_cpu_without_wide_vectors():
    test = f"{__file__}::test_dtw_equals_the_oracle_on_every_path[0.1-3-euclidean]"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "1 passed" in result.stdout


@pytest.mark.parametrize("seed", range(12))
def test_distributional_distance_equals_the_oracle(seed):
    rng = np.random.default_rng(seed)
    x, y = random_sequences(rng, 2, 1 + seed % 2, longest=50)
    if seed % 3 == 0:
        x, y = np.round(x), np.round(y)
    for limits in [(None, None), (3, 2), (60, 1)]:
        expected = oracles.distributional_distance(x, y, *limits)
        assert distributional_distance(x, y, *limits) == pytest.approx(expected, abs=1e-10)
    assert distributional_distance(x, x) == 0


@pytest.mark.parametrize("distance", [dtw, distributional_distance, lambda x, y: pairwise_dtw([x], [y])])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([], "not empty"),
        ([1, np.nan], "finite"),
        ([np.inf], "finite"),
        (["1"], "numbers"),
        ([[1, 2], [3]], "equal-length"),
        ([[1, 2]], "2 channels"),
        (np.zeros((2, 2, 2)), "shape"),
    ],
)
def test_bad_values_are_refused(distance, values, message):
    with pytest.raises(ValueError, match=message):
        distance(np.ones(1), np.array(values) if message in ("finite", "not empty") else values)


@pytest.mark.parametrize("option", [{"band": 5}, {"band": "wide"}, {"cost": "manhattan"}, {"n_jobs": 0}])
def test_bad_options_are_refused_by_name(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        pairwise_dtw([[1.0]], **option)
