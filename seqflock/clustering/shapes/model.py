"""SeqClu-PV (te Wierik et al.) on a stream: warm up, assign, vote, and cluster again when the stream changes."""

import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from seqflock.clustering.numbering import matching_numbers
from seqflock.clustering.shapes.memory import remembered
from seqflock.clustering.shapes.nearest import Match, Search
from seqflock.clustering.shapes.novelty import Baseline, baselines
from seqflock.clustering.shapes.partition import (
    MOST_AUTO_CLUSTERS,
    SAME,
    Partition,
    best_partition,
    distance_matrix,
    without_dormant,
)
from seqflock.clustering.shapes.prototypes import Cluster, Member, cluster_around
from seqflock.clustering.shapes.view import View
from seqflock.distances import dtw
from seqflock.sequences import fill_gaps
from seqflock.settings import SeqCluSettings

LARGEST_SAMPLE = 2400  # The eigendecomposition is cubic in this.
DORMANT_AFTER = 4  # In samples' worth of arrivals.


class Assignment(Struct, frozen=True):
    """The cluster of one whole sequence."""

    sequence: str
    arrival: int  # How many sequences came before it.
    cluster: int
    distance: float  # The average DTW to the cluster's prototypes.
    novelty: float  # From 0 to 1: how unusual that distance is for the cluster.
    approximate: bool = False  # Only the representatives were asked.
    cluster_name: str | None = None
    fits: bool = True  # False if it is too far from even this, its nearest cluster, to be one of its kind.


class Portrait(NamedTuple):
    """One cluster, for people to read."""

    representative: str  # The name of the most central prototype.
    prototypes: list[str]
    votes: list[float]
    values: np.ndarray  # The representative's.


class Explanation(NamedTuple):
    """Why a sequence is in its cluster."""

    cluster: int
    runner_up: int | None
    margin: float  # From 0 to 1: how much nearer the cluster is than the runner-up.
    nearest_prototype: str
    channel_shares: list[float]  # Each channel's share of the distance to that prototype.


class Candidate(Struct, eq=False):
    member: Member
    row: np.ndarray


class SeqCluModel(Struct, eq=False, dict=True):
    """Takes float64 (time, channel) arrays without gaps, and keeps them. Its fields are the stored format."""

    settings: SeqCluSettings
    k: int | None = None
    view: View | None = None  # None during the warm-up.
    clusters: list[Cluster] = []
    baselines: list[Baseline] = []
    settled: list[Member] = []  # Each cluster's latest members as of the last clustering.
    recent: list[Member] = []  # The latest arrivals since, or the warm-up.
    buffer: list[Candidate] = []
    arrivals: int = 0
    clustered_at: int = 0
    review_at: int | None = None  # The arrival at which to cluster again.
    revision: int = 0  # Counts the changes of prototypes.
    cost: float = 0.0  # Definition 7.
    dtws: int = 0
    symbols: bool = False
    overlap: float = 0.0  # The share of a window that its source's next window repeats.
    cluster_names: list[str | None] = []
    found_groups: bool = True
    separation: float = 0.0
    suits: bool = True

    @classmethod
    def new(cls, settings: SeqCluSettings, symbols: bool = False, overlap: float = 0.0) -> Self:
        k = None if settings.n_clusters == "auto" else settings.n_clusters
        model = cls(settings, k, symbols=symbols, overlap=overlap, cluster_names=list(settings.cluster_names or []))
        if settings.seeds:
            model._start_from_seeds([[fill_gaps(np.array(x)) for x in seeds] for seeds in settings.seeds])
        return model

    @property
    def sample_size(self) -> int:
        return min(3 * (self.k or MOST_AUTO_CLUSTERS) * max(self.settings.prototypes, 8), LARGEST_SAMPLE)

    @property
    def warm_up_size(self) -> int:
        return self.settings.warm_up or self.sample_size

    @property
    def channels(self) -> int | None:
        return next((member.values.shape[1] for member in self.settled[:1] + self.recent[:1]), None)

    @property
    def nbytes(self) -> int:
        prototypes = [member for cluster in self.clusters for member in cluster.prototypes]
        return sum(member.values.nbytes + 200 for member in self.settled + self.recent + 3 * prototypes)

    @property
    def started(self) -> bool:
        return self.view is not None

    @property
    def normalization(self) -> str:
        return "z" if self.view and self.view.z else "none"

    @property
    def distance_name(self) -> str:
        return "dtw"

    def update_many(self, names: list[str], sequences: list[np.ndarray]) -> list[Assignment]:
        """Take whole sequences. Returns the assignments that are now final."""
        return [one for name, values in zip(names, sequences, strict=True) for one in self.update(name, values)]

    def assign(self, names: list[str], sequences: list[np.ndarray]) -> list[Assignment]:
        """The nearest cluster of each. `arrival` is the position in the list. Learns nothing."""
        pairs = enumerate(zip(names, sequences, strict=True))
        return [self.assignment(Member(name, index, values)) for index, (name, values) in pairs]

    def renumber(self, numbers: list[int]) -> None:
        """Cluster i becomes cluster numbers[i]."""
        order = np.argsort(numbers[: len(self.clusters)])
        self.clusters, self.baselines = [self.clusters[i] for i in order], [self.baselines[i] for i in order]
        new = order.argsort()
        for member in {id(m): m for m in self.settled + self.recent + [c.member for c in self.buffer]}.values():
            member.cluster = int(new[member.cluster])
        self.__dict__.pop("_search", None)
        self.revision += 1

    def portraits(self) -> list[Portrait]:
        return [
            Portrait(c.medoid.name, [member.name for member in c.prototypes], c.votes.tolist(), c.medoid.values)
            for c in self.clusters
        ]

    def distances_between(self, sequences: list[np.ndarray]) -> np.ndarray:
        """The matrix of the model's distance."""
        assert self.view
        return distance_matrix([Member("", 0, values) for values in sequences], self.view, self.settings)

    def explain(self, values: np.ndarray) -> Explanation:
        assert self.view
        centres = self.centre_distances(values)
        best, *others = centres.argsort(kind="stable").tolist()
        margin = 1 - centres[best] / centres[others[0]] if others and centres[others[0]] else 0.0
        row = self._search.completed(self.view.prepare(values), best, np.empty(0))
        nearest = self.clusters[best].prototypes[row.argmin()]
        first, second = self.view.prepare(values), self.view.prepare(nearest.values)
        parts = np.array([dtw(x, y, self.settings.band) for x, y in zip(first.T, second.T, strict=True)]) + 1e-30
        shares = (parts / parts.sum()).tolist()
        return Explanation(best, others[0] if others else None, float(margin), nearest.name, shares)

    def update(self, name: str, values: np.ndarray) -> list[Assignment]:
        """Take one whole sequence. Returns the assignments that are now final."""
        member = Member(name, self.arrivals, values)
        self.arrivals += 1
        self.recent.append(member)
        if self.view is None:
            return self._end_warm_up() if len(self.recent) >= self.warm_up_size else []
        del self.recent[: -self.sample_size // 3]

        query = self.view.prepare(values)
        match = self._match(query)
        member.cluster = match.cluster
        if self._must_cluster_again(match, query):
            final = self._judge_buffer()
            self._cluster_again()
            return final + self._account([self.assignment(member)])
        return self._learn(member, match)

    def flush(self) -> list[Assignment]:
        """End the warm-up and empty the buffer now. Returns the assignments that were pending."""
        return self._end_warm_up() if self.view is None and self.recent else self._judge_buffer()

    def pending(self) -> list[Assignment]:
        """The best guess for each sequence that waits. Changes nothing."""
        if self.view is None:
            return copy.deepcopy(self).flush()
        return [self.assignment(candidate.member) for candidate in self.buffer]

    def centre_distances(self, values: np.ndarray) -> np.ndarray:
        """The distance to each cluster by which the nearest is chosen."""
        assert self.view
        remoteness = self._search.remoteness(self._search.cluster_distances(self.view.prepare(values)))
        exponent = 1.0 if self.settings.cost == "squared" else 0.5
        return np.maximum(remoteness, 0) ** exponent * self.view.unit(self.settings.cost)

    def assignment(self, member: Member) -> Assignment:
        """The member's assignment to its cluster, or to the nearest if it has none. Changes nothing."""
        assert self.view
        distances = self._search.cluster_distances(self.view.prepare(member.values))
        cluster = int(self._search.remoteness(distances).argmin()) if member.cluster < 0 else member.cluster
        return self._describe(member, cluster, float(distances[cluster]))

    def _describe(self, member: Member, cluster: int, distance: float, approximate: bool = False) -> Assignment:
        assert self.view
        reported, novelty = (distance * self.view.unit(self.settings.cost), self.baselines[cluster].novelty(distance))
        name = self.cluster_names[cluster] if cluster < len(self.cluster_names) else None
        fits = self.baselines[cluster].score(distance) < 4
        return Assignment(member.name, member.arrival, cluster, reported, novelty, approximate, name, fits)

    def _account(self, assignments: list[Assignment]) -> list[Assignment]:
        for assignment in assignments:
            self.cost += assignment.distance
        return assignments

    @cached_property
    def _search(self) -> Search:
        assert self.view
        return Search(self.clusters, self.view, self.settings)

    # Sections 4 and 5 of the paper.

    def _match(self, query: np.ndarray) -> Match:
        match = self._search.approximately(query) if self.settings.approximate else self._search.exactly(query)
        self.dtws += match.dtws
        return match

    def _learn(self, member: Member, match: Match) -> list[Assignment]:
        cluster = self.clusters[match.cluster]
        has_room = len(cluster.prototypes) < self.settings.prototypes
        if self.settings.voting and not (match.is_candidate or has_room):
            cluster.votes[match.row.argmin()] += 1
        elif self.settings.buffer:
            self.buffer.append(Candidate(member, match.row))
            return self._judge_buffer() if len(self.buffer) >= self.settings.buffer else []
        else:
            self._judge(match.cluster, [Candidate(member, match.row)])
        return self._account([self._describe(member, match.cluster, match.distance, match.approximate)])

    def _judge(self, number: int, candidates: list[Candidate]) -> None:
        assert self.view
        cluster, members = self.clusters[number], [candidate.member for candidate in candidates]
        count = len(cluster.prototypes)
        rows = np.zeros((len(members), count + len(members)))
        for row, candidate in zip(rows, candidates, strict=True):
            known = candidate.row
            if len(known) < count:
                known = self._search.completed(self.view.prepare(candidate.member.values), number, known)
                self.dtws += count - len(candidate.row)
            row[:count] = known
        if len(members) > 1:
            rows[:, count:] = distance_matrix(members, self.view, self.settings)
            self.dtws += len(members) * (len(members) - 1) // 2
        judged = cluster.after_judging(members, rows, self.settings)
        if judged is not cluster:
            self.clusters[number] = judged
            self._search.replace(number, judged)
            self.revision += 1

    def _judge_buffer(self) -> list[Assignment]:
        waiting, self.buffer = self.buffer, []
        for number in sorted({candidate.member.cluster for candidate in waiting}):
            self._judge(number, [candidate for candidate in waiting if candidate.member.cluster == number])
        return self._account([self._after_judging(candidate.member) for candidate in waiting])

    def _after_judging(self, member: Member) -> Assignment:
        """A candidate that became a prototype stays in its cluster. The others go to the nearest now."""
        assert self.view
        cluster = self.clusters[member.cluster]
        if member in cluster.prototypes:
            distances = cluster.distances[cluster.prototypes.index(member)]
            return self._describe(member, member.cluster, float(distances.mean()))
        match = self._match(self.view.prepare(member.values))
        return self._describe(member, match.cluster, match.distance, match.approximate)

    # The start, and starting again.

    def _end_warm_up(self) -> list[Assignment]:
        sample = self.recent
        partition = self._partition(sample)
        self.k = partition.k
        distances = self._adopt(sample, partition.spectrum.labels(self.k), partition.view, partition.distances)
        return self._account([self._describe(m, m.cluster, float(d)) for m, d in zip(sample, distances, strict=True)])

    def _start_from_seeds(self, seeds: list[list[np.ndarray]]) -> None:
        """The paper's start: the first p sequences of each class are its prototypes."""
        labels = np.repeat(np.arange(len(seeds)), [len(sequences) for sequences in seeds])
        flat = [values for sequences in seeds for values in sequences]
        sample = [Member(f"seed-{index}", index - len(flat), values) for index, values in enumerate(flat)]
        partition = self._partition(sample)
        self._adopt(sample, labels, partition.view, partition.distances, in_given_order=True)

    def _must_cluster_again(self, match: Match, query: np.ndarray) -> bool:
        if len(self.clusters) != self.k and match.row.min() > SAME * query.size:
            return True  # The first sequences were too alike to use every cluster, and this one differs.
        if not self.settings.adapt or self.settings.seeds:
            return False
        alarm = self.baselines[match.cluster].observe(match.distance)
        if alarm and self.arrivals - self.clustered_at >= self.sample_size // 8:
            return True
        return self.review_at is not None and self.arrivals >= self.review_at

    def _cluster_again(self) -> None:
        assert self.k
        was_review = self.review_at is not None and self.arrivals >= self.review_at
        sample = self.settled + self.recent
        old = np.array([member.cluster for member in sample])
        partition = self._partition(sample)

        latest = np.zeros(self.k, np.int64)
        np.maximum.at(latest, old, [member.arrival for member in sample])
        live = self.arrivals - latest[old] < DORMANT_AFTER * self.sample_size
        labels = without_dormant(partition, live)
        if labels is None:
            labels, live = partition.spectrum.labels(self.k), np.ones(len(sample), bool)
        # The settled members say what a number meant; recent ones may have been misplaced.
        weights = np.repeat([1.0, 0.1], [len(self.settled), len(self.recent)])[live]
        numbers = matching_numbers(labels, old[live], self.k, weights)
        labels = np.unique(numbers[labels], return_inverse=True)[1]
        sample = [member for member, is_live in zip(sample, live, strict=True) if is_live]
        self._adopt(sample, labels, partition.view, partition.distances[np.ix_(live, live)])
        if not was_review:  # An alarm rings early in a change, so look again once more of it has come.
            self.review_at = self.arrivals + self.sample_size // 3

    def _adopt(
        self, sample: list[Member], labels: np.ndarray, view: View, matrix: np.ndarray, in_given_order: bool = False
    ) -> np.ndarray:
        """Rebuild the clusters from a labelled sample. Returns each member's distance to its own."""
        self.clusters, distances = [], np.zeros(len(sample))
        per_cluster = self.sample_size // (labels.max() + 1)
        ages = self.arrivals - np.array([member.arrival for member in sample])
        capacity = min(2 * self.sample_size, LARGEST_SAMPLE)
        keep = remembered(labels, ages > DORMANT_AFTER * self.sample_size, per_cluster, capacity)
        for number in range(labels.max() + 1):
            inside = np.flatnonzero(labels == number)
            latest = inside if in_given_order else inside[-2 * per_cluster :]
            among = matrix[np.ix_(latest, latest)]
            ranking = np.arange(len(latest)) if in_given_order else among.sum(axis=1).argsort(kind="stable")
            chosen = ranking[: self.settings.prototypes]
            self.clusters.append(cluster_around([sample[index] for index in latest], among, chosen))
            others = len(chosen) - np.isin(inside, latest[chosen])  # A prototype is not its own neighbour.
            distances[inside] = matrix[np.ix_(inside, latest[chosen])].sum(axis=1) / np.maximum(others, 1)
        for member, label in zip(sample, labels.tolist(), strict=True):
            member.cluster = label
        self.view, self.baselines = view, baselines(distances[keep], labels[keep], len(self.clusters))
        self.settled, self.recent = [member for member, kept in zip(sample, keep, strict=True) if kept], []
        self.clustered_at, self.revision = self.arrivals, self.revision + 1
        # A start from few sequences is repeated as they double, until the sample is full.
        self.review_at = 2 * self.arrivals if 2 * self.arrivals <= self.sample_size else None
        self.__dict__.pop("_search", None)
        return distances

    def _partition(self, sample: list[Member]) -> Partition:
        normalize = self.settings.normalize
        if self.view and len(self.clusters) == self.k and self.arrivals > DORMANT_AFTER * self.sample_size:
            normalize = "z" if self.view.z else "none"  # By now users rely on the distances' unit.
        self.dtws += len(sample) * (len(sample) - 1) // 2 * (2 if normalize == "auto" else 1)
        return best_partition(sample, self.k, self.settings, normalize)
