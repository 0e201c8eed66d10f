"""Putting a stretch of readings on even steps, so that holes and jitter shift nothing."""

import numpy as np

from seqflock.settings import MAX_SHAPE_LENGTH

LONG_SILENCE = 0.25  # Of a window. Among events without a rhythm, a longer silence is a hole.


def usual_step(times: np.ndarray) -> int:
    """The time between most readings, or 0 if they have no such rhythm."""
    gaps = np.sort(times[1:] - times[:-1])
    if not len(gaps) or gaps[0] == gaps[-1]:
        return int(gaps[0]) if len(gaps) else 0
    median = gaps[(len(gaps) - 1) // 2]
    usual = gaps[np.abs(gaps - median) <= 0.6 * median]
    return int(usual.mean()) if 3 * len(usual) >= 2 * len(gaps) else 0


def on_steps(times: np.ndarray, values: np.ndarray, start: int, end: int, step: int) -> tuple[np.ndarray, float]:
    """The values at steps of about this length from start to end, and the share of steps that have a reading."""
    count = min(max(round((end - start) / step), 1), MAX_SHAPE_LENGTH)
    positions = (times - start) * (count / (end - start))
    if len(times) == count and np.ptp(positions - np.arange(count)) < 1:
        return values, 1.0
    # The readings may lie anywhere in their steps. Their mean angle in a step's cycle says where.
    phase = np.angle(np.exp(2j * np.pi * positions).sum()) / (2 * np.pi)
    phase += phase < -0.1
    slots = np.clip(np.round(positions - phase), 0, count - 1).astype(np.int64)
    return _interpolated(slots, values, count), len(np.unique(slots)) / count


def without_rhythm(times: np.ndarray, values: np.ndarray, start: int, end: int) -> tuple[np.ndarray, float]:
    """The values at as many even steps as there are readings, and the share of the time outside holes."""
    silences = np.diff(times, prepend=start, append=end) / (end - start)
    count = min(len(times), MAX_SHAPE_LENGTH)
    slots = ((times - start) * (count / (end - start))).astype(np.int64).clip(0, count - 1)
    return _interpolated(slots, values, count), float(1 - silences[silences > LONG_SILENCE].sum())


def _interpolated(slots: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The mean of each slot's values, and a straight line across the empty slots."""
    sizes = np.bincount(slots, minlength=count)
    filled, every = sizes.nonzero()[0], np.arange(count)
    channels = [np.interp(every, filled, np.bincount(slots, channel)[filled] / sizes[filled]) for channel in values.T]
    return np.column_stack(channels)
