"""What the engine takes: blocks of decoded events or segments. Decoders and file readers make these.

Events have a column for each field, and their texts are dictionary-encoded, so any number of them is a few arrays.
"""

from collections.abc import Container, Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from seqflock.stream.rejections import Origin

DEFAULT_GROUP = "default"
NO_GROUP = ""  # Of a record whose group cannot be read.
SYMBOLS = 0  # In place of a number of channels.
GHOST = -1  # In place of a position: a copy of another shard's record, which only tells how far the group has come.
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

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> Self:
        """One after the other, with only the values that they use."""
        code_of: dict[Any, int] = {}
        codes = []
        for part in map(Coded.compacted, parts):
            renumbered = np.array([code_of.setdefault(value, len(code_of)) for value in part.values], np.int32)
            codes.append(renumbered[part.codes])
        return cls(list(code_of), np.concatenate(codes))

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.values, self.codes[rows])

    def compacted(self) -> Self:
        """With only the values that a row uses."""
        if len(self.values) == 1 and len(self.codes):
            return self
        is_used = np.zeros(len(self.values), bool)
        is_used[self.codes] = True
        used = is_used.nonzero()[0]
        if len(used) == len(self.values):
            return self
        renumbered = np.empty(len(self.values), np.int32)
        renumbered[used] = np.arange(len(used))
        return type(self)([self.values[code] for code in used.tolist()], renumbered[self.codes])

    def at(self, row: int) -> Any:
        return self.values[self.codes[row]]

    def rows_in(self, wanted: Container[Any]) -> np.ndarray:
        """A mask of the rows whose value is wanted."""
        return np.array([value in wanted for value in self.values])[self.codes]

    def order(self) -> np.ndarray:
        """The stable order that sorts the rows by code. numpy sorts 16-bit numbers by radix, which is fastest."""
        return (self.codes.astype(np.uint16) if len(self.values) <= 2**16 else self.codes).argsort(kind="stable")

    def runs(self) -> list[tuple[Any, slice]]:
        """Where each value's rows lie, once they are in that order."""
        ends = np.bincount(self.codes, minlength=len(self.values)).cumsum().tolist()
        places = zip(self.values, pairwise([0, *ends]), strict=True)
        return [(value, slice(start, end)) for value, (start, end) in places if start < end]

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
    symbols: list[Any] | None = None  # Of str. If given, the one channel holds indices into it.
    labels: Coded | None = None  # Of Label or None.
    timed: bool = True  # False if `times` only count each name's rows, as in a table without a time column.
    arrivals: np.ndarray | None = None  # float64, on the input's clock. A file has none.

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self,
            groups=self.groups.take(rows),
            names=self.names.take(rows),
            times=self.times[rows],
            values=self.values[rows],
            places=self.places.take(rows),
            positions=self.positions[rows],
            labels=self.labels and self.labels.take(rows),
            arrivals=None if self.arrivals is None else self.arrivals[rows],
        )

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> Self:
        """One after the other, with channels matched by name, and with only the texts that they use."""
        channels = list(dict.fromkeys(name for part in parts for name in part.channels))
        symbols = None if parts[0].symbols is None else Coded.joined([part.coded_symbols() for part in parts])
        values = symbols.codes[:, None] if symbols else np.concatenate([part.readings(channels) for part in parts])
        labels = [part.labels or Coded.constant(None, len(part)) for part in parts]
        arrivals = [part.arrivals for part in parts if part.arrivals is not None]
        return cls(
            groups=Coded.joined([part.groups for part in parts]),
            names=Coded.joined([part.names for part in parts]),
            times=np.concatenate([part.times for part in parts]),
            values=values.astype(np.float64, copy=False),
            channels=channels,
            places=Coded.joined([part.places for part in parts]),
            positions=np.concatenate([part.positions for part in parts]),
            symbols=symbols.values if symbols else None,
            labels=Coded.joined(labels) if any(part.labels for part in parts) else None,
            timed=parts[0].timed,
            arrivals=np.concatenate(arrivals) if len(arrivals) == len(parts) else None,
        )

    def by_group(self) -> list[tuple[str, Self]]:
        if len(self.groups.values) == 1:
            return [(self.groups.values[0], self)]
        ordered = self.take(self.groups.order())
        return [(group, ordered.take(rows)) for group, rows in self.groups.runs()]

    def readings(self, channels: list[str]) -> np.ndarray:
        """The values of these channels, in this order. One that the events lack is missing."""
        if channels == self.channels:
            return self.values
        values = np.full((len(self), len(channels)), np.nan)
        for column, name in enumerate(channels):
            if name in self.channels:
                values[:, column] = self.values[:, self.channels.index(name)]
        return values

    def coded_symbols(self) -> Coded:
        """With None for a missing one."""
        symbols = self.symbols or []
        return Coded([*symbols, None], np.nan_to_num(self.values[:, 0], nan=len(symbols)).astype(np.int32))

    def origin(self, row: int) -> Origin:
        """An event's own bytes are not kept, so the excerpt shows what was read from them."""
        readings = [self.take(slice(row, row + 1)).coded_symbols().at(0)] if self.symbols else self.values[row].tolist()
        excerpt = ", ".join(f"{name}={value}" for name, value in zip(self.channels, readings, strict=True))
        return Origin(self.places.at(row), int(self.positions[row]), excerpt.encode())


class Segment(Struct, array_like=True, gc=False):
    """Some consecutive samples of a sequence."""

    group: str
    sequence: str
    data: bytes  # float64 (time, channel), with NaN for a missing reading. Empty for symbols.
    channels: int  # Or SYMBOLS.
    has_missing: bool
    offset: int | None
    last: bool
    label: Label | None
    place: str
    position: int
    excerpt: bytes
    arrival: float = 0.0  # On the input's clock.
    symbols: list[str | None] | None = None
    span: tuple[int, int] | None = None  # The times of the sequence's first and last readings, if a table has them.

    stamp: float = 0.0  # Its arrival as its partition alone gives it, which no timing can move.

    @property
    def origin(self) -> Origin:
        return Origin(self.place, self.position, self.excerpt)


class Refusal(Struct, array_like=True, gc=False):
    """A record that could not be decoded."""

    group: str
    sequence: str | None
    code: str
    reason: str
    place: str
    position: int
    excerpt: bytes


class Parcel(Struct, array_like=True, gc=False):
    """From one stage of a sharded group to the next."""

    group: str
    sender: int  # A bucket.
    data: bytes


class Mark(Struct, array_like=True, frozen=True, gc=False):
    """How far a partition has been read."""

    position: int
    arrival: float


class Block(Struct, eq=False, kw_only=True):
    """Decoded records. Each partition's keep their order."""

    segments: list[Segment] = []
    events: Events | None = None
    refusals: list[Refusal] = []
    parcels: list[Parcel] = []
    marks: dict[str, Mark] = {}  # By place. All records up to them are in this block or in earlier ones.
