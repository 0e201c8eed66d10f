"""Clustering growing sequences by the process that generates them (Khaleghi et al.), on a stream."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from msgspec import Struct

from seqflock.clustering.numbering import matching_numbers
from seqflock.clustering.processes.joint import khaleghi
from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.exact import Samples
from seqflock.clustering.processes.joint.refined import ENOUGH_MEMBERS, refined_vote
from seqflock.settings import LONGEST_HALF_LIFE, ProcessSettings

MOST_ENDED = 512  # Ended sequences stay a while, as later ones may still change their cluster.
FIRST_REVIEW = 256  # In samples.
ANCHOR_EVERY = 2**14  # In samples per sequence.


class Source(Struct, array_like=True):
    """One sequence. The caller's key for it is never used again."""

    key: int
    ended: bool = False
    retired: bool = False  # Reported for the last time, and held only to stand for its cluster.
    mass: int = 1  # Itself, and the retired sequences that it stands for.
    anchor: int = -1  # Its cluster when the numbers were last fixed.


class MatrixRow(Struct, eq=False):
    distances: np.ndarray
    lengths: np.ndarray  # Of all sequences, when these distances were measured.


class Clustering(NamedTuple):
    clusters: dict[int, int]  # By key.
    representatives: list[int | None]  # The key that stands most for each cluster number.
    provisional: bool  # Fewer than k different sequences have been seen.
    novelty: dict[int, float]  # By key. From 0 to 1, and about 0.5 for a typical member.


class Verdict(NamedTuple):
    """On a sequence's recent samples."""

    key: int
    cluster: int
    fits: bool


class Explanation(NamedTuple):
    cluster: int
    runner_up: int | None
    margin: float  # From 0, halfway between the two, to 1.
    nearest: int  # The key of the cluster's representative.
    channel_shares: list[float]
    novelty: float


class Solution(NamedTuple):
    labels: np.ndarray  # By slot.
    vote: dict[int, dict[int, float]]  # By cluster number, then slot.
    provisional: bool


class ProcessModel(Struct, eq=False, dict=True):
    """Takes float64 (time, channel) arrays without gaps. Its fields are the stored format.

    Grids, cluster numbers and retirement move only with the data, so asking for a clustering never changes a
    later one, and neither does the way that segments are batched.
    """

    settings: ProcessSettings
    k: int | None  # None while SeqClu is still choosing it.
    store: WordCounts | Samples | None = None
    sources: list[Source] = []  # In order of first appearance. A position is a slot in the store.
    matrix: dict[int, MatrixRow] = {}  # The rows that the latest clustering needed, by slot.
    matrix_grid: int = 0
    ended: int = 0  # And not yet retired.
    samples: int = 0
    sequences: int = 0
    review_at_samples: int = FIRST_REVIEW
    review_at_sequences: int = 2
    anchor_at_samples: int = FIRST_REVIEW
    suits: bool = False
    found_groups: bool = True
    separation: float = 0.0

    @classmethod
    def new(
        cls, settings: ProcessSettings, k: int | Literal["auto"] | None, symbols: bool = False, stretch: int = 0
    ) -> Self:
        return cls(settings, 2 if k == "auto" else k)

    @property
    def restarts(self) -> int:
        return self.store.restarts if self.store else 0

    def held_keys(self) -> list[int]:
        return [source.key for source in self.sources]

    def extend(self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> list[Verdict]:
        """Append segments, which lie end to end in `values`, to their sequences."""
        if len(keys):
            self.update(keys.tolist(), np.split(values, sizes.cumsum()[:-1]))
        return []

    def review(self) -> None:
        """Judge afresh whether this method suits the data."""
        self.suits = bool(self.sources) and self.samples >= 256 * self.sequences

    def assign(self, sequences: Sequence[np.ndarray]) -> list[tuple[int, float, bool]]:
        """The cluster and novelty of each, and whether it fits that cluster. The model does not change."""
        return [(int(row.argmin()), 0.5, True) for row in self.cluster_distances(sequences)]

    def explain(self, values: np.ndarray) -> Explanation:
        distances = self.cluster_distances([values])[0]
        first, *others = (int(number) for number in distances.argsort() if np.isfinite(distances[number]))
        margin = 1 - distances[first] / distances[others[0]] if others else 1.0
        nearest = self.clustering().representatives[first]
        assert nearest is not None
        shares = [1 / values.shape[1]] * values.shape[1]
        return Explanation(first, others[0] if others else None, float(margin), nearest, shares, 0.5)

    def renumber(self, numbers: Sequence[int]) -> None:
        """Cluster i becomes numbers[i]."""
        self.anchor()
        for source in self.sources:
            if source.anchor >= 0:
                source.anchor = int(numbers[source.anchor])

    @property
    def nbytes(self) -> int:
        return (self.store.nbytes if self.store else 0) + (200 + 16 * len(self.matrix)) * len(self.sources)

    def calibrate(self, sequences: Sequence[np.ndarray]) -> None:
        """Fit the grid to all the data that is about to come, so that its order does not matter."""
        joined = np.concatenate(sequences)
        self.store = self._new_store(joined)
        self.review_at_samples = self.anchor_at_samples = 2 * len(joined)
        self.review_at_sequences = 2 * len(sequences)

    def update(self, keys: Sequence[int], segments: Sequence[np.ndarray]) -> None:
        """Append each segment to its sequence, in one kernel call for as many as need no other attention."""
        store = self.store = self.store or self._new_store(segments[0])
        slots: list[int] = []
        slot_of, start = self._slots, 0
        for at, key in enumerate(keys):
            self.samples += len(segments[at])
            if key not in slot_of or self.samples >= self.anchor_at_samples:
                store.append(slots, segments[start:at])
                self._attend(store, key, segments[at])
                slots, start = [], at + 1
            else:
                slots.append(slot_of[key])
        store.append(slots, segments[start:])

    def end(self, key: int) -> Clustering | None:
        """Mark a sequence as complete. Now and then this retires the oldest such, with their last clusters."""
        self.sources[self._slots[key]].ended = True
        self.ended += 1
        if self.k and self.ended >= max(MOST_ENDED, len(self.sources) // 4):
            return self._retire(self.ended - MOST_ENDED // 4)
        return None

    def anchor(self) -> None:
        """Fix the present clusters' numbers, for later clusterings to match."""
        if self.k and len(self.sources) >= self.k:
            self._anchor(self._solve())

    def clustering(self) -> Clustering:
        return self._describe(self._solve(), [not source.retired for source in self.sources])

    def distance_matrix(self) -> np.ndarray:
        """Between the sequences that `clustering` reports, in its order."""
        assert self.store
        slots = np.flatnonzero([not source.retired for source in self.sources])
        return np.array([self.store.distances(slot, slots) for slot in slots])

    def cluster_distances(self, strangers: Sequence[np.ndarray]) -> np.ndarray:
        """From sequences outside the model to each cluster, and infinite for one that is not in use."""
        assert self.store and self.k
        vote = self._solve().vote
        slots = sorted({slot for weights in vote.values() for slot in weights})
        out = np.full((len(strangers), self.k), np.inf)
        for at, values in enumerate(strangers):  # One at a time, so that none changes another's result.
            store = self.store.beside(np.array(slots), [values])
            row = dict(zip(slots, store.distances(len(slots), np.arange(len(slots)))[:, None], strict=True))
            out[at, list(vote)] = khaleghi.cluster_distances(row.__getitem__, list(vote.values()))[0]
        return out

    @cached_property
    def _slots(self) -> dict[int, int]:
        return {source.key: slot for slot, source in enumerate(self.sources)}

    def _new_store(self, sample: np.ndarray) -> WordCounts | Samples:
        if self.settings.exact:
            return Samples.new(sample.shape[1])
        return WordCounts.new(sample, self.settings.half_life or LONGEST_HALF_LIFE)

    def _attend(self, store: WordCounts | Samples, key: int, values: np.ndarray) -> None:
        """Append a segment that opens a sequence, or at which a review or an anchor is due."""
        if key not in self._slots:
            self._slots[key] = len(self.sources)
            self.sources.append(Source(key))
            store.add_sequence()
            self.sequences += 1
        review_is_due = self.samples >= self.review_at_samples or self.sequences >= self.review_at_sequences
        if review_is_due:
            store.review(values)
            self.review_at_samples = max(2 * self.samples, FIRST_REVIEW)
            self.review_at_sequences = 2 * self.sequences
        store.append([self._slots[key]], [values])
        if review_is_due or self.samples >= self.anchor_at_samples:
            self.anchor()
            every = min(self.settings.half_life or ANCHOR_EVERY, ANCHOR_EVERY) * len(self.sources)
            self.anchor_at_samples = min(self.samples + every, self.review_at_samples)

    def _anchor(self, solution: Solution) -> None:
        for source, label in zip(self.sources, solution.labels.tolist(), strict=True):
            source.anchor = label

    def _solve(self) -> Solution:
        assert self.store and self.k
        count, lengths = len(self.sources), self.store.lengths
        if self.settings.half_life:  # What has faded is no evidence.
            lengths = np.minimum(lengths, 2 * self.settings.half_life)
        row, vote = self._row_maker(self.store), None
        if self.settings.algorithm == "refined":
            vote = refined_vote(row, lengths, np.array([source.mass for source in self.sources]), self.k)
        elif self.settings.algorithm == "paper":
            vote = khaleghi.online_vote(row, count, self.k)
        provisional = vote is None and self.settings.algorithm != "offline" and self.k > 1
        vote = vote or khaleghi.offline_vote(row, count, self.k)
        labels = khaleghi.cluster_distances(row, vote).argmin(axis=1)
        anchors = np.array([source.anchor for source in self.sources])
        numbers = matching_numbers(labels, anchors, self.k, np.sqrt(lengths))
        numbered = dict(zip(numbers.tolist(), vote, strict=False))
        return Solution(numbers[labels], numbered, provisional or len(vote) < self.k)

    def _row_maker(self, store: WordCounts | Samples) -> khaleghi.Row:
        """Rows of the distance matrix, with only those entries measured again whose sequences grew."""
        earlier = self.matrix if self.matrix_grid == store.grids else {}
        self.matrix, self.matrix_grid, lengths = {}, store.grids, store.lengths.copy()

        def row(slot: int) -> np.ndarray:
            slot = int(slot)
            if slot not in self.matrix:
                distances, stale = np.empty(len(lengths)), np.ones(len(lengths), bool)
                known = earlier.get(slot)
                if known and known.lengths[slot] == lengths[slot]:
                    distances[: len(known.lengths)] = known.distances
                    stale[: len(known.lengths)] = known.lengths != lengths[: len(known.lengths)]
                distances[stale] = store.distances(slot, stale.nonzero()[0])
                self.matrix[slot] = MatrixRow(distances, lengths)
            return self.matrix[slot].distances

        return row

    def _describe(self, solution: Solution, wanted: Sequence[bool]) -> Clustering:
        assert self.k
        labels = solution.labels.tolist()
        clusters = {source.key: labels[slot] for slot, source in enumerate(self.sources) if wanted[slot]}
        representatives: list[int | None] = [None] * (max(solution.vote) + 1)
        for number, weights in solution.vote.items():
            representatives[number] = self.sources[max(weights, key=weights.__getitem__)].key
        return Clustering(clusters, representatives, solution.provisional, dict.fromkeys(clusters, 0.5))

    def _retire(self, count: int) -> Clustering:
        assert self.store
        solution = self._solve()
        self._anchor(solution)
        waiting = np.array([source.ended and not source.retired for source in self.sources])
        leaving = waiting & (waiting.cumsum() <= count)
        report = self._describe(solution, leaving.tolist())
        for slot in leaving.nonzero()[0]:
            self.sources[slot].retired = True
        defining = set()
        for number, weights in solution.vote.items():
            slots = sorted(weights, key=weights.__getitem__)[-2:]
            defining.update(slots)
            mass = sum(source.mass for source in self.sources if source.retired and source.anchor == number)
            heir = self.sources[slots[-1]]
            heir.mass = min(mass + (0 if heir.retired else heir.mass), ENOUGH_MEMBERS) or 1
        kept = [slot for slot, source in enumerate(self.sources) if slot in defining or not source.retired]
        self.store.keep(np.array(kept))
        self.sources, self.matrix, self.ended = [self.sources[slot] for slot in kept], {}, self.ended - count
        del self._slots
        return report
