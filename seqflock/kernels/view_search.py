"""Finding the clusters together with the views that show them. A view is a range of a description's columns."""

import numba
import numpy as np

from seqflock.kernels import kernel
from seqflock.kernels.gram_means import best_labels
from seqflock.kernels.separation import separations, scatter

SATURATION = 10.0  # In an even mix, a view stops gaining weight at about this multiple of its noise.
SIGNIFICANT = 3.0  # In deviations of what chance puts between clusters.
FINALISTS = 2
HEAD_START = 1.3  # For the even mix, as the best of many single views is partly luck.
ROUNDS_OF_STRAYS = 4


@kernel
def view_grams(descriptions: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each view's Gram matrix. Zeros are skipped, which makes the sparse counts of symbols cheap."""
    count = len(descriptions)
    columns = descriptions.T.copy()
    grams = np.zeros((len(bounds) - 1, count, count))
    for view in range(len(grams)):
        for point in range(count):
            row = grams[view, point]
            for column in range(bounds[view], bounds[view + 1]):
                value = descriptions[point, column]
                if value != 0:
                    for other in range(point + 1):
                        row[other] += value * columns[column, other]
            for other in range(point):
                grams[view, other, point] = row[other]
    return grams


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})
def view_distances(
    descriptions: np.ndarray, centres: np.ndarray, bounds: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances: to each centre, with the views weighted by `shares`; and to the nearest, in each view."""
    distances = np.zeros((len(descriptions), len(centres)))
    residuals = np.zeros((len(descriptions), len(shares)))
    scales = np.empty(bounds[-1])
    for view in range(len(shares)):
        scales[bounds[view] : bounds[view + 1]] = shares[view]
    for point in range(len(descriptions)):
        for cluster in range(len(centres)):
            total = 0.0
            for column in range(len(scales)):
                total += scales[column] * (descriptions[point, column] - centres[cluster, column]) ** 2
            distances[point, cluster] = total
        nearest = distances[point].argmin()
        for view in range(len(shares)):
            total = 0.0
            for column in range(np.uint64(bounds[view]), np.uint64(bounds[view + 1])):
                total += (descriptions[point, column] - centres[nearest, column]) ** 2
            residuals[point, view] = total
    return distances, residuals


@kernel
def _mixed(grams: np.ndarray, shares: np.ndarray) -> np.ndarray:
    gram = np.zeros(grams.shape[1:])
    for view in range(len(shares)):
        if shares[view] > 0:
            for point in range(len(gram)):
                for other in range(len(gram)):
                    gram[point, other] += shares[view] * grams[view, point, other]
    return gram


@kernel
def stray_clusters(labels: np.ndarray) -> np.ndarray:
    """Marks the clusters that are too small to be a kind of process: under a tenth of the mean size, or lone."""
    sizes = np.zeros(labels.max() + 1)
    for label in labels:
        if label >= 0:
            sizes[label] += 1
    strays = np.zeros(len(sizes), np.bool_)
    for cluster in range(len(sizes)):
        strays[cluster] = sizes[cluster] <= max(sizes.sum() / len(sizes) / 10, 1)
    return strays


@kernel
def _merit(gram: np.ndarray, weights: np.ndarray, labels: np.ndarray, noise: float, credit: float) -> tuple[float, float]:
    """About the number of real splits, of which one that only cuts off strays counts half; and the narrowest separation."""
    apart = separations(gram, weights, labels, noise)
    strays = stray_clusters(labels)
    # The splits are the edges of a minimum spanning tree, by Prim's algorithm.
    joined = np.zeros(len(apart), np.bool_)
    reach = np.full(len(apart), np.inf)
    merit, latest = 0.0, strays.argmin()
    for _ in range(len(apart) - 1):
        joined[latest] = True
        for cluster in range(len(apart)):
            reach[cluster] = np.inf if joined[cluster] else min(reach[cluster], apart[latest, cluster])
        latest = reach.argmin()
        width = credit * reach[latest]
        merit += (0.5 if strays[latest] else 1.0) * (1.2 - 0.2 / width if width > 1 else width**6)
    return merit, apart.min() if len(apart) > 1 else 0.0


@kernel
def _without_strays(
    gram: np.ndarray, weights: np.ndarray, k: int, noise: float, attempts: int, credit: float
) -> tuple[np.ndarray, float, float]:
    """Labels, their merit and their separation. Strays lose their clusters if the rest then splits better."""
    best, most, narrowest = np.empty(0, np.int64), -1.0, 0.0
    weights = weights.copy()
    for _ in range(ROUNDS_OF_STRAYS):
        labels = best_labels(gram, weights, k, attempts)
        merit, separation = _merit(gram, weights, labels, noise, credit)
        if merit > most and labels.max() >= (best.max() if len(best) else 0):
            best, most, narrowest = labels, merit, separation
        strays = stray_clusters(labels)
        remaining = 0
        for point, label in enumerate(labels):
            if label >= 0 and strays[label]:
                weights[point] = 0
            remaining += weights[point] > 0
        if not strays.any() or remaining < 2 * k:
            break
    return best, most, narrowest


@kernel
def _telling_shares(grams: np.ndarray, weights: np.ndarray, labels: np.ndarray, noise: float) -> np.ndarray:
    """Weigh each view by how much these clusters differ in it, and against how much their members do."""
    splits, count = labels.max(), 0
    for label in labels:
        count += label >= 0
    shares = np.zeros(len(grams))
    for view in range(len(grams)):
        between, variance, strength = scatter(grams[view], weights, labels)
        strength += noise / (count - splits)
        signal = between - splits * variance
        if signal > SIGNIFICANT * strength * np.sqrt(2 * splits):
            shares[view] = signal / (signal + count * strength) / strength
    return shares


@kernel
def find_clusters(
    grams: np.ndarray, priors: np.ndarray, weights: np.ndarray, k: int, noise: float, attempts: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Labels with -1 for strays, each view's share of the distance, the clusters' merit and their narrowest separation."""
    # 1. An even mix of the views stands, unless another finds more real splits or wider ones.
    views = len(grams)
    even = np.empty(views)
    for view in range(views):
        even[view] = priors[view] / (scatter(grams[view], weights, np.zeros(len(weights), np.int64))[2] + SATURATION * noise)
    best_shares = even
    best, most, narrowest = _without_strays(_mixed(grams, even), weights, k, noise * even.max(), attempts, HEAD_START)
    if k == 1 or k >= len(weights):
        return best, best_shares, most, narrowest

    # 2. Each view clusters by itself, so that none can hide what another shows.
    proposals, promise = np.empty((views + 1, len(weights)), np.int64), np.empty(views + 1)
    proposals[views], promise[views] = best, np.inf
    for view in range(views):
        proposals[view], merit, separation = _without_strays(grams[view], weights, k, noise, attempts, HEAD_START ** priors[view])
        promise[view] = merit
        if merit > most and proposals[view].max() >= best.max():
            best, most, narrowest = proposals[view].copy(), merit, separation
            best_shares = np.zeros(views)
            best_shares[view] = 1

    # 3. The mix and the most promising views gather the views that agree with them.
    for _ in range(min(FINALISTS, views) + 1):
        labels = proposals[promise.argmax()]
        promise[promise.argmax()] = -1
        shares = _telling_shares(grams, weights, labels, noise)
        if labels.max() > 0 and shares.max() > 0:
            labels, merit, separation = _without_strays(_mixed(grams, shares), weights, k, noise * shares.max(), attempts, HEAD_START ** priors[shares.argmax()])
            if merit > most and labels.max() >= best.max():
                best, best_shares, most, narrowest = labels, shares, merit, separation
    return best, best_shares, most, narrowest


@kernel
def pooled(descriptions: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The clusters' weighted means, and each point's share in its own."""
    masses, pulls = np.zeros(k), np.zeros(len(labels))
    centres = np.zeros((k, descriptions.shape[1]))
    for point, own in enumerate(labels):
        if own >= 0:
            masses[own] += weights[point]
    for point, own in enumerate(labels):
        if own >= 0:
            pulls[point] = weights[point] / masses[own]
            for column in range(descriptions.shape[1]):
                centres[own, column] += pulls[point] * descriptions[point, column]
    return centres, pulls
