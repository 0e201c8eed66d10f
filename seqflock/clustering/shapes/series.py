"""The fused distance's views of numeric sequences.

The filters are those of MiniRocket (Dempster, Schmidt and Webb, 2021), and the quantiles follow their Quant.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seqflock.clustering.shapes.scaling import Scaling
from seqflock.kernels.features import TAPS, interval_quantiles, resampled, shares_above
from seqflock.kernels.normalise import z_normalised

FEWEST_POINTS, MOST_POINTS = 4, 1024
DILATIONS = 6
HEAVY_TAPS = np.array(list(itertools.combinations(range(TAPS), 3)))
FULL_CHANNELS = 3  # More channels than this share out the filters, so that the cost stops growing.
NUDGE = 1e-3  # Lifts a bias off the output that it was drawn from, where rounding would decide what is above it.
STRAIGHT = 1e-3  # A z-normalised series whose differences deviate less than this is a line, plus rounding.


# The first three are filtered: the z-normalised series, its z-normalised differences, and the scaled series.
SHAPES, SLOPES, LEVELS, QUANTILES = "shapes", "slopes", "levels", "quantiles"


@dataclass(frozen=True, eq=False)
class SeriesViews:
    names: list[str]
    points: int  # Every sequence is stretched to this length.
    scaling: Scaling | None  # For the views that see levels and sizes.
    filters: np.ndarray
    biases: dict[str, np.ndarray]  # For each view that is filtered.

    @classmethod
    def fit(cls, sample: Sequence[np.ndarray], names: list[str], scaling: Scaling | None) -> Self:
        points = int(np.clip(np.median([len(values) for values in sample]), FEWEST_POINTS, MOST_POINTS))
        filters = _filters(sample[0].shape[1], points)
        rng = np.random.default_rng(0)
        forms = _forms(sample, names, points, scaling)
        biases = {name: _biases(forms[name], filters, rng) for name in names if name != QUANTILES}
        return cls(names, points, scaling, filters, biases)

    @property
    def nbytes(self) -> int:
        return self.filters.nbytes + sum(biases.nbytes for biases in self.biases.values())

    def features(self, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each view, a float32 row of features for each sequence."""
        forms = _forms(sequences, self.names, self.points, self.scaling)
        return [
            _quantiles(forms[LEVELS])
            if name == QUANTILES
            else shares_above(forms[name], self.filters, self.biases[name])
            for name in self.names
        ]


def stretched(sequences: Sequence[np.ndarray], points: int) -> np.ndarray:
    """As one array of (sequence, channel, points)."""
    return resampled(np.concatenate(sequences), np.array([len(values) for values in sequences]), points)


def _forms(
    sequences: Sequence[np.ndarray], names: list[str], points: int, scaling: Scaling | None
) -> dict[str, np.ndarray]:
    """The forms of the sequences that the named views look at."""
    series = stretched(sequences, points)
    forms = {}
    if SHAPES in names:
        forms[SHAPES] = np.array([z_normalised(one.T).T for one in series])
    if SLOPES in names:
        slopes = np.diff(forms[SHAPES])
        slopes -= slopes.mean(axis=2, keepdims=True)
        forms[SLOPES] = slopes / np.maximum(np.sqrt((slopes * slopes).mean(axis=2, keepdims=True)), STRAIGHT)
    if scaling:
        scaled = (series - scaling.centre[:, None]) / scaling.scales[:, None]
        forms[LEVELS] = scaled.clip(-scaling.limit, scaling.limit).astype(np.float32)
    return forms


def _quantiles(series: np.ndarray) -> np.ndarray:
    """Of the series, its first two differences and its spectrum."""
    slopes = np.diff(series)
    spectrum = np.abs(np.fft.rfft(series.astype(np.float64))).astype(np.float32)
    parts = [
        interval_quantiles(form.reshape(-1, form.shape[2])) for form in (series, slopes, np.diff(slopes), spectrum)
    ]
    return np.concatenate(parts, axis=1).reshape(len(series), -1)


def _filters(channels: int, points: int) -> np.ndarray:
    """Rows of (channel, dilation, tap, tap, tap). The widest filter spans the series."""
    dilations = np.unique(np.geomspace(1, max((points - 1) / (TAPS - 1), 1), DILATIONS).astype(int))
    shares = int(np.clip(channels // FULL_CHANNELS, 1, len(HEAVY_TAPS)))
    return np.array(
        [
            [channel, dilation, *taps]
            for channel in range(channels)
            for number, dilation in enumerate(dilations.tolist())
            for taps in HEAVY_TAPS[(channel + number) % shares :: shares].tolist()
        ]
    )


def _biases(series: np.ndarray, filters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two for each filter: its output at random places in the sample."""
    count, _, length = series.shape
    channels, dilations, heavy_taps = filters[:, :1, None], filters[:, 1:2, None], filters[:, None, 2:]
    members = rng.integers(count, size=(len(filters), 2, 1))
    steps = rng.integers(length, size=(len(filters), 2, 1)) + (np.arange(TAPS) - TAPS // 2) * dilations
    taps = series[members, channels, steps.clip(0, length - 1)] * ((steps >= 0) & (steps < length))
    outputs = 3 * np.take_along_axis(taps, heavy_taps, axis=2).sum(axis=2) - taps.sum(axis=2)
    return (outputs + NUDGE).ravel()
