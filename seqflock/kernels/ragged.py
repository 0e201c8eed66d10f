"""Sequences of different lengths that lie end to end in one array."""

import numpy as np

from seqflock.kernels import inlined, kernel


@inlined
def _place(table: np.ndarray, distinct: np.ndarray, item: int) -> int:
    """Where an open-addressing table holds the item's number, or has room for it."""
    mask = len(table) - 1
    mixed = np.uint64(item) ^ (np.uint64(item) >> np.uint64(32))
    place = int(np.int64((mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33))) & mask
    while table[place] >= 0 and distinct[table[place]] != item:
        place = (place + 1) & mask
    return place


@kernel
def number_by_appearance(known: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's position in `known`, and `known` with the new items added in order of first appearance."""
    distinct = np.empty(len(known) + len(items), np.int64)
    size = 16
    while size < 2 * len(distinct):
        size *= 2
    table = np.full(size, -1, np.int32)
    for number in range(len(known)):
        distinct[number] = known[number]
        table[_place(table, distinct, known[number])] = number
    count = len(known)
    numbers = np.empty(len(items), np.int64)
    for at in range(len(items)):
        place = _place(table, distinct, items[at])
        if table[place] < 0:
            table[place] = count
            distinct[count] = items[at]
            count += 1
        numbers[at] = table[place]
    return numbers, distinct[:count].copy()


@inlined
def _copy(source: np.ndarray, start: int, target: np.ndarray, at: int, count: int) -> None:
    for offset in range(count):
        target[np.uint64(at + offset)] = source[np.uint64(start + offset)]


@kernel
def append_segments(
    held: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    count: int,
    slots: np.ndarray,
    sizes: np.ndarray,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`count` sequences, each made of its span of `held`, if it has one, and then its segments of `values`.

    Returns their samples, and the count + 1 bounds between them.
    """
    channels = values.shape[1]
    bounds = np.zeros(count + 1, np.int64)
    for slot in range(len(starts)):
        bounds[slot + 1] = stops[slot] - starts[slot]
    for segment in range(len(slots)):
        bounds[slots[segment] + 1] += sizes[segment]
    for slot in range(count):
        bounds[slot + 1] += bounds[slot]

    joined = np.empty((bounds[count], channels))
    old, new, target = held.reshape(-1), values.reshape(-1), joined.reshape(-1)
    ends = bounds.copy()
    for slot in range(len(starts)):
        size = stops[slot] - starts[slot]
        _copy(old, starts[slot] * channels, target, ends[slot] * channels, size * channels)
        ends[slot] += size
    start = 0
    for segment in range(len(slots)):
        _copy(new, start * channels, target, ends[slots[segment]] * channels, sizes[segment] * channels)
        ends[slots[segment]] += sizes[segment]
        start += sizes[segment]
    return joined, bounds
