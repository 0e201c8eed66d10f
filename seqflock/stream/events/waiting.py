"""Holding a group's events until none that are older can be expected.

The group's *frontier* is the event time that its sources have reached. It runs on with the input's clock while
nothing comes. Events are released once the frontier is `lateness` past them, so all sources' results go out in one
order, whatever order their events came in.

A source whose clock is far from the others' would be cut short, or kept waiting for ever. It gets a frontier of its
own, and it cannot move the group's.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from seqflock.settings.durations import DAY, SECOND
from seqflock.stream.columns import GHOST, Events
from seqflock.stream.rules import Rules

NEVER, ALWAYS = -(2**63), 2**63 - 1  # Frontiers that release nothing, and everything.
SETTLE_SECONDS = 3.0  # A fast replay passes `lateness` in an instant, so every event also waits this long.
MAX_UNSETTLED_EVENTS = 2**19  # Past this, they wait by their own times alone.
WITNESSES = 64  # The frontier follows this many of the latest sources.
YEAR = 365 * DAY


class Sighting(NamedTuple):
    """An event time, and when on the input's clock it was reached."""

    time: int
    at: float

    def run_on(self, clock: float) -> int:
        return min(self.time + round((clock - self.at) * SECOND), ALWAYS)

    def when(self, time: int) -> float:
        """The inverse of `run_on`, rounded up."""
        return self.at + (time - self.time) / SECOND + 0.001


class Held(NamedTuple):
    events: Events
    earliest: int
    arrival: float

    @classmethod
    def of(cls, events: Events, arrival: float) -> "Held":
        return cls(events, int(events.times.min()), arrival)


class WaitingRoom:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.held: list[Held] = []
        self.aside: Events | None = None  # The events of the sources that have their own frontiers.
        self.latest: dict[str, Sighting] = {}  # By source, the most recently heard last.
        self.off_clock: set[str] = set()  # The sources that have their own frontiers.
        self.frontiers: deque[Sighting] = deque()  # The group's, as it advanced in the last few seconds.
        self.released = NEVER  # The group's events before this time have gone on.
        self._prune_at = 4 * WITNESSES

    def __len__(self) -> int:
        return sum(len(held.events) for held in self.held) + len(self.aside or ())

    def admit(self, events: Events, arrival: float, latest_used: Callable[[str], int]) -> None:
        """Take events whose `names` are compacted. `latest_used` gives a source's latest released time."""
        newest = np.full(len(events.names.values), NEVER)
        np.maximum.at(newest, events.names.codes, events.times)
        if self.rules.in_time_order:
            self.frontiers = deque([Sighting(int(newest.max()), arrival)])
        else:
            self._note_sources(events.names.values, newest, arrival, latest_used)
            self._move_frontier(arrival)
            if self.released == NEVER:
                self._note_early_strays(events, arrival)
        is_ghost = events.positions == GHOST
        self._hold(events.take(~is_ghost) if is_ghost.any() else events, arrival)

    def release(self, clock: float) -> list[Events]:
        """The events that have waited enough by now. An infinite clock releases all."""
        if clock == math.inf:
            self.off_clock.clear()
        self.released = max(self.released, self._floored(self._releasable(clock)))
        released, still_held = [], []
        for held in self.held:
            if held.earliest >= self.released:
                still_held.append(held)
                continue
            is_ready = held.events.times < self.released
            released.append(held.events if is_ready.all() else held.events.take(is_ready))
            if not is_ready.all():
                still_held.append(Held.of(held.events.take(~is_ready), held.arrival))
        self.held = still_held
        self._set_aside_those_ahead(clock)
        if self.aside:
            frontiers = np.array([self.frontier_of(name, clock) for name in self.aside.names.values])
            is_ready = self.aside.times < frontiers[self.aside.names.codes]
            released += [self.aside.take(is_ready)] if is_ready.any() else []
            self.aside = None if is_ready.all() else Events.joined([self.aside.take(~is_ready)])
        return released

    def frontier_of(self, name: str, clock: float) -> int:
        """Before this time, all of the source's events have been released."""
        if name not in self.off_clock:
            return self.released
        return self._floored(self.latest[name].run_on(clock - self.rules.lateness))

    def when_passed(self, time: int, name: str | None = None) -> float:
        """When on the input's clock the frontier will be past this time, if nothing more comes."""
        if self.rules.in_time_order or not self.frontiers:
            return math.inf
        step = self.rules.resample
        time = step.after(step.floor(time), step.step) if step else time + 1
        if name in self.off_clock:
            return self.latest[name or ""].when(time) + self.rules.lateness
        settled = next((one.at for one in self.frontiers if one.time >= time), self.frontiers[-1].when(time))
        return max(self.frontiers[-1].when(time) + self.rules.lateness, settled + self._settle_seconds)

    def deadlines(self, clock: float) -> Iterator[float]:
        if self.held:
            yield self.when_passed(min(held.earliest for held in self.held))
            overdue = (held.arrival + self.rules.lateness + self._settle_seconds for held in self.held)
            yield next((due for due in overdue if due > clock and not self.rules.in_time_order), math.inf)
        if self.aside:
            earliest = np.full(len(self.aside.names.values), ALWAYS)
            np.minimum.at(earliest, self.aside.names.codes, self.aside.times)
            yield from map(self.when_passed, earliest.tolist(), self.aside.names.values)

    @property
    def _lateness(self) -> int:
        return round(self.rules.lateness * SECOND)

    @property
    def _settle_seconds(self) -> float:
        return min(self.rules.lateness, SETTLE_SECONDS)

    def _floored(self, time: int) -> int:
        """With `resample`, only whole steps are released."""
        step = self.rules.resample
        return step.floor(time) if step and NEVER + YEAR < time < ALWAYS - YEAR else max(time, NEVER)

    def _releasable(self, clock: float) -> int:
        if clock == math.inf:
            return ALWAYS
        if not self.frontiers:
            return NEVER
        if self.rules.in_time_order:
            return self.frontiers[-1].time
        by_event_time = self.frontiers[-1].run_on(clock - self.rules.lateness)
        settled_at = clock - self._settle_seconds
        while len(self.frontiers) > 1 and self.frontiers[1].at <= settled_at:
            self.frontiers.popleft()
        if len(self) > MAX_UNSETTLED_EVENTS:
            return by_event_time
        return min(by_event_time, self.frontiers[0].run_on(settled_at)) if self.frontiers[0].at <= settled_at else NEVER

    def _note_sources(
        self, names: list[str], newest: np.ndarray, arrival: float, latest_used: Callable[[str], int]
    ) -> None:
        latest, off_clock, times = self.latest, self.off_clock, newest.tolist()
        frontier = self.frontiers[-1].run_on(arrival) if self.frontiers else 0
        in_step = range(frontier - self._lateness, frontier + round(self._settle_seconds * SECOND) + 1)
        for code in newest.argsort(kind="stable").tolist():
            name, known = names[code], latest.pop(names[code], None)
            time = max(times[code], known.time if known else latest_used(name))
            latest[name] = Sighting(time, arrival)
            if time < self.released:
                off_clock.add(name)
            elif off_clock and time in in_step:
                off_clock.discard(name)
        if len(latest) > self._prune_at:
            for name in list(latest)[:-WITNESSES]:
                if latest[name].time < self.released and name not in off_clock:
                    del latest[name]
            self._prune_at = 2 * max(len(latest), 2 * WITNESSES)

    def _move_frontier(self, arrival: float) -> None:
        """To the newest time that a second source vouches for. No single clock, right or wrong, moves it."""
        witnesses = list(islice(reversed(self.latest.values()), WITNESSES))
        now = round(arrival * SECOND)
        median = sorted(one.time for one in witnesses)[(len(witnesses) - 1) // 2]
        # A time that is still to come is a clock's fault, unless most sources have such times.
        limit = median + YEAR if median > now else min(now + round(self._settle_seconds * SECOND), median + YEAR)
        witnesses = [one for one in witnesses if one.time <= limit]
        runner_up = sorted(one.run_on(arrival) for one in witnesses)[-2:][0]
        frontier = min(max(one.time for one in witnesses), runner_up)
        if not self.frontiers or frontier > self.frontiers[-1].time:
            self.frontiers.append(Sighting(frontier, arrival))
        elif frontier < self.frontiers[-1].time - self._lateness and (len(witnesses) > 2 or self.released == NEVER):
            # The source that came first was the stray one.
            self.frontiers, self.released = deque([Sighting(frontier, arrival)]), NEVER

    def _note_early_strays(self, events: Events, arrival: float) -> None:
        """Before anything is released, no event comes too late to show that its source's clock is behind.

        In a replay, a source that is far behind has merely fallen silent. Among live events it cannot be.
        """
        typical = np.median(events.times) if len(events) > WITNESSES else self.frontiers[-1].time
        is_live = abs(typical - arrival * SECOND) < self._lateness
        behind = self.frontiers[-1].time - (self._lateness if is_live else YEAR)
        self._set_aside({name for name, sighting in self.latest.items() if sighting.time < behind})

    def _hold(self, events: Events, arrival: float) -> None:
        is_aside = events.names.rows_in(self.off_clock) if self.off_clock else None
        if is_aside is not None and is_aside.any():
            self.aside = Events.joined([*([self.aside] if self.aside else []), events.take(is_aside)])
            events = events.take(~is_aside)
        if len(events):
            self.held.append(Held.of(events, arrival))

    def _set_aside_those_ahead(self, clock: float) -> None:
        """The sources whose events have waited in vain for the frontier to come near."""
        if not self.held or self.rules.in_time_order:
            return
        overdue_at, frontier = clock - self.rules.lateness - self._settle_seconds, self.frontiers[-1].run_on(clock)
        ahead: set[str] = set()
        for held in self.held:
            if held.arrival <= overdue_at and (is_ahead := held.events.times > frontier).any():
                ahead.update(held.events.names.take(is_ahead).compacted().values)
        self._set_aside(ahead)

    def _set_aside(self, names: set[str]) -> None:
        if not names <= self.off_clock:
            self.off_clock |= names
            earlier, self.held = self.held, []
            for held in earlier:
                self._hold(held.events, held.arrival)
