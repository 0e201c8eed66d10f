"""The events of one or more files: read once, checked, and then given in order of time or as whole sequences."""

from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any, Self

import numpy as np

from seqflock.errors import UserError
from seqflock.formats.files import guesses
from seqflock.formats.files.items import Item, trimmed
from seqflock.formats.files.loading import load
from seqflock.formats.files.matching import agree_on_dates, match_channels
from seqflock.formats.files.opening import blaming
from seqflock.formats.files.repeats import settle
from seqflock.formats.files.rows import SOURCE, Rows, Sorter, ahead, starts_of
from seqflock.formats.files.sources import Part
from seqflock.settings import ReadOptions
from seqflock.stream.columns import DEFAULT_GROUP, MAX_CHANNELS, MAX_NAME_LENGTH, Coded, Events


class Recordings:
    """`sequences` and `rows` are counts. `channels` is None where the files do not name them."""

    def __init__(self, parts: list[Part], options: ReadOptions) -> None:
        self.parts = parts
        self._options = options
        known_channels, by_name = match_channels(parts, options)
        agree_on_dates(parts)
        self._loaded = loaded = load(parts, options, known_channels, by_name)
        self._sources = loaded.sources
        # A column without any reading, such as one for remarks, is no channel unless the user listed it.
        keeps_all = not loaded.filled or bool(options.value_columns and known_channels)
        self._kept = [name for name, at in loaded.channels.items() if keeps_all or at in loaded.filled]
        self.channels = self._kept if by_name else None
        self.timed = loaded.timed
        self.sequences = len(loaded.sources.names.codes)
        self.rows = loaded.rows
        try:
            self._check()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._loaded.sorter.close()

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
        places = [f"{part.place}:" for part in self.parts]
        symbols = None if self._loaded.symbols is None else list(self._loaded.symbols)
        labels = list(self._loaded.labels)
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
        """In order of first appearance. A sequence whose rows have different labels gets none of them."""
        symbols = np.array([*(self._loaded.symbols or ()), None], object)
        labels = list(self._loaded.labels)
        groups = self._sources.groups.tolist()
        names = self._sources.names.tolist()
        for rows in self._by_sequence():
            sequence = self._sources.sequence_of[rows.sources[0]]
            part = self.parts[self._sources.part_of[rows.sources[0]]]
            values = self._values_of(rows)
            if self._loaded.symbols is not None:
                values = symbols[np.nan_to_num(values, nan=-1).astype(np.int64)]
            values = trimmed(values)
            classes = set(rows.labels[starts_of(rows.labels)].tolist()) - {0}
            yield Item(
                names[sequence],
                values,
                labels[classes.pop()] if len(classes) == 1 else part.label,
                groups[sequence] if self._options.group_column or groups[sequence] != DEFAULT_GROUP else None,
                rows.times[: len(values)].copy() if self.timed else None,
                self.channels,
            )

    def _values_of(self, rows: Rows) -> np.ndarray:
        if len(self._kept) == len(self._loaded.channels):
            return rows.values.copy()
        return rows.values.take([self._loaded.channels[name] for name in self._kept], axis=1)

    def _settled(self) -> Iterator[Rows]:
        for rows in self._loaded.sorter.batches(len(self._loaded.channels)):
            yield settle(rows, self._sources.sequence_of).rows if self.rows < self._loaded.rows else rows

    def _by_sequence(self) -> Iterator[Rows]:
        """Each sequence's rows in order of time, all under its first source."""
        with closing(Sorter(SOURCE)) as sorter:
            for rows in self._settled():
                rows = Rows(rows.matrix.copy())
                rows.sources[:] = self._sources.first_of[rows.sources]
                sorter.add(rows)
            for rows in sorter.batches(len(self._loaded.channels)):
                for start, end in pairwise([*starts_of(rows.sources).tolist(), len(rows)]):
                    yield Rows(rows.matrix[start:end])

    def _check(self) -> None:
        """Each check stops where the rows contradict what was taken for the ids, the time or the readings."""
        sources = self._sources
        clashes = guesses.Clashes(sources)
        if not sources.always_rise:
            self.rows = 0
            for rows in self._loaded.sorter.batches(len(self._loaded.channels)):
                settled = settle(rows, sources.sequence_of)
                self.rows += len(settled.rows)
                clashes.add(settled)
        clashes.check(self.rows, self._options)
        guesses.check_ids(sources, self.rows, self._options)
        guesses.check_restarts(self._by_sequence(), sources, self.rows, clashes.count, self._options)
        sample = Rows.joined(self._loaded.first_rows, len(self._loaded.channels))
        self._loaded.first_rows.clear()
        with blaming(self.parts[0].place if len(self.parts) == 1 else ""):
            guesses.check_channels(
                sample, sources, list(self._loaded.channels), list(self._loaded.labels), self._options
            )
            self._loaded.codes.check(list(self._loaded.channels) if self.channels else None)


def _used(values: list[Any], codes: np.ndarray) -> Coded:
    """As `Coded.take`, but without a sort."""
    used = np.bincount(codes, minlength=len(values)) > 0
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    return Coded([values[code] for code in np.flatnonzero(used).tolist()], renumbered[codes])
