"""A group's open sequences in format 2."""

from collections import OrderedDict, deque

from seqflock.state.blocks import StoredEvents, StoredOrigin, StoredSegment
from seqflock.state.copying import converted
from seqflock.state.snapshot import Schema
from seqflock.stream.columns import SYMBOLS, Events, Label, Segment
from seqflock.stream.events.sequencer import EventSequencer
from seqflock.stream.events.source import Layout, Source
from seqflock.stream.events.waiting import ALWAYS, Held, Sighting
from seqflock.stream.segments.assembly import Assembler
from seqflock.stream.segments.horizon import Ended
from seqflock.stream.segments.track import Track


class StoredTrack(Schema):
    name: str
    key: int
    occurrence: int
    origin: StoredOrigin
    start: int
    position: int
    heard_at: float
    label: Label | None
    span: tuple[int, int] | None
    early: list[StoredSegment]
    skipped: list[tuple[int, int]]
    blank_steps: int
    leading: bytes
    latest: bytes
    unassigned: bytearray
    passed: int
    too_long: bool


class StoredEnded(Schema, array_like=True):
    key: int
    occurrence: int
    length: int
    skipped: list[tuple[int, int]]
    by_silence: bool


class StoredAssembler(Schema, tag="segments"):
    open: list[StoredTrack]  # The longest silent first.
    waiting: list[tuple[str, int]]  # A track's name and an index into its early segments, oldest first.
    dissenters: list[StoredSegment]
    recent_index: bytearray  # For each segment: its key, offset and size, as little-endian int64.
    recent_data: bytearray
    ended: dict[str, StoredEnded]
    keys: int
    used: int
    repeats: int


class StoredSource(Schema):
    name: str
    key: int
    occurrence: int
    origin: StoredOrigin
    first: int
    latest: int
    rows: bytearray
    carry: bytes
    passed: int
    too_long: bool
    has_samples: bool
    label: float
    mixed_labels: bool
    settled_until: int
    reported: list[tuple[int, int]]
    next_start: int
    steps: list[int]


class StoredEventSequencer(Schema, tag="events"):
    held: list[tuple[StoredEvents, float]]
    aside: StoredEvents | None
    latest: dict[str, tuple[int, float]]
    off_clock: list[str]
    frontiers: list[tuple[int, float]]
    released: int
    open: dict[str, StoredSource]
    closed: dict[str, StoredSource]
    labels: list[Label]
    ignored_fields: list[str]
    dissenters: int
    keys: int
    steps: int
    used: int
    repeats: int


StoredSequencer = StoredAssembler | StoredEventSequencer


def store_sequencer(live: Assembler | EventSequencer) -> StoredSequencer:
    return _store_assembler(live) if isinstance(live, Assembler) else _store_events(live)


def restore_sequencer(stored: StoredSequencer, live: Assembler | EventSequencer, channels: int | None) -> None:
    """Fill a new sequencer of the stored kind."""
    if isinstance(stored, StoredAssembler) and isinstance(live, Assembler):
        _restore_assembler(stored, live)
    elif isinstance(stored, StoredEventSequencer) and isinstance(live, EventSequencer):
        _restore_events(stored, live, channels)


def _store_assembler(live: Assembler) -> StoredAssembler:
    places = {id(one): (track.name, at) for track in live.open.values() for at, one in enumerate(track.early)}
    return StoredAssembler(
        open=converted(list(live.open.values()), list[StoredTrack]),
        waiting=[places[identity] for identity in live.waiting],
        dissenters=converted(live.dissenters, list[StoredSegment]),
        recent_index=live.horizon.index,
        recent_data=live.horizon.data,
        ended=converted(dict(live.horizon.ended), dict[str, StoredEnded]),
        keys=live.keys,
        used=live.used,
        repeats=live.repeats,
    )


def _restore_assembler(stored: StoredAssembler, live: Assembler) -> None:
    live.open = OrderedDict((track.name, track) for track in converted(stored.open, list[Track]))
    for name, index in stored.waiting:
        live.enqueue(live.open[name].early[index])
    live.dissenters = converted(stored.dissenters, list[Segment])
    live.horizon.index, live.horizon.data = stored.recent_index, stored.recent_data
    live.horizon.ended = OrderedDict(converted(stored.ended, dict[str, Ended]))
    live.buffered_bytes = sum(len(track.unassigned) for track in stored.open)
    live.keys, live.used, live.repeats = stored.keys, stored.used, stored.repeats
    live.advance(-1.0)  # Finds its next deadline.


def _store_events(live: EventSequencer) -> StoredEventSequencer:
    room, cutter = live.room, live.cutter
    return StoredEventSequencer(
        held=[(converted(Events.joined([held.events]), StoredEvents), held.arrival) for held in room.held],
        aside=converted(room.aside, StoredEvents) if room.aside else None,
        latest=dict(room.latest),
        off_clock=sorted(room.off_clock),
        frontiers=list(room.frontiers),
        released=room.released,
        open=converted(dict(cutter.open), dict[str, StoredSource]),
        closed=converted(dict(cutter.closed), dict[str, StoredSource]),
        labels=cutter.layout.labels,
        ignored_fields=live.channels.ignored,
        dissenters=live.channels.dissenters,
        keys=cutter.keys,
        steps=cutter.steps_passed_on,
        used=live.used,
        repeats=live.repeats,
    )


def _restore_events(stored: StoredEventSequencer, live: EventSequencer, channels: int | None) -> None:
    room, cutter = live.room, live.cutter
    room.held = [Held.of(converted(events, Events), arrival) for events, arrival in stored.held]
    room.aside = converted(stored.aside, Events) if stored.aside else None
    room.latest = {name: Sighting(*sighting) for name, sighting in stored.latest.items()}
    room.off_clock, room.released = set(stored.off_clock), stored.released
    room.frontiers = deque(Sighting(*sighting) for sighting in stored.frontiers)
    cutter.layout = Layout(channels or 1, channels == SYMBOLS, stored.labels)
    cutter.open = OrderedDict(converted(stored.open, dict[str, Source]))
    cutter.closed = OrderedDict(converted(stored.closed, dict[str, Source]))
    cutter.keys, cutter.steps_passed_on = stored.keys, stored.steps
    cutter.buffered_bytes = sum(len(source.rows) for source in stored.open.values())
    for name, source in cutter.open.items():
        source.scheduled = ALWAYS
        cutter.schedule(name)
    live.channels.ignored, live.channels.dissenters = stored.ignored_fields, stored.dissenters
    live.used, live.repeats = stored.used, stored.repeats
    live.due = 0.0  # It finds its next deadline when it is advanced.
