"""Every sample of a group's sequences, for the paper's distance without approximation."""

import numpy as np

from seqflock.distances import distributional_distance


class AllSamples:
    """Does what WordCounts does. Its grid is the paper's, in the data's units, and never changes."""

    restarts = 0
    grids = 0

    def __init__(self, channels: int, segments: list[list[np.ndarray]], lengths: np.ndarray) -> None:
        self.channels = channels
        self.segments = segments  # By slot.
        self.lengths = lengths

    @property
    def nbytes(self) -> int:
        return 8 * self.channels * int(self.lengths.sum())

    def add_sequence(self) -> None:
        self.segments.append([])
        self.lengths = np.append(self.lengths, 0)

    def keep(self, slots: np.ndarray) -> None:
        self.segments = [self.segments[slot] for slot in slots]
        self.lengths = self.lengths[slots]

    def append(self, slots: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> None:
        for slot, size, stop in zip(slots, sizes, sizes.cumsum(), strict=True):
            self.segments[slot].append(values[stop - size : stop].copy())
            self.lengths[slot] += size

    def refit(self, coming: np.ndarray) -> None:
        """The paper's grid fits by definition."""

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        return np.array([distributional_distance(self.latest(slot), self.latest(other)) for other in others])

    def beside(self, slots: np.ndarray, stranger: np.ndarray) -> "AllSamples":
        sequences = [*map(self.latest, slots), stranger]
        return AllSamples(self.channels, [[values] for values in sequences], np.array([*map(len, sequences)]))

    def latest(self, slot: int) -> np.ndarray:
        """Here, the whole sequence."""
        if len(self.segments[slot]) > 1:
            self.segments[slot] = [np.concatenate(self.segments[slot])]
        return self.segments[slot][0]
