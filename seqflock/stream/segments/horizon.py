"""What a group remembers of past segments, in order to tell a repeat from a conflict."""

import struct
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from seqflock.stream.rejections import Rejection

RECENT_SEGMENTS = 256
RECENT_BYTES = 2**20
ENDED_NAMES = 10_000

_ENTRY_BYTES = 24  # A segment's key, offset and size in bytes, as little-endian int64.
_FULL_INDEX, _FULL_DATA = 3 * RECENT_SEGMENTS // 2 * _ENTRY_BYTES, 3 * RECENT_BYTES // 2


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

    def remember(self, entries: Sequence[int], data: bytes) -> None:
        """Of one segment or more: the key, offset and size of each, and their data end to end."""
        self.index += struct.pack(f"<{len(entries)}q", *entries)
        self.data += data
        if len(self.index) > _FULL_INDEX or len(self.data) > _FULL_DATA:  # Forgetting many at once costs far less.
            sizes = self._recent()[:, 2]
            del self.index[: -len(sizes) * _ENTRY_BYTES]
            del self.data[: -int(sizes.sum())]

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
        keys, starts, sizes = self._recent().T
        ends = len(self.data) - sizes.sum() + sizes.cumsum()
        for at in np.flatnonzero((keys == key) & (starts < stop) & (starts + sizes // step_bytes > offset)).tolist():
            yield int(starts[at]), self.data[ends[at] - sizes[at] : ends[at]]

    def _recent(self) -> np.ndarray:
        """The entries that count. Older ones may still be held, but how many depends on the batches."""
        entries = np.frombuffer(self.index[-RECENT_SEGMENTS * _ENTRY_BYTES :], "<i8").reshape(-1, 3)
        return entries[-max(int(entries[::-1, 2].cumsum().searchsorted(RECENT_BYTES, "right")), 1) :]
