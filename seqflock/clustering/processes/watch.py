"""Judging each sequence's recent samples, so that a change shows at once although the counts are cumulative."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from seqflock.clustering.processes.novelty import MISFIT, Usual
from seqflock.clustering.processes.results import Verdict
from seqflock.clustering.processes.solution import Ruler, Solution, Source, Spans
from seqflock.clustering.processes.views.centres import Centres

SURE = 3.0  # A stretch leaves its home only by this many deviations of what members' stretches show.
SETTLING = 3  # Verdicts in a row that make another cluster the home.
MOST_STRETCHES = 8  # Of one sequence at one checkpoint.


class Watch(NamedTuple):
    """What stretches look like in the clusters of a review. Without centres, the present clusters are used."""

    centres: Centres | None
    usual: Usual
    margin: float  # In squares: how much nearer another cluster must be than the home.
    real: bool  # Whether these clusters were real groups.

    @classmethod
    def calibrated(cls, solution: Solution, stretches: Spans, labels: np.ndarray, real: bool) -> Self:
        """`labels` are the clusters of the sequences that the stretches come from."""
        measured = solution.ruler.measure(stretches)
        usual = Usual.fitted(measured.residuals, measured.labels, stretches.lengths, solution.k, solution.usual.noise)
        margin = 0.0
        if len(solution.standing) > 1:
            own = np.arange(len(labels)), labels
            others = measured.squares.copy()
            others[own] = np.inf
            leads = measured.squares[own] - others.min(axis=1)
            # The narrowest leads decide, since wide ones say nothing about the clusters that lie close.
            close = leads[leads >= np.median(leads)]
            margin = max(float(np.median(close) + SURE * 1.48 * np.median(np.abs(close - np.median(close)))), 0.0)
        return cls(solution.ruler if isinstance(solution.ruler, Centres) else None, usual, margin, real)

    def verdicts(self, ruler: Ruler, sources: Sequence[Source], stretches: Spans) -> list[Verdict]:
        """One for each stretch, whose source is at the same position."""
        measured = ruler.measure(stretches)
        nearest = measured.labels
        known = np.minimum(nearest, len(self.usual.typical) - 1)
        fitting = self.usual.scores(measured.residuals, known, stretches.lengths) <= MISFIT
        rows = zip(sources, measured.squares.tolist(), nearest.tolist(), fitting.tolist(), strict=True)
        verdicts = []
        for source, squares, cluster, fits in rows:
            if 0 <= source.home < len(squares) and (not fits or squares[source.home] - squares[cluster] <= self.margin):
                cluster = source.home
            source.fits = fits
            source.away = 0 if cluster == source.home else source.away + 1
            if source.away == SETTLING:
                source.home = cluster
                source.away = 0
            verdicts.append(Verdict(source.key, cluster, fits))
        return verdicts

    def renumbered(self, numbers: np.ndarray) -> Self:
        """Cluster i becomes numbers[i], which is a permutation."""
        typical = np.resize(self.usual.typical, (len(numbers), self.usual.typical.shape[1]))[numbers.argsort()]
        centres = self.centres and self.centres._replace(numbers=numbers[self.centres.numbers], k=len(numbers))
        return self._replace(centres=centres, usual=self.usual._replace(typical=typical))


def completed_stretches(
    latest: Spans, before: np.ndarray, lengths: np.ndarray, stretch: int
) -> tuple[np.ndarray, Spans]:
    """The stretches that each sequence has completed since its length was `before`, and the position of that sequence.

    Stretches start at multiples of their size, as windows do. Of one that is no longer held whole, the rest is taken.
    """
    counts = np.minimum(lengths // stretch - before // stretch, MOST_STRETCHES)
    owners = np.repeat(np.arange(len(counts)), counts)
    later = counts.cumsum()[owners] - 1 - np.arange(len(owners))  # Stretches of the same sequence.
    stops = (latest.stops - lengths % stretch)[owners] - later * stretch
    spans = Spans(latest.values, np.maximum(stops - stretch, latest.starts[owners]), stops)
    held = (spans.lengths >= np.minimum(stretch, latest.lengths[owners]) / 2).nonzero()[0]
    return owners[held], spans.take(held)


def should_replace(watch: Watch, sources: Sequence[Source], labels: np.ndarray, real: bool) -> bool:
    """Whether to follow a new clustering. A few strange sources must not shift the verdicts on the steady ones."""
    if (real and not watch.real) or watch.centres is None or mostly_misfits(sources):
        return True
    pairs = zip(sources, labels.tolist(), strict=True)
    agreeing = [source.home == label for source, label in pairs if source.home >= 0 and source.fits]
    return (real or not watch.real) and sum(agreeing) >= 0.9 * len(agreeing)


def mostly_misfits(sources: Sequence[Source]) -> bool:
    fitting = [source.fits for source in sources if not source.ended]
    return 2 * sum(fitting) < len(fitting)
