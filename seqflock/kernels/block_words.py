"""Word counts that need no grid: a sequence is cut into blocks, and each sample is ranked within its own.

A sequence's tally is a row of sums, so more blocks can be added to it at any time. Each channel has WIDTH of them.
After the channels come the tables of channel pairs. This layout is part of the stored format.
"""

import numpy as np

from seqflock.kernels import inlined, kernel

# A sample's quarter is 0 to 3, by its rank in the block.
TRIPLES = 0  # 64 cells: the quarters of three samples in a row.
HALVES = TRIPLES + 64  # 64: the halves of six samples in a row.
PAIRS = HALVES + 64  # 16 for each lag: the quarters of two samples that lie so far apart.
LAGS = (1, 2, 4, 7, 13, 29)
ORDERS = PAIRS + 16 * len(LAGS)  # 24: the order of four samples in a row, if they all differ.
SHAPE = ORDERS + 24  # The means of the sorted block's eighths, less its level.
SLICES = 8
LEVEL = SHAPE + SLICES  # The mean, without the highest and the lowest 32nd if the rest varies.
SPREAD = LEVEL + 1  # The mean deviation of the same samples.
WEIGHT = SPREAD + 1  # The number of samples.
WIDTH = WEIGHT + 1

PARTNERS = 3  # Each channel is paired with this many of the following ones, in a table of 16.

# Symbols have a tally of their own. A word's cell is its number in base 45, modulo a prime, so that
# two symbols in a row have a cell to themselves in alphabets of up to 45.
SYMBOL_WORDS = (1, 2, 3, 5)
SYMBOL_CELLS = (1021, 2039, 509, 251)
_BASE = 45


@inlined
def _rank(block: np.ndarray, below: np.ndarray, ordered: np.ndarray) -> None:
    """Count the samples below each, and sort by that. At these sizes, vectorised counting beats a sort."""
    ordered[: len(block)] = np.nan
    for step in range(len(block)):
        count = 0
        for other in range(len(block)):
            count += block[other] < block[step]
        below[step] = count
        ordered[count] = block[step]
    for rank in range(1, len(block)):
        if np.isnan(ordered[rank]):  # Equal samples share the first of their places.
            ordered[rank] = ordered[rank - 1]


@inlined
def _cut(ordered: np.ndarray, share: float) -> int:
    """The rank nearest to this share of the block at which the value changes, so that equal samples stay together."""
    target = share * len(ordered)
    lower = min(max(int(target), 1), len(ordered) - 1)
    upper = min(lower + 1, len(ordered))
    while lower > 0 and ordered[lower - 1] == ordered[lower]:
        lower -= 1
    while upper < len(ordered) and ordered[upper - 1] == ordered[upper]:
        upper += 1
    if lower == 0 or (upper < len(ordered) and upper - target < target - lower):
        return upper
    return lower


@inlined
def _add_distribution(tally: np.ndarray, ordered: np.ndarray) -> None:
    size = len(ordered)
    kept = ordered[size // 32 : size - size // 32]
    if kept[0] == kept[-1]:  # Rare events are then all that there is.
        kept = ordered
    median = kept[len(kept) // 2]  # Sums start from here, so that a large offset costs no precision.
    mean = 0.0
    for value in kept:
        mean += value - median
    mean /= len(kept)
    deviation = 0.0
    for value in kept:
        deviation += abs(value - median - mean)
    for part in range(SLICES):
        start = part * len(kept) // SLICES
        stop = max((part + 1) * len(kept) // SLICES, start + 1)
        total = 0.0
        for rank in range(start, stop):
            total += kept[rank] - median - mean
        tally[SHAPE + part] += size * total / (stop - start)
    tally[LEVEL] += size * (median + mean)
    tally[SPREAD] += size * deviation / len(kept)
    tally[WEIGHT] += size


@inlined
def _add_words(tally: np.ndarray, quarters: np.ndarray) -> None:
    for index, lag in enumerate(LAGS):
        for step in range(len(quarters) - lag):
            tally[np.uint64(PAIRS + 16 * index + 4 * quarters[step] + quarters[np.uint64(step + lag)])] += 1
    triple = 0
    halves = 0
    for step in range(len(quarters)):
        triple = (4 * triple + quarters[step]) & 63
        halves = (2 * halves + (quarters[step] >> 1)) & 63
        if step >= 2:
            tally[np.uint64(TRIPLES + triple)] += 1
        if step >= 5:
            tally[np.uint64(HALVES + halves)] += 1


@inlined
def _add_orders(tally: np.ndarray, block: np.ndarray) -> None:
    for step in range(len(block) - 3):
        a, b, c, d = block[step], block[step + 1], block[step + 2], block[step + 3]
        order = 6 * ((b < a) + (c < a) + (d < a)) + 2 * ((c < b) + (d < b)) + (d < c)
        tally[np.uint64(ORDERS + order)] += (a != b) & (a != c) & (a != d) & (b != c) & (b != d) & (c != d)


@inlined
def _fade(tally: np.ndarray, fade: float, samples: int) -> None:
    if fade < 1:
        faded = fade**samples
        for cell in range(len(tally)):
            tally[cell] *= faded


@inlined
def _block_size(remaining: int, size: int) -> int:
    """The last block takes the remainder too, since a few samples on their own have no telling ranks."""
    return size if remaining >= 2 * size else remaining


@kernel
def tally_numbers(
    tallies: np.ndarray, values: np.ndarray, starts: np.ndarray, stops: np.ndarray, size: int, fade: float
) -> None:
    """Add each span of `values` to its row, in blocks of `size`. Each sample multiplies what came before by `fade`."""
    channels = values.shape[1]
    block, ordered = np.empty(2 * size), np.empty(2 * size)
    below, quarters = np.empty(2 * size, np.int64), np.empty((channels, 2 * size), np.int64)
    for row in range(len(starts)):
        start = starts[row]
        while start < stops[row]:
            count = _block_size(stops[row] - start, size)
            _fade(tallies[row], fade, count)
            for channel in range(channels):
                tally = tallies[row, channel * WIDTH : (channel + 1) * WIDTH]
                for step in range(count):
                    block[step] = values[start + step, channel]
                _rank(block[:count], below, ordered)
                _add_distribution(tally, ordered[:count])
                if ordered[0] == ordered[count - 1]:  # A machine at rest says nothing about how it runs.
                    quarters[channel, :count] = 0
                    continue
                low, middle, high = _cut(ordered[:count], 0.25), _cut(ordered[:count], 0.5), _cut(ordered[:count], 0.75)
                for step in range(count):
                    quarters[channel, step] = (below[step] >= low) + (below[step] >= middle) + (below[step] >= high)
                _add_words(tally, quarters[channel, :count])
                _add_orders(tally, block[:count])
            table = channels * WIDTH
            for channel in range(channels):
                for partner in range(channel + 1, min(channel + 1 + PARTNERS, channels)):
                    for step in range(count):
                        tallies[row, table + 4 * quarters[channel, step] + quarters[partner, step]] += 1
                    table += 16
            start += count


@kernel
def tally_symbols(
    tallies: np.ndarray, codes: np.ndarray, starts: np.ndarray, stops: np.ndarray, size: int, fade: float
) -> None:
    """As `tally_numbers`, for the codes of symbols."""
    for row in range(len(starts)):
        start = starts[row]
        while start < stops[row]:
            count = _block_size(stops[row] - start, size)
            _fade(tallies[row], fade, count)
            table = 0
            for index, length in enumerate(SYMBOL_WORDS):
                for first in range(start, start + count - length + 1):
                    word = 0
                    for step in range(first, first + length):
                        word = word * _BASE + codes[step]
                    tallies[row, table + word % SYMBOL_CELLS[index]] += 1
                table += SYMBOL_CELLS[index]
            start += count
