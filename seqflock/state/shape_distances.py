"""SeqClu's fitted distances in format 2."""

import numpy as np
from msgspec import Struct

from seqflock.clustering.shapes.distance import Distance
from seqflock.clustering.shapes.fused import Fused, Neighbourhoods
from seqflock.clustering.shapes.projection import Projection
from seqflock.clustering.shapes.scaling import Scaling
from seqflock.clustering.shapes.series import SeriesViews
from seqflock.clustering.shapes.warping import Warping
from seqflock.clustering.shapes.words import WordViews


class Stored(Struct, eq=False, forbid_unknown_fields=True):
    pass


class StoredScaling(Stored, tag="scaling"):
    centre: np.ndarray
    scales: np.ndarray
    limit: float


class StoredWarping(Stored, tag="dtw"):
    normalization: str
    scaling: StoredScaling | None
    block: int
    band: float | None
    squared: bool
    symbols: bool


class StoredSeriesViews(Stored, tag="series"):
    names: list[str]
    points: int
    scaling: StoredScaling | None
    filters: np.ndarray
    biases: dict[str, np.ndarray]


class StoredWordViews(Stored, tag="words"):
    words: list[np.ndarray]


class StoredProjection(Stored):
    mean: np.ndarray
    axes: np.ndarray
    to_unit_length: bool


class StoredNeighbourhoods(Stored):
    anchors: np.ndarray
    smoothed: np.ndarray
    size: int
    own_weight: float


class StoredFused(Stored, tag="fused"):
    normalization: str
    views: StoredSeriesViews | StoredWordViews
    projections: list[StoredProjection]
    neighbourhoods: StoredNeighbourhoods | None


def store_scaling(scaling: Scaling) -> StoredScaling:
    return StoredScaling(scaling.centre, scaling.scales, scaling.limit)


def restore_scaling(stored: StoredScaling) -> Scaling:
    return Scaling(stored.centre, stored.scales, stored.limit)


def store_distance(distance: Distance) -> StoredWarping | StoredFused:
    if isinstance(distance, Warping):
        scaling = store_scaling(distance.scaling) if distance.scaling else None
        return StoredWarping(
            distance.normalization, scaling, distance.block, distance.band, distance.squared, distance.symbols
        )
    assert isinstance(distance, Fused)
    near = distance.neighbourhoods
    return StoredFused(
        distance.normalization,
        _store_views(distance.views),
        [StoredProjection(one.mean, one.axes, one.to_unit_length) for one in distance.projections],
        StoredNeighbourhoods(near.anchors, near.smoothed, near.size, near.own_weight) if near else None,
    )


def restore_distance(stored: StoredWarping | StoredFused) -> Distance:
    if isinstance(stored, StoredWarping):
        scaling = restore_scaling(stored.scaling) if stored.scaling else None
        return Warping(stored.normalization, scaling, stored.block, stored.band, stored.squared, stored.symbols)
    near = stored.neighbourhoods
    return Fused(
        stored.normalization,
        _restore_views(stored.views),
        [Projection(one.mean, one.axes, one.to_unit_length) for one in stored.projections],
        Neighbourhoods(near.anchors, near.smoothed, near.size, near.own_weight) if near else None,
    )


def _store_views(views: SeriesViews | WordViews) -> StoredSeriesViews | StoredWordViews:
    if isinstance(views, WordViews):
        return StoredWordViews(views.words)
    scaling = store_scaling(views.scaling) if views.scaling else None
    return StoredSeriesViews(views.names, views.points, scaling, views.filters, views.biases)


def _restore_views(stored: StoredSeriesViews | StoredWordViews) -> SeriesViews | WordViews:
    if isinstance(stored, StoredWordViews):
        return WordViews(stored.words)
    scaling = restore_scaling(stored.scaling) if stored.scaling else None
    return SeriesViews(stored.names, stored.points, scaling, stored.filters, stored.biases)
