"""The kernels that judge sequences and stretches, against the same sums in numpy."""

import numpy as np
import pytest

from seqflock.clustering.processes.novelty import Usual
from seqflock.clustering.processes.watch import Moments
from seqflock.kernels.residuals import trimmed_centres
from seqflock.kernels.stretches import moves, strangeness

NOISE = 2.0
BOUNDS = np.array([0, 3, 4, 9])


def lower_median(values):
    return np.sort(values, axis=0)[(len(values) - 1) // 2]


def judged(residuals, labels, lengths, k):
    """The typical residuals, the scores and the misfits."""
    length = lower_median(lengths)
    residuals = residuals * np.minimum(lengths / length, 1)[:, None]
    typical = np.tile(lower_median(residuals), (k, 1))
    for cluster in range(k):
        if len(labels) > 4 and (labels == cluster).sum() >= 3:
            typical[cluster] = np.maximum(typical[cluster], lower_median(residuals[labels == cluster]))
    typical += NOISE / length
    ratios = residuals / typical[labels]
    logs = np.log((ratios + 0.25).sum(axis=1))
    deviation = max(1.48 * lower_median(np.abs(logs - lower_median(logs))), 0.2 + 0.4 / len(labels) ** 0.5)
    scores = (logs - lower_median(logs)) / deviation
    return typical, scores, (scores > 4) & (ratios.max(axis=1) > 10)


@pytest.mark.parametrize("count", [1, 2, 4, 5, 8, 61, 400])
def test_what_is_usual_rests_on_medians(count):
    rng = np.random.default_rng(count)
    residuals = rng.lognormal(sigma=2, size=(count, 3)).round(1)  # With ties.
    labels, lengths = rng.integers(3, size=count), rng.integers(1, 9, count) * 100
    usual = Usual.fitted(residuals, labels, lengths, 4, NOISE)
    found = usual.typical, *usual.judge(residuals, labels, lengths)
    for ours, expected in zip(found, judged(residuals, labels, lengths, 4), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-12)


def one_round(points, shares, weights, lengths, labels, k):
    """The centres, each point's share in its own, and what `judged` gives with each point left out of its centre."""

    def by_view(point, centre):
        return np.add.reduceat((point - centre) ** 2, BOUNDS[:-1])

    centres = np.array([np.average(points[labels == own], 0, weights[labels == own]) for own in range(k)])
    squares = np.array([[by_view(point, centre) @ shares for centre in centres] for point in points])
    nearest, residuals = squares.argmin(axis=1), []
    crowded = [own for own in range(k) if (labels == own).sum() > 1]
    for at, (point, own) in enumerate(zip(points, nearest, strict=True)):
        others = (labels == own) & (np.arange(len(points)) != at)
        if others.any():
            residuals.append(by_view(point, np.average(points[others], 0, weights[others])))
        else:
            residuals.append(by_view(point, centres[min(crowded, key=squares[at].__getitem__, default=own)]))
    pulls = np.array([weight / weights[labels == own].sum() for weight, own in zip(weights, labels, strict=True)])
    return centres, pulls, *judged(np.array(residuals), nearest, lengths, k)


@pytest.mark.parametrize(("sizes", "outliers"), [((1, 1), 0), ((3, 1), 0), ((2, 2), 0), ((9, 1, 6), 0), ((30, 20), 2)])
def test_centres_leave_misfits_out_and_no_member_is_held_against_itself(sizes, outliers):
    rng, k = np.random.default_rng(sum(sizes)), len(sizes)
    labels = np.repeat(np.arange(k), sizes)
    points = 50 * rng.normal(size=(k, BOUNDS[-1]))[labels] + rng.normal(size=(len(labels), BOUNDS[-1]))
    points[:outliers] += 15
    lengths, shares = rng.integers(500, 1000, len(labels)), np.array([1, 0.2, 0.6])
    weights = lengths / 1000

    _, pulls, _, _, misfits = one_round(points, shares, weights, lengths, labels, k)
    trimmed = np.where(misfits & (pulls < 0.5), -1, labels)
    assert (trimmed[:outliers] < 0).all()
    expected_centres, _, _, *expected = one_round(points, shares, weights, lengths, trimmed, k)

    centres, _, _, *found = trimmed_centres(points, BOUNDS, shares, weights, lengths, labels, k, NOISE)
    np.testing.assert_allclose(centres, expected_centres)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def moments_of(history):
    """With each cluster's means and widened deviations."""
    moments = Moments.none(len(history), history[0].shape[1])
    for cluster, rows in enumerate(history):
        moments.add(np.append(np.full(len(rows), cluster), -1), np.vstack([rows, rows[:1] + 99]))
    deviations = [rows.std(axis=0, ddof=1) * (1 + 6 / len(rows)) for rows in history]
    return moments, np.array([rows.mean(axis=0) for rows in history]), np.array(deviations)


@pytest.mark.parametrize("seed", range(4))
def test_a_stretch_is_as_strange_as_in_its_strangest_view(seed):
    rng, counts = np.random.default_rng(seed), np.array([[3], [40]])
    moments, means, deviations = moments_of([rng.random((count, 4)) + 1 for count in counts[:, 0]])
    distances, nearest = rng.lognormal(sigma=1.5, size=(30, 4)), rng.integers(2, size=30)
    deviations = np.maximum(deviations, 0.15 * means + 0.5 * (0.1 + 3 / counts))
    strangest, lessons = strangeness(distances**2, nearest, tuple(moments), 0.5)
    np.testing.assert_allclose(strangest, ((distances - means[nearest]) / deviations[nearest]).max(axis=1))
    np.testing.assert_allclose(lessons, np.minimum(distances, (means + 6 * deviations)[nearest]))


@pytest.mark.parametrize("seed", range(4))
def test_a_stretch_has_moved_if_the_nearest_cluster_leads_by_more_than_usual(seed):
    rng = np.random.default_rng(seed)
    moments, means, deviations = moments_of([rng.normal(size=(count, 3)) for count in (20, 40, 5)])
    squares, homes = 20 * rng.random((50, 3)), rng.integers(2, size=50)
    leads = squares[np.arange(50), homes, None] - squares
    squares[:, 2], leads[:, 2] = np.inf, 0  # Not in use.
    nearest = squares.argmin(axis=1)
    moved, lessons = moves(squares, nearest, homes, tuple(moments))
    assert 0 < moved.sum() < 50
    np.testing.assert_array_equal(moved, leads[np.arange(50), nearest] > (means + 2.5 * deviations)[homes, nearest])
    np.testing.assert_allclose(lessons, leads.clip((means - 5 * deviations)[homes], (means + 5 * deviations)[homes]))


def test_old_stretches_fade():
    moments = Moments.none(1, 1)
    for value in (0.0, 1.0):
        moments.add(np.zeros(3000, np.int64), np.full((3000, 1), value))
    assert (moments.counts[0, 0], moments.sums[0, 0]) == pytest.approx((1000, 750))
