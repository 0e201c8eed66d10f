"""Grouping vectors, and measures of how good some groups are."""

import numpy as np

from seqflock.kernels.vectors import euclidean

NEIGHBOURS = 7
FEWEST_PER_CLUSTER = 4  # With fewer points than this for each cluster, neighbourhoods mean nothing.
SMOOTHING_STEPS = 5
LLOYD_STEPS = 30


def neighbour_count(points: int, k: int) -> int:
    return 0 if points < FEWEST_PER_CLUSTER * k else min(points // k - 1, NEIGHBOURS)


def nearest_others(distances: np.ndarray, count: int) -> np.ndarray:
    """For each point, the indices of `count` others, in no order."""
    apart = distances.copy()
    np.fill_diagonal(apart, np.inf)
    return np.argpartition(apart, count - 1, axis=1)[:, :count]


def smoothed(vectors: np.ndarray, neighbours: int) -> np.ndarray:
    """Each vector averaged a few times over its neighbours in a self-tuned graph, and then scaled to length 1."""
    if not neighbours:
        return vectors
    distances = euclidean(vectors, vectors)
    nearest = nearest_others(distances, neighbours)
    gaps = np.take_along_axis(distances, nearest, axis=1)
    reach = gaps.max(axis=1) + 1e-9
    weights = np.zeros_like(distances)
    np.put_along_axis(weights, nearest, np.exp(-gaps * gaps / (reach[:, None] * reach[nearest])) + 1e-9, axis=1)
    weights = weights + weights.T
    weights /= weights.sum(axis=1, keepdims=True)
    for _ in range(SMOOTHING_STEPS):
        vectors = weights @ vectors
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def k_means(points: np.ndarray, k: int, starts: int) -> np.ndarray:
    """The best labels from several greedy k-means++ starts, which are the same on every call."""
    rng = np.random.default_rng(0)
    squares = euclidean(points, points) ** 2
    tries = [lloyd(points, points[_spread_out(squares, k, rng)]) for _ in range(starts)]
    return min(tries, key=lambda found: found[1])[0]


def _spread_out(squares: np.ndarray, k: int, rng: np.random.Generator) -> list[int]:
    chosen = [int(rng.integers(len(squares)))]
    to_chosen = squares[chosen[0]]
    for draws in rng.random((k - 1, 3)):
        running = to_chosen.cumsum(dtype=np.float64)
        candidates = running.searchsorted(draws * running[-1])
        outcomes = np.minimum(to_chosen, squares[candidates])
        best = outcomes.sum(axis=1).argmin()
        chosen.append(int(candidates[best]))
        to_chosen = outcomes[best]
    return chosen


def lloyd(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """K-means from the given centres. Returns the labels, and their cost up to a constant."""
    labels = np.full(len(points), -1)
    identity = np.eye(len(centres), dtype=points.dtype)
    for _ in range(LLOYD_STEPS):
        costs = (centres * centres).sum(axis=1) - 2 * points @ centres.T
        previous, labels = labels, costs.argmin(axis=1)
        if (labels == previous).all():
            break
        membership = identity[labels].T
        sizes = membership.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, membership @ points / np.maximum(sizes, 1), centres)
    return labels, float(costs.min(axis=1).sum())


def linked(distances: np.ndarray, k: int) -> np.ndarray:
    """At most k groups of distinct points, by average linkage."""
    if len(distances) <= k:
        return np.arange(len(distances))
    from scipy.cluster.hierarchy import fcluster, linkage

    return fcluster(linkage(distances[np.triu_indices(len(distances), 1)], "average"), k, "maxclust")


def by_first_appearance(labels: np.ndarray) -> np.ndarray:
    """
    >>> by_first_appearance(np.array([7, 7, 2, 9, 2]))
    array([0, 0, 1, 2, 1])
    """
    _, firsts, compact = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[compact]


def silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """From -1 to 1: how much nearer points are to their own group than to the next. 0 for one group."""
    labels = by_first_appearance(labels)
    if not labels.any():
        return 0.0
    membership = np.eye(labels.max() + 1, dtype=distances.dtype)[labels]
    sizes, sums = membership.sum(axis=0), distances @ membership
    own = (sums * membership).sum(axis=1) / np.maximum(sizes[labels] - 1, 1)
    other = np.where(membership, np.inf, sums / sizes).min(axis=1)
    return float(((other - own) / np.maximum(np.maximum(own, other), 1e-30) * (sizes[labels] > 1)).mean())


def purity(distances: np.ndarray, labels: np.ndarray) -> float:
    """How many of a point's neighbours share its group, in the mean over groups: 0 by chance, and 1 for all."""
    labels = by_first_appearance(labels)
    sizes = np.bincount(labels)
    count = neighbour_count(len(labels), len(sizes))
    if not count or len(sizes) == 1:
        return 0.0
    shares = (labels[nearest_others(distances, count)] == labels[:, None]).mean(axis=1)
    chance = sizes / len(labels)
    return float(((np.bincount(labels, shares) / sizes - chance) / (1 - chance)).mean())


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index of two groupings."""

    def pairs(labels: np.ndarray) -> float:
        sizes = np.bincount(labels)
        return float(sizes @ (sizes - 1))

    in_both = pairs(first * (second.max() + 1) + second)
    by_chance = pairs(first) * pairs(second) / max(len(first) * (len(first) - 1), 1)
    room = (pairs(first) + pairs(second)) / 2 - by_chance
    return (in_both - by_chance) / room if room else 1.0
