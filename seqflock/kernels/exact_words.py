"""The empirical distributional distance of Khaleghi et al., with no approximation."""

import numpy as np

from seqflock.kernels import inlined, kernel

DEEPEST_LEVEL = 60  # Deeper levels weigh less than a float64 can show.


@inlined
def _refine(classes: np.ndarray, codes: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the distinct pairs of (classes[i], codes[i]) from 0. `table` is scratch for the hashing."""
    table[:] = -1
    refined = np.empty(len(codes), np.int64)
    count = 0
    mask = np.uint64(len(table) - 1)
    for i in range(len(codes)):
        mixed = (np.uint64(codes[i]) ^ (np.uint64(codes[i]) >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = (((mixed + np.uint64(classes[i])) * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(32)) & mask
        while table[slot] >= 0 and (classes[table[slot]] != classes[i] or codes[table[slot]] != codes[i]):
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = i
            refined[i] = count
            count += 1
        else:
            refined[i] = refined[table[slot]]
    return refined, count


@inlined
def _cells(values: np.ndarray, level: int, table: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the cubes of side 2^-level that the samples fall in. Level 0 numbers the values themselves."""
    cells = np.zeros(len(values), np.int64)
    count = 1
    corners = np.empty(len(values))
    per_unit = 2.0**level
    for channel in range(values.shape[1]):
        for i in range(len(values)):
            value = values[i, channel]
            if level > 0 and abs(value) < 2.0**52:  # Larger floats are whole numbers already.
                value = np.floor(value * per_unit) / per_unit
            corners[i] = value + 0.0  # Makes -0.0 and 0.0 one bit pattern.
        cells, count = _refine(cells, corners.view(np.int64), table)
    return cells, count


@inlined
def _sum_over_words(cells: np.ndarray, split: int, max_word: int, table: np.ndarray) -> float:
    """The sum over m of 2^-m times the L1 between word frequencies before and after `split`."""
    total = 0.0
    words = np.zeros(len(cells), np.int64)
    for m in range(1, min(max_word, max(split, len(cells) - split)) + 1):
        words, count = _refine(words, cells[m - 1 :], table)
        first, second = np.zeros(count, np.int64), np.zeros(count, np.int64)
        first_words, second_words = max(split - m + 1, 0), max(len(words) - split, 0)
        for i in range(first_words):
            first[words[i]] += 1
        for i in range(second_words):
            second[words[split + i]] += 1
        gap = 0.0
        for word in range(count):
            gap += abs(first[word] / max(first_words, 1) - second[word] / max(second_words, 1))
        total += 0.5**m * gap
    return total


@kernel
def exact_distance(x: np.ndarray, y: np.ndarray, max_word: int, max_level: int) -> float:
    """The distance of two (time, channel) arrays. The last level carries the weight of all deeper ones."""
    values = np.concatenate((x, y))
    table = np.empty(1 << int(np.log2(len(values)) + 2), np.int64)
    _, distinct_values = _cells(values, 0, table)
    total = level_sum = 0.0
    cells_before = 0
    for level in range(1, max_level + 1):
        cells, count = _cells(values, level, table)
        if count != cells_before:  # Levels nest, so an equal count is an equal partition.
            level_sum = _sum_over_words(cells, len(x), max_word, table)
            cells_before = count
        total += 0.5**level * level_sum
        if count == distinct_values or level == max_level:
            return total + 0.5**level * level_sum
    return total
