"""Weighted k-means on a Gram matrix, which holds the inner products of all points.

A point of weight 0 takes no part, and gets the label -1.
"""

import numpy as np

from seqflock.kernels import inlined, kernel

SAME = 1e-10  # Points within this squared distance, relative to their norms, are copies of each other.
MOST_SWEEPS = 30
DRAWS = 3


@inlined
def _squared(gram: np.ndarray, first: int, second: int) -> float:
    norms = gram[first, first] + gram[second, second]
    squared = norms - 2 * gram[first, second]
    return squared if squared > SAME * (1e-2 + 1e-3 * norms) else 0.0


@inlined
def _draw(chances: np.ndarray, number: int) -> int:
    """A point, with a probability in proportion to its chance. The same number always gives the same draw."""
    mixed = np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    target = (mixed >> np.uint64(11)) / 2.0**53 * chances.sum()
    drawn = 0
    for point in range(len(chances)):
        if chances[point] > 0:
            drawn = point
            target -= chances[point]
            if target < 0:
                break
    return drawn


@inlined
def _best_draw(gram: np.ndarray, weights: np.ndarray, costs: np.ndarray, number: int) -> int:
    """Of a few draws, the centre that leaves the least cost."""
    best, least = 0, np.inf
    for draw in range(DRAWS):
        centre = _draw(costs, DRAWS * number + draw)
        total = 0.0
        for point in range(len(costs)):
            total += min(costs[point], weights[point] * _squared(gram, centre, point))
        if total < least:
            best, least = centre, total
    return best


@kernel
def seeded_labels(gram: np.ndarray, weights: np.ndarray, k: int, attempt: int) -> np.ndarray:
    """Attempt 0 is Algorithm 1, the farthest-point clustering. Later ones draw the centres, as k-means++ does."""
    labels = np.full(len(weights), -1, np.int64)
    costs = weights.copy()
    for cluster in range(k):
        if costs.max() == 0:
            break
        if attempt == 0:
            centre = costs.argmax()
        elif cluster == 0:
            centre = _draw(costs, attempt * k * DRAWS)
        else:
            centre = _best_draw(gram, weights, costs, attempt * k + cluster)
        for point in range(len(weights)):
            cost = weights[point] * _squared(gram, centre, point)
            if weights[point] > 0 and (cluster == 0 or cost < costs[point]):
                labels[point] = cluster
                costs[point] = cost
    return labels


@kernel
def cluster_sizes(labels: np.ndarray) -> np.ndarray:
    sizes = np.zeros(labels.max() + 1)
    for label in labels:
        if label >= 0:
            sizes[label] += 1
    return sizes


@kernel
def cluster_sums(
    gram: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cluster's weighted sum of points: its weight, its products with all points, and its squared norm."""
    masses, products, norms = np.zeros(k), np.zeros((k, len(labels))), np.zeros(k)
    for point, cluster in enumerate(labels):
        if cluster >= 0:
            masses[cluster] += weights[point]
            for other in range(len(labels)):
                products[cluster, other] += weights[point] * gram[point, other]
    for point, cluster in enumerate(labels):
        if cluster >= 0:
            norms[cluster] += weights[point] * products[cluster, point]
    return masses, products, norms


@kernel
def improve_labels(gram: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> float:
    """Hartigan's method: move one point at a time while that lowers the sum of squares, which is returned.

    Unlike Lloyd's, it judges a point by its cluster without it, so sparse counts do not stay where they start.
    """
    k = labels.max() + 1
    masses, products, norms = cluster_sums(gram, weights, labels, k)
    for _ in range(MOST_SWEEPS):
        moved = False
        for point, own in enumerate(labels):
            weight = weights[point]
            if own < 0 or masses[own] - weight < 1e-9 * masses[own]:
                continue
            best, least = own, np.inf
            for cluster in range(k):
                mass = masses[cluster]
                scaled = mass * gram[point, point] - 2 * products[cluster, point] + norms[cluster] / mass
                cost = scaled / (mass - weight) * (1 - 1e-9) if cluster == own else scaled / (mass + weight)
                if cost < least:
                    best, least = cluster, cost
            if best != own:
                for cluster, change in ((own, -weight), (best, weight)):
                    norms[cluster] += 2 * change * products[cluster, point] + weight**2 * gram[point, point]
                    masses[cluster] += change
                    for other in range(len(labels)):
                        products[cluster, other] += change * gram[point, other]
                labels[point] = best
                moved = True
        if not moved:
            break
    squares = 0.0
    for point in range(len(labels)):
        squares += weights[point] * gram[point, point]
    for cluster in range(k):
        squares -= norms[cluster] / masses[cluster]
    return squares


@kernel
def best_labels(gram: np.ndarray, weights: np.ndarray, k: int, attempts: int) -> np.ndarray:
    """The best of several starts. There are fewer than k clusters if fewer than k points differ."""
    best, least = np.empty(0, np.int64), np.inf
    for attempt in range(attempts):
        labels = seeded_labels(gram, weights, k, attempt)
        squares = improve_labels(gram, weights, labels)
        if attempt == 0 or squares < least - 1e-9 * abs(least):
            best, least = labels, squares
    return best
