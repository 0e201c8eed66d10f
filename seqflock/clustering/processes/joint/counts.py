"""Bounded word counts for a group of growing sequences."""

from typing import Self

import numpy as np

from seqflock.clustering.processes.joint.grid import Grid
from seqflock.kernels.words import (
    CELLS,
    LONGEST_WORD,
    WORDS_BY_LEVEL,
    count_distances,
    count_words,
    frequency_factors,
    table_weights,
)

TAIL_VALUES = 3072  # Kept of each sequence, to count again on a new grid.
SAMPLE_STEPS = 512  # Kept of the group's past, so that a quiet night does not pass for a change of scale.
WORTH_RECOUNTING = 1.25  # The misfit of scale at which the grid changes, if that loses nothing.
WORTH_RESTARTING = 4.0  # And if it does.


class WordCounts:
    """A position in `lengths` is a slot."""

    def __init__(
        self,
        half_life: int,
        grid: Grid,
        counts: np.ndarray,
        tails: np.ndarray,
        lengths: np.ndarray,
        past: np.ndarray,
        restarts: int = 0,
    ) -> None:
        self.half_life = half_life
        self.grid = grid
        self.counts = counts  # (sequence, table, cell)
        self.tails = tails  # (sequence, time, channel), as rings.
        self.lengths = lengths  # Samples counted on this grid.
        self.past = past  # A thin sample of all values.
        self.restarts = restarts  # Changes of grid that lost counts.
        self.grids = 0  # All changes of grid, so that old distances are not used again.
        self._tail_steps = max(TAIL_VALUES // self.channels, 4 * LONGEST_WORD)
        self._forget_factors()

    @classmethod
    def new(cls, sample: np.ndarray, half_life: int, symbols: bool = False) -> Self:
        grid = Grid.of_codes() if symbols else Grid.fitted(sample)
        tails = np.zeros((0, 4 * LONGEST_WORD, sample.shape[1]))
        return cls(half_life, grid, _no_counts(0, grid), tails, np.zeros(0, np.int64), _thinned(sample))

    @property
    def channels(self) -> int:
        return self.tails.shape[2]

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes + self.tails.nbytes

    def add_sequence(self) -> None:
        self.counts = _one_row_longer(self.counts)
        self.tails = _one_row_longer(self.tails)
        self.lengths = _one_row_longer(self.lengths)

    def keep(self, slots: np.ndarray) -> None:
        self.counts = self.counts[slots]
        self.tails = self.tails[slots]
        self.lengths = self.lengths[slots]
        self._forget_factors()

    def append(self, slots: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> None:
        """The segments lie end to end in `values`. Counting stops at each that holds a new symbol, and goes on."""
        while len(slots):
            if self.tails.shape[1] < self._tail_steps:
                self._widen_tails(self.lengths.max() + len(values))
            done = self._count(slots, sizes, values)
            values = values[sizes[:done].sum() :]
            slots = slots[done:]
            sizes = sizes[done:]
            if len(slots):
                self._admit_symbols(values[: sizes[0]])

    def refit(self, coming: np.ndarray) -> None:
        """Change the grid if it no longer fits the data, of which `coming` is about to be appended."""
        if not self.grid.real.any():
            return
        sample = self._sample(coming)
        better = Grid.fitted(sample, self.grid.real)
        self.past = _thinned(sample)
        if self.grid.misfit(better) > (WORTH_RECOUNTING if self._tails_hold_all else WORTH_RESTARTING):
            self._regrid(better)

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        if len(self._factors) != len(self.lengths):
            self._forget_factors()
        changed = (self._factor_lengths != self.lengths).nonzero()[0]
        if len(changed):
            frequency_factors(self.counts, _weights(self.grid), changed, self._factors)
            self._factor_lengths[:] = self.lengths
        return count_distances(self.counts, self._factors, slot, others)

    def beside(self, slots: np.ndarray, stranger: np.ndarray) -> "WordCounts":
        """A copy with only these sequences, followed by the stranger. This one does not change."""
        grid = Grid(self.grid.centre.copy(), self.grid.scale.copy(), self.grid.alphabets.copy())
        copy = WordCounts(self.half_life, grid, self.counts[slots], self.tails[slots], self.lengths[slots], self.past)
        copy.add_sequence()
        copy.append(np.array([len(slots)]), np.array([len(stranger)]), stranger)
        return copy

    def latest(self, slot: int) -> np.ndarray:
        """The sequence's tail, in order."""
        length, ring = self.lengths[slot], self.tails[slot]
        return ring[:length] if length <= len(ring) else np.roll(ring, -(length % len(ring)), axis=0)

    def _forget_factors(self) -> None:
        """The factors turn counts into frequencies. Each sequence's are kept while its length stays the same."""
        self._factors = np.zeros(self.counts.shape[:2], np.float32)
        self._factor_lengths = np.zeros_like(self.lengths)

    @property
    def _tails_hold_all(self) -> bool:
        return bool(self.lengths.max(initial=0) <= self._tail_steps)

    def _count(self, slots: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> int:
        grid = self.grid
        state = self.counts, self.tails, self.lengths
        return count_words(*state, slots, sizes, values, grid.centre, grid.scale, grid.alphabets, self.half_life)

    def _widen_tails(self, needed: int) -> None:
        width = self.tails.shape[1]
        if needed > width:  # No ring has wrapped yet.
            wider = np.zeros((len(self.tails), min(max(needed, 2 * width), self._tail_steps), self.channels))
            wider[:, :width] = self.tails
            self.tails = wider

    def _sample(self, coming: np.ndarray) -> np.ndarray:
        """Recent values of up to 64 sequences and, in equal part, of the past that the tails have lost."""
        slots = range(0, len(self.lengths), len(self.lengths) // 64 + 1)
        recent = np.concatenate([*map(self.latest, slots), coming[-self._tail_steps :]])
        if self._tails_hold_all:
            return _thinned(recent, 8 * SAMPLE_STEPS)
        return np.concatenate([self.past, _thinned(recent)])

    def _admit_symbols(self, values: np.ndarray) -> None:
        overflowing = self.grid.learn_symbols(values)
        if overflowing.any():
            # The new values may be too rare for a sample to catch, which would leave no spread to measure.
            extremes = [values.min(axis=0), values.max(axis=0), np.nan_to_num(self.grid.alphabets[:, 0])]
            sample = np.vstack([self._sample(values), np.where(overflowing, extremes, values[0])])
            better = Grid.fitted(sample, self.grid.real | overflowing)
            self.past = _thinned(sample)
            self._regrid(better)

    def _regrid(self, better: Grid) -> None:
        """Count the tails again on the better grid's real channels."""
        usable = better.scale > 0
        self.grid.centre[usable] = better.centre[usable]
        self.grid.scale[usable] = better.scale[usable]
        self.restarts += not self._tails_hold_all
        self.grids += 1
        tails = [self.latest(slot) for slot in range(len(self.lengths))]
        self.counts = _no_counts(len(tails), self.grid)
        self.lengths = np.zeros_like(self.lengths)
        self._count(np.arange(len(tails)), np.array([len(tail) for tail in tails]), np.concatenate(tails))
        self._forget_factors()


_SYMBOL_WEIGHTS, _REAL_WEIGHTS = table_weights(1), table_weights(len(WORDS_BY_LEVEL))


def _weights(grid: Grid) -> np.ndarray:
    return _REAL_WEIGHTS if grid.scale.any() else _SYMBOL_WEIGHTS


def _no_counts(sequences: int, grid: Grid) -> np.ndarray:
    return np.zeros((sequences, len(_weights(grid)), CELLS), np.int32)


def _thinned(values: np.ndarray, size: int = SAMPLE_STEPS) -> np.ndarray:
    """At most `size` steps. The golden ratio spaces them so that no period of the data is favoured."""
    if len(values) <= size:
        return values.copy()
    return values[(np.arange(size) * 0.6180339887498949 % 1 * len(values)).astype(np.int64)]


def _one_row_longer(array: np.ndarray) -> np.ndarray:
    """The array with a row of zeros added, as a view of a store that grows in steps."""
    store = array.base
    if not isinstance(store, np.ndarray) or store.shape[1:] != array.shape[1:] or len(store) == len(array):
        store = np.zeros((len(array) * 5 // 4 + 1, *array.shape[1:]), array.dtype)
        store[: len(array)] = array
    return store[: len(array) + 1]
