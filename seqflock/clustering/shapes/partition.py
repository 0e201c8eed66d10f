"""Clustering a sample of whole sequences at once: SeqClu's start, and its answer to a changed stream."""

from typing import NamedTuple

import numpy as np

from seqflock.clustering.shapes.prototypes import Member
from seqflock.clustering.shapes.spectral import Spectrum
from seqflock.clustering.shapes.view import View, possible_views
from seqflock.distances import dtw_matrix
from seqflock.settings import SeqCluSettings

MOST_AUTO_CLUSTERS = 10
CLEARLY_BETTER = 1.25  # How much sharper the groups must be for levels and sizes to count.
SAME = 1e-6  # Per sample of a prepared sequence: what float32 rounding can leave between copies.


class Partition(NamedTuple):
    view: View
    k: int
    distances: np.ndarray
    same: float
    spectrum: Spectrum


def distance_matrix(sample: list[Member], view: View, settings: SeqCluSettings) -> np.ndarray:
    prepared = [view.prepare(member.values) for member in sample]
    return dtw_matrix(prepared, None, effective_band(settings), settings.cost == "squared")


def effective_band(settings: SeqCluSettings) -> float | None:
    return None if settings.band == 1 else settings.band


def best_partition(sample: list[Member], k: int | None, settings: SeqCluSettings, normalize: str) -> Partition:
    """For "auto": z-normalised, unless the values as they are show k groups clearly better.

    A k of None is chosen too.
    """
    same = float(np.median([member.values.size for member in sample])) * SAME
    same *= SAME if settings.cost == "squared" else 1
    options = []
    for view in possible_views([member.values for member in sample], settings.band, normalize):
        distances = distance_matrix(sample, view, settings)
        spectrum = Spectrum(distances, same, k or min(MOST_AUTO_CLUSTERS, max(len(sample) // 8, 2)))
        options.append(Partition(view, k or spectrum.likely_count(MOST_AUTO_CLUSTERS), distances, same, spectrum))

    preferred, other = options[0], options[-1]
    if preferred.spectrum.distinct < max(preferred.k, 2):  # Shape alone cannot fill k clusters.
        return other
    if preferred.spectrum.distinct == preferred.k < len(sample):  # It fills them with exact copies.
        return preferred
    sharper = other.spectrum.contrast(other.k) > CLEARLY_BETTER * preferred.spectrum.contrast(preferred.k)
    return other if sharper else preferred


def without_dormant(partition: Partition, live: np.ndarray) -> np.ndarray | None:
    """Labels for the live members alone, if they need all k clusters. Dormant ones must then make room."""
    if live.all() or live.sum() < 4 * partition.k:
        return None
    spectrum = Spectrum(partition.distances[np.ix_(live, live)], partition.same, partition.k)
    if spectrum.gap(partition.k) < max(2 * partition.spectrum.gap(partition.k), 0.1):
        return None
    return spectrum.labels(partition.k)
