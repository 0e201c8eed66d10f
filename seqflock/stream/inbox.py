"""The input's clock, and the records that have been read ahead of it.

A record arrives when Kafka stamped it, not when the job reads it. The clock stands at the partition that has been
read least far, and records from the others wait here until it reaches them. So a backlog is seen in the order, and
at the pace, in which it was written.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from seqflock.stream.columns import Block, Events, Mark, Parcel, Refusal, Segment

MAX_HELD_BYTES = 2**28
SEGMENT_OVERHEAD = 600

_arrival = attrgetter("arrival")
_place = attrgetter("place")
_turn = attrgetter("arrival", "place", "position")


class Inbox:
    def __init__(self) -> None:
        self.clock = 0.0
        self.marks: dict[str, Mark] = {}
        self.segments: list[list[Segment]] = []  # Each list in order of arrival, as is each Events.
        self.events: list[Events] = []
        self.refusals: list[Refusal] = []
        self.parcels: list[Parcel] = []
        self.nbytes = 0

    def __len__(self) -> int:
        return sum(map(len, self.segments)) + sum(map(len, self.events)) + len(self.refusals)

    @property
    def is_full(self) -> bool:
        return self.nbytes > MAX_HELD_BYTES

    @property
    def due(self) -> float:
        """When the next record arrives."""
        firsts = [segments[0].arrival for segments in self.segments]
        firsts += [0.0 if events.arrivals is None else float(events.arrivals[0]) for events in self.events]
        return 0.0 if self.refusals or self.parcels else min(firsts, default=math.inf)

    def receive(self, block: Block) -> None:
        """Within a partition arrivals never go back, and nothing arrives before the clock."""
        floors = {place: max(mark.arrival, self.clock) for place, mark in self.marks.items()}
        if block.segments:
            self.segments.append(self._ordered_segments(block.segments, floors))
            self.nbytes += _segment_bytes(block.segments)
        if block.events:
            self.events.append(self._ordered_events(block.events, floors))
            self.nbytes += _event_bytes(block.events)
        self.refusals += block.refusals
        self.parcels += block.parcels
        for place, mark in block.marks.items():
            self.marks[place] = Mark(mark.position, max(mark.arrival, floors.get(place, self.clock)))

    def release(self, clock: float) -> Block:
        """What has arrived by then. If too much would be left, all goes, though the clock stays."""
        self.clock = max(self.clock, clock) if clock < math.inf else self.clock
        block = self._take(max(clock, self.clock))
        if self.is_full:
            rest = self._take(math.inf)
            block.segments += rest.segments
            parts = [events for events in (block.events, rest.events) if events]
            block.events = Events.joined(parts) if parts else None
        return block

    def measure(self) -> None:
        self.nbytes = sum(map(_segment_bytes, self.segments)) + sum(map(_event_bytes, self.events))

    def _take(self, clock: float) -> Block:
        block = Block(refusals=self.refusals, parcels=self.parcels)
        self.refusals, self.parcels = [], []
        runs = [(segments, bisect_right(segments, clock, key=_arrival)) for segments in self.segments]
        self.segments = [segments[count:] for segments, count in runs if count < len(segments)]
        for segments, count in runs:
            block.segments += segments[:count]
        if len(runs) > 1 and len(self.marks) > 1:
            block.segments.sort(key=_turn)

        ready, held = [], []
        for events in self.events:
            count = len(events) if events.arrivals is None else int(events.arrivals.searchsorted(clock, "right"))
            ready += [events.take(slice(count))] if count else []
            held += [events.take(slice(count, None))] if count < len(events) else []
        self.events = held
        self.measure()
        if ready:
            block.events = ready[0] if len(ready) == 1 else _by_arrival(Events.joined(ready))
        return block

    def _ordered_segments(self, segments: list[Segment], floors: Mapping[str, float]) -> list[Segment]:
        highest_floor = max(floors.values(), default=self.clock)
        if min(map(_arrival, segments)) < highest_floor:
            for segment in segments:
                segment.arrival = max(segment.arrival, floors.get(segment.place, self.clock))
        is_mixed = segments[-1].arrival and len(set(map(_place, segments))) > 1
        return sorted(segments, key=_turn) if is_mixed else segments

    def _ordered_events(self, events: Events, floors: Mapping[str, float]) -> Events:
        if events.arrivals is None:
            return events
        floor_of = np.array([floors.get(place, self.clock) for place in events.places.values])
        events.arrivals = np.maximum(events.arrivals, floor_of[events.places.codes])
        return _by_arrival(events)


def _by_arrival(events: Events) -> Events:
    if events.arrivals is None or (np.diff(events.arrivals) >= 0).all():
        return events
    return events.take(events.arrivals.argsort(kind="stable"))


def _segment_bytes(segments: list[Segment]) -> int:
    """An estimate."""
    return len(segments) * (SEGMENT_OVERHEAD + len(segments[0].data) // 2 + len(segments[-1].data) // 2)


def _event_bytes(events: Events) -> int:
    return events.values.nbytes + 40 * len(events)
