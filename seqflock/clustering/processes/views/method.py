"""The default way to count and cluster. No result depends on the order in which the sequences came."""

from collections.abc import Sequence

import numpy as np

from seqflock.clustering.processes.novelty import novelty_of
from seqflock.clustering.processes.solution import (
    ClusterCount,
    Solution,
    Source,
    Spans,
    anchors_below,
    spread_over,
    unfaded,
)
from seqflock.clustering.processes.views.centres import Centres, Fit, fit_centres
from seqflock.clustering.processes.views.tallies import Tallies
from seqflock.clustering.processes.views.units import layout_of
from seqflock.kernels.view_search import view_distances

MOST_SAMPLED, LEAST_SAMPLED = 256, 48  # Sequences that the clusters are found in.
GRAM_CELLS = 2_000_000  # Many channels get a smaller sample, to keep within this.
MOST_ADDED = 32  # Misfits that join the sample, since they may be a rare process.
MOST_STANDING = 8  # Members that stand for a cluster after they have ended.


class ViewMethod:
    __slots__ = ("half_life", "sources", "tallies")

    restarts = 0  # There is no grid to change.

    def __init__(self, half_life: int, symbols: bool) -> None:
        self.half_life = half_life
        self.tallies = Tallies(half_life, symbols)
        self.sources: list[Source] = []

    @property
    def nbytes(self) -> int:
        return self.tallies.nbytes + 150 * len(self.sources)

    @property
    def lengths(self) -> np.ndarray:
        return self.tallies.lengths

    def append(self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray, k: ClusterCount | None) -> None:
        self.tallies.append(keys, sizes, values)

    def settle(self) -> None:
        """Bring `sources` and `lengths` up to date."""
        self.tallies.sort_inbox()
        self.sources += map(Source, self.tallies.keys[len(self.sources) :].tolist())

    def calibrate(self, sequences: Sequence[np.ndarray]) -> None:
        """There is nothing to fit in advance."""

    def latest(self, slots: np.ndarray) -> Spans:
        return self.tallies.latest.take(slots)

    def forget_samples(self, keep: int) -> None:
        self.tallies.tally_oldest(keep)

    def keep(self, slots: np.ndarray) -> None:
        self.tallies.keep(slots)
        self.sources = [self.sources[slot] for slot in slots]

    def solve(self, k: ClusterCount) -> Solution:
        lengths = unfaded(self.lengths, self.half_life)

        # 1. Find the clusters in a sample, and measure all sequences against them.
        sample = self._sample(lengths, k)
        fit = fit_centres(self.tallies, sample, lengths[sample], k)
        labels, scores, misfits = self._measure_all(fit, sample, lengths)

        # 2. As in Algorithm 1, the farthest sequences get a chance to open a cluster.
        if len(sample) < len(lengths):
            far = np.setdiff1d(misfits.nonzero()[0], sample)
            if len(far):
                sample = np.union1d(sample, far[np.argsort(-scores[far], kind="stable")[:MOST_ADDED]])
                fit = fit_centres(self.tallies, sample, lengths[sample], k)
                labels, scores, misfits = self._measure_all(fit, sample, lengths)

        # 3. Number the clusters as they were numbered before.
        k, count = fit.centres.k, len(fit.centres.points)
        numbers = _greedy_numbers(labels, anchors_below(self.sources, k), lengths, k)
        standing, labels_of_sample = {}, labels[sample].tolist()
        for cluster, order in enumerate(fit.squares.argsort(axis=0, kind="stable").T.tolist()):
            members = [at for at in order if labels_of_sample[at] == cluster] or order
            standing[int(numbers[cluster])] = sample[members[: min(max(128 // k, 1), MOST_STANDING)][::-1]].tolist()
        centres = fit.centres._replace(numbers=numbers[:count])
        usual = fit.usual._replace(typical=fit.usual.typical[numbers.argsort()])
        novelty = novelty_of(scores)
        return Solution(k, numbers[labels], novelty, misfits, standing, count < k, centres, usual, fit.separation)

    def separation(self, solution: Solution) -> float:
        assert solution.separation is not None
        return solution.separation

    def centres(self, solution: Solution, slots: np.ndarray) -> Centres:
        assert isinstance(solution.ruler, Centres)
        return solution.ruler

    def distance_matrix(self, slots: np.ndarray, k: ClusterCount) -> np.ndarray:
        centres = self.centres(self.solve(k), slots)
        points = centres.describe_slots(slots)
        return np.sqrt(view_distances(points, points, centres.units.layout.bounds, centres.shares)[0])

    def _sample(self, lengths: np.ndarray, k: ClusterCount) -> np.ndarray:
        """The sequences that stand for a cluster, the longest ones, and an even spread of all."""
        if len(lengths) <= LEAST_SAMPLED:
            return np.arange(len(lengths))
        views = len(layout_of(self.tallies.channels, False).priors)
        size = max(min(int((GRAM_CELLS / views) ** 0.5), MOST_SAMPLED), LEAST_SAMPLED, 0 if k == "auto" else 3 * k)
        if len(lengths) <= size:
            return np.arange(len(lengths))
        chosen = np.array([source.retired for source in self.sources])
        long = (lengths > 2 * np.median(lengths)).nonzero()[0]
        chosen[long[spread_over(len(long), size // 4)]] = True
        rest = (~chosen).nonzero()[0]
        chosen[rest[spread_over(len(rest), max(size - chosen.sum(), size // 2))]] = True
        return chosen.nonzero()[0]

    def _measure_all(self, fit: Fit, sample: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each slot's cluster, its score as an outlier, and whether it is a misfit."""
        if len(sample) == len(lengths):
            return fit.squares.argmin(axis=1), fit.scores, fit.misfits
        labels, scores, misfits = np.full(len(lengths), -1), np.empty(len(lengths)), np.empty(len(lengths), bool)
        labels[sample] = fit.squares.argmin(axis=1)
        scores[sample] = fit.scores
        misfits[sample] = fit.misfits
        others = (labels < 0).nonzero()[0]
        measured = fit.centres.measure_slots(others)
        labels[others] = measured.labels
        scores[others], misfits[others] = fit.usual.judge(measured.residuals, labels[others], lengths[others])
        return labels, scores, misfits


def _greedy_numbers(labels: np.ndarray, anchors: np.ndarray, lengths: np.ndarray, k: int) -> np.ndarray:
    """Each cluster's number. The largest overlaps with the anchors go first; new clusters go by their first members."""
    number_of: dict[int, int] = {}
    anchored = anchors >= 0
    if anchored.any():
        shared = np.bincount((labels * k + anchors)[anchored], np.sqrt(lengths[anchored]))
        for pair in np.argsort(-shared, kind="stable")[: np.count_nonzero(shared)].tolist():
            if pair // k not in number_of and pair % k not in number_of.values():
                number_of[pair // k] = pair % k
    free = iter(sorted(set(range(k)) - set(number_of.values())))
    for cluster in dict.fromkeys([*labels.tolist(), *range(k)]):
        if cluster not in number_of:
            number_of[cluster] = next(free)
    return np.array([number_of[cluster] for cluster in range(k)])
