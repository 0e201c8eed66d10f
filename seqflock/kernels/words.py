"""Word counts of bounded size, and the L1 distance between them.

A sequence has one table for each word length m and level l. A word's cell is the top byte of a polynomial
hash of its samples' grid cells, so a table is exact while few words occur, and folds them beyond that.
The tables' order and the hash are part of the stored format.
"""

import numba
import numpy as np

from seqflock.kernels import inlined, kernel

CELLS = 256
WORDS_BY_LEVEL = (10, 6, 5, 4, 3, 2, 1)  # What is left out weighs less than 2^-8 a table.
LONGEST_WORD = WORDS_BY_LEVEL[0]
FADE_STEPS = 8  # Per half-life.

# The golden ratio spreads neighbouring cells evenly. The multipliers came out of a search for the fewest
# collisions among short words of small alphabets.
_PER_CELL, _PER_STEP, _PER_CHANNEL = np.uint32(0x9E3779B9), np.uint32(0x86DA0C49), np.uint32(0x493E9321)
_CHUNK = 1024


def table_weights(levels: int) -> np.ndarray:
    """2^-m 2^-l for each table. The last level of each word length carries all the deeper ones."""
    words = (*WORDS_BY_LEVEL[:levels], 0)
    return np.array(
        [
            2.0 ** -(word + level) * (2 if word > words[level] else 1)
            for level in range(1, levels + 1)
            for word in range(1, words[level - 1] + 1)
        ]
    )


@inlined
def _symbol(alphabets: np.ndarray, channel: int, value: float) -> int:
    for index in range(alphabets.shape[1]):
        if alphabets[channel, index] == value:
            return index
    return -1


@inlined
def _locate(
    positions: np.ndarray, at: int, values: np.ndarray, centre: np.ndarray, scale: np.ndarray, alphabets: np.ndarray
) -> None:
    """Write each value's symbol, or its cell at the finest level."""
    for channel in range(values.shape[1]):
        if scale[channel] == 0:
            for step in range(len(values)):
                positions[channel, at + step] = _symbol(alphabets, channel, values[step, channel])
        else:
            per_unit = 2.0 ** len(WORDS_BY_LEVEL) / scale[channel]
            for step in range(len(values)):
                position = np.floor((values[step, channel] - centre[channel]) * per_unit)
                positions[channel, at + step] = np.int32(min(max(position, -2e9), 2e9))


@inlined
def _count(
    tables: np.ndarray, positions: np.ndarray, old: int, end: int, scale: np.ndarray, unit: int, scratch: np.ndarray
) -> None:
    """Count the words that end in positions[old:end]."""
    cells, hashes = scratch[0], scratch[1]
    table = 0
    for level in range(len(WORDS_BY_LEVEL)):
        if table == len(tables):
            break
        cells[:end] = 0
        for channel in range(len(scale)):
            shift = np.int32(len(WORDS_BY_LEVEL) - 1 - level if scale[channel] else 0)
            for step in range(end):
                cell = np.uint32(positions[channel, step] >> shift)
                cells[step] = cells[step] * _PER_CHANNEL + cell * _PER_CELL
        hashes[:end] = 0
        for word in range(WORDS_BY_LEVEL[level]):
            for start in range(end - word):  # hashes[start] grows to cover start..start + word.
                hashes[start] = hashes[start] * _PER_STEP + cells[np.uint64(start + word)]
            for start in range(max(old - word, 0), end - word):
                tables[table, hashes[np.uint64(start)] >> np.uint32(24)] += unit
            table += 1


@kernel
def count_words(
    counts: np.ndarray,
    tails: np.ndarray,
    lengths: np.ndarray,
    slots: np.ndarray,
    sizes: np.ndarray,
    values: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    alphabets: np.ndarray,
    half_life: int,
) -> int:
    """Add segments, which lie end to end in `values`, to their sequences' counts, tails and lengths.

    A scale of 0 marks a channel of symbols. Returns how many segments came before the first that holds an
    unknown symbol. `tails` are rings: sample t lies at t modulo their width.
    """
    width = tails.shape[1]
    fade_every = half_life // FADE_STEPS
    unit = 2**29 // half_life  # Fading keeps a table's sum under 1.6 half-lives of units, within int32.
    positions = np.empty((len(scale), _CHUNK + LONGEST_WORD), np.int32)
    scratch = np.empty((2, _CHUNK + LONGEST_WORD), np.uint32)
    context = np.empty((LONGEST_WORD, len(scale)))
    start = 0
    for segment in range(len(slots)):
        slot = slots[segment]
        stop = start + sizes[segment]
        for channel in range(len(scale)):
            if scale[channel] == 0:
                for step in range(start, stop):
                    if _symbol(alphabets, channel, values[step, channel]) < 0:
                        return segment
        while start < stop:
            length = lengths[slot]
            new = min(stop - start, _CHUNK, fade_every - length % fade_every)
            old = min(length, LONGEST_WORD - 1)
            for step in range(old):
                for channel in range(len(scale)):
                    context[step, channel] = tails[slot, (length - old + step) % width, channel]
            _locate(positions, 0, context[:old], centre, scale, alphabets)
            _locate(positions, old, values[start : start + new], centre, scale, alphabets)
            _count(counts[slot], positions, old, old + new, scale, unit, scratch)
            at = length % width
            for step in range(start, start + new):
                for channel in range(len(scale)):
                    tails[slot, at, channel] = values[step, channel]
                at = at + 1 if at + 1 < width else 0
            start += new
            lengths[slot] += new
            if lengths[slot] % fade_every == 0:
                for table in range(counts.shape[1]):
                    for cell in range(CELLS):
                        counts[slot, table, cell] = counts[slot, table, cell] * 0.5 ** (1 / FADE_STEPS) + 0.5
    return len(slots)


@kernel
def frequency_factors(counts: np.ndarray, weights: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """What turns each table's counts into weighted frequencies, and 0 for an empty table."""
    for slot in slots:
        for table in range(len(weights)):
            total = 0
            for cell in range(CELLS):
                total += counts[slot, table, cell]
            out[slot, table] = weights[table] / total if total else 0


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})
def count_distances(counts: np.ndarray, factors: np.ndarray, slot: int, others: np.ndarray) -> np.ndarray:
    """The L1 distances between weighted frequencies, from one sequence to others."""
    out = np.empty(len(others))
    for index, other in enumerate(others):
        total = np.float32(0)
        for table in range(counts.shape[1]):
            own_factor, other_factor = factors[slot, table], factors[other, table]
            for cell in range(CELLS):
                own = np.float32(counts[slot, table, cell]) * own_factor
                total += abs(own - np.float32(counts[other, table, cell]) * other_factor)
        out[index] = total
    return out
