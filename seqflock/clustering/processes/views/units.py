"""From tallies to descriptions: vectors in which chance moves a sequence of n samples by about 1 / sqrt(n) on any axis.

That puts all views in the same units, whatever those of the channels are.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from seqflock.clustering.processes.views.tallies import channel_pairs
from seqflock.kernels import block_words as words
from seqflock.kernels.descriptions import column_means, describe_distributions, describe_tables, fit_levels

# Each view of a channel: its first column, and its weight where the data shows nothing clearly.
CHANNEL_VIEWS = {
    "words": (words.TRIPLES, 1.0),
    "rhythm": (words.PAIRS + 2 * 16, 0.1),
    "orders": (words.ORDERS, 0.3),
    "shape": (words.SHAPE, 0.1),
    "level": (words.LEVEL, 0.3),
    "spread": (words.SPREAD, 0.3),
}
PAIR_PRIOR = 0.3
SYMBOL_PRIORS = (0.3, 1.0, 0.3, 0.1)  # By the length of the words.
# A table's first column, its cells, and its weight within its view. As in the paper, longer words weigh less.
CHANNEL_TABLES = [
    (words.TRIPLES, 64, 1 / 8),
    (words.HALVES, 64, 1 / 8),
    (words.PAIRS, 16, 1.0),
    (words.PAIRS + 16, 16, 1 / 2),
    *((words.PAIRS + 16 * index, 16, 1.0) for index in range(2, len(words.LAGS))),
    (words.ORDERS, 24, 1.0),
]
RARE = 0.25  # A cell counts as if it had at least this much of an even share, or one rare word would decide all.


class Layout(NamedTuple):
    bounds: np.ndarray  # Between the views.
    priors: np.ndarray  # By view.
    tables: np.ndarray  # Where each starts and stops.
    weights: np.ndarray  # By column; 0 outside the tables.
    least_means: np.ndarray  # By column.
    owners: np.ndarray  # (view, channel): each channel's part in each view.


@cache
def layout_of(channels: int, as_symbols: bool) -> Layout:
    if as_symbols:
        firsts = np.cumsum([0, *words.SYMBOL_CELLS]).tolist()
        tables = [(first, cells, 1.0) for first, cells in zip(firsts, words.SYMBOL_CELLS, strict=False)]
        views = [(first, prior, [0]) for first, prior in zip(firsts, SYMBOL_PRIORS, strict=False)]
        width = firsts[-1]
    else:
        offsets = [channel * words.WIDTH for channel in range(channels)]
        tables = [(offset + first, cells, weight) for offset in offsets for first, cells, weight in CHANNEL_TABLES]
        views = [
            (offset + first, prior, [channel])
            for channel, offset in enumerate(offsets)
            for first, prior in CHANNEL_VIEWS.values()
        ]
        width = channels * words.WIDTH
        for pair in channel_pairs(channels):
            tables.append((width, 16, 1.0))
            views.append((width, PAIR_PRIOR, list(pair)))
            width += 16
    weights, least_means = np.zeros(width), np.ones(width)
    for first, cells, weight in tables:
        weights[first : first + cells] = weight
        least_means[first : first + cells] = RARE / cells
    owners = np.zeros((len(views), channels))
    for view, (_, _, its_channels) in enumerate(views):
        owners[view, its_channels] = 1 / len(its_channels)
    bounds = np.array([*(first for first, _, _ in views), width])
    priors = np.array([prior for _, prior, _ in views])
    return Layout(
        bounds, priors, np.array([(first, first + cells) for first, cells, _ in tables]), weights, least_means, owners
    )


class Units(NamedTuple):
    """Word frequencies are compared by the chi-square distance, and levels in multiples of the usual spread."""

    means: np.ndarray  # By column: the group's word frequencies.
    levels: np.ndarray  # What `fit_levels` gives. No rows for symbols.

    @classmethod
    def fitted(cls, tallies: np.ndarray, channels: int, as_symbols: bool) -> Self:
        means = column_means(tallies, layout_of(channels, as_symbols).tables)
        return cls(means, fit_levels(tallies, 0 if as_symbols else channels))

    @property
    def as_symbols(self) -> bool:
        return not len(self.levels)

    @property
    def layout(self) -> Layout:
        return layout_of(len(self.levels) or 1, self.as_symbols)

    def describe(self, tallies: np.ndarray) -> np.ndarray:
        """The tallies become the descriptions, in place."""
        layout = self.layout
        # Outside the tables a mean can be negative, and its weight is 0.
        scales = np.sqrt(layout.weights / (np.abs(self.means) + layout.least_means))
        describe_tables(tallies, layout.tables, self.means, scales, not self.as_symbols)
        describe_distributions(tallies, self.levels)
        return tallies
