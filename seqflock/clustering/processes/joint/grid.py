"""The cells that samples are sorted into, fitted to the data so that its units do not matter."""

from typing import Self

import numpy as np
from msgspec import Struct

MOST_SYMBOLS = 16
NORMAL_80TH = 1.2816  # Of the absolute deviations of a normal distribution, in standard deviations.


class Grid(Struct, eq=False):
    """A channel with few distinct values holds symbols. Any other is cut into halves, quarters and so on
    of four standard deviations, from its median outwards and without end."""

    centre: np.ndarray
    scale: np.ndarray  # 0 for a channel of symbols.
    alphabets: np.ndarray  # (channel, symbol), filled up with NaN.

    @classmethod
    def fitted(cls, sample: np.ndarray, real: np.ndarray | None = None) -> Self:
        """`real` marks channels known to have more values than the sample shows."""
        channels = sample.shape[1]
        grid = cls(np.zeros(channels), np.zeros(channels), np.full((channels, MOST_SYMBOLS), np.nan))
        for channel, values in enumerate(np.sort(sample.T)):
            distinct = values[np.append(True, values[1:] != values[:-1])]
            if len(distinct) <= MOST_SYMBOLS and (real is None or not real[channel]):
                grid.alphabets[channel, : len(distinct)] = distinct
                continue
            grid.centre[channel] = values[len(values) // 2]
            # Values at the median are left out, or sparse data would have no spread.
            deviations = np.sort(np.abs(values[values != grid.centre[channel]] - grid.centre[channel]))
            spread = deviations[len(deviations) * 4 // 5] / NORMAL_80TH if len(deviations) else np.nan
            grid.scale[channel] = np.maximum(4 * spread, 1e-300)
        return grid

    @classmethod
    def of_codes(cls) -> Self:
        """For any number of symbols: each whole number has a cell to itself, at every level."""
        return cls(np.zeros(1), np.full(1, 2.0), np.full((1, MOST_SYMBOLS), np.nan))

    @property
    def real(self) -> np.ndarray:
        return self.scale != 0

    def learn_symbols(self, values: np.ndarray) -> np.ndarray:
        """Add the values' new symbols. Marks the channels that turn out to have too many."""
        overflowing = np.zeros(len(self.scale), bool)
        for channel in np.flatnonzero(~self.real):
            alphabet = self.alphabets[channel]
            known = alphabet[~np.isnan(alphabet)]
            symbols = np.append(known, np.setdiff1d(values[:, channel], known))
            overflowing[channel] = len(symbols) > MOST_SYMBOLS
            if not overflowing[channel]:
                alphabet[: len(symbols)] = symbols
        return overflowing

    def misfit(self, better: Self) -> float:
        """The largest factor by which a real channel's scale differs from the better grid's."""
        ratios = np.log(better.scale[self.real]) - np.log(self.scale[self.real])
        return float(np.exp(np.minimum(np.nanmax(np.abs(ratios), initial=0), 100)))
