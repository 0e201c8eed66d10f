"""The fused distance's views of sequences of symbols: which words of one to three symbols they hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seqflock.clustering.symbols import MAX_SYMBOLS

LONGEST_WORD = 3
MOST_WORDS = 2048  # Of each length.
BASE = MAX_SYMBOLS + 1  # A word is a number with its symbols' codes as digits.


@dataclass(frozen=True, eq=False)
class WordViews:
    words: list[np.ndarray]  # For each length, sorted: those that most sequences of the sample hold.

    @classmethod
    def fit(cls, sample: Sequence[np.ndarray]) -> Self:
        kept = []
        for length in range(1, LONGEST_WORD + 1):
            held = np.concatenate([np.unique(_words(values, length)) for values in sample])
            words, firsts, holders = np.unique(held, return_index=True, return_counts=True)
            commonest = np.lexsort((firsts, -holders))[:MOST_WORDS]
            # A word of just one sequence says nothing of groups.
            kept.append(np.sort(words[commonest[holders[commonest] > 1]]))
        return cls(kept)

    @property
    def nbytes(self) -> int:
        return sum(words.nbytes for words in self.words)

    def features(self, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The square roots of the words' frequencies. The nth view has the words of up to n symbols."""
        by_length = [np.sqrt(table) for table in self._frequencies(sequences)]
        return [np.concatenate(by_length[:length], axis=1) for length in range(1, LONGEST_WORD + 1)]

    def unknown_shares(self, values: np.ndarray) -> np.ndarray:
        """For each length, the share of a sequence's words that are not among `words`."""
        return np.array([table[0, -1] for table in self._frequencies([values])], np.float64)

    def _frequencies(self, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each length, a table of (sequence, word), whose last column is for all other words."""
        tables = []
        for length, known in enumerate(self.words, 1):
            table = np.empty((len(sequences), len(known) + 1), np.float32)
            with_other = np.append(known, -1)
            for row, values in zip(table, sequences, strict=True):
                words = _words(values, length)
                columns = known.searchsorted(words)
                columns[with_other[columns] != words] = len(known)
                row[:] = np.bincount(columns, minlength=len(row)) / max(len(words), 1)
            tables.append(table)
        return tables


def _words(values: np.ndarray, length: int) -> np.ndarray:
    codes = values[:, 0].astype(np.int64)
    words = codes
    for later in range(1, length):
        words = words[:-1] * BASE + codes[later:]
    return words
