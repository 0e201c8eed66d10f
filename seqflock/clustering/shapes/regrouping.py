"""From a sample to its groups: at the start, and again when the stream has changed."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from seqflock.clustering.numbering import matching_numbers
from seqflock.clustering.shapes.choice import Choice, is_unmistakable
from seqflock.clustering.shapes.distance import Distance
from seqflock.clustering.shapes.founding import Grouped
from seqflock.clustering.shapes.fused import Fused
from seqflock.clustering.shapes.memory import Memory
from seqflock.clustering.shapes.partition import Partition, without_dormant
from seqflock.clustering.shapes.prototypes import Member, nearest_clusters
from seqflock.clustering.shapes.structure import are_in_step, has_groups
from seqflock.clustering.shapes.voting import Counters
from seqflock.settings import SeqCluSettings

LEAST_SEPARATION = 0.1  # Noise has a silhouette of about 0.03,
NOISE_PURITY = 0.65  # and a purity of about 0.5.


class Regrouped(NamedTuple):
    grouped: Grouped  # Without strays and dormant members.
    k: int
    found_groups: bool | None  # None if k was given.
    is_unmistakable: bool


@dataclass(frozen=True, eq=False)
class Regrouping:
    settings: SeqCluSettings
    symbols: bool
    k: int | None  # None is chosen from the sample.
    like: Distance | None  # The kind of distance, once that is settled.
    counters: Counters

    def of_seeds(self, seeds: list[Member], labels: np.ndarray) -> Regrouped:
        partition = self._partition(seeds)
        return Regrouped(self._grouped(seeds, labels, partition), partition.k, found_groups=None, is_unmistakable=False)

    def first(self, sample: list[Member]) -> Regrouped:
        sample, partition = self._without_strays(sample)
        return self._regrouped(sample, partition)

    def again(self, memory: Memory, arrivals: int) -> Regrouped:
        """The new clusters take the numbers of the old ones with which they share most members."""
        sample, partition = self._without_strays(memory.settled + memory.recent)
        regrouped = self._regrouped(sample, partition)
        old = np.array([member.cluster for member in sample])

        # 1. Clusters that have long had no arrivals make room, if the others need it.
        latest = np.zeros(old.max() + 1, np.int64)
        np.maximum.at(latest, old, [member.arrival for member in sample])
        live = arrivals - latest[old] < memory.lifetime
        labels = without_dormant(partition, live) if self.k else None
        if labels is None:
            labels = regrouped.grouped.labels
            live = np.ones(len(sample), bool)

        # 2. The settled members say what a number meant. Recent ones may have been misplaced.
        sample = list(compress(sample, live))
        weights = np.array([1.0 if member.arrival < memory.clustered_at else 0.1 for member in sample])
        numbers = matching_numbers(labels, old[live], max(regrouped.k, len(latest)), weights)
        labels = np.unique(numbers[labels], return_inverse=True)[1]
        points = list(compress(partition.points, live))
        partition = partition._replace(points=points, matrix=partition.matrix[np.ix_(live, live)])
        return regrouped._replace(grouped=self._grouped(sample, labels, partition))

    def _grouped(self, sample: list[Member], labels: np.ndarray, partition: Partition) -> Grouped:
        return Grouped(sample, labels, partition.distance, partition.points, partition.matrix, self.settings)

    def _regrouped(self, sample: list[Member], partition: Partition) -> Regrouped:
        found_groups = None if self.k else _has_groups(partition, sample, self.symbols)
        k, labels = partition.k, partition.labels
        if not self.settings.dtw_only:
            if found_groups is False:
                k, labels = 1, np.zeros_like(labels)
            if not isinstance(partition.distance, Fused):  # Spectral groups may have tails that no prototype holds.
                labels = nearest_clusters(partition.matrix, labels, self.settings, partition.distance.squared)
        grouped = self._grouped(sample, labels, partition)
        return Regrouped(grouped, k, found_groups, is_unmistakable(partition))

    def _without_strays(self, sample: list[Member]) -> tuple[list[Member], Partition]:
        """A few sources gone strange must neither widen a cluster, nor take one that the others need."""
        partition = self._partition(sample)
        if not self.settings.robust or len({member.name for member in sample}) == len(sample):
            return sample, partition
        grouped = self._grouped(sample, partition.labels, partition)
        usurpers = grouped.usurpers()
        if self.k and usurpers.any():
            rest = list(compress(sample, ~usurpers))
            if is_unmistakable(without := self._partition(rest)):
                return rest, without
        rest = list(compress(sample, ~grouped.strays()))
        return (rest, self._partition(rest)) if len(rest) < len(sample) else (sample, partition)

    def _partition(self, sample: list[Member]) -> Partition:
        choice = Choice([member.values for member in sample], self.k, self.settings, self.symbols)
        partition = choice.like(self.like) if self.like else choice.best()
        self.counters.dtws += choice.distances_computed
        return partition


def _has_groups(partition: Partition, sample: list[Member], symbols: bool) -> bool:
    if not partition.labels.any():
        return False
    if partition.vectors is None:
        return partition.separation > LEAST_SEPARATION + 1 / len(sample)  # A handful of points part by chance.
    if len(partition.vectors) <= partition.k or has_groups(partition.vectors, partition.k):
        return True
    # Noise can drown the silhouette of real groups, but not their purity. Variants of one shape are pure by nature.
    if partition.separation > LEAST_SEPARATION or partition.purity < NOISE_PURITY:
        return False
    return symbols or not are_in_step([member.values for member in sample], np.zeros_like(partition.labels))
