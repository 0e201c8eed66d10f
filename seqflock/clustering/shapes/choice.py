"""Choosing the distance, the normalisation and k from a sample, without labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqflock.clustering.shapes.distance import Distance
from seqflock.clustering.shapes.fused import Fused
from seqflock.clustering.shapes.grouping import FEWEST_PER_CLUSTER, agreement, by_first_appearance, linked
from seqflock.clustering.shapes.partition import (
    MOST_AUTO_CLUSTERS,
    Partition,
    around_medoids,
    dtw_partition,
    fused_partition,
    plain_partition,
)
from seqflock.clustering.shapes.prototypes import nearest_clusters
from seqflock.clustering.shapes.structure import are_in_step
from seqflock.clustering.shapes.warping import Warping
from seqflock.settings import SeqCluSettings

CLEARLY_BETTER = 1.25  # How much sharper the groups must be for levels and sizes to count.
FEWEST_TO_LEARN = 16  # Sequences from which a distance can be learnt.
MOST_TRIAL_CLUSTERS, MOST_TRIAL_SEQUENCES = 20, 1120  # Past these, only the fused distance is cheap enough.
TRIAL_LENGTH = 128  # Beside it, DTW works on sequences averaged down to about this length.
SHARP_CONTRAST, SHARP_GAP = 0.7, 0.4  # A spectrum that leaves no doubt about its groups.
CLEAN_SEPARATION, GOOD_SEPARATION, STRONG_SEPARATION = 0.25, 0.5, 0.7  # Silhouettes.
PURE = 0.98
LEVELS_LEAD = 0.15  # In purity.
FAIR_CONTRAST = 0.3
RELATED_GROUPS, SIMILAR_GROUPS, SAME_GROUPS = 0.3, 0.6, 0.8  # In adjusted Rand index.


@dataclass(eq=False)
class Choice:
    """Partitions one sample, and counts the distances that this takes."""

    sample: Sequence[np.ndarray]
    k: int | None
    settings: SeqCluSettings
    symbols: bool
    distances_computed: int = 0

    def best(self) -> Partition:
        settings = self.settings
        if settings.distance == "fused" or (self.symbols and not settings.dtw_only):
            if settings.normalize != "auto":
                return self._fused(settings.normalize)
            fused = self._fused("channel")
            return self._clean_view(fused) or fused
        if self.symbols or settings.normalize != "auto":
            return self._dtw(settings.normalize)
        if settings.dtw_only:
            return _sharper(self._dtw("z"), self._dtw("none"))
        if settings.seeds or len(self.sample) < self._fewest_to_learn:
            shapes, levels = self._dtw("z"), self._dtw("channel")
            return self._tight_groups(shapes) or _sharper(shapes, levels)
        if not self._is_worth_trials:
            return self._fused("channel")
        return self._best_of_all()

    def like(self, distance: Distance) -> Partition:
        """Under a distance of the same kind, fitted to this sample, unless only another leaves no doubt."""
        same_kind = self._same_kind(distance)
        if self.settings.dtw_only or is_unmistakable(same_kind):
            return same_kind
        return best if is_unmistakable(best := self.best()) else same_kind

    def _same_kind(self, distance: Distance) -> Partition:
        if isinstance(distance, Warping):
            return self._dtw(distance.normalization, 1 if self.settings.dtw_only else distance.block)
        assert isinstance(distance, Fused)
        return (self._plain if len(distance.projections) == 1 else self._fused)(distance.normalization)

    def _best_of_all(self) -> Partition:
        # 1. Where DTW leaves no doubt, there is nothing to learn.
        block = math.ceil(np.median([len(values) for values in self.sample]) / TRIAL_LENGTH)
        shapes, levels = self._dtw("z", block), self._dtw("channel", block)
        sharper = _sharper(shapes, levels)
        if is_unmistakable(sharper) and (self._held(sharper) == sharper.labels).all():
            return sharper
        if tight := self._tight_groups(shapes):
            return tight
        fused = self._fused("channel")
        fused = self._clean_view(fused) or fused
        if self.k is None:
            shapes, levels = _regrouped(shapes, fused.k), _regrouped(levels, fused.k)

        # 2. Where only levels show groups, the fused distance's views of shape are noise.
        needed = max(shapes.purity, fused.purity) + LEVELS_LEAD
        if needed < 1 and (levels := around_medoids(levels)).purity > needed and _is_balanced(levels):
            return levels

        # 3. Where both find much the same groups, the one that parts them better draws the borders.
        return shapes if self.k and self._is_rival(shapes, fused) else fused

    def _tight_groups(self, partition: Partition) -> Partition | None:
        """Clear groups of a few members each, in a small sample. Whatever goes by neighbours overlooks them."""
        count = len(self.sample)
        if self.settings.seeds or (self.k and count < FEWEST_PER_CLUSTER * self.k):
            return None
        counts = [self.k] if self.k else range(2, min(count // 3, MOST_AUTO_CLUSTERS) + 1)
        if not counts or count >= 2 * FEWEST_PER_CLUSTER * counts[-1]:
            return None
        tries = [partition._replace(k=k, labels=by_first_appearance(linked(partition.matrix, k))) for k in counts]
        best = max(tries, key=lambda one: one.separation)
        is_tight = best.separation > STRONG_SEPARATION and np.bincount(best.labels, minlength=best.k).min() > 1
        return best if is_tight else None

    def _clean_view(self, fused: Partition) -> Partition | None:
        """One view alone, if it leaves no doubt. The others would only add what does not matter, such as phase."""
        if self.symbols or not self._is_worth_trials or len(self.sample) < self._fewest_to_learn:
            return None
        shapes, levels = self._plain("z"), self._plain("channel")
        better = levels if levels.separation > CLEARLY_BETTER * shapes.separation else shapes
        is_credible = better.separation > GOOD_SEPARATION or agreement(better.labels, fused.labels) > SAME_GROUPS
        return better if is_credible and is_unmistakable(better) and _is_balanced(better) else None

    @property
    def _is_worth_trials(self) -> bool:
        return 1 < (self.k or 2) <= MOST_TRIAL_CLUSTERS and len(self.sample) <= MOST_TRIAL_SEQUENCES

    @property
    def _fewest_to_learn(self) -> int:
        return max(FEWEST_PER_CLUSTER * (self.k or 2), FEWEST_TO_LEARN)

    def _is_rival(self, shapes: Partition, fused: Partition) -> bool:
        assert shapes.spectrum
        if shapes.separation <= fused.separation:
            return False
        if fused.purity > PURE and not are_in_step(self.sample, fused.labels):  # A band would cut some phases off.
            return False
        if agreement(shapes.labels, self._held(shapes)) < SAME_GROUPS:  # Prototypes cannot hold DTW's groups.
            return False
        support = agreement(shapes.labels, fused.labels)
        if shapes.separation > GOOD_SEPARATION:
            return support > RELATED_GROUPS
        return support > SIMILAR_GROUPS and shapes.spectrum.contrast(shapes.k) > FAIR_CONTRAST

    def _held(self, partition: Partition) -> np.ndarray:
        """The groups as their prototypes would hold them."""
        return nearest_clusters(partition.matrix, partition.labels, self.settings, partition.distance.squared)

    def _dtw(self, normalization: str, block: int = 1) -> Partition:
        self._count_matrix()
        if self.symbols:
            return dtw_partition(self.sample, self.k, Warping.fit_symbols(self.sample, self.settings))
        return dtw_partition(self.sample, self.k, Warping.fit(self.sample, self.settings, normalization, block))

    def _fused(self, normalization: str) -> Partition:
        self._count_matrix()
        return fused_partition(self.sample, self.k, normalization, self.symbols)

    def _plain(self, normalization: str) -> Partition:
        self._count_matrix()
        return plain_partition(self.sample, self.k, normalization)

    def _count_matrix(self) -> None:
        self.distances_computed += len(self.sample) * (len(self.sample) - 1) // 2


def is_unmistakable(partition: Partition) -> bool:
    """Whether the groups are so clear that neither more sequences nor another distance would change them."""
    spectrum, k = partition.spectrum, partition.k
    if spectrum is None:
        return partition.purity > PURE and partition.separation > CLEAN_SEPARATION
    if spectrum.distinct <= k:  # Exact copies.
        return True
    return spectrum.contrast(k) > SHARP_CONTRAST and spectrum.gap(k) > SHARP_GAP


def _sharper(shapes: Partition, levels: Partition) -> Partition:
    """The z-normalised one, unless the one that keeps levels and sizes shows its groups clearly better."""
    assert shapes.spectrum and levels.spectrum
    if shapes.spectrum.distinct < max(shapes.k, 2):  # Shape alone cannot fill k clusters.
        return levels
    if shapes.spectrum.distinct == shapes.k < len(shapes.labels):  # It fills them with exact copies.
        return shapes
    is_sharper = levels.spectrum.contrast(levels.k) > CLEARLY_BETTER * shapes.spectrum.contrast(shapes.k)
    return levels if is_sharper else shapes


def _is_balanced(partition: Partition) -> bool:
    """False if a few outliers have a cluster."""
    return bool(np.bincount(partition.labels).min() >= len(partition.labels) / (5 * partition.k))


def _regrouped(partition: Partition, k: int) -> Partition:
    assert partition.spectrum
    return partition._replace(k=k, labels=partition.spectrum.labels(k))
