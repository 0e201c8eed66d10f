"""The features of the fused distance, and the profile by which novelty is judged."""

import numpy as np

from seqflock.kernels import kernel
from seqflock.kernels.simd import FLOAT32_LANES as LANES
from seqflock.kernels.simd import broadcast, constant, load, multiply_add, select_less, store, total

LEVELS = 4
MOST_QUANTILES = 8
PROFILE_LAGS = (1, 4)
PROFILE_SIZE = 4 + len(PROFILE_LAGS)
FLAT = 0.01  # In a profile, spreads below this share of the channel's scale all count as flat.
TAPS = 9


@kernel
def resampled(joined: np.ndarray, lengths: np.ndarray, points: int) -> np.ndarray:
    """Sequences laid end to end, as (sequence, channel, points). Longer ones are averaged, shorter interpolated."""
    out = np.empty((len(lengths), joined.shape[1], points))
    start = 0
    for index in range(len(lengths)):
        length = lengths[index]
        for channel in range(joined.shape[1]):
            for point in range(points):
                if length >= 2 * points:
                    first, stop = start + point * length // points, start + (point + 1) * length // points
                    rise = 0.0
                    for step in range(first, stop):
                        rise += joined[step, channel] - joined[first, channel]
                    share = 1 / (stop - first)
                else:
                    position = point * (length - 1) / max(points - 1, 1)
                    first = start + int(position)
                    rise = joined[min(first + 1, start + length - 1), channel] - joined[first, channel]
                    share = position - int(position)
                out[index, channel, point] = joined[first, channel] + share * rise  # A constant stays exact.
        start += length
    return out


@kernel
def shares_above(series: np.ndarray, filters: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """For each of the float32 (sequence, channel, time), the share of each filter's output above its two biases.

    A filter is (channel, dilation, tap, tap, tap): nine taps of weight -1, but for those three of weight 2. The
    series is padded with zeros. Filters of one channel and dilation should be adjacent.
    """
    length = series.shape[2]
    margin = TAPS // 2 * filters[:, 1].max()
    out = np.empty((len(series), 2 * len(filters)), np.float32)
    padded = np.zeros(length + 2 * margin + LANES, np.float32)
    minus_all = np.empty(length + LANES, np.float32)
    zero, one, three = constant(out, 0), constant(out, 1), constant(out, 3)
    for index in range(len(series)):
        for number in range(len(filters)):
            channel, dilation = filters[number, 0], filters[number, 1]
            first = margin - TAPS // 2 * dilation
            if number == 0 or channel != filters[number - 1, 0] or dilation != filters[number - 1, 1]:
                for step in range(length):
                    padded[margin + step] = series[index, channel, step]
                for step in range(0, length, LANES):
                    negated = zero
                    for tap in range(TAPS):
                        negated = negated - load(padded, first + tap * dilation + step)
                    store(minus_all, step, negated)
                store(minus_all, length, constant(out, -np.inf))  # Lanes past the end are above no bias.
            a = first + filters[number, 2] * dilation
            b = first + filters[number, 3] * dilation
            c = first + filters[number, 4] * dilation
            low, high = broadcast(biases, 2 * number), broadcast(biases, 2 * number + 1)
            above_low = above_high = zero
            for step in range(0, length, LANES):
                chosen = load(padded, a + step) + load(padded, b + step) + load(padded, c + step)
                output = multiply_add(chosen, three, load(minus_all, step))
                above_low = above_low + select_less(low, output, one, zero)
                above_high = above_high + select_less(high, output, one, zero)
            out[index, 2 * number] = total(above_low) / length
            out[index, 2 * number + 1] = total(above_high) / length
    return out


@kernel
def interval_quantiles(rows: np.ndarray) -> np.ndarray:
    """Quantiles of each float32 row's eighths, quarters, halves and whole: one for every four samples, up to eight.

    A merge sort passes through just these intervals, so one sort serves them all.
    """
    length = rows.shape[1]
    depth = 0
    while 1 << depth < length:
        depth += 1
    out = np.empty((len(rows), MOST_QUANTILES << LEVELS), np.float32)
    halves, merged = np.empty(length + 1, np.float32), np.empty(length + 1, np.float32)
    filled = 0
    for index in range(len(rows)):
        for step in range(length):
            halves[step] = rows[index, step]
        filled = 0
        for level in range(depth, -1, -1):
            for interval in range(1 << level):
                start, stop = interval * length >> level, (interval + 1) * length >> level
                middle = (2 * interval + 1) * length >> (level + 1)
                left, right = start, middle
                for step in range(start, stop):
                    first, second = halves[np.uint64(left)], halves[np.uint64(right)]
                    take_left = (left < middle) & ((right >= stop) | (first <= second))
                    merged[np.uint64(step)] = first if take_left else second
                    left += take_left
                    right += 1 - take_left
                if level < LEVELS and length >> level:
                    count = min(max((stop - start) // 4, 1), MOST_QUANTILES)
                    for rank in range(count):
                        out[index, filled] = merged[start + (2 * rank + 1) * (stop - start) // (2 * count)]
                        filled += 1
            halves, merged = merged, halves
    return out[:, :filled]


@kernel
def profile(scaled: np.ndarray) -> np.ndarray:
    """Each channel's mean, and the logarithms of its deviation, its reach up and down, and its changes over lags."""
    length, channels = scaled.shape
    out = np.empty(channels * PROFILE_SIZE)
    for channel in range(channels):
        mean = squares = 0.0
        lowest = highest = scaled[0, channel]
        for step in range(length):
            mean += scaled[step, channel]
            lowest = min(lowest, scaled[step, channel])
            highest = max(highest, scaled[step, channel])
        mean /= length
        for step in range(length):
            squares += (scaled[step, channel] - mean) ** 2
        deviation = np.sqrt(squares / length) + FLAT
        at = channel * PROFILE_SIZE
        out[at] = mean
        out[at + 1] = np.log(deviation)
        out[at + 2] = np.log((highest - mean + FLAT) / deviation)
        out[at + 3] = np.log((mean - lowest + FLAT) / deviation)
        for number, lag in enumerate(PROFILE_LAGS):
            change = 0.0
            for step in range(lag, length):
                change += abs(scaled[step, channel] - scaled[step - lag, channel])
            out[at + 4 + number] = np.log((change / max(length - lag, 1) + FLAT) / deviation)
    return out
