"""Cutting a group's time steps into sequences and windows, and passing all on in order of time."""

import heapq
from collections import OrderedDict
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

import numpy as np

from seqflock.stream.calendar import iso_time
from seqflock.stream.events.source import NO_LABEL, Cut, Layout, Source
from seqflock.stream.events.steps import Steps, carried_forward
from seqflock.stream.events.waiting import ALWAYS, NEVER
from seqflock.stream.rejections import Origin
from seqflock.stream.rules import Rules
from seqflock.stream.segments.track import all_missing
from seqflock.stream.work import Identity, Listener

MAX_OPEN_SOURCES = 250_000
CLOSED_SOURCES = 100_000  # Remembered, to count their occurrences and to know their late events.
LEAST_COVERAGE = 0.5
FEW_TIES = 64
LANE = "\0"  # After this mark, a source's name tells apart runs of events whose times do not belong together.


class Completion(NamedTuple):
    """A piece that is ready, or without a cut the end of a sequence."""

    due: int
    source: Source
    cut: Cut | None


class Samples(NamedTuple):
    """Steps for the methods that take every one."""

    keys: np.ndarray
    values: np.ndarray
    times: np.ndarray


class Cutter:
    def __init__(self, rules: Rules, listener: Listener, layout: Layout) -> None:
        self.rules, self.layout, self._listener = rules, layout, listener
        self.open: OrderedDict[str, Source] = OrderedDict()  # The longest silent first.
        self.closed: OrderedDict[str, Source] = OrderedDict()
        self.keys = self.steps_passed_on = self.buffered_bytes = 0
        self._agenda: list[tuple[int, int, str]] = []  # A heap of when each source has something to close.
        self._completions: list[Completion] = []
        self._samples: Samples | None = None

    def source(self, name: str) -> Source | None:
        return self.open.get(name) or self.closed.get(name)

    @property
    def next_due(self) -> int:
        return self._agenda[0][0] if self._agenda else ALWAYS

    def due_of(self, source: Source) -> int:
        window = source.next_window(self.rules)
        return min(window[1] if window else ALWAYS, source.session_end(self.rules))

    def append(self, names: list[str], steps: Steps, labels: np.ndarray, origin: Callable[[int], Origin]) -> None:
        """Add steps to their sources. `origin` tells of the event behind a step, by its row."""
        # 1. Find the runs of steps that belong to one sequence.
        is_start = np.append(True, steps.sources[1:] != steps.sources[:-1])
        values = self._filled(names, steps, is_start.nonzero()[0])
        if self.rules.session_gap:
            is_start[1:] |= np.diff(steps.times) > self.rules.session_gap
        starts = is_start.nonzero()[0]
        stops = np.append(starts[1:], len(is_start))
        is_complete = ~np.isnan(values).any(axis=1)
        rows = self.layout.rows(steps.times, labels, values).tobytes()

        # 2. Add each run to its source.
        keys, row_bytes = [], self.layout.row_bytes
        columns = steps.sources[starts], steps.times[starts], steps.times[stops - 1], is_complete[stops - 1]
        for start, stop, code, first, last, complete in zip(
            *(c.tolist() for c in (starts, stops, *columns)), strict=True
        ):
            source = self.open.get(names[code])
            if source is None or first >= source.session_end(self.rules):
                source = self._begin(names[code], first, origin(int(steps.rows[start])))
            self.open.move_to_end(names[code])
            keys.append(source.key)
            source.has_samples |= complete
            if self.layout.labels:
                self._note_labels(source, labels[start:stop])
            self._extend(names[code], source, rows[start * row_bytes : stop * row_bytes], first, last)

        # 3. Keep the steps in order of time, for `pass_on`.
        order = steps.times.argsort(kind="stable")
        order = order if is_complete.all() else order[is_complete[order]]
        self._samples = Samples(np.repeat(keys, stops - starts)[order], values[order], steps.times[order])

    def close_until(self, frontier: int, exempt: set[str]) -> None:
        """Close the windows and sessions that end by then, but not those of the exempt sources."""
        while self._agenda and self._agenda[0][0] <= frontier:
            due, key, name = heapq.heappop(self._agenda)
            source = self.open.get(name)
            if source and source.key == key and source.scheduled == due:
                source.scheduled = ALWAYS
                if name not in exempt:
                    self.close_source_until(name, frontier)
                    self.schedule(name)

    def close_source_until(self, name: str, frontier: int) -> None:
        source = self.open[name]
        if source.session_end(self.rules) <= frontier:
            self._close(name)
        else:
            self._cut(source, lambda: source.timed_windows(frontier, False, self.rules, self.layout))

    def close_all(self) -> None:
        for name in list(self.open):
            self._close(name)

    def schedule(self, name: str) -> None:
        source = self.open.get(name)
        if source and (due := self.due_of(source)) < source.scheduled:
            source.scheduled = due
            heapq.heappush(self._agenda, (due, source.key, name))

    def pass_on(self) -> None:
        """Tell the listener of the steps and of what they completed, in an order that only the times decide."""
        samples, self._samples = self._samples, None
        completions, self._completions = sorted(self._completions, key=attrgetter("due")), []
        passed = 0
        for due, together in groupby(completions, attrgetter("due")):
            passed = self._pass_samples(samples, passed, due)
            self._listener.now = due
            for completion in self._in_turn(list(together)):
                self._complete(completion)
        self._pass_samples(samples, passed, ALWAYS)

    def _filled(self, names: list[str], steps: Steps, starts: np.ndarray) -> np.ndarray:
        if not np.isnan(steps.values).any():
            return steps.values
        nothing = np.full(self.layout.channels, np.nan).tobytes()
        sources = [self.source(names[code]) for code in steps.sources[starts].tolist()]
        carries = np.frombuffer(b"".join(source.carry if source else nothing for source in sources))
        return carried_forward(steps.values, starts, carries.reshape(len(starts), -1))

    def _begin(self, name: str, first: int, origin: Origin) -> Source:
        if name in self.open:
            self._close(name)
        if len(self.open) >= MAX_OPEN_SOURCES:
            silent = next(iter(self.open))
            message = f"the group has {MAX_OPEN_SOURCES:,} open sequences, so the longest silent was ended"
            self._listener.notice("too-many-open", f"{message}: set `session_gap`", self.open[silent].name)
            self._close(silent, first)
        source = self.open[name] = Source(name.partition(LANE)[0], self.keys, 0, origin, first)
        self.keys += 1
        if earlier := self.closed.pop(name, None):
            source.occurrence, source.steps = earlier.occurrence + 1, earlier.steps
            source.reported, source.settled_until = list(earlier.reported), earlier.settled_until
        if self.rules.session_gap:
            source.settled_until = max(source.settled_until, first - self.rules.session_gap)
        self._listener.identify(source.key, Identity(source.name, source.occurrence, None))
        return source

    def _note_labels(self, source: Source, labels: np.ndarray) -> None:
        before = source.common_label(self.layout)
        distinct = {*labels.tolist(), source.label} - {NO_LABEL}
        source.label, source.mixed_labels = max(distinct, default=NO_LABEL), source.mixed_labels or len(distinct) > 1
        if (label := source.common_label(self.layout)) != before:
            self._listener.identify(source.key, Identity(source.name, source.occurrence, label))

    def _extend(self, name: str, source: Source, rows: bytes, first: int, last: int) -> None:
        rules, layout, is_straggler = self.rules, self.layout, first <= source.latest
        if last >= source.latest:
            source.latest, source.carry = last, rows[16 - layout.row_bytes :]
        if not rules.cuts_pieces or source.too_long:
            source.report(source.first, source.latest + 1)
        else:
            source.rows += rows
            self.buffered_bytes += len(rows)
            if is_straggler:
                source.first = min(source.first, first)
                order = layout.times(source.rows).argsort(kind="stable")
                source.rows = bytearray(layout.table(source.rows)[order].tobytes())
            if 0 < rules.window_samples * layout.row_bytes <= len(source.rows):
                self._cut(source, lambda: source.counted_windows(rules, layout))
            elif source.is_past_the_limit(rules, layout):
                self.buffered_bytes -= len(source.rows)
                source.rows, source.too_long = bytearray(), True
                self._listener.too_long(source.name)
        if (source.scheduled == ALWAYS or is_straggler) and (rules.window_duration or rules.session_gap):
            self.schedule(name)

    def _cut(self, source: Source, cuts: Callable[[], list[Cut]]) -> None:
        before = len(source.rows)
        self._completions += [Completion(cut.due, source, cut) for cut in cuts()]
        self.buffered_bytes -= before - len(source.rows)

    def _close(self, name: str, at: int = ALWAYS) -> None:
        source = self.closed[name] = self.open.pop(name)
        due = min(source.session_end(self.rules), max(at, source.latest + 1))
        self._cut(source, lambda: source.timed_windows(due, True, self.rules, self.layout))
        self._cut(source, lambda: source.whole(due, self.rules, self.layout))
        self._completions.append(Completion(due, source, None))
        self.buffered_bytes -= len(source.rows)
        source.rows = bytearray()
        source.report(max(source.first - self.rules.session_gap, NEVER), due)
        if len(self.closed) > CLOSED_SOURCES:
            self.closed.popitem(last=False)

    def _in_turn(self, together: list[Completion]) -> list[Completion]:
        """Pieces before ends, by name. Many are shuffled, as names are often sorted by kind."""
        if len(together) > FEW_TIES:
            salt = self.rules.seed.to_bytes(8)
            shuffle = {one.source.name: crc32(one.source.name.encode() + salt) * 0x9E3779B1 % 2**32 for one in together}
            together.sort(key=lambda one: (one.cut is None, shuffle[one.source.name], one.source.name))
        elif len(together) > 1:
            together.sort(key=lambda one: (one.cut is None, one.source.name))
        return together

    def _pass_samples(self, samples: Samples | None, start: int, before: int) -> int:
        if samples is None:
            return start
        stop = int(samples.times.searchsorted(before))
        if stop > start:
            self._listener.extend_by_rows(
                samples.keys[start:stop], samples.values[start:stop], samples.times[start:stop]
            )
            self.steps_passed_on += stop - start
        return max(start, stop)

    def _complete(self, completion: Completion) -> None:
        _, source, cut = completion
        if cut is None:
            if not source.has_samples:
                self._listener.reject(all_missing(source.name), source.origin)
            self._listener.end(source.key, self.steps_passed_on, source.has_samples)
        elif cut.piece and (cut.part.coverage is None or cut.part.coverage >= LEAST_COVERAGE):
            self._listener.piece(cut.piece)
        elif self.rules.windowed:
            part = cut.part
            cause = f"readings cover only {part.coverage:.0%} of it" if cut.piece else self._missing_channel(cut)
            start, end = (iso_time(time or 0, self.rules.timezone) for time in (part.start, part.end))
            self._listener.notice(
                "sparse-window", f"a window is not assigned: {cause}", part.name, start=start, end=end
            )

    def _missing_channel(self, cut: Cut) -> str:
        names = self._listener.channel_names
        return f"{repr(names[cut.missing_channel]) if names else 'a channel'} has no reading yet"
