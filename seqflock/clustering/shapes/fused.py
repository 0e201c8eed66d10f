"""The fused distance: Euclidean, between vectors that join several views of each sequence. It is learnt from a sample.

1. Each view describes a sequence by some hundreds of features.
2. The view's principal components in the sample make a short unit vector of them.
3. The views' vectors are joined.
4. The result is drawn towards its neighbourhood in the sample, so that a chain of similar sequences becomes one clump.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from seqflock.clustering.shapes.distance import Point, Ruler
from seqflock.clustering.shapes.grouping import neighbour_count, smoothed
from seqflock.clustering.shapes.projection import Projection, principal
from seqflock.clustering.shapes.scaling import Scaling
from seqflock.clustering.shapes.series import LEVELS, QUANTILES, SHAPES, SLOPES, SeriesViews, stretched
from seqflock.clustering.shapes.words import WordViews
from seqflock.kernels.vectors import euclidean, neighbour_means


class Neighbourhoods(NamedTuple):
    anchors: np.ndarray  # The sample's distinct joined vectors.
    smoothed: np.ndarray  # The same, each averaged over those around it.
    size: int  # In anchors.
    own_weight: float = 0.25  # Of a sequence's own vector, against its neighbourhood's.

    def apply(self, own: np.ndarray) -> np.ndarray:
        around = neighbour_means(euclidean(own, self.anchors), self.smoothed, self.size)
        return self.own_weight * own + (1 - self.own_weight) * around


@dataclass(frozen=True, eq=False)
class Fused:
    normalization: str
    views: SeriesViews | WordViews
    projections: list[Projection]
    neighbourhoods: Neighbourhoods | None
    name = "fused"
    squared = False
    unit = 1.0

    @classmethod
    def fit(
        cls, sample: Sequence[np.ndarray], normalization: str, symbols: bool, k: int
    ) -> tuple[Self, list[np.ndarray]]:
        """Returns the distance, and the sample's features in each view."""
        views: SeriesViews | WordViews
        if symbols:
            normalization, views = "none", WordViews.fit(sample)
        elif normalization == "z":
            views = SeriesViews.fit(sample, [SHAPES, SLOPES], None)
        else:
            scaling = Scaling.shared(sample) if normalization == "none" else Scaling.by_channel(sample)
            views = SeriesViews.fit(sample, [SHAPES, SLOPES, LEVELS, QUANTILES], scaling)
        features = views.features(sample)
        projections = [principal(table, standardise=not symbols) for table in features]
        vectors = [projection.apply(table) for projection, table in zip(projections, features, strict=True)]
        anchors = np.unique(joined(vectors), axis=0)
        count = neighbour_count(len(anchors), k)
        neighbourhoods = Neighbourhoods(anchors, smoothed(anchors, count), count) if count else None
        return cls(normalization, views, projections, neighbourhoods), features

    @property
    def nbytes(self) -> int:
        arrays = [one.axes for one in self.projections] + list((self.neighbourhoods or ())[:2])
        return self.views.nbytes + sum(array.nbytes for array in arrays)

    def points(self, sequences: Sequence[np.ndarray]) -> list[Point]:
        return self.points_of(self.views.features(sequences))

    def points_of(self, features: list[np.ndarray]) -> list[Point]:
        own = joined(self.vectors_of(features))
        drawn = self.neighbourhoods.apply(own) if self.neighbourhoods else own
        if isinstance(self.views, WordViews):
            return [Point(row) for row in drawn]
        filtered = features[: len(self.views.biases)]
        return [Point(row, np.concatenate(parts)) for row, *parts in zip(drawn, *filtered, strict=True)]

    def vectors_of(self, features: list[np.ndarray]) -> list[np.ndarray]:
        return [projection.apply(table) for projection, table in zip(self.projections, features, strict=True)]

    def ruler(self, points: Sequence[Point]) -> Ruler:
        stacked = np.array([point.coordinates for point in points])
        return lambda point: euclidean(point.coordinates[None], stacked)[0]

    def matrix(self, points: Sequence[Point]) -> np.ndarray:
        stacked = np.array([point.coordinates for point in points])
        return euclidean(stacked, stacked)

    def by_channel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How far the second sequence moves when it takes one channel from the first."""
        if first.shape[1] == 1:
            return self.matrix(self.points([first, second]))[0, 1:]
        assert isinstance(self.views, SeriesViews)
        donor, base = stretched([first, second], self.views.points)
        hybrids = [np.where(taken, donor.T, base.T) for taken in np.eye(len(base), dtype=bool)]
        vectors = joined(self.vectors_of(self.views.features([second, *hybrids])))
        return euclidean(vectors[:1], vectors[1:])[0]


def joined(vectors: list[np.ndarray]) -> np.ndarray:
    """Unit vectors side by side, as one of length 1."""
    return np.concatenate(vectors, axis=1) * np.float32(len(vectors) ** -0.5)
