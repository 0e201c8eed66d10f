"""Turning what callers pass into (time, channel) arrays, and the one rule for missing readings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

MAX_MAGNITUDE = 1e100  # Squares and their sums stay finite in float64.
MAX_HELD_VALUES = 2**14  # How long a sequence may run before each channel must have had a reading.


def as_sequence(values: Any, keep_float32: bool = False) -> np.ndarray:
    """A contiguous, writable (time, channel) float array, which may share memory with `values`."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"got values of type {array.dtype}")
        dtype = np.float32 if keep_float32 and array.dtype == np.float32 else np.float64
        array = array.astype(dtype, order="C", copy=not array.flags.writeable)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"a sequence must hold numbers, or equal-length lists of numbers: {error}") from None
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"a sequence has shape (time,) or (time, channels) and is not empty: got {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def as_collection(sequences: Any, keep_float32: bool = False) -> list[np.ndarray]:
    """Sequences with equal channel counts."""
    if isinstance(sequences, str | bytes | Mapping) or not isinstance(sequences, Iterable):
        raise ValueError(f"expected a list of sequences or one stacked array, not {type(sequences).__name__}")
    if hasattr(sequences, "columns"):  # Iterating over a table would give its column names.
        sequences = np.asarray(sequences)
    arrays = [as_sequence(values, keep_float32) for values in sequences]
    if not arrays:
        raise ValueError("the collection holds no sequence")
    for array in arrays:
        check_channels(array, arrays[0].shape[1])
    return arrays


def check_channels(values: np.ndarray, expected: int) -> None:
    if values.shape[1] != expected:
        raise ValueError(f"the sequence has {values.shape[1]} channels, but the others have {expected}")


def has_gaps(values: np.ndarray) -> bool:
    """Whether a reading is missing. Raises on values too large to compute with."""
    flat = values.reshape(-1)
    if np.vdot(flat, flat) < MAX_MAGNITUDE:  # One quick pass clears nearly all data.
        return False
    if (np.abs(flat) > MAX_MAGNITUDE).any():
        raise ValueError(f"values must be finite and within ±{MAX_MAGNITUDE:g}")
    return bool(np.isnan(flat).any())


def fill_gaps(values: np.ndarray) -> np.ndarray:
    """A missing reading takes its channel's previous one, or the first if none came before."""
    if not has_gaps(values):
        return values
    present = ~np.isnan(values)
    if not present.any(axis=0).all():
        raise ValueError(f"every reading of channel {present.any(axis=0).argmin()} is missing")
    steps = np.where(present, np.arange(len(values))[:, None], present.argmax(axis=0))
    return np.take_along_axis(values, np.maximum.accumulate(steps), axis=0)


def strip_padding(values: np.ndarray) -> np.ndarray:
    """Drop the trailing steps without any reading, which pad a table's shorter rows."""
    if not np.isnan(values[-1]).all():
        return values
    return values[: len(values) - np.isnan(values).all(axis=1)[::-1].argmin()]


class GapFiller(Struct, eq=False, array_like=True):
    """`fill_gaps` for a sequence that comes in segments. The result does not depend on the cuts."""

    latest: np.ndarray | None = None  # The last segment's end.
    held: np.ndarray | None = None  # The first steps, while a channel has had no reading.

    def fill(self, segment: np.ndarray, gaps: bool) -> np.ndarray | None:
        """The steps that can be passed on now, if any. `gaps` says whether a reading is missing."""
        if gaps and self.latest is not None:
            segment = fill_gaps(np.concatenate([self.latest, segment]))[1:]
        elif gaps or self.held is not None:
            if self.held is not None:
                segment = np.concatenate([self.held, segment])
            if np.isnan(segment).all(axis=0).any() and segment.size <= MAX_HELD_VALUES:
                self.held = segment.copy()
                return None
            segment, self.held = fill_gaps(segment), None
        self.latest = segment[-1:].copy()
        return segment
