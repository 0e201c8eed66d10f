"""Clustering growing sequences by the process that generates them (Khaleghi et al.), on a stream."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from seqflock.clustering.processes.joint.method import JointMethod
from seqflock.clustering.processes.joint.refined import ENOUGH_MEMBERS
from seqflock.clustering.processes.novelty import MISFIT, novelty_of
from seqflock.clustering.processes.results import Clustering, Explanation, Verdict
from seqflock.clustering.processes.solution import ClusterCount, Solution, Source, Spans, anchor, spread_over
from seqflock.clustering.processes.suitability import suits
from seqflock.clustering.processes.views.method import ViewMethod
from seqflock.clustering.processes.watch import Watch, completed_stretches, mostly_misfits, should_replace
from seqflock.settings import ProcessSettings

__all__ = ["Clustering", "Explanation", "ProcessModel", "Verdict"]

MOST_ENDED = 512  # Ended sequences stay a while, as later ones may still change their cluster.
FIRST_REVIEW = 2048  # In samples. Until then a group only keeps what it is given.
REVIEW_EVERY = 2**14  # At least this often, in samples per sequence.
DEFAULT_STRETCH = 512  # In samples. At least as many are kept of each sequence.
LONGEST_KEPT = 4096
MOST_JUDGED = 64  # Sequences whose samples a review looks at.
LONG_ENOUGH = 4096  # From this length verdicts begin even if the clusters are not all real.


class ProcessModel:
    """Takes float64 (time, channel) arrays without gaps.

    All upkeep is done at checkpoints, which fall where the samples so far put them. So asking for a clustering never
    changes a later result, and neither does the way that segments are batched. Some checkpoints hold a review, which
    sets `suits`, `found_groups`, `separation` and, if it is chosen from the data, `k`.
    """

    __slots__ = (
        "_solved", "checkpoint_at", "chooses_k", "ended", "ending", "found_groups", "k", "method", "review_at_samples",
        "review_at_sources", "samples", "separation", "settings", "stretch", "suits", "symbols", "watch",
    )  # fmt: skip

    def __init__(
        self, settings: ProcessSettings, k: ClusterCount | None, symbols: bool = False, stretch: int = 0
    ) -> None:
        """With `symbols`, the values are codes. `stretch` is the samples for each verdict: 0 the default, -1 never."""
        self.settings = settings
        self.chooses_k = k == "auto"
        self.k = 1 if k == "auto" else k  # None until the caller sets it.
        self.symbols = symbols
        self.stretch = stretch or DEFAULT_STRETCH
        self.method = JointMethod(settings, symbols) if settings.joint else ViewMethod(settings.half_life, symbols)
        self.watch: Watch | None = None  # None until the clusters can be trusted.
        self.samples = 0
        self.ending: list[int] = []  # Keys that have ended, and are not yet marked so in `sources`.
        self.ended = 0  # And not yet retired.
        self.suits = False
        self.found_groups = False
        self.separation = 0.0
        self.checkpoint_at = self.review_at_samples = FIRST_REVIEW
        self.review_at_sources = 0
        self._solved: tuple[int, Solution] | None = None  # With the samples at that time.

    @classmethod
    def new(cls, settings: ProcessSettings, k: ClusterCount | None, symbols: bool = False, stretch: int = 0) -> Self:
        return cls(settings, k, symbols, stretch)

    @property
    def nbytes(self) -> int:
        return 1500 + self.method.nbytes + (20_000 if self.samples >= FIRST_REVIEW else 0)

    @property
    def restarts(self) -> int:
        """How often counts were lost to a change of grid."""
        return self.method.restarts

    @property
    def sources(self) -> list[Source]:
        """In order of first appearance. A position is a slot."""
        self.method.settle()
        if self.ending:
            ending = set(self.ending)
            for source in self.method.sources:
                source.ended |= source.key in ending
            self.ending = []
        return self.method.sources

    def held_keys(self) -> list[int]:
        return [source.key for source in self.sources]

    # Learning.

    def calibrate(self, sequences: Sequence[np.ndarray]) -> None:
        """Say what a new model is about to be given, so that the order of it does not matter."""
        self.method.calibrate(sequences)
        self.review_at_samples = max(sum(map(len, sequences)) + 1, FIRST_REVIEW)
        self.review_at_sources = len(sequences) + 1

    def extend(self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> list[Verdict]:
        """Append segments, which lie end to end in `values`, to their sequences."""
        verdicts: list[Verdict] = []
        segment = step = 0  # The first that are not yet appended.
        if self.samples + len(values) >= self.checkpoint_at:
            ends = sizes.cumsum()
            while self.samples + len(values) - step >= self.checkpoint_at:
                last = int(ends.searchsorted(self.checkpoint_at - self.samples + step))
                self._append(keys[segment : last + 1], sizes[segment : last + 1], values[step : ends[last]])
                verdicts += self._checkpoint()
                segment, step = last + 1, int(ends[last])
            keys, sizes, values = keys[segment:], sizes[segment:], values[step:]
        if len(keys):
            self._append(keys, sizes, values)
        return verdicts

    def end(self, key: int) -> Clustering | None:
        """Mark a sequence as complete. Now and then this retires the oldest such, with their last clusters."""
        self.ending.append(key)
        self.ended += 1
        # The method's list may lack the newest sources, so it can rule a retirement out without sorting the inbox.
        may_be_due = self.k and self.ended >= max(MOST_ENDED, len(self.method.sources) // 4)
        if may_be_due and self.ended >= len(self.sources) // 4:
            return self._retire(self.ended - MOST_ENDED // 4)
        return None

    def anchor(self) -> None:
        """Fix the present clusters' numbers, for later clusterings to match."""
        if self.k and len(self.sources) >= self.k:
            anchor(self.sources, self.solution())
            if self.settings.joint:  # Numbers that no sequence has may go elsewhere now.
                self._solved = None

    def renumber(self, numbers: Sequence[int]) -> None:
        """Cluster i becomes numbers[i]."""
        if not (self.k and self.samples):
            return
        anchor(self.sources, self.solution())
        self._solved = None
        count = max(*numbers, self.k - 1, len(self.watch.usual.typical) - 1 if self.watch else 0) + 1
        renumbered = [*numbers, *sorted(set(range(count)).difference(numbers))]
        for source in self.sources:
            source.anchor = renumbered[source.anchor]
            source.home = renumbered[source.home] if 0 <= source.home < count else -1
        self.watch = self.watch and self.watch.renumbered(np.array(renumbered))

    def review(self) -> None:
        """Judge the clusters afresh. This may change later results, so it is for the end of the input."""
        if not (self.k and self.samples):
            return
        solution = self.solution()
        if not self.settings.joint:  # That method has its own times for it.
            anchor(self.sources, solution)
        self.k = solution.k
        self.separation = self.method.separation(solution)
        # One cluster that was asked for needs no proof.
        self.found_groups = self.separation > 1 or (solution.k == 1 and not self.chooses_k)
        slots = spread_over(len(self.sources), MOST_JUDGED)
        latest, labels, lengths = self.method.latest(slots), solution.labels[slots], self.method.lengths[slots]
        self.suits = suits(solution, latest, labels, lengths, self.separation)
        if self.stretch > 0 and self.samples >= FIRST_REVIEW:
            self._renew_watch(solution, latest.last(self.stretch), labels, lengths)

    # Asking. None of these changes a later result.

    def solution(self) -> Solution:
        assert self.k and self.sources
        if self._solved is None or self._solved[0] != self.samples:
            self._solved = self.samples, self.method.solve("auto" if self.chooses_k else self.k)
        return self._solved[1]

    def clustering(self) -> Clustering:
        solution = self.solution()
        if self.samples < FIRST_REVIEW:  # It would take more room than so young a group.
            self._solved = None
        return self._describe(solution, [not source.retired for source in self.sources])

    def distance_matrix(self) -> np.ndarray:
        """Between the sequences that `clustering` reports, in its order."""
        slots = np.flatnonzero([not source.retired for source in self.sources])
        return self.method.distance_matrix(slots, "auto" if self.chooses_k else self.k or 1)

    def cluster_distances(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """From other sequences to each cluster, and infinite for one that is not in use."""
        return np.sqrt(self.solution().ruler.measure(Spans.of(sequences)).squares)

    def assign(self, sequences: Sequence[np.ndarray]) -> list[tuple[int, float, bool]]:
        """For each of some other sequences: its cluster, its novelty, and whether it fits that cluster."""
        if not len(sequences):
            return []
        solution, spans = self.solution(), Spans.of(sequences)
        measured = solution.ruler.measure(spans)
        labels = measured.labels
        scores = solution.usual.scores(measured.residuals, labels, spans.lengths)
        return list(zip(labels.tolist(), novelty_of(scores).tolist(), (scores <= MISFIT).tolist(), strict=True))

    def explain(self, values: np.ndarray) -> Explanation:
        solution = self.solution()
        distances = self.cluster_distances([values])[0]
        cluster, *others = distances.argsort(kind="stable")[: len(solution.standing)].tolist()
        runner_up = others[0] if others else None
        margin = 1.0 if runner_up is None else 1 - distances[cluster] / max(distances[runner_up], 1e-300)
        evidence = np.maximum(solution.ruler.channel_evidence(values, cluster, runner_up), 0) + 1e-300
        nearest = self.sources[solution.standing[cluster][-1]].key
        shares = (evidence / evidence.sum()).tolist()
        return Explanation(cluster, runner_up, float(margin), nearest, shares, self.assign([values])[0][1])

    # Upkeep.

    def _append(self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> None:
        self.samples += len(values)
        self.method.append(keys, sizes, values, "auto" if self.chooses_k else self.k)

    def _checkpoint(self) -> list[Verdict]:
        sources, lengths = self.sources, self.method.lengths
        before = np.array([source.checked_length for source in sources])
        grown = (lengths != before).nonzero()[0]

        # 1. Review each time that the data doubles, and half as often once all is well.
        if self.k and (self.samples >= self.review_at_samples or len(sources) >= self.review_at_sources):
            self.review()
            growth = 3 if self.found_groups and self.suits else 1
            every = min(self.settings.half_life or REVIEW_EVERY, REVIEW_EVERY) * len(sources)
            self.review_at_samples = self.samples + max(min(growth * self.samples, every), FIRST_REVIEW)
            self.review_at_sources = 2 * len(sources)

        # 2. Judge the new stretches, before their samples go.
        verdicts = self._verdicts(grown, before) if self.watch else []
        for slot, length in zip(grown.tolist(), lengths[grown].tolist(), strict=True):
            sources[slot].checked_length = length
        self.method.forget_samples(min(max(self.stretch, DEFAULT_STRETCH), LONGEST_KEPT))

        # 3. Come again when the active sequences have half a stretch more, but seldom enough to pay for the visit.
        wait = len(grown) * min(self.stretch, LONGEST_KEPT) // 2 if self.watch else max(len(grown) * 256, FIRST_REVIEW)
        self.checkpoint_at = self.samples + max(wait, 16 * len(sources), 64)
        if self.k:
            self.checkpoint_at = max(min(self.checkpoint_at, self.review_at_samples), self.samples + 1)
        return verdicts

    def _renew_watch(self, solution: Solution, stretches: Spans, labels: np.ndarray, lengths: np.ndarray) -> None:
        sources = self.sources
        if self.watch:
            if not should_replace(self.watch, sources, solution.labels, self.found_groups):
                return
        elif np.median(lengths) < (min(self.stretch, DEFAULT_STRETCH) if self.found_groups else LONG_ENOUGH):
            return
        self.watch = Watch.calibrated(solution, stretches, labels, self.found_groups)
        for source, label in zip(sources, solution.labels.tolist(), strict=True):
            source.home = label if source.home < 0 else source.home

    def _verdicts(self, grown: np.ndarray, before: np.ndarray) -> list[Verdict]:
        assert self.watch
        sources, lengths = self.sources, self.method.lengths
        slots = grown[lengths[grown] // self.stretch > before[grown] // self.stretch]
        slots = slots[[not sources[slot].ended for slot in slots.tolist()]]
        if not len(slots):
            return []
        owners, stretches = completed_stretches(self.method.latest(slots), before[slots], lengths[slots], self.stretch)
        if not len(owners):
            return []
        ruler = self.watch.centres or self.solution().ruler
        verdicts = self.watch.verdicts(ruler, [sources[slot] for slot in slots[owners].tolist()], stretches)
        if not all(verdict.fits for verdict in verdicts) and mostly_misfits(sources):
            self.review_at_samples = min(self.review_at_samples, self.samples + len(sources) * self.stretch)
        return verdicts

    def _describe(self, solution: Solution, wanted: Sequence[bool]) -> Clustering:
        sources = self.sources
        slots = [slot for slot, is_wanted in enumerate(wanted) if is_wanted]
        keys = [sources[slot].key for slot in slots]
        representatives: list[int | None] = [None] * (max(solution.standing) + 1)
        for number, standing in solution.standing.items():
            representatives[number] = sources[standing[-1]].key
        clusters = dict(zip(keys, solution.labels[slots].tolist(), strict=True))
        novelty = dict(zip(keys, solution.novelty[slots].tolist(), strict=True))
        return Clustering(clusters, representatives, solution.provisional, novelty)

    def _retire(self, count: int) -> Clustering:
        # 1. The oldest ended sequences get their last clusters.
        solution, sources = self.solution(), self.sources
        anchor(sources, solution)
        waiting = np.array([source.ended and not source.retired for source in sources])
        leaving = waiting & (waiting.cumsum() <= count)
        report = self._describe(solution, leaving.tolist())
        for slot in leaving.nonzero()[0].tolist():
            sources[slot].retired = True

        # 2. Each cluster's representative inherits the weight of its retired members.
        masses: Counter[int] = Counter()
        for source in sources:
            masses[source.anchor] += source.mass if source.retired else 0
        for number, slots in solution.standing.items():
            heir = sources[slots[-1]]
            heir.mass = min(masses[number] + (0 if heir.retired else heir.mass), ENOUGH_MEMBERS) or 1

        # 3. Of the retired, only those that stand for a cluster stay.
        standing = {slot for slots in solution.standing.values() for slot in slots}
        kept = [slot for slot, source in enumerate(sources) if slot in standing or not source.retired]
        self.method.keep(np.array(kept))
        self.ended -= count
        self._solved = None
        return report
