"""Making clusters, and their sense of what is usual, from a grouped sample."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np

from seqflock.clustering.shapes.distance import Distance, Point
from seqflock.clustering.shapes.fused import Fused
from seqflock.clustering.shapes.novelty import FITS_AGAIN, MISFIT, Describer, Novelty
from seqflock.clustering.shapes.prototypes import Cluster, Member, Placement, cluster_around, most_central
from seqflock.clustering.shapes.scaling import Scaling
from seqflock.clustering.shapes.sources import are_few
from seqflock.clustering.shapes.words import WordViews
from seqflock.settings import SeqCluSettings

SUSPECT = 1.5  # In deviations, among which the suspect's own sequences count.
GUILTY = MISFIT + 1  # A source that is left out looks a little stranger than it is.


@dataclass(frozen=True, eq=False)
class Grouped:
    """A sample in arrival order, with labels that leave no number unused."""

    members: list[Member]
    labels: np.ndarray
    distance: Distance
    points: list[Point]
    matrix: np.ndarray
    settings: SeqCluSettings

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def found(self, latest: int) -> tuple[list[Cluster], list[Placement]]:
        """The prototypes are the most central of each cluster's `latest` members. Seeds keep their order."""
        clusters = []
        distances = np.zeros(len(self.members))
        for number in range(self.k):
            inside = np.flatnonzero(self.labels == number)
            pool = inside if self.settings.seeds else inside[-latest:]
            among = self.matrix[np.ix_(pool, pool)]
            count = min(self.settings.prototypes, len(pool))
            chosen = np.arange(count) if self.settings.seeds else most_central(among, count)
            clusters.append(cluster_around([self.members[index] for index in pool], among, chosen))
            others = count - np.isin(inside, pool[chosen])  # A prototype is not its own neighbour.
            distances[inside] = self.matrix[np.ix_(inside, pool[chosen])].sum(axis=1) / np.maximum(others, 1)
        return clusters, list(map(Placement, self.members, self.points, self.labels.tolist(), distances.tolist()))

    def novelty(self, placements: list[Placement], among: np.ndarray) -> Novelty:
        """Fitted to the members in a mask."""
        return fit_novelty(list(compress(placements, among)), self.k, self.distance, self.settings)

    def strays(self) -> np.ndarray:
        """A mask of the windows that fit nowhere, if they come from a few sources that end in that state."""
        names = [member.name for member in self.members]
        latest = {name: index for index, name in enumerate(names)}
        windows = Counter(names)
        nobody = np.zeros(len(names), bool)
        if len(latest) == len(names) or not are_few(1, len(latest), self.k):
            return nobody

        # 1. Suspect the sources whose latest windows are the most unusual.
        _, placements = self.found(len(names))
        scores = _strangeness(self.novelty(placements, ~nobody), placements)
        ranked = sorted((name for name in latest if windows[name] > 1), key=lambda name: -scores[latest[name]])
        suspects = {
            name
            for count, name in enumerate(ranked, 1)
            if are_few(count, len(latest), self.k) and scores[latest[name]] > SUSPECT
        }
        is_trusted = np.array([name not in suspects for name in names])
        if not suspects or len(set(self.labels[is_trusted].tolist())) < self.k:
            return nobody

        # 2. Judge them by the other sources alone, as their own windows have widened what is usual.
        scores = _strangeness(self.novelty(placements, is_trusted), placements)
        guilty = {name for name in suspects if scores[latest[name]] > GUILTY}
        return np.array([name in guilty for name in names]) & (scores > FITS_AGAIN)

    def usurpers(self) -> np.ndarray:
        """A mask of the clusters that consist of a few sources, all of which were in other clusters before."""
        names = np.array([member.name for member in self.members], object)
        first_label = dict(zip(names[::-1], self.labels[::-1].tolist(), strict=True))
        mask = np.zeros(len(names), bool)
        for number in range(self.k):
            sources = set(names[self.labels == number])
            if are_few(len(sources), len(first_label), self.k) and all(first_label[one] != number for one in sources):
                mask |= self.labels == number
        return mask


def _strangeness(novelty: Novelty, placements: list[Placement]) -> np.ndarray:
    return np.array([novelty.strangeness(novelty.readings(one), one.cluster) for one in placements])


def fit_novelty(placements: list[Placement], k: int, distance: Distance, settings: SeqCluSettings) -> Novelty:
    """Profiles are left out where the user has said what to compare: DTW, or shape alone."""
    describer: Describer | None = None
    if isinstance(distance, Fused) and isinstance(distance.views, WordViews):
        describer = distance.views
    elif not settings.dtw_only and settings.normalize != "z":
        describer = Scaling.by_channel([one.member.values for one in placements])
    return Novelty.fit(placements, k, describer)
