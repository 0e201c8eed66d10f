"""Turning rows of tallies into descriptions, whose Euclidean distances mean the same in every view."""

import numpy as np

from seqflock.kernels import inlined, kernel
from seqflock.kernels.block_words import LEVEL, PAIRS, SHAPE, SLICES, SPREAD, WEIGHT, WIDTH

SPARSE = 0.25  # A table with fewer words than this share of the samples is filled up with the group's.


@kernel
def column_means(tallies: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Each cell's share of its table, over all sequences."""
    means = np.zeros(tallies.shape[1])
    for row in range(len(tallies)):
        for column in range(len(means)):
            means[column] += tallies[row, column]
    for table in range(len(tables)):
        cells = means[tables[table, 0] : tables[table, 1]]
        total = max(cells.sum(), 1e-300)
        for cell in range(len(cells)):
            cells[cell] /= total
    return means


@inlined
def _quantile(values: np.ndarray, share: float) -> float:
    """The least value that more than this share of the others do not exceed. There are few, so counting will do."""
    least = np.inf
    for value in values:
        count = 0
        for other in range(len(values)):
            count += values[other] <= value
        if count > share * (len(values) - 1):
            least = min(least, value)
    return least


@inlined
def _inertia(tally: np.ndarray) -> float:
    """How many times more the mean of these samples varies than that of independent ones, judged as an AR(1)."""
    total, alike = 1e-300, 0.0
    for cell in range(16):
        total += tally[PAIRS + cell]
        alike += tally[PAIRS + cell] * (cell // 4 - 1.5) * (cell % 4 - 1.5)
    correlation = min(max(alike / total / 1.15, 0.0), 0.95)  # Perfectly alike quarters give 1.25; noisy ones less.
    return (1 + correlation) / (1 - correlation)


@kernel
def fit_levels(tallies: np.ndarray, channels: int) -> np.ndarray:
    """For each channel: the sequences' middle level, how far most levels are from it, the usual spread and inertia."""
    fitted = np.empty((channels, 4))
    levels, spreads, inertias = np.empty((3, len(tallies)))
    for channel in range(channels):
        moving = 0
        for row in range(len(tallies)):
            tally = tallies[row, channel * WIDTH :]
            levels[row] = tally[LEVEL] / tally[WEIGHT]
            spreads[moving] = tally[SPREAD] / tally[WEIGHT]
            moving += tally[SPREAD] > 0
            inertias[row] = _inertia(tally)
        middle = _quantile(levels, 0.5)
        for row in range(len(tallies)):
            levels[row] = abs(levels[row] - middle)
        extent = _quantile(levels, 0.8)
        # Where nothing moves, the levels set the unit. The last terms keep rounding errors from counting.
        spread = _quantile(spreads[:moving], 0.5) if moving else levels.max() / 10
        spread = max(spread, 1e-4 * extent, 1e-13 * abs(middle) if moving else 1e-7 * abs(middle), 1e-300)
        fitted[channel, 0] = middle
        fitted[channel, 1] = max(extent, 4 * spread)
        fitted[channel, 2] = spread
        fitted[channel, 3] = _quantile(inertias, 0.8)
    return fitted


@kernel
def describe_tables(tallies: np.ndarray, tables: np.ndarray, means: np.ndarray, scales: np.ndarray, fill: bool) -> None:
    """Make counts into scaled frequencies. With `fill`, a table that is nearly empty says nearly nothing."""
    for row in range(len(tallies)):
        enough = SPARSE * tallies[row, WEIGHT] if fill else 0.0
        for table in range(len(tables)):
            first, stop = np.uint64(tables[table, 0]), np.uint64(tables[table, 1])
            total = 0.0
            for column in range(first, stop):
                total += tallies[row, column]
            added = max(enough - total, 0.0)
            factor = 1 / max(total + added, 1e-300)
            for column in range(first, stop):
                tallies[row, column] = (tallies[row, column] + added * means[column]) * factor * scales[column]


@kernel
def describe_distributions(tallies: np.ndarray, levels: np.ndarray) -> None:
    """Shapes become free of level and spread. Those two are compressed, so that no extreme sequence outweighs all."""
    for row in range(len(tallies)):
        for channel in range(len(levels)):
            middle, extent, usual_spread = levels[channel, 0], levels[channel, 1], levels[channel, 2]
            level_noise = np.sqrt(levels[channel, 3])
            spread_noise = np.sqrt((1 + levels[channel, 3]) / 2)
            tally = tallies[row, channel * WIDTH :]
            for part in range(SLICES):
                tally[SHAPE + part] /= max(tally[SPREAD], 1e-300) * np.sqrt(SLICES) * spread_noise
            offset = min(max((tally[LEVEL] / tally[WEIGHT] - middle) / extent, -1e300), 1e300)
            tally[LEVEL] = np.arcsinh(offset) * extent / (1.25 * usual_spread * level_noise)
            tally[SPREAD] = np.log(min(tally[SPREAD] / tally[WEIGHT] / usual_spread, 1e300) + 1e-3) / spread_noise
            tally[WEIGHT] = 0
