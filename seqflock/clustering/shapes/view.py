"""How SeqClu prepares a sequence for DTW."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from seqflock.kernels.normalise import shifted_and_scaled, z_normalised

MAX_CELLS = 1e11  # Cells times channels in one sample's distance matrix: under a minute of work.


class View(Struct, eq=False):
    z: bool
    centre: np.ndarray  # Without `z`, one shift and scale for all sequences, which keeps their geometry.
    scale: float
    block: int  # Samples averaged into one.

    def prepare(self, values: np.ndarray) -> np.ndarray:
        if self.block > 1:
            starts = np.arange(0, len(values), self.block)
            sizes = np.diff(starts, append=len(values))[:, None]
            values = np.add.reduceat(values - values[0], starts) / sizes + values[0]
        return z_normalised(values) if self.z else shifted_and_scaled(values, self.centre, self.scale)

    def unit(self, cost: str) -> float:
        """What turns a distance between prepared sequences into the one reported."""
        return self.block * (1.0 if self.z else self.scale ** (2 if cost == "squared" else 1))


def possible_views(sample: Sequence[np.ndarray], band: float, normalize: str) -> list[View]:
    """The views that `normalize` allows, the preferred one first."""
    joined = np.concatenate(sample)
    centre = np.median(joined, axis=0)
    deviations = np.abs(joined - centre)
    scale = float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0
    cells = len(joined) * joined.size * min(2 * band + 0.05, 1)
    block = math.ceil(math.sqrt(cells / MAX_CELLS))
    choices = {"auto": [True, False], "z": [True], "none": [False]}[normalize]
    return [View(z, centre, scale, block) for z in choices]
