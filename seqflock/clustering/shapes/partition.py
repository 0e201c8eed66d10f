"""Grouping a whole sample at once, under one distance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqflock.clustering.shapes.distance import Distance, Point
from seqflock.clustering.shapes.fused import Fused, joined
from seqflock.clustering.shapes.grouping import (
    FEWEST_PER_CLUSTER,
    by_first_appearance,
    k_means,
    linked,
    neighbour_count,
    purity,
    silhouette,
    smoothed,
)
from seqflock.clustering.shapes.projection import discriminant
from seqflock.clustering.shapes.scaling import Scaling
from seqflock.clustering.shapes.series import LEVELS, SHAPES, SeriesViews
from seqflock.clustering.shapes.spectral import Spectrum
from seqflock.clustering.shapes.warping import Warping
from seqflock.kernels.medoids import swap_medoids
from seqflock.kernels.vectors import euclidean

MOST_AUTO_CLUSTERS = 10
SAME = 1e-6  # For each value of a point: what float32 rounding can leave between copies.
STARTS = 6
LANDMARKS = 64


class Partition(NamedTuple):
    distance: Distance
    k: int
    labels: np.ndarray  # Numbered in order of first appearance. Too few distinct sequences leave numbers unused.
    points: list[Point]
    matrix: np.ndarray  # Under `distance`.
    raw_matrix: np.ndarray  # The same before any smoothing or sharpening, which would flatter the two measures below.
    spectrum: Spectrum | None = None  # Under DTW.
    vectors: np.ndarray | None = None  # Under the fused distance, before any smoothing.

    @property
    def separation(self) -> float:
        return silhouette(self.raw_matrix, self.labels)

    @property
    def purity(self) -> float:
        return purity(self.raw_matrix, self.labels)


def dtw_partition(sample: Sequence[np.ndarray], k: int | None, distance: Warping) -> Partition:
    """By spectral clustering. A k of None is chosen too."""
    same = float(np.median([values.size for values in sample])) * SAME * (SAME if distance.squared else 1)
    points = distance.points(sample)
    matrix = distance.matrix(points)
    spectrum = Spectrum(matrix, same, k or _most_clusters(len(sample)))
    k = k or spectrum.likely_count(MOST_AUTO_CLUSTERS)
    return Partition(distance, k, spectrum.labels(k), points, matrix, matrix, spectrum)


def around_medoids(partition: Partition) -> Partition:
    """Improved by k-medoids, which suits levels: they form a continuum, which has no weak links to cut."""
    matrix, labels = partition.matrix, partition.labels
    medoids = swap_medoids(matrix, np.unique(labels, return_index=True)[1])
    return partition._replace(labels=by_first_appearance(matrix[medoids].argmin(axis=0)))


def fused_partition(sample: Sequence[np.ndarray], k: int | None, normalization: str, symbols: bool) -> Partition:
    """By k-means on smoothed vectors. A k of None is chosen too."""
    distance, features = Fused.fit(sample, normalization, symbols, k or _most_clusters(len(sample)))
    vectors = distance.vectors_of(features)
    whole = joined(vectors)
    _, originals, copy_of = np.unique(whole, axis=0, return_index=True, return_inverse=True)
    distinct = whole[originals]
    raw_matrix = euclidean(whole, whole)
    among_distinct = raw_matrix[np.ix_(originals, originals)]
    if k is None:
        clumps = distance.neighbourhoods.smoothed if distance.neighbourhoods else distinct
        k = _best_count(clumps, among_distinct, len(sample))
    if len(originals) < FEWEST_PER_CLUSTER * k:
        labels = linked(among_distinct, k)
    else:
        labels = _consensus([view[originals] for view in vectors], k)
    labels = by_first_appearance(labels[copy_of.ravel()])
    points = distance.points_of(features)
    return Partition(distance, k, labels, points, distance.matrix(points), raw_matrix, vectors=distinct)


def plain_partition(sample: Sequence[np.ndarray], k: int | None, normalization: str) -> Partition:
    """By k-means on one view's features as they are, which hardly depend on phase. A k of None is chosen too."""
    if normalization == "z":
        views = SeriesViews.fit(sample, [SHAPES], None)
    else:
        views = SeriesViews.fit(sample, [LEVELS], Scaling.by_channel(sample))
    (features,) = views.features(sample)
    raw_matrix = euclidean(features, features)
    # The distances to some members have the geometry of the features, in far fewer numbers.
    coordinates = np.ascontiguousarray(raw_matrix[:, :: len(sample) // LANDMARKS + 1])
    k = k or _best_count(coordinates, raw_matrix, len(sample))
    labels = by_first_appearance(k_means(coordinates, k, STARTS))
    distance = Fused(normalization, views, [discriminant(features, labels)], None)
    points = distance.points_of([features])
    return Partition(distance, k, labels, points, distance.matrix(points), raw_matrix)


def _most_clusters(count: int) -> int:
    return min(MOST_AUTO_CLUSTERS, max(count // 8, 2))


def _best_count(points: np.ndarray, matrix: np.ndarray, sample_size: int) -> int:
    """The k for which k-means on the points has the best silhouette times purity under the matrix."""
    if len(points) <= MOST_AUTO_CLUSTERS and 2 * len(points) <= sample_size:
        return len(points)  # A few sequences, repeated.
    tries = {k: k_means(points, k, STARTS // 2) for k in range(2, _most_clusters(sample_size) + 1)}
    return max(tries, key=lambda k: silhouette(matrix, tries[k]) * max(purity(matrix, tries[k]), 0))


def _consensus(vectors: list[np.ndarray], k: int) -> np.ndarray:
    """What several groupings agree on, each with one view left out, so that no single view can mislead."""
    most = neighbour_count(len(vectors[0]), k)
    votes = []
    for left_out in range(len(vectors)):
        others = joined(vectors[:left_out] + vectors[left_out + 1 :])
        for neighbours in (most, most // 2 + 1):
            votes.append(np.eye(k, dtype=np.float32)[k_means(smoothed(others, neighbours), k, STARTS // 3)])
    return k_means(np.concatenate(votes, axis=1), k, STARTS)


def without_dormant(partition: Partition, live: np.ndarray) -> np.ndarray | None:
    """Labels for the live members alone, if they need all k clusters. Dormant ones must then make room."""
    k = partition.k
    if live.all() or live.sum() < FEWEST_PER_CLUSTER * k:
        return None
    among_live = partition.raw_matrix[np.ix_(live, live)]
    if everyone := partition.spectrum:
        spectrum = Spectrum(among_live, everyone.same, k)
        return None if spectrum.gap(k) < max(2 * everyone.gap(k), 0.1) else spectrum.labels(k)
    labels = by_first_appearance(k_means(np.array([point.coordinates for point in partition.points])[live], k, STARTS))
    is_better = silhouette(among_live, labels) > partition.separation and purity(among_live, labels) >= partition.purity
    return labels if is_better else None
