"""Finding the nearest cluster of a sequence, exactly or by SeqClu-PV's approximation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqflock.clustering.shapes.partition import effective_band
from seqflock.clustering.shapes.prototypes import Cluster
from seqflock.clustering.shapes.view import View
from seqflock.kernels.dtw_lanes import Lanes
from seqflock.settings import SeqCluSettings


class Match(NamedTuple):
    cluster: int
    distance: float
    row: np.ndarray  # To the cluster's prototypes; to its representatives only, if approximate.
    is_candidate: bool
    approximate: bool
    dtws: int


def is_ambiguous(first: float, others: np.ndarray, first_error: float, errors: np.ndarray) -> np.ndarray:
    """Definition 11, of one cluster against each."""
    return np.abs(first - others) <= np.maximum(first_error, errors)


class Search:
    """The prototypes of all clusters, packed for the DTW kernel."""

    def __init__(self, clusters: list[Cluster], view: View, settings: SeqCluSettings) -> None:
        self._view, self._settings = view, settings
        self._band, self._squared = effective_band(settings), settings.cost == "squared"
        self._clusters = list(clusters)
        self._spreads = np.array([self._spread(cluster) for cluster in clusters])
        self._prepared = [[view.prepare(member.values) for member in c.prototypes] for c in clusters]

    def replace(self, number: int, cluster: Cluster) -> None:
        known = dict(zip(map(id, self._clusters[number].prototypes), self._prepared[number], strict=True))
        self._prepared[number] = [
            known[id(member)] if id(member) in known else self._view.prepare(member.values)
            for member in cluster.prototypes
        ]
        self._clusters[number], self._spreads[number] = cluster, self._spread(cluster)
        for stale in ("_all", "_representatives", "_approximation"):
            self.__dict__.pop(stale, None)

    def cluster_distances(self, query: np.ndarray) -> np.ndarray:
        """Definition 3: the average distance to each cluster's prototypes."""
        return self._measure(query, *self._all)[1]

    def remoteness(self, means: np.ndarray) -> np.ndarray:
        """What the nearest cluster has least of: the squared distance to its centre, were the space Euclidean.

        By the average alone, a tight cluster is nearer to a loose one's members than their own is.
        """
        return (means if self._squared else means * means) - self._spreads

    def _spread(self, cluster: Cluster) -> float:
        return self._settings.correct_spread * cluster.mean_distance ** (1 if self._squared else 2) / 2

    def _distances(self, query: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
        return Lanes(others).distances(query, self._band, self._squared) if others else np.empty(0)

    def completed(self, query: np.ndarray, number: int, row: np.ndarray) -> np.ndarray:
        """The distances to all of a cluster's prototypes, given the first few."""
        return np.append(row, self._distances(query, self._prepared[number][len(row) :]))

    def exactly(self, query: np.ndarray) -> Match:
        lanes, starts, sizes = self._all
        distances, means = self._measure(query, lanes, starts, sizes)
        best = int(self.remoteness(means).argmin())
        row, distance = distances[starts[best] : starts[best] + sizes[best]], float(means[best])
        return Match(best, distance, row, distance < self._clusters[best].mean_distance, False, len(distances))

    def approximately(self, query: np.ndarray) -> Match:
        """Definitions 8, 13 and 14: the other prototypes are asked only where the representatives leave doubt."""
        _, starts, _ = self._representatives
        errors, accurate_enough = self._approximation
        distances, means = self._measure(query, *self._representatives)
        rows = np.split(distances, starts[1:])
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
        limit = self._clusters[best].mean_distance + (errors[best] if approximate else 0)
        distance = float(means[best])
        return Match(best, distance, rows[best], bool(distance < limit), approximate, sum(map(len, rows)))

    def _measure(
        self, query: np.ndarray, lanes: Lanes, starts: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        distances = lanes.distances(query, self._band, self._squared)
        return distances, np.add.reduceat(distances, starts) / sizes

    def _packed(self, per_cluster: int | None) -> tuple[Lanes, np.ndarray, np.ndarray]:
        chosen = [prepared[:per_cluster] for prepared in self._prepared]
        sizes = np.array([len(prepared) for prepared in chosen])
        return Lanes([values for prepared in chosen for values in prepared]), sizes.cumsum() - sizes, sizes

    @cached_property
    def _all(self) -> tuple[Lanes, np.ndarray, np.ndarray]:
        return self._packed(None)

    @cached_property
    def _representatives(self) -> tuple[Lanes, np.ndarray, np.ndarray]:
        return self._packed(self._settings.representatives)

    @cached_property
    def _approximation(self) -> tuple[np.ndarray, np.ndarray]:
        count = self._settings.representatives
        errors = np.array([cluster.approximation_error(count) for cluster in self._clusters])
        means = np.array([cluster.mean_representativeness(count) for cluster in self._clusters])
        return errors, means >= self._settings.min_representativeness
