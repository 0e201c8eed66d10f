"""One pass over the files, which turns their events into rows of numbers that can be sorted."""

from typing import Any

import numpy as np

from seqflock.clustering.symbols import MAX_SYMBOLS, TooManySymbols
from seqflock.errors import UserError
from seqflock.formats.files.codes import LoneCodes
from seqflock.formats.files.opening import NoRows, blaming
from seqflock.formats.files.rows import BATCH_ROWS, TIME, Rows, Sorter, ahead
from seqflock.formats.files.sources import Part, Sources
from seqflock.formats.files.times import UnitTooLarge
from seqflock.settings import ReadOptions
from seqflock.stream.columns import Coded, Events


class Loaded:
    """The rows, and the texts that their numbers stand for."""

    def __init__(self, parts: list[Part], options: ReadOptions, channels: list[str], by_name: bool) -> None:
        self._by_name = by_name
        self.sorter = Sorter(TIME)
        self.sources = Sources(parts, options)
        self.codes = LoneCodes(options)
        self.channels = {name: at for at, name in enumerate(channels)}
        self.filled: set[int] = set()  # The channels that have had a reading.
        self.labels: dict[Any, int] = {None: 0}
        self.symbols: dict[str, int] | None = None
        self.first_rows: list[Rows] = []
        self.rows = 0
        self.timed = True

    def add(self, index: int, events: Events) -> None:
        """Takes events of the part with this index."""
        part = self.sources.parts[index]
        by_position = not self._by_name and part.table and not part.table.columns.channel
        columns = np.arange(len(events.channels)) if by_position else _numbered(events.channels, self.channels)
        labels = events.labels or Coded.constant(None, len(events.times))
        label_codes = _numbered([part.label if label is None else label for label in labels.values], self.labels)

        rows = Rows.blank(len(events.times), len(self.channels))
        rows.times[:] = events.times
        rows.sources[:] = self.sources.note(index, events)
        rows.labels[:] = label_codes[labels.codes]
        rows.positions[:] = events.positions
        if events.symbols is None:
            rows.values[:, columns] = events.values
            self.codes.add(rows.values)
            self.filled |= {at for at in set(columns.tolist()) - self.filled if not np.isnan(rows.values[:, at]).all()}
        else:
            rows.values[:, 0] = self._symbol_codes(events.symbols, events.values[:, 0])

        if self.rows < BATCH_ROWS:
            self.first_rows.append(rows)
        self.rows += len(rows)
        self.timed = events.timed
        self.sorter.add(rows)

    def _symbol_codes(self, symbols: list[Any], indices: np.ndarray) -> np.ndarray:
        """From one batch's numbering of symbols to that of all the files."""
        known = self.symbols = self.symbols or {}
        codes = [np.nan if symbol is None else known.setdefault(symbol, len(known)) for symbol in [*symbols, None]]
        if len(known) > MAX_SYMBOLS:
            raise UserError(str(TooManySymbols()))
        return np.array(codes)[np.nan_to_num(indices, nan=-1).astype(np.int64)]


def load(parts: list[Part], options: ReadOptions, channels: list[str], by_name: bool) -> Loaded:
    """The caller closes the sorter."""
    loaded = Loaded(parts, options, channels, by_name)
    try:
        for index, part in enumerate(parts):
            with blaming(part.place):
                for events in ahead(part.events()):
                    if len(events.times):
                        loaded.add(index, events)
        if not loaded.rows:
            raise NoRows(f"{parts[0].place}: the file holds no sequence")
    except BaseException as error:
        loaded.sorter.close()
        if isinstance(error, UnitTooLarge):
            return load(parts, options, channels, by_name)
        raise
    loaded.sources.name_sequences(loaded.timed)
    return loaded


def _numbered(values: list[Any], codes: dict[Any, int]) -> np.ndarray:
    return np.array([codes.setdefault(value, len(codes)) for value in values], np.int64)
