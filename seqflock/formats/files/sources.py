"""Who the rows of several files are from, and which of them make one sequence."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from seqflock.formats.files.cells import as_name
from seqflock.formats.files.long_tables import LongTable
from seqflock.formats.files.rows import by_code
from seqflock.formats.files.table import paired
from seqflock.settings import ReadOptions
from seqflock.stream.columns import Coded, Events

logger = logging.getLogger("seqflock")


class Part(NamedTuple):
    """A file or a data frame of events."""

    place: str
    stem: str  # Names its sequence if it has no ids.
    events: Callable[[], Iterator[Events]]
    table: LongTable | None = None  # None for JSON Lines.
    is_recording: bool = False  # It is one of a folder or a list, so its stem names it even if it has ids.
    label: str | None = None

    @property
    def dated(self) -> bool:
        return self.table is None or bool(self.table.clock and self.table.clock.dated)


class Sources:
    """A source is one id of one group in one part. Sources are numbered in order of first appearance."""

    def __init__(self, parts: list[Part], options: ReadOptions) -> None:
        self.parts = parts
        self._options = options
        self._codes: list[dict[tuple[str, str], int]] = [{} for _ in parts]
        self._count = 0
        self._spans = np.empty((0, 3), np.int64)  # Each source's earliest and latest time, and that of its last row.
        self.always_rise = True  # Then no sequence has a time twice.
        self.steps_back = 0
        self._listed: list[str] = []
        self._of_listed = np.empty(0, np.int64)

    def _sources_of(self, part: int, events: Events) -> np.ndarray:
        names, groups = events.names, events.groups
        if names.codes is not groups.codes:
            pairs = paired(names, groups, lambda name, group: (name, group))
            return self._numbered(part, pairs.values)[pairs.codes]
        # A table's lists of names only grow, so what an earlier chunk had need not be looked up again.
        if names.values is not self._listed:
            self._listed = names.values
            self._of_listed = np.empty(0, np.int64)
        new = slice(len(self._of_listed), int(names.codes.max()) + 1)
        keys = list(zip(names.values[new], groups.values[new], strict=True))
        self._of_listed = np.concatenate([self._of_listed, self._numbered(part, keys)])
        return self._of_listed[names.codes]

    def _numbered(self, part: int, keys: list[tuple[str, str]]) -> np.ndarray:
        known = self._codes[part]
        before = self._count
        if new := [key for key in dict.fromkeys(keys) if key not in known]:
            known.update(zip(new, range(before, before + len(new)), strict=True))
            self._count += len(new)
            if self._count > len(self._spans):
                self._spans = np.resize(self._spans, (2 * self._count, 3))
            self._spans[before : self._count] = np.iinfo(np.int64).max, np.iinfo(np.int64).min, np.iinfo(np.int64).min
        return np.fromiter(map(known.__getitem__, keys), np.int64)

    def note(self, part: int, events: Events) -> np.ndarray:
        """The source of each row. Keeps track of how each source's times run."""
        sources = self._sources_of(part, events)
        order, starts = by_code(sources)
        present = sources[order[starts]]
        times = events.times[order]
        earliest, latest, last = self._spans.T
        previous = np.roll(times, 1)
        previous[starts] = last[present]
        self.always_rise &= bool((times > previous).all())
        self.steps_back += int((times < previous).sum())
        earliest[present] = np.minimum(earliest[present], np.minimum.reduceat(times, starts))
        latest[present] = np.maximum(latest[present], np.maximum.reduceat(times, starts))
        last[present] = times[np.append(starts[1:], len(times)) - 1]
        return sources

    def name_sequences(self, timed: bool) -> None:
        """An id goes on in a later file, unless its times start over there: then it is a second sequence."""
        sequences: dict[tuple[str, str], int] = {}
        spans: list[list[int]] = []
        copies: Counter[tuple[str, str]] = Counter()
        sequence_of = []
        for part, codes in zip(self.parts, self._codes, strict=True):
            by_id = not part.is_recording or bool(self._options.id_column and part.dated)
            for (name, group), source in codes.items():
                goes_on = bool(name) and by_id and timed
                if not (name and by_id):
                    name = f"{part.stem}/{name}" if len(codes) > 1 and name else part.stem
                key = (group, as_name(name))
                earliest, latest, _ = self._spans[source].tolist()
                if key in sequences:
                    span = spans[sequences[key]]
                    overlaps = earliest <= span[1] and latest >= span[0]
                    if goes_on and (part.dated or not overlaps):
                        self.always_rise &= not overlaps
                        span[:] = min(span[0], earliest), max(span[1], latest)
                        sequence_of.append(sequences[key])
                        continue
                    taken = key
                    while key in sequences:
                        copies[taken] += 1
                        key = (group, f"{taken[1]} ({copies[taken] + 1})")
                sequence_of.append(sequences.setdefault(key, len(sequences)))
                spans.append([earliest, latest])
        self.sequence_of = np.array(sequence_of)
        self.first_of = np.unique(self.sequence_of, return_index=True)[1][self.sequence_of]
        self.part_of = np.repeat(np.arange(len(self.parts)), list(map(len, self._codes)))
        self.groups = Coded.of([group for group, _ in sequences])
        self.names = Coded.of([name for _, name in sequences])
        warn_of_case(self.names.values)

    def name_of(self, source: int) -> str:
        return self.names.values[self.names.codes[self.sequence_of[source]]]


def warn_of_case(names: list[str]) -> None:
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(name.casefold(), name)) != name:
            logger.warning("the ids %r and %r differ only in case, and are taken as two sequences", other, name)
            return
