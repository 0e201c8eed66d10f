"""What is usual for the residuals of a cluster's members, and the centres that leave the unusual ones out.

A residual is a squared distance to the cluster, in one view.
"""

import numpy as np

from seqflock.kernels import inlined, kernel
from seqflock.kernels.view_search import pooled, view_distances

MISFIT = 4.0  # A sequence fits no cluster if its score is higher,
FAR = 10.0  # and in some view its residual is this many times the typical one.
LEAST_DEVIATION = 0.2  # Of the logarithms. Without it, very even clusters would reject the slightest difference.

Norms = tuple[np.ndarray, float, float, float]  # The first fields of `Usual`.


@kernel
def _median(values: np.ndarray) -> float:
    """The lower median, by Hoare's selection, which reorders the values. numba's own takes seconds to compile."""
    middle, low, high = (len(values) - 1) // 2, 0, len(values) - 1
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high
    return values[middle]


@inlined
def _log_sum(residuals: np.ndarray, typical: np.ndarray, scale: float) -> tuple[float, float]:
    """Of the residuals as multiples of the typical ones, and the largest. The offset gives exact copies a logarithm."""
    total, largest = 0.0, 0.0
    for view in range(len(residuals)):
        ratio = residuals[view] * scale / typical[view]
        total, largest = total + ratio, max(largest, ratio)
    return np.log(total + 0.25 * len(residuals)), largest


@kernel
def usual_residuals(residuals: np.ndarray, labels: np.ndarray, lengths: np.ndarray, k: int, noise: float) -> Norms:
    count, views = residuals.shape
    some, typical = np.empty(count), np.zeros((k, views))
    for point in range(count):
        some[point] = lengths[point]
    length = _median(some)
    for view in range(views):
        for point in range(count):
            some[point] = residuals[point, view] * min(lengths[point] / length, 1.0)
        of_all = _median(some)
        for cluster in range(k):  # Some processes are noisier than others.
            members = 0
            for point in range(count):
                if labels[point] == cluster:
                    some[members] = residuals[point, view] * min(lengths[point] / length, 1.0)
                    members += 1
            own = _median(some[:members]) if count > 4 and members >= 3 else of_all
            typical[cluster, view] = max(of_all, own) + noise / length
    for point in range(count):
        some[point] = _log_sum(residuals[point], typical[labels[point]], min(lengths[point] / length, 1.0))[0]
    median = _median(some)
    for point in range(count):
        some[point] = abs(some[point] - median)
    return typical, length, median, max(1.48 * _median(some), LEAST_DEVIATION + 0.4 / count**0.5)


@kernel
def judge_residuals(
    residuals: np.ndarray, labels: np.ndarray, lengths: np.ndarray, norms: Norms
) -> tuple[np.ndarray, np.ndarray]:
    """Scores, in deviations above what is usual, and which sequences fit no cluster."""
    typical, length, median, deviation = norms
    scores, misfits = np.empty(len(labels)), np.zeros(len(labels), np.bool_)
    for point, own in enumerate(labels):
        log_sum, largest = _log_sum(residuals[point], typical[own], min(lengths[point] / length, 1.0))
        scores[point] = (log_sum - median) / deviation
        misfits[point] = scores[point] > MISFIT and largest > FAR
    return scores, misfits


@inlined
def _residuals_without_self(
    descriptions: np.ndarray,
    centres: np.ndarray,
    bounds: np.ndarray,
    squares: np.ndarray,
    nearest: np.ndarray,
    pulls: np.ndarray,
) -> np.ndarray:
    """A member pulls its centre towards itself, which is undone here. A lone one is held against the other clusters."""
    is_lone = np.zeros(len(centres), np.bool_)
    for point, own in enumerate(nearest):
        is_lone[own] |= pulls[point] > 1 - 1e-9
    residuals = np.zeros((len(nearest), len(bounds) - 1))
    for point, own in enumerate(nearest):
        against, scale = own, 1.0
        if pulls[point] > 1 - 1e-9:
            for cluster in range(len(centres)):
                if not is_lone[cluster] and (against == own or squares[point, cluster] < squares[point, against]):
                    against = cluster
        else:
            scale = 1 / (1 - pulls[point]) ** 2
        for view in range(len(bounds) - 1):
            for column in range(bounds[view], bounds[view + 1]):
                residuals[point, view] += scale * (descriptions[point, column] - centres[against, column]) ** 2
    return residuals


@kernel
def trimmed_centres(
    descriptions: np.ndarray,
    bounds: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    lengths: np.ndarray,
    found: np.ndarray,
    k: int,
    noise: float,
) -> tuple[np.ndarray, np.ndarray, Norms, np.ndarray, np.ndarray]:
    """Pool the members of each cluster that was found. Those that fit it badly are left out in a second round.

    Returns the centres, each point's squared distances to them, what is usual, and the points' scores and misfits.
    """
    labels, count, is_last_round = found.copy(), found.max() + 1, False
    while True:
        centres, pulls = pooled(descriptions, weights, labels, count)
        squares = view_distances(descriptions, centres, bounds, shares)[0]
        nearest, own_pulls = labels.copy(), pulls.copy()
        for point in range(len(labels)):
            nearest[point] = squares[point].argmin()
            own_pulls[point] *= nearest[point] == labels[point]
        residuals = _residuals_without_self(descriptions, centres, bounds, squares, nearest, own_pulls)
        norms = usual_residuals(residuals, nearest, lengths, k, noise)
        scores, misfits = judge_residuals(residuals, nearest, lengths, norms)
        remaining, trimmed = np.zeros(count), 0
        for point, own in enumerate(labels):
            if own >= 0 and misfits[point] and pulls[point] < 0.5:
                labels[point] = -1
                trimmed += 1
            elif own >= 0:
                remaining[own] += 1
        if is_last_round or not trimmed or remaining.min() == 0:
            return centres, squares, norms, scores, misfits
        is_last_round = True
