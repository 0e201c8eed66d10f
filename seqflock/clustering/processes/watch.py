"""Judging each sequence's recent samples, so that a change shows at once although the counts are cumulative.

A stretch is far noisier than a whole sequence, and more so in some processes than in others. So it is held against
the earlier stretches of its cluster's members.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from seqflock.clustering.processes.results import Verdict
from seqflock.clustering.processes.solution import Measured, Source, Spans
from seqflock.clustering.processes.views.centres import NOISE, Centres

STRANGE = 6.0  # Deviations in any one view, from which a stretch fits no cluster.
STILL_STRANGE = 4.0  # The same, after a stretch that did not fit.
MOVED = 2.5  # Deviations towards a nearer cluster, from which a stretch leaves its home.
SETTLING = 3  # Verdicts in a row that make another cluster the home.
MEMORY = 1000  # In stretches of a cluster. Older ones fade.


class Moments(NamedTuple):
    """Of some measures of stretches, by cluster."""

    counts: np.ndarray  # (cluster, 1)
    sums: np.ndarray  # (cluster, measure)
    squares: np.ndarray

    @classmethod
    def none(cls, k: int, measures: int) -> Self:
        return cls(np.zeros((k, 1)), np.zeros((k, measures)), np.zeros((k, measures)))

    def add(self, clusters: np.ndarray, rows: np.ndarray) -> None:
        members = np.eye(len(self.counts))[clusters]
        for total, added in zip(self, (np.ones((len(rows), 1)), rows, rows**2), strict=True):
            total += np.einsum("sc,sm->cm", members, added)
        kept = MEMORY / np.maximum(self.counts, MEMORY)
        for total in self:
            total *= kept

    def usual(self) -> tuple[np.ndarray, np.ndarray]:
        """The means, and the deviations. Those are widened while there are few stretches to go by."""
        counts = np.maximum(self.counts, 1e-9)
        means = self.sums / counts
        variances = np.maximum(self.squares - means * self.sums, 0) / np.maximum(counts - 1, 1)
        return means, np.sqrt(variances) * (1 + 6 / counts)


class Watch(NamedTuple):
    centres: Centres  # As they were when the watch began, so that a source that changes cannot drag them along.
    distances: Moments  # From the nearest cluster, in each view.
    leads: Moments  # How much nearer each cluster is than the home, in squares.
    noise: float  # The distance that chance gives a stretch along one axis.
    real: bool  # Whether the clusters were real groups.

    @classmethod
    def begun(cls, centres: Centres, stretches: Spans, homes: np.ndarray, real: bool) -> Self:
        """From some stretches of ordinary members, and the clusters of their whole sequences."""
        measured = centres.measure(stretches)
        distances = Moments.none(centres.k, measured.residuals.shape[1])
        distances.add(homes, np.sqrt(measured.residuals))
        leads = Moments.none(centres.k, centres.k)
        leads.add(homes, _leads(measured, homes))
        return cls(centres, distances, leads, float(NOISE / stretches.lengths.max()) ** 0.5, real)

    def verdicts(self, sources: Sequence[Source], stretches: Spans) -> list[Verdict]:
        """One for each stretch, whose source is at the same position."""
        measured = self.centres.measure(stretches)
        nearest = measured.labels
        homes = np.array([source.home for source in sources])
        has_home = homes >= 0
        homes = np.where(has_home, homes, nearest)

        # 1. How strange is each stretch, and has it moved?
        distances = np.sqrt(measured.residuals)
        means, deviations = self.distances.usual()
        deviations = np.maximum(deviations, 0.15 * means + self.noise * (0.1 + 3 / (self.distances.counts + 1e-9)))
        strangeness = ((distances - means[nearest]) / deviations[nearest]).max(axis=1)
        leads = _leads(measured, homes)
        lead_means, lead_deviations = self.leads.usual()
        bars = np.where(self.leads.counts > 1, lead_means + MOVED * lead_deviations, 0.0)
        moved = leads[np.arange(len(homes)), nearest] > bars[homes, nearest]

        # 2. Give the verdicts. A source teaches what is usual until it has begun to change.
        verdicts, teaching = [], []
        for source, cluster, strange, left in zip(
            sources, nearest.tolist(), strangeness.tolist(), moved.tolist(), strict=True
        ):
            teaching.append(source.fits and not source.away)
            source.fits = strange <= (STRANGE if source.fits else STILL_STRANGE)
            verdicts.append(Verdict(source.key, _settle(source, cluster, left and source.fits), source.fits))

        # 3. Learn from them, though no single stretch may teach much.
        taught = np.array(teaching) & has_home
        self.distances.add(nearest[taught], np.minimum(distances, (means + STRANGE * deviations)[nearest])[taught])
        reach = np.where(self.leads.counts > 1, 2 * MOVED * lead_deviations, np.inf)
        self.leads.add(homes[taught], leads.clip((lead_means - reach)[homes], (lead_means + reach)[homes])[taught])
        return verdicts

    def renumbered(self, numbers: np.ndarray) -> Self:
        """Cluster i becomes numbers[i]."""
        old = numbers.argsort()
        return self._replace(
            centres=self.centres._replace(numbers=numbers[self.centres.numbers]),
            distances=Moments(*(total[old] for total in self.distances)),
            leads=Moments(self.leads.counts[old], self.leads.sums[old][:, old], self.leads.squares[old][:, old]),
        )

    def is_outdated(self, sources: Sequence[Source], labels: np.ndarray, real: bool) -> bool:
        """Whether to follow a new clustering. Strange sources may have bent it, and must not move the steady ones."""
        if (real and not self.real) or mostly_misfits(sources):
            return True
        watched = [(one, label) for one, label in zip(sources, labels.tolist(), strict=True) if not one.ended]
        agreeing = [source.home == label for source, label in watched if source.home >= 0]
        return real and sum(agreeing) < 0.8 * len(agreeing) and all(source.fits for source, _ in watched)


def mostly_misfits(sources: Sequence[Source]) -> bool:
    fitting = [source.fits for source in sources if not source.ended]
    return 2 * sum(fitting) < len(fitting)


def _leads(measured: Measured, homes: np.ndarray) -> np.ndarray:
    """0 where a cluster is not in use."""
    squares = np.where(np.isinf(measured.squares), np.nan, measured.squares)
    return np.nan_to_num(squares[np.arange(len(homes)), homes, None] - squares)


def _settle(source: Source, nearest: int, left: bool) -> int:
    """The cluster to name. It becomes the source's home once it has been named a few times in a row."""
    cluster = nearest if left or source.home < 0 else source.home
    source.away = 0 if cluster == source.home else source.away + 1
    if source.away == SETTLING:
        source.home = cluster
        source.away = 0
    return cluster
