"""What is kept of a group's sequences: the latest samples of each, and a tally of those before."""

from functools import cache

import numpy as np

from seqflock.clustering.processes.solution import Spans
from seqflock.clustering.symbols import MAX_SYMBOLS
from seqflock.kernels.block_words import PARTNERS, SYMBOL_CELLS, WIDTH, tally_numbers, tally_symbols
from seqflock.kernels.ragged import append_segments, number_by_appearance

BLOCK = 256  # In samples.
FULL_INBOX = 2**22  # In bytes of values. A large group's inbox may also grow to an eighth of its samples.
NO_INTEGERS = np.zeros(0, np.int64)
NO_TALLIES = np.zeros((0, 0))


class Tallies:
    """A position in `keys` is a slot. Segments only join the inbox, which costs next to nothing, until `sort_inbox`.

    One channel of whole numbers may be symbols, so it is tallied in both ways.
    """

    __slots__ = (
        "_inbox", "block", "bounds", "channels", "fade", "keys", "lengths", "number_tallies", "rows",
        "symbol_tallies", "symbols", "values", "vocabulary",
    )  # fmt: skip

    def __init__(self, half_life: int, symbols: bool, channels: int = 0) -> None:
        self.symbols = symbols  # The values are codes.
        self.block = min(half_life // 2, BLOCK) if half_life else BLOCK
        self.fade = 0.5 ** (1 / half_life) if half_life else 1.0
        self.channels = channels  # 0 until the first segment.
        self.keys = NO_INTEGERS
        self.lengths = NO_INTEGERS
        self.values = NO_TALLIES  # The samples that are in no tally yet, with the sequences end to end.
        self.bounds = NO_INTEGERS  # Between those sequences.
        self.rows = NO_INTEGERS  # Each slot's row of the tallies, or -1 while it has none.
        self.number_tallies = NO_TALLIES
        self.symbol_tallies = NO_TALLIES
        self.vocabulary: np.ndarray | None = None if symbols else NO_INTEGERS  # The bits of the whole numbers seen.
        self._inbox = bytearray(), bytearray(), bytearray()

    @property
    def nbytes(self) -> int:
        held = self.values.nbytes + self.number_tallies.nbytes + self.symbol_tallies.nbytes
        vocabulary = 0 if self.vocabulary is None else self.vocabulary.nbytes
        return held + vocabulary + 2 * len(self._inbox[0]) + len(self._inbox[2])

    @property
    def may_be_symbols(self) -> bool:
        """Two values need no such reading, as their ranks say all."""
        return self.symbols or (self.vocabulary is not None and len(self.vocabulary) > 2)

    @property
    def latest(self) -> Spans:
        return Spans(self.values, self.bounds[:-1], self.bounds[1:])

    def append(self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray) -> None:
        self.channels = values.shape[1]
        self._inbox[0].extend(keys.astype(np.int64, copy=False).tobytes())
        self._inbox[1].extend(sizes.astype(np.int64, copy=False).tobytes())
        self._inbox[2].extend(values.astype(np.float64, copy=False).tobytes())
        if len(self._inbox[2]) > FULL_INBOX and len(self._inbox[2]) > self.values.nbytes // 8:
            self.sort_inbox()

    def sort_inbox(self) -> None:
        """Move the waiting segments to their sequences. When this is done changes no result."""
        if not self._inbox[0]:
            return
        keys, sizes = (np.frombuffer(column, np.int64) for column in self._inbox[:2])
        values = np.frombuffer(self._inbox[2]).reshape(-1, self.channels)
        self._inbox = bytearray(), bytearray(), bytearray()
        known = len(self.keys)
        slots, self.keys = number_by_appearance(self.keys, keys)
        self.values, self.bounds = append_segments(*self.latest, len(self.keys), slots, sizes, values)
        lengths = np.bincount(slots, sizes, len(self.keys)).astype(np.int64)
        lengths[:known] += self.lengths
        self.lengths = lengths
        if len(self.keys) > known:
            self.rows = np.concatenate([self.rows, np.full(len(self.keys) - known, -1)])
        if self.vocabulary is not None:
            self._learn_vocabulary(self.vocabulary, values)

    def tally_oldest(self, keep: int) -> None:
        """Move whole blocks into the tallies, while `keep` samples of the sequence remain."""
        latest = self.latest
        leaving = np.maximum(latest.lengths - keep, 0) // self.block * self.block
        slots = leaving.nonzero()[0]
        if not len(slots):
            return
        new = slots[self.rows[slots] < 0]
        count = self.rows.max() + 1
        self.rows[new] = np.arange(count, count + len(new))
        oldest = Spans(self.values, latest.starts, latest.starts + leaving).take(slots)
        if not self.symbols:
            self.number_tallies = self._added_to(self.number_tallies, self.rows[slots], oldest, as_symbols=False)
        if self.may_be_symbols:
            self.symbol_tallies = self._added_to(self.symbol_tallies, self.rows[slots], oldest, as_symbols=True)
        self._hold(Spans(self.values, latest.starts + leaving, latest.stops))

    def keep(self, slots: np.ndarray) -> None:
        self._hold(self.latest.take(slots))
        self.keys = self.keys[slots]
        self.lengths = self.lengths[slots]
        rows = self.rows[slots]
        self.number_tallies = _rows_of(self.number_tallies, rows[rows >= 0])
        self.symbol_tallies = _rows_of(self.symbol_tallies, rows[rows >= 0])
        self.rows = np.where(rows >= 0, np.cumsum(rows >= 0) - 1, -1)

    def of_slots(self, slots: np.ndarray, as_symbols: bool) -> np.ndarray:
        """The tallies of these sequences from start to end."""
        stored = self.symbol_tallies if as_symbols else self.number_tallies
        earlier = _rows_of(stored, self.rows[slots]) if len(stored) else None
        return self.of_spans(self.latest.take(slots), as_symbols, earlier)

    def of_spans(self, spans: Spans, as_symbols: bool, earlier: np.ndarray | None = None) -> np.ndarray:
        """The tallies of any samples. They are added to `earlier`, if that is given."""
        tallies = np.zeros((len(spans.starts), self._width(as_symbols))) if earlier is None else earlier
        if as_symbols:
            values, bounds = _packed(spans)
            tally_symbols(tallies, self._codes(values), bounds[:-1], bounds[1:], self.block, self.fade)
        else:
            tally_numbers(tallies, *spans, self.block, self.fade)
        return tallies

    def _width(self, as_symbols: bool) -> int:
        return sum(SYMBOL_CELLS) if as_symbols else self.channels * WIDTH + 16 * len(channel_pairs(self.channels))

    def _added_to(self, stored: np.ndarray, rows: np.ndarray, spans: Spans, as_symbols: bool) -> np.ndarray:
        if rows.max() >= len(stored):
            grown = np.zeros((rows.max() + 1, self._width(as_symbols)))
            grown[: len(stored), : stored.shape[1]] = stored
            stored = grown
        for start in range(0, len(rows), 1024):  # In parts, so that the copy of the rows stays small.
            part = slice(start, start + 1024)
            stored[rows[part]] = self.of_spans(spans.take(part), as_symbols, stored[rows[part]])
        return stored

    def _hold(self, spans: Spans) -> None:
        self.values, self.bounds = _packed(spans)

    def _learn_vocabulary(self, vocabulary: np.ndarray, values: np.ndarray) -> None:
        if self.channels == 1 and values[0, 0].is_integer() and (values == np.floor(values)).all():
            self.vocabulary = number_by_appearance(vocabulary, _bits(values))[1]
            if len(self.vocabulary) <= MAX_SYMBOLS:
                return
        self.vocabulary = None
        self.symbol_tallies = NO_TALLIES

    def _codes(self, values: np.ndarray) -> np.ndarray:
        """Numbers go by first appearance, as symbols do, and all unknown ones share a code."""
        if self.vocabulary is None:
            return values[:, 0].astype(np.int64)
        return np.minimum(number_by_appearance(self.vocabulary, _bits(values))[0], len(self.vocabulary))


@cache
def channel_pairs(channels: int) -> list[tuple[int, int]]:
    """In the order of their tables."""
    return [(one, other) for one in range(channels) for other in range(one + 1, min(one + 1 + PARTNERS, channels))]


def _bits(values: np.ndarray) -> np.ndarray:
    return (values[:, 0] + 0.0).view(np.int64)  # The addition makes -0.0 and 0.0 one pattern.


def _packed(spans: Spans) -> tuple[np.ndarray, np.ndarray]:
    """Only these samples, end to end, and the bounds between them."""
    return append_segments(*spans, len(spans.starts), NO_INTEGERS, NO_INTEGERS, spans.values[:0])


def _rows_of(stored: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy of these rows, with zeros for any that are not there."""
    if not len(stored):
        return stored
    present = (rows >= 0) & (rows < len(stored))
    taken = stored[np.where(present, rows, 0)]
    taken[~present] = 0
    return taken
