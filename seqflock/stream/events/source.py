"""One device or flow: the steps that it has sent, and cutting them into windows and sessions."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from seqflock.sequences import fill_gaps
from seqflock.settings import MAX_SHAPE_LENGTH
from seqflock.stream.columns import Label
from seqflock.stream.events.regular import on_steps, usual_step, without_rhythm
from seqflock.stream.events.waiting import ALWAYS, NEVER
from seqflock.stream.rejections import Origin
from seqflock.stream.rules import Rules
from seqflock.stream.work import Part, Piece

REMEMBERED_STEPS = 5
REMEMBERED_SPANS = 16
NO_LABEL = -1.0


class Layout(NamedTuple):
    """How to read a source's rows. Each is float64 words: the time's bits, a label's code, and the readings."""

    channels: int
    symbols: bool
    labels: list[Label]

    @property
    def row_bytes(self) -> int:
        return 8 * (2 + self.channels)

    @staticmethod
    def rows(times: np.ndarray, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.column_stack([times.view(np.float64), labels, values])

    def table(self, rows: bytes | bytearray) -> np.ndarray:
        return np.frombuffer(rows).reshape(-1, 2 + self.channels)

    def times(self, rows: bytes | bytearray) -> np.ndarray:
        return np.frombuffer(rows, np.int64)[:: 2 + self.channels]


class Cut(NamedTuple):
    """A part of a sequence that is complete. It has no piece if a channel has no reading."""

    due: int  # All steps before this time precede it.
    part: Part
    piece: Piece | None
    missing_channel: int = 0


class Source(Struct, eq=False):
    """The occurrence of a name that is open, or else its last one."""

    name: str
    key: int
    occurrence: int
    origin: Origin  # Of its first event.
    first: int
    latest: int = NEVER
    rows: bytearray = bytearray()  # The steps that no window has passed yet.
    carry: bytes = b""  # Each channel's last reading.
    passed: int = 0
    too_long: bool = False
    has_samples: bool = False  # A step with every channel has come.
    label: float = NO_LABEL  # The one that all its steps have.
    mixed_labels: bool = False
    settled_until: int = NEVER  # An event before this time can no longer join the rows.
    reported: list[tuple[int, int]] = []  # The latest spans of time whose results have gone out.
    next_start: int = NEVER  # Of the next timed window.
    steps: list[int] = []  # Of its latest timed windows.
    scheduled: int = ALWAYS

    def was_reported(self, time: int) -> bool:
        return any(start <= time < end for start, end in self.reported)

    def report(self, start: int, end: int) -> None:
        if self.reported and start <= self.reported[-1][1]:
            start = min(start, self.reported.pop()[0])
        self.reported.append((start, end))
        if len(self.reported) > REMEMBERED_SPANS:
            self.reported[:2] = [(self.reported[0][0], self.reported[1][1])]
        self.settled_until = max(self.settled_until, end)

    def session_end(self, rules: Rules) -> int:
        return min(self.latest + rules.session_gap + 1, ALWAYS) if rules.session_gap else ALWAYS

    def next_window(self, rules: Rules) -> tuple[int, int] | None:
        """The bounds of the first timed window that holds a step."""
        calendar, duration = rules.window_starts, rules.window_duration
        if not calendar or not self.rows:
            return None
        time = _time_at(self.rows, 0)
        start = max(self.next_start, calendar.floor(time - duration))
        while (end := calendar.after(start, duration)) <= time:
            start = calendar.after(start, calendar.step)
        return start, end

    def counted_windows(self, rules: Rules, layout: Layout) -> list[Cut]:
        cuts, size = [], rules.window_samples * layout.row_bytes
        while len(self.rows) >= size:
            rows = self.rows[:size]
            start, end = _time_at(rows, 0), _time_at(rows, size - layout.row_bytes)
            cuts.append(self._cut(end + 1, rows, layout, start, end, self._commonest_label(rows, layout)))
            self.report(self.reported[-1][1] if self.passed else 2 * start - end, end + 1)
            self._pass(rules.stride_samples, layout)
        return cuts

    def timed_windows(self, until: int, closing: bool, rules: Rules, layout: Layout) -> list[Cut]:
        """Those that end by then, or all if the sequence is closing then."""
        cuts = []
        while rules.window_starts and (window := self.next_window(rules)) and (closing or window[1] <= until):
            start, end = window
            self.next_start = rules.window_starts.after(start, rules.window_starts.step)
            count, passing = layout.times(self.rows).searchsorted([end, self.next_start]).tolist()
            cuts.append(self._timed_cut(min(end, until), self.rows[: count * layout.row_bytes], window, rules, layout))
            self.report(start, min(end, until))
            self._pass(passing, layout)
        return cuts

    def whole(self, due: int, rules: Rules, layout: Layout) -> list[Cut]:
        """With windows of samples, only a sequence that is shorter than one is assigned whole."""
        if not self.rows or self.passed:
            return []
        cut = self._cut(due, self.rows, layout, self.first, self.latest, self.common_label(layout))
        if rules.resample and cut.piece and not layout.symbols:
            step = rules.resample.step
            values, _ = on_steps(layout.times(self.rows), cut.piece.values, self.first, self.latest + step, step)
            return [cut._replace(piece=Piece(cut.part, values))]
        return [cut]

    def common_label(self, layout: Layout) -> Label | None:
        return None if self.label == NO_LABEL or self.mixed_labels else layout.labels[int(self.label)]

    def is_past_the_limit(self, rules: Rules, layout: Layout) -> bool:
        return not rules.window_duration and len(self.rows) > MAX_SHAPE_LENGTH * layout.row_bytes

    def _pass(self, count: int, layout: Layout) -> None:
        del self.rows[: count * layout.row_bytes]
        self.passed += count

    def _cut(self, due: int, rows: bytearray, layout: Layout, start: int, end: int, label: Label | None) -> Cut:
        values = layout.table(rows)[:, 2:].copy()
        part = Part(self.name, self.occurrence, label, self.passed, len(values), start, end)
        if not math.isnan(
            sum(values[0].tolist())
        ):  # Readings are carried forward, so only leading ones can be missing.
            return Cut(due, part, Piece(part, values))
        if np.isnan(values[-1]).any():
            return Cut(due, part, None, int(np.isnan(values[-1]).argmax()))
        return Cut(due, part, Piece(part, fill_gaps(values)))

    def _timed_cut(self, due: int, rows: bytearray, window: tuple[int, int], rules: Rules, layout: Layout) -> Cut:
        cut = self._cut(due, rows, layout, *window, self._commonest_label(rows, layout))
        if cut.piece is None:
            return cut
        if layout.symbols:
            return cut._replace(piece=Piece(cut.part, cut.piece.values[:MAX_SHAPE_LENGTH]))
        times = layout.times(rows)
        self.steps = [*self.steps, usual_step(times)][-REMEMBERED_STEPS:]
        rhythms = sorted(filter(None, self.steps))
        if rules.resample or 2 * len(rhythms) >= len(self.steps):
            step = rules.resample.step if rules.resample else rhythms[(len(rhythms) - 1) // 2]
            values, coverage = on_steps(times, cut.piece.values, *window, step)
        else:
            values, coverage = without_rhythm(times, cut.piece.values, *window)
        part = Part(self.name, self.occurrence, cut.part.label, self.passed, len(times), *window, round(coverage, 3))
        return Cut(due, part, Piece(part, values))

    @staticmethod
    def _commonest_label(rows: bytearray, layout: Layout) -> Label | None:
        if not layout.labels:
            return None
        counts = Counter(layout.table(rows)[:, 1].tolist())
        del counts[NO_LABEL]
        return layout.labels[int(counts.most_common(1)[0][0])] if counts else None


def _time_at(rows: bytearray, byte: int) -> int:
    return int.from_bytes(rows[byte : byte + 8], "little", signed=True)
