"""One whole sequence of a data set."""

from typing import NamedTuple

import numpy as np

from seqflock.errors import UserError
from seqflock.sequences import strip_padding


class Item(NamedTuple):
    name: str
    values: np.ndarray  # (time,) or (time, channels); NaN is a missing reading. Symbols are str or None.
    label: str | int | float | None = None
    group: str | None = None
    times: np.ndarray | None = None  # int64 nanoseconds since 1970, one for each step.
    channels: list[str] | None = None


def trimmed(values: np.ndarray) -> np.ndarray:
    """A reader's values without trailing padding, and flat if they have one channel."""
    if not values.size:
        raise UserError("a sequence has no values")
    if values.dtype == object:
        symbols = values.reshape(-1)
        return symbols[: len(symbols) - np.not_equal(symbols, None)[::-1].argmax()]  # type: ignore[call-overload]
    if np.isinf(values).any():
        raise UserError("a sequence holds an infinite value")
    if values.ndim == 1:
        return strip_padding(values[:, None])[:, 0]
    return trimmed(values[:, 0]) if values.shape[1:] == (1,) else strip_padding(values)
