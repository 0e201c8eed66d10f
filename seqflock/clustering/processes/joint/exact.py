"""Every sample of a group's sequences, for the paper's distance without approximation."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from seqflock.distances import distributional_distance


class Samples(Struct, eq=False, tag="samples"):
    """Does what WordCounts does. Its grid is the paper's, in the data's units, and never changes."""

    channels: int
    segments: list[list[np.ndarray]]
    lengths: np.ndarray
    restarts: int = 0
    grids: int = 0

    @classmethod
    def new(cls, channels: int) -> Self:
        return cls(channels, [], np.zeros(0, np.int64))

    @property
    def nbytes(self) -> int:
        return 8 * self.channels * int(self.lengths.sum())

    def add_sequence(self) -> None:
        self.segments.append([])
        self.lengths = np.append(self.lengths, 0)

    def keep(self, slots: np.ndarray) -> None:
        self.segments, self.lengths = [self.segments[slot] for slot in slots], self.lengths[slots]

    def append(self, slots: Sequence[int], segments: Sequence[np.ndarray]) -> None:
        for slot, values in zip(slots, segments, strict=True):
            self.segments[slot].append(values.copy())
            self.lengths[slot] += len(values)

    def review(self, coming: np.ndarray) -> None:
        """The paper's grid fits by definition."""

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        return np.array([distributional_distance(self._whole(slot), self._whole(other)) for other in others])

    def beside(self, slots: np.ndarray, strangers: Sequence[np.ndarray]) -> Self:
        sequences = [*map(self._whole, slots), *strangers]
        return type(self)(self.channels, [[values] for values in sequences], np.array([*map(len, sequences)]))

    def _whole(self, slot: int) -> np.ndarray:
        if len(self.segments[slot]) > 1:
            self.segments[slot] = [np.concatenate(self.segments[slot])]
        return self.segments[slot][0]
