"""The paper's distance: dynamic time warping."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seqflock.clustering.shapes.distance import Point, Ruler
from seqflock.clustering.shapes.scaling import FINITE_LIMIT, Scaling
from seqflock.distances import dtw_matrix
from seqflock.kernels.dtw_lanes import Lanes
from seqflock.kernels.normalise import z_normalised
from seqflock.settings import SeqCluSettings

MAX_CELLS = 1e11  # Cells times channels in one sample's distance matrix: under a minute of work.


@dataclass(frozen=True, eq=False)
class Warping:
    normalization: str
    scaling: Scaling | None  # None where each sequence is z-normalised by itself.
    block: int  # Samples averaged into one.
    band: float | None
    squared: bool
    symbols: bool
    name = "dtw"
    nbytes = 0

    @classmethod
    def fit(cls, sample: Sequence[np.ndarray], settings: SeqCluSettings, normalization: str, block: int = 1) -> Self:
        """`block` grows if the sample's matrix would take too long."""
        steps = sum(map(len, sample))
        cells = steps * steps * sample[0].shape[1] * min(2 * settings.band + 0.05, 1)
        block = max(block, math.ceil(math.sqrt(cells / MAX_CELLS)))
        scaling = None
        if normalization != "z":
            scaling = Scaling.by_channel(sample) if normalization == "channel" else Scaling.shared(sample)
        band = None if settings.band == 1 else settings.band
        return cls(normalization, scaling, block, band, settings.cost == "squared", symbols=False)

    @classmethod
    def fit_symbols(cls, sample: Sequence[np.ndarray], settings: SeqCluSettings) -> Self:
        """Two symbols cost 0 if they are the same, and 1 if not."""
        numeric = cls.fit(sample, settings, "z")
        unchanged = Scaling(np.zeros(1), np.ones(1), FINITE_LIMIT)
        return cls("none", unchanged, numeric.block, numeric.band, numeric.squared, symbols=True)

    @property
    def unit(self) -> float:
        if self.normalization != "none" or self.scaling is None:
            return float(self.block)
        return self.block * float(self.scaling.scales[0]) ** (2 if self.squared else 1)

    def points(self, sequences: Sequence[np.ndarray]) -> list[Point]:
        normalised = self.scaling.apply if self.scaling else z_normalised
        return [Point(normalised(self._shortened(values))) for values in sequences]

    def ruler(self, points: Sequence[Point]) -> Ruler:
        lanes = Lanes([point.coordinates for point in points], self.symbols)
        return lambda point: lanes.distances(point.coordinates, self.band, self.squared)

    def matrix(self, points: Sequence[Point]) -> np.ndarray:
        return dtw_matrix([point.coordinates for point in points], None, self.band, self.squared, symbols=self.symbols)

    def by_channel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        pair = self.points([first, second])
        channels = [[Point(point.coordinates[:, [at]]) for point in pair] for at in range(first.shape[1])]
        return np.array([self.matrix(one)[0, 1] for one in channels])

    def _shortened(self, values: np.ndarray) -> np.ndarray:
        if self.block == 1:
            return values
        starts = np.arange(0, len(values), self.block)
        if self.symbols:
            return values[starts]
        sizes = np.diff(starts, append=len(values))[:, None]
        return np.add.reduceat(values - values[0], starts) / sizes + values[0]
