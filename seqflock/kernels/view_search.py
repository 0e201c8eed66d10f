"""Finding the clusters together with the views that show them. A view is a range of a description's columns."""

from functools import partial

import numpy as np

from seqflock.kernels import inlined, kernel
from seqflock.kernels.gram_means import best_labels, cluster_sizes
from seqflock.kernels.separation import scatter, separations

SATURATION = 10.0  # A view stops gaining weight once its differences are about this multiple of its noise.
SIGNIFICANT = 3.0  # In deviations of what chance puts between clusters.
FINALISTS = 3
NEARLY = 1.1  # The credit of a choice that was not picked from among many.
SUPPORT = 0.5  # The power by which credit grows with the views that agree.
ROUNDS_OF_STRAYS = 4
FEW = 8  # Members of a cluster.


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


@partial(kernel, fastmath={"reassoc"})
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
    sizes = cluster_sizes(labels)
    strays = np.zeros(len(sizes), np.bool_)
    for cluster in range(len(sizes)):
        strays[cluster] = sizes[cluster] <= max(sizes.sum() / len(sizes) / 10, 1)
    return strays


@inlined
def _realness(separation: float, credit: float) -> float:
    """From 0 to 1.5, and 1 at the edge of real. No credit lifts a split that chance often gives above a half."""
    width = credit * separation
    return min(1.5 - 0.5 / width if width > 1 else width**6, max(2.5 * separation - 1.5, 0.5))


@kernel
def _merit(apart: np.ndarray, labels: np.ndarray, credit: float) -> float:
    """About the number of real splits. One that cuts off a small cluster counts less."""
    sizes, strays = cluster_sizes(labels), stray_clusters(labels)
    # The splits are the edges of a minimum spanning tree, by Prim's algorithm.
    joined = np.zeros(len(apart), np.bool_)
    reach = np.full(len(apart), np.inf)
    merit, latest = 0.0, sizes.argmax()
    for _ in range(len(apart) - 1):
        joined[latest] = True
        for cluster in range(len(apart)):
            reach[cluster] = np.inf if joined[cluster] else min(reach[cluster], apart[latest, cluster])
        latest = reach.argmin()
        worth = 0.45 if strays[latest] else min(0.5 + sizes[latest] * len(sizes) / sizes.sum(), 1.0)
        merit += worth * _realness(reach[latest], credit)
    return merit


@kernel
def _without_strays(
    gram: np.ndarray, all_weights: np.ndarray, k: int, noise: float, attempts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and their clusters' separations. Strays lose their clusters if the rest then splits better."""
    best, best_apart, most = np.empty(0, np.int64), np.empty((0, 0)), -1.0
    weights = all_weights.copy()
    for _ in range(ROUNDS_OF_STRAYS):
        labels = best_labels(gram, weights, k, attempts)
        apart = separations(gram, weights, labels, noise)
        merit = _merit(apart, labels, NEARLY)
        if merit > most and len(apart) >= len(best_apart):
            best, best_apart, most = labels, apart, merit
        strays = stray_clusters(labels)
        remaining = 0
        for point, label in enumerate(labels):
            if label >= 0 and strays[label]:
                weights[point] = 0
            remaining += weights[point] > 0
        if not strays.any() or remaining < 2 * k:
            break
    if best_apart.min() < 1 and len(weights) > FEW * k:
        # In a crowd, cutting noise in two can save more squares than a lone process does. Algorithm 1 finds that one.
        labels = best_labels(gram, all_weights, k, np.int64(1))
        apart = separations(gram, all_weights, labels, noise)
        if _merit(apart, labels, NEARLY) > most:
            return labels, apart
    return best, best_apart


@kernel
def telling_views(
    grams: np.ndarray, priors: np.ndarray, weights: np.ndarray, labels: np.ndarray, noise: float
) -> tuple[np.ndarray, float]:
    """Weigh each view by how much these clusters differ in it, and against how much their members do.

    Also returns the clusters' credit, which grows from 1 with the views that show them. One view alone may be luck.
    """
    splits, count = labels.max(), cluster_sizes(labels).sum()
    shares, support = np.zeros(len(grams)), 0.0
    for view in range(len(grams)):
        between, variance, strength = scatter(grams[view], weights, labels)
        strength += noise / (count - splits)
        signal = between - splits * variance
        if splits > 0 and signal > SIGNIFICANT * strength * np.sqrt(2 * splits):
            shares[view] = signal / (signal + SATURATION * count * strength) / strength
            support += priors[view] * signal / (signal + count * strength)
    return shares, (1 + support) ** SUPPORT


@kernel
def find_clusters(
    grams: np.ndarray, priors: np.ndarray, weights: np.ndarray, k: int, noise: float, attempts: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Labels with -1 for strays, each view's share of the distance, the clusters' merit and their least separation."""
    # 1. Cluster an even mix of the views. It stands, unless another finds more real splits or wider ones.
    views = len(grams)
    best_shares = np.empty(views)
    for view in range(views):
        strength = scatter(grams[view], weights, np.zeros(len(weights), np.int64))[2]
        best_shares[view] = priors[view] / (strength + SATURATION * noise)
    best, best_apart = _without_strays(_mixed(grams, best_shares), weights, k, noise * best_shares.max(), attempts)
    if len(best_apart) == 1 or k >= len(weights):
        return best, best_shares, 0.0, 0.0
    most = _merit(best_apart, best, NEARLY * telling_views(grams, priors, weights, best, noise)[1])

    # 2. Cluster each view by itself, so that none can hide what another shows.
    proposals, promise = np.empty((views + 1, len(weights)), np.int64), np.empty(views + 1)
    for view in range(views):
        labels, apart = _without_strays(grams[view], weights, k, noise, attempts)
        promise[view] = _merit(apart, labels, (1 + priors[view]) ** SUPPORT)
        for point in range(len(labels)):
            proposals[view, point] = labels[point]
    promise[views] = np.inf
    for point in range(len(best)):
        proposals[views, point] = best[point]

    # 3. For the mix and the most promising views, cluster again in the views that agree with them.
    for _ in range(min(FINALISTS, views) + 1):
        shares, _ = telling_views(grams, priors, weights, proposals[promise.argmax()], noise)
        promise[promise.argmax()] = -1
        if shares.max() > 0:
            labels, apart = _without_strays(_mixed(grams, shares), weights, k, noise * shares.max(), attempts)
            merit = _merit(apart, labels, telling_views(grams, priors, weights, labels, noise)[1])
            if merit > most and len(apart) >= len(best_apart):
                best, best_apart, best_shares, most = labels, apart, shares, merit
    return best, best_shares, most, best_apart.min()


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
