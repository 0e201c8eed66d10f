"""What a group remembers of past segments, in order to tell a repeat from a conflict."""

from collections import OrderedDict

import numpy as np
from msgspec import Struct

from seqflock.stream.rejections import Rejection

RECENT_SEGMENTS = 256
RECENT_BYTES = 2**20
ENDED_NAMES = 10_000


class Ended(Struct, gc=False):
    key: int
    occurrence: int
    length: int
    skipped: list[tuple[int, int]]  # The latest gaps that were given up on.
    by_silence: bool  # Later offsets then start a new occurrence.


class Horizon:
    __slots__ = ("ended", "recent", "recent_bytes")

    def __init__(self) -> None:
        self.recent: list[tuple[int, int, bytes]] = []  # The key, offset and data of the latest segments.
        self.recent_bytes = 0
        self.ended: OrderedDict[str, Ended] = OrderedDict()  # Oldest first.

    def remember(self, key: int, offset: int, data: bytes) -> None:
        recent = self.recent
        recent.append((key, offset, data))
        self.recent_bytes += len(data)
        while len(recent) > RECENT_SEGMENTS or (self.recent_bytes > RECENT_BYTES and len(recent) > 1):
            self.recent_bytes -= len(recent.pop(0)[2])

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
        for _, start, data in (entry for entry in self.recent if entry[0] == key and entry[1] < stop):
            known = np.frombuffer(data).reshape(-1, values.shape[1])[max(offset - start, 0) : stop - start]
            repeated = values[max(start - offset, 0) :][: len(known)]
            if not np.array_equal(known, repeated, equal_nan=True):
                raise Rejection("conflict", f"it repeats offsets from {max(offset, start)} on with other values")
