"""Sections 4 and 5 of the paper: a sequence votes for a prototype or competes with them, at once or from a buffer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqflock.clustering.shapes.distance import Distance, Point
from seqflock.clustering.shapes.nearest import Match, Search
from seqflock.clustering.shapes.prototypes import Cluster, Member, Placement
from seqflock.settings import SeqCluSettings


class Candidate(NamedTuple):
    member: Member
    point: Point
    row: np.ndarray  # To its cluster's prototypes, or to the first few.


@dataclass
class Counters:
    revision: int = 0  # Changes of prototypes.
    dtws: int = 0  # Distances computed while learning.


@dataclass(eq=False)
class Voting:
    """The clusters under one distance, from one clustering of a sample to the next."""

    settings: SeqCluSettings
    distance: Distance
    clusters: list[Cluster]
    counters: Counters
    buffer: list[Candidate] = field(default_factory=list)

    @cached_property
    def search(self) -> Search:
        points = [self.distance.points([member.values for member in one.prototypes]) for one in self.clusters]
        return Search(self.clusters, points, self.distance, self.settings)

    def match(self, point: Point) -> Match:
        match = self.search.approximately(point) if self.settings.approximate else self.search.exactly(point)
        self.counters.dtws += match.distances_computed
        return match

    def learn(self, placement: Placement, match: Match) -> list[Placement]:
        """Returns the placements that are now final."""
        cluster = self.clusters[match.cluster]
        candidate = Candidate(placement.member, placement.point, match.row)
        has_room = len(cluster.prototypes) < self.settings.prototypes
        if self.settings.voting and not (match.is_candidate or has_room):
            cluster.votes[match.row.argmin()] += 1
        elif self.settings.buffer:
            self.buffer.append(candidate)
            return self.judge_buffer() if len(self.buffer) >= self.settings.buffer else []
        else:
            self._judge(match.cluster, [candidate])
        return [placement]

    def judge_buffer(self) -> list[Placement]:
        waiting, self.buffer = self.buffer, []
        for number in sorted({candidate.member.cluster for candidate in waiting}):
            self._judge(number, [candidate for candidate in waiting if candidate.member.cluster == number])
        return [self._after_judging(candidate) for candidate in waiting]

    def _judge(self, number: int, candidates: list[Candidate]) -> None:
        cluster = self.clusters[number]
        count = len(cluster.prototypes)
        rows = np.zeros((len(candidates), count + len(candidates)))
        for row, candidate in zip(rows, candidates, strict=True):
            known = candidate.row
            if len(known) < count:
                known = self.search.completed(candidate.point, number, known)
                self.counters.dtws += count - len(candidate.row)
            row[:count] = known
        if len(candidates) > 1:
            rows[:, count:] = self.distance.matrix([candidate.point for candidate in candidates])
            self.counters.dtws += len(candidates) * (len(candidates) - 1) // 2
        judged = cluster.after_judging([candidate.member for candidate in candidates], rows, self.settings)
        if judged is not cluster:
            self._replace(number, judged, candidates)

    def _replace(self, number: int, judged: Cluster, candidates: list[Candidate]) -> None:
        points = self.search.points
        point_of = dict(zip(self.clusters[number].prototypes, points[number], strict=True))
        point_of |= {candidate.member: candidate.point for candidate in candidates}
        points[number] = [point_of[member] for member in judged.prototypes]
        self.clusters[number] = judged
        self.search = Search(self.clusters, points, self.distance, self.settings)
        self.counters.revision += 1

    def _after_judging(self, candidate: Candidate) -> Placement:
        """A candidate that became a prototype stays in its cluster. The others go to the nearest now."""
        member, point, _ = candidate
        cluster = self.clusters[member.cluster]
        if member in cluster.prototypes:
            distances = cluster.distances[cluster.prototypes.index(member)]
            return Placement(member, point, member.cluster, float(distances.mean()))
        match = self.match(point)
        return Placement(member, point, match.cluster, match.distance, match.approximate)
