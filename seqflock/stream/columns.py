"""What the engine takes: batches of events or of segments, a column for each field.

Decoders and file readers make these. Texts are dictionary-encoded, so a batch of any size is a few arrays.
"""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from msgspec import Struct

DEFAULT_GROUP = "default"
MAX_NAME_LENGTH = 256
MAX_CHANNELS = 256

Label = str | bool | int | float


class Coded(Struct, eq=False):
    """A column of few distinct values: row i holds `values[codes[i]]`.

    >>> Coded.of(["a", "b", "a"]).codes
    array([0, 1, 0], dtype=int32)
    """

    values: list[Any]
    codes: np.ndarray  # int32

    @classmethod
    def of(cls, cells: Iterable[Hashable]) -> Self:
        column = cells if isinstance(cells, list) else list(cells)
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(column))}
        return cls(list(code_of), np.fromiter(map(code_of.__getitem__, column), np.int32, len(column)))

    @classmethod
    def constant(cls, value: Hashable, count: int) -> Self:
        return cls([value], np.zeros(count, np.int32))

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows, with only the values that they use."""
        codes = self.codes[rows]
        if len(self.values) == 1:
            return type(self)(self.values, codes)
        used, codes = np.unique(codes, return_inverse=True)
        return type(self)([self.values[code] for code in used.tolist()], codes.astype(np.int32))

    def tolist(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))


class Events(Struct, eq=False, kw_only=True):
    """Single readings. Rows of one name and time that hold different channels are one time step."""

    groups: Coded  # Of str.
    names: Coded  # Of str: the source that each reading is from.
    times: np.ndarray  # int64 nanoseconds since 1970.
    values: np.ndarray  # float64 (event, channel), with NaN for a missing reading.
    channels: list[str]
    places: Coded  # Of str. A place and a position, joined, say where a row came from: "file:" and a line.
    positions: np.ndarray  # int64
    symbols: list[str] | None = None  # If given, the one channel holds indices into it.
    labels: Coded | None = None  # Of Label or None.
    timed: bool = True  # False if `times` only count each name's rows, as in a table without a time column.
