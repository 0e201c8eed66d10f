"""Clusters as the pooled descriptions of their members, and how they are found in a sample of the sequences."""

from typing import NamedTuple

import numpy as np

from seqflock.clustering.processes.novelty import Usual
from seqflock.clustering.processes.search import Found, search, weights_of
from seqflock.clustering.processes.solution import ClusterCount, Measured, Spans
from seqflock.clustering.processes.views.tallies import Tallies
from seqflock.clustering.processes.views.units import Units
from seqflock.kernels.residuals import trimmed_centres
from seqflock.kernels.view_search import pooled, telling_views, view_distances, view_grams

ATTEMPTS, SYMBOL_ATTEMPTS = 4, 12  # Sparse counts have more local optima.
NOISE = 2.0  # The least residual that counts as typical in a view, times the length.
AT_ONCE = 512  # Sequences that are described together, which bounds the memory.


class Centres(NamedTuple):
    tallies: Tallies  # Only to count other sequences in the same way.
    units: Units
    shares: np.ndarray  # Each view's weight in the distance.
    points: np.ndarray  # (cluster, column)
    numbers: np.ndarray  # Of the clusters.
    k: int

    def measure(self, spans: Spans) -> Measured:
        parts = [spans.take(slice(start, start + AT_ONCE)) for start in range(0, len(spans.starts), AT_ONCE)]
        return _joined([self.measure_described(self._describe(part)) for part in parts])

    def measure_slots(self, slots: np.ndarray) -> Measured:
        parts = (slots[start : start + AT_ONCE] for start in range(0, len(slots), AT_ONCE))
        return _joined([self.measure_described(self.describe_slots(part)) for part in parts])

    def describe_slots(self, slots: np.ndarray) -> np.ndarray:
        return self.units.describe(self.tallies.of_slots(slots, self.units.as_symbols))

    def measure_described(self, descriptions: np.ndarray) -> Measured:
        squares, residuals = view_distances(descriptions, self.points, self.units.layout.bounds, self.shares)
        by_number = np.full((len(squares), self.k), np.inf)
        by_number[:, self.numbers] = squares
        return Measured(by_number, residuals)

    def channel_evidence(self, values: np.ndarray, cluster: int, runner_up: int | None) -> np.ndarray:
        layout = self.units.layout
        squares = (self._describe(Spans.of([values])) - self.points) ** 2
        by_channel = np.add.reduceat(squares, layout.bounds[:-1], axis=1) * self.shares @ layout.owners
        of_number = dict(zip(self.numbers.tolist(), by_channel, strict=True))
        return of_number[cluster] if runner_up is None else of_number[runner_up] - of_number[cluster]

    def _describe(self, spans: Spans) -> np.ndarray:
        return self.units.describe(self.tallies.of_spans(spans, self.units.as_symbols))


class Fit(NamedTuple):
    """The clusters of a sample, numbered in no particular order."""

    centres: Centres
    usual: Usual
    squares: np.ndarray  # (sequence, cluster): the squared distances.
    scores: np.ndarray  # As outliers.
    misfits: np.ndarray
    separation: float


def fit_centres(tallies: Tallies, slots: np.ndarray, lengths: np.ndarray, k: ClusterCount) -> Fit:
    """`lengths` are those of the slots, less what has faded."""
    weights, noise = weights_of(lengths)

    # 1. Cluster the sample. Whole numbers are read as symbols if that shows clearer clusters.
    readings = [] if tallies.symbols else [False]
    readings += [True] if tallies.may_be_symbols else []
    attempts = [_cluster(tallies, slots, weights, noise, k, as_symbols) for as_symbols in readings]
    units, descriptions, found = max(attempts, key=lambda attempt: attempt[2].merit)
    count = int(found.labels.max()) + 1

    # 2. Pool each cluster's members, and judge them.
    shares, k = found.shares / found.shares.max(), count if k == "auto" else k
    points, squares, norms, scores, misfits = trimmed_centres(
        descriptions, units.layout.bounds, shares, weights, lengths, found.labels, k, NOISE
    )
    centres = Centres(tallies, units, shares, points, np.arange(count), k)
    return Fit(centres, Usual(*norms), squares, scores, misfits, found.separation)


def centres_of(spans: Spans, labels: np.ndarray, k: int, symbols: bool) -> Centres:
    """For clusters that were found in another way."""
    tallies = Tallies(0, symbols, spans.values.shape[1])
    counted = tallies.of_spans(spans, symbols)
    units = Units.fitted(counted, tallies.channels, symbols)
    descriptions = units.describe(counted)
    weights, noise = weights_of(spans.lengths)
    numbers, clusters = np.unique(labels, return_inverse=True)
    layout = units.layout
    shares = telling_views(view_grams(descriptions, layout.bounds), layout.priors, weights, clusters, noise)[0]
    points = pooled(descriptions, weights, clusters, len(numbers))[0]
    return Centres(tallies, units, shares / shares.max() if shares.any() else layout.priors, points, numbers, k)


def _cluster(
    tallies: Tallies, slots: np.ndarray, weights: np.ndarray, noise: float, k: ClusterCount, as_symbols: bool
) -> tuple[Units, np.ndarray, Found]:
    counted = tallies.of_slots(slots, as_symbols)
    units = Units.fitted(counted, tallies.channels, as_symbols)
    descriptions = units.describe(counted)
    # The search sees the sequences in an order that follows from their contents, so their arrival cannot matter.
    order = np.einsum("sc,sc->s", descriptions, descriptions).argsort(kind="stable")
    grams = view_grams(descriptions[order], units.layout.bounds)
    found = search(grams, units.layout.priors, weights[order], noise, k, SYMBOL_ATTEMPTS if as_symbols else ATTEMPTS)
    return units, descriptions, found._replace(labels=found.labels[order.argsort()])


def _joined(parts: list[Measured]) -> Measured:
    return parts[0] if len(parts) == 1 else Measured(*map(np.concatenate, zip(*parts, strict=True)))
