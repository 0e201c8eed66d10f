"""One shift and scale for each channel, shared by all sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seqflock.kernels.normalise import shifted_and_scaled

FINITE_LIMIT = 1e15  # Keeps sums of squared differences finite in float32.
CHANNEL_LIMIT = 1e4  # One wild channel then leaves the others some of float32's digits.


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: np.ndarray
    scales: np.ndarray
    limit: float  # Scaled values are clipped to this size.

    @classmethod
    def by_channel(cls, sample: Sequence[np.ndarray]) -> Self:
        """The scaled values do not depend on any channel's unit."""
        centre, deviations = _centre_and_deviations(sample)
        usual = np.minimum(deviations, np.quantile(deviations, 0.99, axis=0))  # A wild reading must not set the scale.
        scales = np.sqrt((np.where(usual.any(axis=0), usual, deviations) ** 2).mean(axis=0))
        # A channel that has never moved gets next to no scale, so that any move reaches the limit in every unit.
        scales = np.maximum(scales, 1e-12 * np.abs(centre) + 1e-200)
        return cls(centre, scales, CHANNEL_LIMIT)

    @classmethod
    def shared(cls, sample: Sequence[np.ndarray]) -> Self:
        """One scale for all channels, which keeps the geometry of the values as given."""
        centre, deviations = _centre_and_deviations(sample)
        scale = float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0
        return cls(centre, np.full(len(centre), scale), FINITE_LIMIT)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return shifted_and_scaled(values, self.centre, self.scales, self.limit)


def _centre_and_deviations(sample: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    joined = np.concatenate(sample)
    centre = np.median(joined, axis=0)
    return centre, np.abs(joined - centre)
