"""Counting the joint words of all channels on one grid, and clustering by a vote among single sequences."""

from collections.abc import Sequence

import numpy as np

from seqflock.clustering.numbering import matching_numbers
from seqflock.clustering.processes.joint import khaleghi
from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.exact import AllSamples
from seqflock.clustering.processes.joint.refined import refined_vote
from seqflock.clustering.processes.joint.rows import Rows
from seqflock.clustering.processes.joint.ruler import VoteRuler
from seqflock.clustering.processes.novelty import Usual, novelty_of
from seqflock.clustering.processes.search import search, weights_of
from seqflock.clustering.processes.solution import (
    ClusterCount,
    Solution,
    Source,
    Spans,
    anchor,
    anchors_below,
    spread_over,
    unfaded,
)
from seqflock.clustering.processes.views.centres import Centres, centres_of
from seqflock.kernels.separation import separations
from seqflock.settings import LONGEST_HALF_LIFE, ProcessSettings

FIRST_REFIT = 256  # In samples.
ANCHOR_EVERY = 2**14  # In samples per sequence.
MOST_SAMPLED = 48  # Sequences that are all compared with each other, to see whether there are groups.
NOISE = 0.25  # About the squared distance that chance gives along one axis, times the length.


class JointMethod:
    """The grid is refitted, and the numbers are anchored, at points that only the data decides."""

    def __init__(self, settings: ProcessSettings, symbols: bool) -> None:
        self.settings = settings
        self.symbols = symbols
        self.store: WordCounts | AllSamples | None = None
        self.sources: list[Source] = []
        self.samples = 0
        self.sequences = 0
        self.refit_at_samples = FIRST_REFIT
        self.refit_at_sequences = 2
        self.anchor_at_samples = FIRST_REFIT
        self._slots: dict[int, int] = {}  # By key.
        self._rows: Rows | None = None

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.store, self._rows) if part) + 250 * len(self.sources)

    @property
    def restarts(self) -> int:
        return self.store.restarts if self.store else 0

    @property
    def lengths(self) -> np.ndarray:
        return self.store.lengths if self.store else np.zeros(0, np.int64)

    def hold(self, sources: list[Source]) -> None:
        """These are now the sequences in the store's slots."""
        self.sources = sources
        self._slots = {source.key: slot for slot, source in enumerate(sources)}
        self._rows = None

    def calibrate(self, sequences: Sequence[np.ndarray]) -> None:
        """Fit the grid to all the data that is about to come, so that its order does not matter."""
        joined = np.concatenate(sequences)
        self.store = self._new_store(joined)
        self.refit_at_samples = self.anchor_at_samples = 2 * len(joined)
        self.refit_at_sequences = 2 * len(sequences)

    def append(self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray, k: ClusterCount | None) -> None:
        """Count the segments, in one kernel call for as many as need no other attention."""
        store = self.store = self.store or self._new_store(values[: sizes[0]])
        slots: list[int] = []
        first = 0  # The first segment that waits to be counted.
        start = stop = 0  # The samples of those that wait.
        for at, (key, size) in enumerate(zip(keys.tolist(), sizes.tolist(), strict=True)):
            self.samples += size
            if key in self._slots and self.samples < self.anchor_at_samples:
                slots.append(self._slots[key])
            else:
                store.append(np.array(slots, np.int64), sizes[first:at], values[start:stop])
                self._attend(store, key, values[stop : stop + size], k)
                slots = []
                first = at + 1
                start = stop + size
            stop += size
        store.append(np.array(slots, np.int64), sizes[first:], values[start:])

    def settle(self) -> None:
        """Segments are counted as they come."""

    def latest(self, slots: np.ndarray) -> Spans:
        assert self.store
        return Spans.of([self.store.latest(slot) for slot in slots])

    def forget_samples(self, keep: int) -> None:
        """The store bounds itself."""

    def keep(self, slots: np.ndarray) -> None:
        assert self.store
        self.store.keep(slots)
        self.hold([self.sources[slot] for slot in slots])

    def solve(self, k: ClusterCount) -> Solution:
        assert self.store
        lengths = unfaded(self.lengths, self.settings.half_life)
        row = self._rows = Rows(self.store, self._rows)
        if k == "auto":
            gram, weights, noise = self._gram(spread_over(len(lengths), MOST_SAMPLED))
            k = int(search(gram[None], np.ones(1), weights, noise, k, attempts=4).labels.max()) + 1

        vote = None
        if self.settings.algorithm == "refined":
            vote = refined_vote(row, lengths, np.array([source.mass for source in self.sources]), k)
        elif self.settings.algorithm == "paper":
            vote = khaleghi.online_vote(row, len(lengths), k)
        provisional = vote is None and self.settings.algorithm != "offline" and k > 1
        vote = vote or khaleghi.offline_vote(row, len(lengths), k)
        provisional = provisional or len(vote) < k
        distances = khaleghi.cluster_distances(row, vote)
        clusters = distances.argmin(axis=1)
        numbers = matching_numbers(clusters, anchors_below(self.sources, k), k, np.sqrt(lengths))
        labels = numbers[clusters]
        numbered = dict(zip(numbers.tolist(), vote, strict=False))
        standing = {number: sorted(weights, key=weights.__getitem__)[-2:] for number, weights in numbered.items()}

        # A representative is at no distance from its cluster, so it counts as a typical member.
        residuals = distances.min(axis=1, keepdims=True) ** 2
        if residuals.any():
            residuals[[slots[-1] for slots in standing.values()]] = np.median(residuals[residuals > 0])
        usual = Usual.fitted(residuals, labels, lengths, k, NOISE)
        scores, misfits = usual.judge(residuals, labels, lengths)
        ruler = VoteRuler(self.store, numbered, k)
        return Solution(k, labels, novelty_of(scores), misfits, standing, provisional, ruler, usual, None)

    def separation(self, solution: Solution) -> float:
        representatives = [slots[-1] for slots in solution.standing.values()]
        sample = np.union1d(spread_over(len(self.sources), MOST_SAMPLED), representatives)
        clusters, labels = np.unique(solution.labels[sample], return_inverse=True)
        gram, weights, noise = self._gram(sample)
        return float(separations(gram, weights, labels, noise).min()) if len(clusters) > 1 else 0.0

    def centres(self, solution: Solution, slots: np.ndarray) -> Centres:
        """The clusters in a form that later samples do not change, from the latest samples of these sequences."""
        return centres_of(self.latest(slots), solution.labels[slots], solution.k, self.symbols)

    def distance_matrix(self, slots: np.ndarray, k: ClusterCount) -> np.ndarray:
        assert self.store
        return np.array([self.store.distances(slot, slots) for slot in slots])

    def _gram(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Inner products that give the sample's distances, its weights, and the noise along one axis."""
        assert self._rows  # Those of the present solution.
        squares = self._rows.among(sample) ** 2
        weights, noise = weights_of(unfaded(self.lengths[sample], self.settings.half_life))
        return -squares / 2, weights, NOISE * noise

    def _new_store(self, sample: np.ndarray) -> WordCounts | AllSamples:
        if self.settings.exact:
            return AllSamples(sample.shape[1], [], np.zeros(0, np.int64))
        return WordCounts.new(sample, self.settings.half_life or LONGEST_HALF_LIFE, self.symbols)

    def _attend(self, store: WordCounts | AllSamples, key: int, values: np.ndarray, k: ClusterCount | None) -> None:
        """Append a segment that opens a sequence, or at which a refit or an anchor is due."""
        if key not in self._slots:
            self._slots[key] = len(self.sources)
            self.sources.append(Source(key))
            store.add_sequence()
            self.sequences += 1
        refit_is_due = self.samples >= self.refit_at_samples or self.sequences >= self.refit_at_sequences
        if refit_is_due:
            if not self.symbols:
                store.refit(values)
            self.refit_at_samples = max(2 * self.samples, FIRST_REFIT)
            self.refit_at_sequences = 2 * self.sequences
        store.append(np.array([self._slots[key]]), np.array([len(values)]), values)
        if refit_is_due or self.samples >= self.anchor_at_samples:
            if k and (k == "auto" or len(self.sources) >= k):
                anchor(self.sources, self.solve(k))
            every = min(self.settings.half_life or ANCHOR_EVERY, ANCHOR_EVERY) * len(self.sources)
            self.anchor_at_samples = min(self.samples + every, self.refit_at_samples)
