"""What a group remembers in order to tell a repeat from a conflict."""

import numpy as np
from msgspec import Struct

from seqflock.stream.records import Rejection

RECENT_SEGMENTS = 256
RECENT_BYTES = 2**20
ENDED_NAMES = 10_000


class Ended(Struct, array_like=True, gc=False):
    key: int
    occurrence: int
    length: int
    gaps: list[tuple[int, int]]
    by_silence: bool  # Later offsets then start a new occurrence.


class Horizon(Struct):
    recent: list[tuple[int, int, bytes]] = []  # Key, offset and float64 values of the latest segments.
    recent_bytes: int = 0
    ended: dict[str, Ended] = {}  # Oldest first.

    def remember(self, key: int, offset: int, values: np.ndarray) -> None:
        self.recent.append((key, offset, values.tobytes()))
        self.recent_bytes += values.nbytes
        while len(self.recent) > RECENT_SEGMENTS or (self.recent_bytes > RECENT_BYTES and len(self.recent) > 1):
            self.recent_bytes -= len(self.recent.pop(0)[2])

    def remember_end(self, name: str, ended: Ended) -> None:
        self.ended.pop(name, None)
        self.ended[name] = ended
        if len(self.ended) > ENDED_NAMES:
            del self.ended[next(iter(self.ended))]

    def check_repeat(self, key: int, gaps: list[tuple[int, int]], offset: int, values: np.ndarray) -> None:
        """Raise if these values, whose offsets have passed, are known not to be the ones that were used."""
        if not len(values):
            return
        stop = offset + len(values)
        for first, end in gaps:
            if offset < end and first < stop:
                raise Rejection("late", f"the gap at offsets {first} to {end - 1} has been skipped already")
        for _, start, data in (entry for entry in self.recent if entry[0] == key and entry[1] < stop):
            known = np.frombuffer(data).reshape(-1, values.shape[1])[max(offset - start, 0) : stop - start]
            repeated = values[max(start - offset, 0) :][: len(known)]
            if not np.array_equal(known, repeated, equal_nan=True):
                raise Rejection("conflict", f"it repeats offsets from {max(offset, start)} on with other values")
