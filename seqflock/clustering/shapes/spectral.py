"""Clusters from a distance matrix without labels: self-tuning spectral clustering.

Zelnik-Manor and Perona, 2004. Each point's affinities fall off at the distance to its 7th neighbour, so
tight and loose clusters count alike.
"""

import numpy as np
import scipy.linalg

from seqflock.clustering.shapes.grouping import FEWEST_PER_CLUSTER, NEIGHBOURS, by_first_appearance, linked, lloyd


class Spectrum:
    def __init__(self, distances: np.ndarray, same: float, most_clusters: int) -> None:
        """Points within `same` of each other count as one, so that copies are never split."""
        self.same = same
        originals = (distances <= same).argmax(axis=1)
        kept, self._copy_of = np.unique(originals, return_inverse=True)
        self._distances = distances[np.ix_(kept, kept)].astype(np.float64)
        self.distinct = len(kept)

        neighbour = min(max(self.distinct // most_clusters - 1, 1), NEIGHBOURS, self.distinct - 1)
        reach = np.maximum(np.sort(self._distances, axis=1)[:, neighbour], same)
        affinity = np.exp(-np.minimum(self._distances**2 / np.outer(reach, reach), 200))
        np.fill_diagonal(affinity, 0)
        balance = np.maximum(affinity.sum(axis=1), 1e-100) ** -0.5
        values, vectors = scipy.linalg.eigh(affinity * np.outer(balance, balance))
        self._values = np.append(np.maximum(values[::-1], 0), np.zeros(2 * most_clusters))
        self._vectors = vectors[:, ::-1]

    def contrast(self, k: int) -> float:
        """How much k groups stand out. A continuum, such as of offsets, has large eigenvalues but no drop."""
        return float(self._values[:k].mean() - self._values[k : 2 * k].mean()) * (self.distinct > 1)

    def gap(self, k: int) -> float:
        """Near 0 if there are fewer or more than k groups."""
        return float(self._values[k - 1] - self._values[k])

    def likely_count(self, most: int) -> int:
        """The k after which cutting off one more group becomes most expensive, relative to the cuts so far."""
        if self.distinct <= most and 2 * self.distinct <= len(self._copy_of):
            return self.distinct  # A few sequences, repeated.
        cuts = 1 - self._values + 0.05
        return max(range(2, max(min(most, self.distinct // 2), 2) + 1), key=lambda k: cuts[k] / cuts[k - 1])

    def labels(self, k: int) -> np.ndarray:
        """At most k clusters, numbered in order of first appearance."""
        if self.distinct < FEWEST_PER_CLUSTER * k:
            found = linked(self._distances, k)
        else:
            found = _round_to_clusters(self._vectors[:, :k])
        return by_first_appearance(found[self._copy_of])


def _round_to_clusters(vectors: np.ndarray) -> np.ndarray:
    """K-means on the unit rows, from the rows that a pivoted QR finds most independent: no random start."""
    pivots = scipy.linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    points = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    return lloyd(points, points[pivots])[0]
