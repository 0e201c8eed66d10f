"""What a group remembers of past segments, in order to tell a repeat from a conflict."""

import struct
from collections import OrderedDict
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from seqflock.stream.rejections import Rejection

RECENT_SEGMENTS = 256  # At least so many are remembered, if they fit in RECENT_BYTES.
RECENT_BYTES = 2**20
ENDED_NAMES = 10_000

_ENTRY = struct.Struct("<3q")  # A segment's key, offset and size in bytes.
_pack_entry = _ENTRY.pack
_FULL_INDEX, _FULL_DATA = 3 * RECENT_SEGMENTS // 2 * _ENTRY.size, 3 * RECENT_BYTES // 2


class Ended(Struct, gc=False):
    key: int
    occurrence: int
    length: int
    skipped: list[tuple[int, int]]  # The latest gaps that were given up on.
    by_silence: bool  # Later offsets then start a new occurrence.


class Horizon:
    __slots__ = ("data", "ended", "index")

    def __init__(self) -> None:
        self.index, self.data = bytearray(), bytearray()  # An entry for each of the latest segments, and their samples.
        self.ended: OrderedDict[str, Ended] = OrderedDict()  # Oldest first.

    @property
    def nbytes(self) -> int:
        return 250 * len(self.ended) + len(self.index) + len(self.data)

    def remember(self, key: int, offset: int, data: bytes) -> None:
        self.index += _pack_entry(key, offset, len(data))
        self.data += data
        if len(self.index) > _FULL_INDEX or len(self.data) > _FULL_DATA:
            self._forget_oldest()

    def remember_end(self, name: str, ended: Ended) -> None:
        self.ended[name] = ended
        self.ended.move_to_end(name)
        if len(self.ended) > ENDED_NAMES:
            self.ended.popitem(last=False)

    def check_repeat(self, key: int, skipped: list[tuple[int, int]], offset: int, values: np.ndarray) -> None:
        """Raise if these values, whose offsets have passed, are known not to be the ones that were used."""
        if not len(values):
            return
        stop = offset + len(values)
        for first, end in skipped:
            if offset < end and first < stop:
                reason = f"the gap at offsets {first} to {end - 1} has been skipped: to wait longer, raise `lateness`"
                raise Rejection("late", reason)
        for start, data in self._segments_within(key, offset, stop, 8 * values.shape[1]):
            known = np.frombuffer(data).reshape(-1, values.shape[1])[max(offset - start, 0) : stop - start]
            repeated = values[max(start - offset, 0) :][: len(known)]
            if not np.array_equal(known, repeated, equal_nan=True):
                raise Rejection("conflict", f"it repeats offsets from {max(offset, start)} on with other values")

    def _segments_within(self, key: int, offset: int, stop: int, step_bytes: int) -> Iterator[tuple[int, bytearray]]:
        """The offset and data of each segment of that sequence which overlaps these offsets."""
        keys, starts, sizes = np.frombuffer(bytes(self.index), "<i8").reshape(-1, 3).T
        ends = sizes.cumsum()
        for at in np.flatnonzero((keys == key) & (starts < stop) & (starts + sizes // step_bytes > offset)).tolist():
            yield int(starts[at]), self.data[ends[at] - sizes[at] : ends[at]]

    def _forget_oldest(self) -> None:
        """Many go at a time, which costs far less than one for each that comes."""
        sizes = np.frombuffer(bytes(self.index), "<i8")[2:-1:3].tolist()  # The latest always stays.
        count = max(len(sizes) + 1 - RECENT_SEGMENTS, 0)
        gone = sum(sizes[:count])
        while len(self.data) - gone > RECENT_BYTES and count < len(sizes):
            count, gone = count + 1, gone + sizes[count]
        del self.index[: count * _ENTRY.size]
        del self.data[:gone]
