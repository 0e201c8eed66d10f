"""Turning what callers pass into (time, channel) arrays, and the one rule for missing readings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from seqflock.errors import UserError, keywords

MAX_MAGNITUDE = 1e100  # Squares and their sums stay finite in float64.
MAX_HELD_VALUES = 2**14  # How long a sequence may run before each channel must have had a reading.


def as_sequence(values: Any, keep_float32: bool = False) -> np.ndarray:
    """A contiguous, writable (time, channel) float array, which may share memory with `values`."""
    try:
        array = np.asarray(_unmasked(values))
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"got values of type {array.dtype}")
        dtype = np.float32 if keep_float32 and array.dtype == np.float32 else np.float64
        array = array.astype(dtype, order="C", copy=not array.flags.writeable)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"a sequence must hold numbers, or equal-length lists of numbers: {error}") from None
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"a sequence has shape (time,) or (time, channels) and is not empty: got {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def _unmasked(values: Any) -> Any:
    """A masked reading is missing, and so is pandas' NA."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    if isinstance(values, list) and values and isinstance(values[0], np.ma.MaskedArray):
        return [_unmasked(step) for step in values]
    if hasattr(values, "iloc") and np.asarray(values).dtype == object:
        return values.astype(object).where(values.notna(), np.nan)
    return values


def is_symbols(values: Any) -> bool:
    """Whether the first reading that is not missing is a string."""
    kind = getattr(getattr(values, "dtype", None), "kind", "O")
    if kind not in "OUT" or isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        return False
    steps = values if isinstance(values, list | tuple) else np.asarray(values, object).flat
    first = next((step for step in steps if not _is_absent(step)), None)
    return isinstance(first, str) or (isinstance(first, list | tuple) and len(first) == 1 and isinstance(first[0], str))


def as_symbols(values: Any) -> np.ndarray:
    """A (time,) array of str, with None for a missing one."""
    array = np.array(values.tolist() if isinstance(values, np.ndarray) else values, object)
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"a sequence of symbols has one at each step, not the shape {array.shape}")
    symbols = array.reshape(-1)
    for at, symbol in enumerate(symbols):
        if type(symbol) is not str:
            if not (isinstance(symbol, str) or _is_absent(symbol)):
                raise ValueError(f"a sequence holds either numbers or strings, but this one has strings and {symbol!r}")
            symbols[at] = str(symbol) if isinstance(symbol, str) else None
    return symbols


def _is_absent(step: Any) -> bool:
    return step is None or (isinstance(step, float) and np.isnan(step)) or type(step).__name__ == "NAType"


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


def check_several(
    sequences: int,
    n_clusters: int | str,
    channels: list[str] | None = None,
    *,
    from_table: bool = True,
    in_command: bool = True,
) -> None:
    """One sequence cannot make several clusters, so its table was likely misread. Windows of one sequence can."""
    if sequences != 1 or n_clusters == 1 or (n_clusters == "auto" and not from_table):
        return
    problem = "there is only one sequence to cluster"
    windows = " with `window`" if in_command else ""
    if not from_table:
        raise UserError(f"{problem}: pass a list of several, or of this one's windows")
    if channels and len(channels) > 1:
        raise UserError(
            f"{problem}, of {len(channels)} channels: if each column is a sequence, set {keywords(layout='columns')}; "
            f"if each row is, set `layout` to wide; or set `id_column`, or cut it into windows{windows}"
        )
    raise UserError(f"{problem}: if a column names several, set `id_column`, or cut it into windows{windows}")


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
