"""Finding the nearest cluster of a sequence, exactly or by SeqClu-PV's approximation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqflock.clustering.shapes.distance import Distance, Point
from seqflock.clustering.shapes.prototypes import Cluster, remoteness
from seqflock.settings import SeqCluSettings


class Match(NamedTuple):
    cluster: int
    distance: float
    row: np.ndarray  # To the cluster's prototypes; to its representatives only, if approximate.
    is_candidate: bool
    approximate: bool
    distances_computed: int


def is_ambiguous(first: float, others: np.ndarray, first_error: float, errors: np.ndarray) -> np.ndarray:
    """Definition 11, of one cluster against each."""
    return np.abs(first - others) <= np.maximum(first_error, errors)


class Panel:
    """Some points of each cluster, measured against in one call."""

    def __init__(self, distance: Distance, points: list[list[Point]]) -> None:
        self._ruler = distance.ruler([point for some in points for point in some])
        self.sizes = np.array([len(some) for some in points])
        self.starts = self.sizes.cumsum() - self.sizes

    def measure(self, query: Point) -> tuple[np.ndarray, np.ndarray]:
        """The distance to each point, and its mean over each cluster."""
        distances = self._ruler(query)
        return distances, np.add.reduceat(distances, self.starts) / self.sizes


class Search:
    """Over one set of prototypes, whose `points` it is given. When they change, a new Search takes its place."""

    def __init__(
        self, clusters: list[Cluster], points: list[list[Point]], distance: Distance, settings: SeqCluSettings
    ) -> None:
        self.clusters = clusters
        self.points = points
        self.distance = distance
        self._settings = settings
        self._spreads = settings.correct_spread * np.array([cluster.mean_distance for cluster in clusters])

    def cluster_distances(self, query: Point) -> np.ndarray:
        """Definition 3: the average distance to each cluster's prototypes."""
        return self._prototypes.measure(query)[1]

    def centre_distances(self, query: Point) -> np.ndarray:
        """The distances by which the nearest cluster is chosen."""
        squares = np.maximum(self.remoteness(self.cluster_distances(query)), 0)
        return squares if self.distance.squared else np.sqrt(squares)

    def remoteness(self, means: np.ndarray) -> np.ndarray:
        return remoteness(means, self._spreads, self.distance.squared)

    def completed(self, query: Point, number: int, row: np.ndarray) -> np.ndarray:
        """The distances to all of a cluster's prototypes, given the first few."""
        rest = self.points[number][len(row) :]
        return np.append(row, self.distance.ruler(rest)(query) if rest else [])

    def exactly(self, query: Point) -> Match:
        panel = self._prototypes
        distances, means = panel.measure(query)
        best = int(self.remoteness(means).argmin())
        row = distances[panel.starts[best] : panel.starts[best] + panel.sizes[best]]
        distance = float(means[best])
        return Match(best, distance, row, distance < self.clusters[best].mean_distance, False, len(distances))

    def approximately(self, query: Point) -> Match:
        """Definitions 8, 13 and 14: the other prototypes are asked only where the representatives leave doubt."""
        errors, accurate_enough = self._approximation
        distances, means = self._representatives.measure(query)
        rows = np.split(distances, self._representatives.starts[1:])
        best = int(means.argmin())
        doubtful = is_ambiguous(means[best], means, errors[best], errors)
        doubtful[self.remoteness(means).argmin()] = True
        rivals = np.flatnonzero(doubtful)
        approximate = len(rivals) == 1 and bool(accurate_enough[best])
        if not approximate:
            for number in rivals:
                rows[number] = self.completed(query, number, rows[number])
                means[number] = rows[number].mean()
            best = int(rivals[self.remoteness(means)[rivals].argmin()])
        limit = self.clusters[best].mean_distance + (errors[best] if approximate else 0)
        distance = float(means[best])
        return Match(best, distance, rows[best], bool(distance < limit), approximate, sum(map(len, rows)))

    @cached_property
    def _prototypes(self) -> Panel:
        return Panel(self.distance, self.points)

    @cached_property
    def _representatives(self) -> Panel:
        return Panel(self.distance, [some[: self._settings.representatives] for some in self.points])

    @cached_property
    def _approximation(self) -> tuple[np.ndarray, np.ndarray]:
        count = self._settings.representatives
        errors = np.array([cluster.approximation_error(count) for cluster in self.clusters])
        means = np.array([cluster.mean_representativeness(count) for cluster in self.clusters])
        return errors, means >= self._settings.min_representativeness
