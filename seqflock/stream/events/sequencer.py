"""A group's events on their way to the methods: wait, put in order, cut."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from seqflock.settings.durations import SECOND
from seqflock.stream.columns import Coded, Events, Label
from seqflock.stream.events.channels import Channels
from seqflock.stream.events.cutter import LANE, Cutter
from seqflock.stream.events.source import NO_LABEL, Layout
from seqflock.stream.events.steps import Steps, merged, resampled, sorted_steps, without_repeats
from seqflock.stream.events.waiting import ALWAYS, NEVER, YEAR, WaitingRoom
from seqflock.stream.rejections import Rejection
from seqflock.stream.rules import Rules
from seqflock.stream.work import Listener

MOST_LABELS = 10_000
LATE = "the result that it belongs to has gone out: to wait longer for events, raise `lateness`"


class EventSequencer:
    def __init__(self, rules: Rules, listener: Listener) -> None:
        self.rules, self._listener = rules, listener
        self.room = WaitingRoom(rules)
        self.cutter = Cutter(rules, listener, Layout(0, False, []))
        self.channels = Channels(rules, listener)
        self.used = self.repeats = 0
        self.due = math.inf  # Nothing happens before the input's clock reaches this.

    @property
    def nbytes(self) -> int:
        cutter, sources = self.cutter, 900 * len(self.cutter.open) + 700 * len(self.cutter.closed)
        return (
            sources
            + cutter.buffered_bytes
            + 200 * len(self.room.latest)
            + len(self.room) * (48 + cutter.layout.row_bytes)
        )

    @property
    def waiting_records(self) -> int:
        return len(self.room)

    @property
    def step(self) -> int:
        return self.cutter.steps_passed_on

    @property
    def open_sequences(self) -> int:
        return len(self.cutter.open)

    def take(self, events: Events, arrival: float) -> None:
        """Events that have come by then. `advance` passes them on."""
        self._listener.timed = events.timed
        events = Events.joined([replace(events, arrivals=None)])
        if not self.rules.in_time_order:
            events = self._without_late(self._with_future_apart(events, arrival))
        if len(events):
            self.room.admit(events, arrival, self._latest_used)

    def advance(self, clock: float) -> None:
        """Pass on what has waited long enough, and close what is complete."""
        room = self.room
        if released := room.release(clock):
            self._use(Events.joined(released))
        cutter = self.cutter
        if clock == math.inf:
            cutter.close_all()
        cutter.close_until(room.released, room.off_clock)
        deadlines = [*room.deadlines(clock), *self._close_off_clock(clock)]
        cutter.pass_on()
        if cutter.next_due != ALWAYS:
            deadlines.append(room.when_passed(cutter.next_due - 1))
        self.due = min(deadlines, default=math.inf)

    def finish(self) -> None:
        self.advance(math.inf)

    def _close_off_clock(self, clock: float) -> list[float]:
        """The same for the sources that have their own frontiers. Returns when each needs attention again."""
        room, cutter, deadlines = self.room, self.cutter, []
        has_events = set(room.aside.names.values) if room.aside else set()
        for name in list(room.off_clock):
            if name in cutter.open:
                cutter.close_source_until(name, room.frontier_of(name, clock))
            due = cutter.due_of(cutter.open[name]) if name in cutter.open else ALWAYS
            if due != ALWAYS:
                deadlines.append(room.when_passed(due - 1, name))
            elif name not in has_events:
                room.off_clock.remove(name)
        return deadlines

    # Events whose times do not fit.

    def _latest_used(self, name: str) -> int:
        source = self.cutter.source(name)
        return source.latest if source else NEVER

    def _with_future_apart(self, events: Events, arrival: float) -> Events:
        """A reading dated years ahead must not close its source's present window."""
        return _in_lane(events, events.times > round(arrival * SECOND) + YEAR, "ahead")

    def _without_late(self, events: Events) -> Events:
        """An event before its source's open window is late, unless no result has covered its time.

        Then the source's clock was set back, or older data is being filled in, and it starts a lane of its own.
        """
        sources = [self.cutter.source(name) for name in events.names.values]
        settled = np.array([source.settled_until if source else NEVER for source in sources])
        rows = np.flatnonzero(events.times < settled[events.names.codes])
        if not len(rows):
            return events
        is_late, is_earlier = np.zeros(len(events), bool), np.zeros(len(events), bool)
        for row, code, time in zip(
            *(one.tolist() for one in (rows, events.names.codes[rows], events.times[rows])), strict=True
        ):
            source = sources[code]
            assert source
            if source.was_reported(time) or events.names.values[code].count(LANE) > 2:
                is_late[row] = True
                self._listener.reject(Rejection("late", LATE, source.name), events.origin(row))
            else:
                is_earlier[row] = True
        events = _in_lane(events.take(~is_late), is_earlier[~is_late], "earlier")
        return self._without_late(replace(events, names=events.names.compacted()))

    # Released events.

    def _use(self, events: Events) -> None:
        if self.channels.are_outvoted(events, self.used):
            self._start_over()
        events, values, blanks = self.channels.readings(events)
        self.cutter.layout = Layout(values.shape[1], events.symbols is not None, self.cutter.layout.labels)
        self.used += blanks
        if not len(events):
            return
        names, steps = sorted_steps(events, values)
        if events.symbols is not None:
            steps = self._with_symbol_codes(events, steps)
        count = len(steps.times)
        if count and self.rules.own_times:
            steps = self._without_known(names, without_repeats(steps, order_by_value=events.symbols is None))
        self.used += len(steps.times)
        self.repeats += count - len(steps.times)
        if len(steps.times):
            resample = self.rules.resample if events.symbols is None else None
            steps = resampled(steps, resample) if resample else merged(steps)
            self.cutter.append(names, steps, self._label_codes(events)[steps.rows], events.origin)

    def _start_over(self) -> None:
        self.cutter.close_all()
        self.cutter.pass_on()
        self._listener.start_over("most of its events have other fields")
        self.cutter = Cutter(self.rules, self._listener, self.cutter.layout)

    def _with_symbol_codes(self, events: Events, steps: Steps) -> Steps:
        """The group numbers its symbols in order of time, so that their order of arrival changes nothing."""
        symbols: list[Any] = events.symbols or []
        indices = steps.values[:, 0].astype(np.int64)
        codes, refusals = np.full(len(symbols), np.nan), {}
        for index in dict.fromkeys(indices[steps.times.argsort(kind="stable")].tolist()):
            try:
                codes[index] = self._listener.code_symbols([symbols[index]])[0, 0]
            except Rejection as rejection:
                refusals[index] = rejection
        is_refused = np.isnan(codes[indices])
        for row, index in zip(steps.rows[is_refused].tolist(), indices[is_refused].tolist(), strict=True):
            self._listener.reject(refusals[index], events.origin(row))
        return steps._replace(values=codes[indices][:, None]).take(~is_refused)

    def _without_known(self, names: list[str], steps: Steps) -> Steps:
        """Without the repeats of events that were released earlier."""
        latest, layout = np.array([self._latest_used(name) for name in names]), self.cutter.layout
        is_known = np.zeros(len(steps.times), bool)
        for row in np.flatnonzero(steps.times <= latest[steps.sources]).tolist():
            source = self.cutter.source(names[steps.sources[row]])
            assert source
            known = layout.table(source.rows)[layout.times(source.rows) == steps.times[row], 2:]
            is_known[row] = ((known == steps.values[row]) | np.isnan(steps.values[row])).all(axis=1).any()
        return steps.take(~is_known) if is_known.any() else steps

    def _label_codes(self, events: Events) -> np.ndarray:
        if events.labels is None:
            return np.full(len(events), NO_LABEL)
        known: list[Label] = self.cutter.layout.labels
        code_of = {label: code for code, label in enumerate(known)}
        for label in events.labels.values:
            if label is not None and label not in code_of and len(known) < MOST_LABELS:
                code_of[label] = len(known)
                known.append(label)
        return np.array([code_of.get(label, NO_LABEL) for label in events.labels.values], float)[events.labels.codes]


def _in_lane(events: Events, is_moved: np.ndarray, lane: str) -> Events:
    if not is_moved.any():
        return events
    names = events.names
    both = Coded(
        [*names.values, *(f"{name}{LANE}{lane}" for name in names.values)], names.codes + len(names.values) * is_moved
    )
    return replace(events, names=Coded.joined([both]))
