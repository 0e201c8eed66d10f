"""Clustering growing sequences by the process that generates them (Khaleghi et al.), on a stream."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from seqflock.clustering.processes.joint.method import JointMethod
from seqflock.clustering.processes.novelty import novelty_of
from seqflock.clustering.processes.results import Clustering, Explanation, Judgement, Verdict
from seqflock.clustering.processes.retirement import bequeath, retire_oldest
from seqflock.clustering.processes.solution import (
    ClusterCount,
    Solution,
    Source,
    Spans,
    anchor,
    anchors_below,
    spread_over,
)
from seqflock.clustering.processes.stretches import completed_stretches, last_stretches, samples_until_judged
from seqflock.clustering.processes.suitability import suits
from seqflock.clustering.processes.views.method import ViewMethod
from seqflock.clustering.processes.watch import Watch, mostly_misfits
from seqflock.settings import ProcessSettings

__all__ = ["Clustering", "Explanation", "ProcessModel", "Verdict"]

MOST_ENDED = 512  # Ended sequences stay a while, as later ones may still change their cluster.
FIRST_REVIEW = 2048  # In samples. Until then a group only keeps what it is given.
REVIEW_EVERY = 2**14  # At least this often, in samples per sequence.
DEFAULT_STRETCH = 512  # In samples. At least as many are kept of each sequence.
NEVER = -1  # As a stretch.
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
        """With `symbols`, the values are codes. `stretch` is the samples for each verdict: 0 for the default."""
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

    @property
    def _asked_k(self) -> ClusterCount | None:
        return "auto" if self.chooses_k else self.k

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
        return [verdict for _, verdicts in self.verdicts_by_segment(keys, sizes, values) for verdict in verdicts]

    def verdicts_by_segment(
        self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray
    ) -> list[tuple[int, list[Verdict]]]:
        """As `extend`, with the position of the segment that brought each checkpoint."""
        verdicts = []
        segment = step = 0  # The first that are not yet appended.
        if self.samples + len(values) >= self.checkpoint_at:
            ends = sizes.cumsum()
            while self.samples + len(values) - step >= self.checkpoint_at:
                last = int(ends.searchsorted(self.checkpoint_at - self.samples + step))
                self._append(keys[segment : last + 1], sizes[segment : last + 1], values[step : ends[last]])
                verdicts.append((last, self._checkpoint()))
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

    def judge_every(self, stretch: int) -> None:
        if stretch != self.stretch:
            self.stretch, self.watch = stretch, None
            if stretch != NEVER:
                self.checkpoint_at = self.review_at_samples = max(self.samples + 1, FIRST_REVIEW)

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
        count = max(*numbers, self.solution().k - 1) + 1
        self._solved = None
        if self.watch and self.watch.centres.k != count:
            self.watch = None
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
        anchors = anchors_below(self.sources, solution.k)
        steady = (solution.labels == anchors).sum() >= max(0.9 * (anchors >= 0).sum(), 1)
        if not self.settings.joint:  # That method has its own times for it.
            anchor(self.sources, solution)
        self.k = solution.k
        self.separation, self.found_groups, self.suits = self.judgement()
        if self.stretch > 0 and self.samples >= FIRST_REVIEW:
            self._renew_watch(solution, bool(steady))

    # Asking. None of these changes a later result.

    def solution(self) -> Solution:
        assert self._asked_k and self.sources
        if self._solved is None or self._solved[0] != self.samples:
            self._solved = self.samples, self.method.solve(self._asked_k)
        return self._solved[1]

    def clustering(self) -> Clustering:
        solution = self.solution()
        if self.samples < FIRST_REVIEW:  # It would take more room than so young a group.
            self._solved = None
        return self._describe(solution, self._reported_slots())

    def judgement(self) -> Judgement:
        solution = self.solution()
        separation = self.method.separation(solution)
        asked_for_one = solution.k == 1 and not self.chooses_k  # That needs no proof.
        slots = spread_over(len(self.sources), MOST_JUDGED)
        sample = self.method.latest(slots), solution.labels[slots], self.method.lengths[slots]
        return Judgement(separation, separation > 1 or asked_for_one, bool(suits(solution, *sample, separation)))

    def distance_matrix(self) -> np.ndarray:
        """Between the sequences that `clustering` reports, in its order."""
        return self.method.distance_matrix(np.array(self._reported_slots()), self._asked_k or 1)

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
        scores, misfits = solution.usual.judge(measured.residuals, labels, spans.lengths)
        return list(zip(labels.tolist(), novelty_of(scores).tolist(), (~misfits).tolist(), strict=True))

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
        self.method.append(keys, sizes, values, self._asked_k)

    def _checkpoint(self) -> list[Verdict]:
        sources, lengths = self.sources, self.method.lengths
        before = np.array([source.checked_length for source in sources])
        grown = (lengths != before).nonzero()[0]

        # 1. Review each time that the data doubles, and half as often once all is well.
        if self.k and (self.samples >= self.review_at_samples or len(sources) >= self.review_at_sources):
            self.review()
            growth = 3 if self.watch and self.suits else 1
            every = min(self.settings.half_life or REVIEW_EVERY, REVIEW_EVERY) * len(sources)
            self.review_at_samples = self.samples + max(min(growth * self.samples, every), FIRST_REVIEW)
            self.review_at_sources = 2 * len(sources)

        # 2. Judge the new stretches, before their samples go.
        verdicts = self._verdicts(grown, before) if self.watch else []
        for slot, length in zip(grown.tolist(), lengths[grown].tolist(), strict=True):
            sources[slot].checked_length = length
        self.method.forget_samples(min(max(self.stretch, DEFAULT_STRETCH), LONGEST_KEPT))

        # 3. Come again when there are new stretches, but seldom enough to pay for the visit.
        if self.watch:
            wait = len(grown) * samples_until_judged(lengths[grown].tolist(), self.stretch, LONGEST_KEPT)
        else:
            wait = max(len(grown) * 256, FIRST_REVIEW)
        self.checkpoint_at = self.samples + max(wait, 8 * len(grown) + 64 * (len(sources) - len(grown)), 64)
        if self.k:
            self.checkpoint_at = max(min(self.checkpoint_at, self.review_at_samples), self.samples + 1)
        return verdicts

    def _renew_watch(self, solution: Solution, steady: bool) -> None:
        """`steady` says that the clusters are those of the last review too."""
        sources = self.sources
        slots = spread_over(len(sources), MOST_JUDGED)
        if self.watch:
            if not self.watch.is_outdated(sources, solution.labels, self.found_groups):
                return
        elif not (steady and self.found_groups) and np.median(self.method.lengths[slots]) < LONG_ENOUGH:
            return
        ordinary = slots[~solution.misfits[slots] & (self.method.lengths[slots] >= self.stretch)]
        if 2 * len(ordinary) < len(slots):
            return
        owners, stretches = last_stretches(self.method.latest(ordinary), self.method.lengths[ordinary], self.stretch)
        centres = self.method.centres(solution, ordinary)
        self.watch = Watch.begun(centres, stretches, solution.labels[ordinary[owners]], self.found_groups)
        for source, label in zip(sources, solution.labels.tolist(), strict=True):
            source.home = label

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
        verdicts = self.watch.verdicts([sources[slot] for slot in slots[owners].tolist()], stretches)
        if not all(verdict.fits for verdict in verdicts) and mostly_misfits(sources):
            self.review_at_samples = min(self.review_at_samples, self.samples + len(sources) * self.stretch)
        return verdicts

    def _reported_slots(self) -> list[int]:
        return [slot for slot, source in enumerate(self.sources) if not source.retired]

    def _describe(self, solution: Solution, slots: list[int]) -> Clustering:
        sources = self.sources
        keys = [sources[slot].key for slot in slots]
        representatives: list[int | None] = [None] * (max(solution.standing) + 1)
        for number, standing in solution.standing.items():
            representatives[number] = sources[standing[-1]].key
        clusters = dict(zip(keys, solution.labels[slots].tolist(), strict=True))
        novelty = dict(zip(keys, solution.novelty[slots].tolist(), strict=True))
        return Clustering(clusters, representatives, solution.provisional, novelty)

    def _retire(self, count: int) -> Clustering:
        solution, sources = self.solution(), self.sources
        anchor(sources, solution)
        report = self._describe(solution, retire_oldest(sources, count))
        self.method.keep(bequeath(sources, solution))
        self.ended -= count
        self._solved = None
        return report
