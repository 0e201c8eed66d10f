"""Judging each sequence's recent samples, so that a change shows at once although the counts are cumulative.

A stretch is far noisier than a whole sequence, and more so in some processes than in others. So it is held against
the earlier stretches of its cluster's members.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from seqflock.clustering.processes.results import Verdict
from seqflock.clustering.processes.solution import Source, Spans
from seqflock.clustering.processes.views.centres import NOISE, Centres
from seqflock.kernels.stretches import STRANGE, add_to_moments, moves, strangeness

STILL_STRANGE = 4.0  # In place of STRANGE, after a stretch that did not fit.
SETTLING = 3  # Verdicts in a row that make another cluster the home.


class Moments(NamedTuple):
    """Of some measures of stretches, by cluster."""

    counts: np.ndarray  # (cluster, 1)
    sums: np.ndarray  # (cluster, measure)
    squares: np.ndarray

    @classmethod
    def none(cls, k: int, measures: int) -> Self:
        return cls(np.zeros((k, 1)), np.zeros((k, measures)), np.zeros((k, measures)))

    def add(self, clusters: np.ndarray, rows: np.ndarray) -> None:
        add_to_moments(tuple(self), clusters, rows)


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
        leads.add(homes, moves(measured.squares, measured.labels, homes, tuple(leads))[1])
        return cls(centres, distances, leads, float(NOISE / stretches.lengths.max()) ** 0.5, real)

    def verdicts(self, sources: Sequence[Source], stretches: Spans) -> list[Verdict]:
        """One for each stretch, whose source is at the same position."""
        measured = self.centres.measure(stretches)
        nearest = measured.labels
        homes = np.array([source.home for source in sources])

        # 1. How strange is each stretch, and has it moved?
        strangest, distances = strangeness(measured.residuals, nearest, tuple(self.distances), self.noise)
        moved, leads = moves(measured.squares, nearest, np.where(homes >= 0, homes, nearest), tuple(self.leads))

        # 2. Give the verdicts. A source teaches what is usual until it has begun to change.
        verdicts, teaching = [], []
        for source, cluster, strange, left in zip(
            sources, nearest.tolist(), strangest.tolist(), moved.tolist(), strict=True
        ):
            teaching.append(source.fits and not source.away)
            source.fits = strange <= (STRANGE if source.fits else STILL_STRANGE)
            verdicts.append(Verdict(source.key, _settle(source, cluster, left and source.fits), source.fits))

        # 3. Learn from them.
        taught = np.array(teaching) & (homes >= 0)
        self.distances.add(np.where(taught, nearest, -1), distances)
        self.leads.add(np.where(taught, homes, -1), leads)
        return verdicts

    def renumbered(self, numbers: np.ndarray) -> Self:
        """Cluster i becomes numbers[i]."""
        old = numbers.argsort()
        return self._replace(
            centres=self.centres._replace(numbers=numbers[self.centres.numbers]),
            distances=Moments(*(total[old] for total in self.distances)),
            leads=Moments(self.leads.counts[old], *(total[np.ix_(old, old)] for total in self.leads[1:])),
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


def _settle(source: Source, nearest: int, left: bool) -> int:
    """The cluster to name. It becomes the source's home once it has been named a few times in a row."""
    cluster = nearest if left or source.home < 0 else source.home
    source.away = 0 if cluster == source.home else source.away + 1
    if source.away == SETTLING:
        source.home = cluster
        source.away = 0
    return cluster
