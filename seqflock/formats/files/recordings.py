"""The events of one or more files: read once, checked, and then given in order of time or as whole sequences."""

from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any, Self

import numpy as np

from seqflock.clustering.symbols import MAX_SYMBOLS, TooManySymbols
from seqflock.errors import UserError
from seqflock.formats.files import guesses
from seqflock.formats.files.codes import LoneCodes
from seqflock.formats.files.items import Item, trimmed
from seqflock.formats.files.matching import agree_on_dates, match_channels
from seqflock.formats.files.opening import NoRows, blaming
from seqflock.formats.files.repeats import settle
from seqflock.formats.files.rows import BATCH_ROWS, SOURCE, TIME, Rows, Sorter, ahead, starts_of
from seqflock.formats.files.sources import Part, Sources
from seqflock.formats.files.times import UnitTooLarge
from seqflock.settings import ReadOptions
from seqflock.stream.columns import DEFAULT_GROUP, MAX_CHANNELS, MAX_NAME_LENGTH, Coded, Events


class Recordings:
    """`sequences` and `rows` are counts. `channels` is None where the files do not name them."""

    def __init__(self, parts: list[Part], options: ReadOptions) -> None:
        self._parts = parts
        self._options = options
        self._shared_channels, self._by_name = match_channels(parts, options)
        agree_on_dates(parts)
        self._sorter = Sorter(TIME)
        try:
            self._load()
            self._check()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._sorter.close()

    def batches(self) -> Iterator[Events]:
        """In order of time, and then of the files and their rows. Rows of one time are never split."""
        if len(self._kept) > MAX_CHANNELS:
            raise UserError(f"there are over {MAX_CHANNELS} channels: list fewer in `value_columns`, or set `layout`")
        longest = max(self._sources.names.values + self._sources.groups.values, key=len)
        if len(longest) > MAX_NAME_LENGTH:
            raise UserError(f"the name {longest[:40]!r}... is over {MAX_NAME_LENGTH} characters: check `id_column`")
        return ahead(self._batches())

    def _batches(self) -> Iterator[Events]:
        sources = self._sources
        places = [f"{part.place}:" for part in self._parts]
        symbols = None if self._symbols is None else list(self._symbols)
        labels = list(self._labels)
        for rows in self._settled():
            sequences = sources.sequence_of[rows.sources]
            yield Events(
                groups=_used(sources.groups.values, sources.groups.codes[sequences]),
                names=_used(sources.names.values, sources.names.codes[sequences]),
                times=rows.times.copy(),
                values=self._values_of(rows),
                channels=self._kept,
                places=_used(places, sources.part_of[rows.sources]),
                positions=rows.positions.copy(),
                symbols=symbols,
                labels=_used(labels, rows.labels) if len(labels) > 1 else None,
                timed=self.timed,
            )

    def items(self) -> Iterator[Item]:
        """In order of first appearance. A sequence whose rows have different labels gets none."""
        symbols = np.array([*(self._symbols or ()), None], object)
        labels = list(self._labels)
        groups, names = self._sources.groups.tolist(), self._sources.names.tolist()
        for rows in self._by_sequence():
            sequence = self._sources.sequence_of[rows.sources[0]]
            values = self._values_of(rows)
            if self._symbols is not None:
                values = symbols[np.nan_to_num(values, nan=-1).astype(np.int64)]
            values = trimmed(values)
            classes = set(rows.labels[starts_of(rows.labels)].tolist()) - {0}
            yield Item(
                names[sequence],
                values,
                labels[classes.pop()] if len(classes) == 1 else None,
                groups[sequence] if self._options.group_column or groups[sequence] != DEFAULT_GROUP else None,
                rows.times[: len(values)].copy() if self.timed else None,
                self.channels,
            )

    def _values_of(self, rows: Rows) -> np.ndarray:
        if len(self._kept) == len(self._columns):
            return rows.values.copy()
        return rows.values.take([self._columns[name] for name in self._kept], axis=1)

    def _settled(self) -> Iterator[Rows]:
        for rows in self._sorter.batches(len(self._columns)):
            yield settle(rows, self._sources.sequence_of).rows if self._repeats else rows

    def _by_sequence(self) -> Iterator[Rows]:
        """Each sequence's rows in order of time, all under its first source."""
        with closing(Sorter(SOURCE)) as sorter:
            for rows in self._settled():
                rows = Rows(rows.matrix.copy())
                rows.sources[:] = self._sources.first_of[rows.sources]
                sorter.add(rows)
            for rows in sorter.batches(len(self._columns)):
                for start, end in pairwise([*starts_of(rows.sources).tolist(), len(rows)]):
                    yield Rows(rows.matrix[start:end])

    def _load(self) -> None:
        self._sources = Sources(self._parts, self._options)
        self._columns = {name: at for at, name in enumerate(self._shared_channels)}
        self._labels: dict[Any, int] = {None: 0}
        self._symbols: dict[str, int] | None = None
        self._codes = LoneCodes(self._options)
        self._filled: set[int] = set()  # The channels that have had a reading.
        self._sample: list[Rows] = []
        self.rows = 0
        self.timed = True
        try:
            for index, part in enumerate(self._parts):
                with blaming(part.place):
                    for events in ahead(part.events()):
                        if len(events.times):
                            self._add(index, events)
        except UnitTooLarge:
            self._sorter.close()
            self._sorter = Sorter(TIME)
            self._load()
            return
        if not self.rows:
            raise NoRows(f"{self._parts[0].place}: the file holds no sequence")
        self._sources.name_sequences(self.timed)
        self.sequences = len(self._sources.names.codes)
        # A column without any reading, such as one for remarks, is no channel unless the user listed it.
        keeps_all = not self._filled or bool(self._options.value_columns and self._shared_channels)
        self._kept = [name for name, at in self._columns.items() if keeps_all or at in self._filled]
        self.channels = self._kept if self._by_name else None

    def _add(self, index: int, events: Events) -> None:
        part = self._parts[index]
        channels = events.channels if self._by_name else self._shared_channels
        columns = _numbered(channels, self._columns)
        rows = Rows.blank(len(events.times), len(self._columns))
        rows.times[:] = events.times
        rows.positions[:] = events.positions
        rows.sources[:] = self._sources.note(index, events)
        labels = events.labels or Coded.constant(None, len(rows))
        rows.labels[:] = _numbered([part.label if one is None else one for one in labels.values], self._labels)[
            labels.codes
        ]
        if events.symbols is None:
            rows.values[:, columns] = events.values
            self._codes.add(rows.values)
            self._filled.update(
                at for at in columns.tolist() if at not in self._filled and not np.isnan(rows.values[:, at]).all()
            )
        else:
            self._symbols = self._symbols or {}
            known = self._symbols
            codes = np.array(
                [np.nan if one is None else known.setdefault(one, len(known)) for one in [*events.symbols, None]]
            )
            if len(self._symbols) > MAX_SYMBOLS:
                raise UserError(str(TooManySymbols()))
            rows.values[:, 0] = codes[np.nan_to_num(events.values[:, 0], nan=-1).astype(np.int64)]
        if self.rows < BATCH_ROWS:
            self._sample.append(rows)
        self.rows += len(rows)
        self.timed = events.timed
        self._sorter.add(rows)

    def _check(self) -> None:
        """Each check stops where the rows contradict what was taken for the ids, the time or the readings."""
        sources = self._sources
        clashes = guesses.Clashes(sources)
        read = self.rows
        if not sources.always_rise:
            self.rows = 0
            for rows in self._sorter.batches(len(self._columns)):
                settled = settle(rows, sources.sequence_of)
                self.rows += len(settled.rows)
                clashes.add(settled)
        self._repeats = self.rows < read
        clashes.check(self.rows, self._options)
        guesses.check_restarts(self._by_sequence(), sources, self.rows, clashes.count, self._options)
        sample = Rows.joined(self._sample, len(self._columns))
        self._sample = []
        with blaming(self._parts[0].place if len(self._parts) == 1 else ""):
            guesses.check_channels(sample, sources, list(self._columns), list(self._labels), self._options)
            self._codes.check(list(self._columns) if self._by_name else None)


def _numbered(values: list[Any], codes: dict[Any, int]) -> np.ndarray:
    return np.array([codes.setdefault(value, len(codes)) for value in values], np.int64)


def _used(values: list[Any], codes: np.ndarray) -> Coded:
    """As `Coded.take`, but without a sort."""
    used = np.bincount(codes, minlength=len(values)) > 0
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    return Coded([values[code] for code in np.flatnonzero(used).tolist()], renumbered[codes])
