"""What a SeqClu model has learnt, and all that can be asked of it without changing it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from seqflock.clustering.shapes.distance import Point
from seqflock.clustering.shapes.explanation import explain
from seqflock.clustering.shapes.memory import Memory
from seqflock.clustering.shapes.nearest import Search
from seqflock.clustering.shapes.novelty import MISFIT, Novelty, Readings
from seqflock.clustering.shapes.prototypes import Cluster, Member, Placement
from seqflock.clustering.shapes.results import Assignment, Explanation, Portrait
from seqflock.clustering.shapes.sources import Sources
from seqflock.clustering.shapes.voting import Counters, Voting
from seqflock.settings import SeqCluSettings

BATCH = 64  # Sequences that are made points at once.
OBJECT_BYTES = 200  # What Python spends on a member or a source, beside its values.


@dataclass(eq=False)
class Learnt:
    settings: SeqCluSettings
    symbols: bool
    k: int | None
    warm_up_size: int
    early_size: int | None  # At this size the warm-up ends if its groups are unmistakable.
    memory: Memory
    cluster_names: list[str | None]
    sources: Sources = field(default_factory=Sources)
    counters: Counters = field(default_factory=Counters)
    voting: Voting | None = None  # None during the warm-up, as is `novelty`.
    novelty: Novelty | None = None
    arrivals: int = 0
    cost: float = 0.0  # Definition 7.
    found_groups: bool = True  # False if k was to be chosen, and the sequences form one cloud.
    separation: float = 0.0  # The silhouette of the last clustering.
    suits: bool = True  # False if the sequences are stretches of stationary processes, and have no shapes.

    @property
    def started(self) -> bool:
        return self.voting is not None

    @property
    def clusters(self) -> list[Cluster]:
        return self.voting.clusters if self.voting else []

    @property
    def revision(self) -> int:
        return self.counters.revision

    @property
    def dtws(self) -> int:
        return self.counters.dtws

    @property
    def distance_name(self) -> str:
        return self.voting.distance.name if self.voting else self.settings.distance

    @property
    def normalization(self) -> str:
        return self.voting.distance.normalization if self.voting else self.settings.normalize

    @property
    def channels(self) -> int | None:
        members = self.clusters[0].prototypes if self.voting else self.memory.recent
        return members[0].values.shape[1] if members else None

    @property
    def nbytes(self) -> int:
        """An estimate, from a few of the members."""
        members = self.memory.settled + self.memory.recent
        some = members[:: len(members) // 16 + 1]
        member_bytes = sum(member.values.nbytes for member in some) // max(len(some), 1) + OBJECT_BYTES
        # A prototype is held as values, as a point, and packed with the others.
        held = len(members) + 3 * self.settings.prototypes * len(self.clusters)
        distance_bytes = self.voting.distance.nbytes if self.voting else 0
        return held * member_bytes + len(self.sources.by_name) * OBJECT_BYTES + distance_bytes

    def portraits(self) -> list[Portrait]:
        return [
            Portrait(one.medoid.name, [member.name for member in one.prototypes], one.votes.tolist(), one.medoid.values)
            for one in self.clusters
        ]

    def assign(self, names: Sequence[str], sequences: Sequence[np.ndarray]) -> list[Assignment]:
        """The nearest cluster of each. `arrival` is its position in the list."""
        queries = zip(names, sequences, self._points(sequences), strict=True)
        return [
            self._describe(self._placed(Member(name, index, values), point))
            for index, (name, values, point) in enumerate(queries)
        ]

    def centre_distances(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """From each sequence to each cluster in use: the distance by which the nearest is chosen."""
        rows = [self._search.centre_distances(point) for point in self._points(sequences)]
        return np.array(rows) * self._search.distance.unit

    def distances_between(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        return self._search.distance.matrix(list(self._points(sequences))) * np.float64(self._search.distance.unit)

    def explain(self, values: np.ndarray) -> Explanation:
        return explain(self._search, values)

    @property
    def _search(self) -> Search:
        assert self.voting
        return self.voting.search

    def _points(self, sequences: Sequence[np.ndarray]) -> Iterator[Point]:
        for start in range(0, len(sequences), BATCH):
            yield from self._search.distance.points(sequences[start : start + BATCH])

    def _placed(self, member: Member, point: Point | None = None) -> Placement:
        """In its cluster, or in the nearest if it has none."""
        point = point or next(self._points([member.values]))
        distances = self._search.cluster_distances(point)
        cluster = int(self._search.remoteness(distances).argmin()) if member.cluster < 0 else member.cluster
        return Placement(member, point, cluster, float(distances[cluster]))

    def _describe(self, placement: Placement, readings: Readings = (), fits: bool | None = None) -> Assignment:
        """`readings` and `fits` are worked out here unless the caller has them."""
        assert self.novelty
        member, _, cluster, distance, approximate = placement
        readings = readings or self.novelty.readings(placement)
        return Assignment(
            member.name,
            member.arrival,
            cluster,
            distance * self._search.distance.unit,
            self.novelty.novelty(readings, cluster),
            approximate,
            self.cluster_names[cluster] if cluster < len(self.cluster_names) else None,
            self.novelty.strangeness(readings, cluster) < MISFIT if fits is None else fits,
        )
