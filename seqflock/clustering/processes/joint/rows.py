"""Rows of the distance matrix, made on demand and kept for the next clustering."""

from typing import NamedTuple

import numpy as np

from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.exact import AllSamples


class KnownRow(NamedTuple):
    distances: np.ndarray
    lengths: np.ndarray  # Of all sequences, when these distances were measured.


class Rows:
    """For one clustering. Of an earlier one's rows, only the entries whose sequences grew are measured again."""

    def __init__(self, store: WordCounts | AllSamples, earlier: "Rows | None") -> None:
        self._store = store
        self._grids: int = store.grids
        self._lengths = store.lengths.copy()
        self._earlier: dict[int, KnownRow] = earlier._known if earlier and earlier._grids == store.grids else {}
        self._known: dict[int, KnownRow] = {}

    @property
    def nbytes(self) -> int:
        return 8 * (len(self._known) + len(self._earlier)) * len(self._lengths)

    def among(self, slots: np.ndarray) -> np.ndarray:
        """The matrix of these sequences. Rows that are known are used, and no others are made whole."""
        matrix = np.zeros((len(slots), len(slots)))
        for at, slot in enumerate(slots.tolist()):
            known = self._known.get(slot)
            before = known.distances[slots[:at]] if known else self._store.distances(slot, slots[:at])
            matrix[at, :at] = matrix[:at, at] = before
        return matrix

    def __call__(self, slot: int) -> np.ndarray:
        slot = int(slot)
        if slot not in self._known:
            distances = np.empty(len(self._lengths))
            stale = np.ones(len(self._lengths), bool)
            earlier = self._earlier.pop(slot, None)
            if earlier and earlier.lengths[slot] == self._lengths[slot]:
                count = len(earlier.lengths)
                distances[:count] = earlier.distances
                stale[:count] = earlier.lengths != self._lengths[:count]
            distances[stale] = self._store.distances(slot, stale.nonzero()[0])
            self._known[slot] = KnownRow(distances, self._lengths)
        return self._known[slot].distances
