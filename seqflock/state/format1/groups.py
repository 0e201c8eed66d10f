"""A group in the managed state of format 1: a snapshot, and a log of the raw records that came since."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from seqflock.settings import Settings
from seqflock.state import snapshot
from seqflock.state.format1.models import Format1Filler
from seqflock.state.format1.processes import FORMAT_1_PROCESS_SETTINGS, Format1Processes, migrate_processes
from seqflock.state.format1.replay import Format1Assembler
from seqflock.state.format1.shapes import FORMAT_1_SHAPE_SETTINGS, Format1Shapes, migrate_shapes
from seqflock.state.processes import restore_processes
from seqflock.state.shapes import restore_shapes
from seqflock.stream.columns import Label, Segment
from seqflock.stream.engine import Setup
from seqflock.stream.group import Group
from seqflock.stream.methods.processes import Processes
from seqflock.stream.methods.shapes import Shapes
from seqflock.stream.rejections import Origin, Rejection
from seqflock.stream.rules import Rules
from seqflock.stream.segments.horizon import Ended
from seqflock.stream.segments.track import Track
from seqflock.stream.work import Identity, Part

Record = tuple[str, int, bytes | None]
Decode = Callable[[bytes | None, str, int, float], Segment]  # Raises Rejection.


class _Segment(Struct, eq=False):
    sequence: str
    values: np.ndarray
    gaps: bool
    offset: int | None
    last: bool
    label: Label | None


class _Track(Struct, eq=False):
    name: str
    key: int
    occurrence: int
    origin: Record
    filler: Format1Filler
    label: Label | None
    start: int
    position: int
    early: list[tuple[int, _Segment, Record]]
    gaps: list[tuple[int, int]]
    heard_at: float


class _Horizon(Struct):
    recent: list[tuple[int, int, bytes]]
    recent_bytes: int
    ended: dict[str, tuple[int, int, int, list[tuple[int, int]], bool]]


class _Assembler(Struct, eq=False):
    horizon: _Horizon
    channels: int | None
    open: dict[str, _Track]
    stalled: dict[str, int]
    keys: int
    records: int
    used: int
    repeats: int


class _Shapes(Struct, eq=False):
    model: Format1Shapes
    open: dict[int, tuple[bytearray | None, int]]  # By track: the unassigned samples, and how many have passed.
    waiting: dict[int, tuple[int, int, int, Label | None]]  # By arrival: occurrence, offset, length and label.
    reported_arrivals: int
    reported_revision: int
    notices: list[str]


class _Processes(Struct, eq=False):
    model: Format1Processes
    identities: dict[int, tuple[str, int, Label | None]]
    reported_samples: int


class _Group(Struct, eq=False):
    assembler: _Assembler
    shapes: _Shapes | None
    processes: _Processes | None
    heard_at: float
    samples: int


class _Batch(Struct, array_like=True, tag=1):
    now: float
    records: bytes


class _Tick(Struct, array_like=True, tag=2):
    now: float


def format_1_settings(settings: Settings) -> Settings:
    """With the earlier defaults in place of the present ones, so that the methods go on as they began."""
    values, defaults = settings.flat(), Settings.from_flat({"n_clusters": 1}).flat()
    earlier = FORMAT_1_SHAPE_SETTINGS | FORMAT_1_PROCESS_SETTINGS | {"method": "both"}
    return Settings.from_flat(values | {name: old for name, old in earlier.items() if values[name] == defaults[name]})


def format_1_setup(values: dict[str, Any], has_snapshot: bool) -> Setup:
    """From the settings that the job ran with. Seeds that are not at hand are True: a snapshot can do without them."""
    if values["seeds"] is True and not has_snapshot:
        raise snapshot.StoredStateError("release 0.1 did not store this job's seeds: run it once with its --seeds")
    seeds = None if values["seeds"] is True else values["seeds"]
    return Setup(Rules(format_1_settings(Settings.from_flat(values | {"seeds": seeds}))))


def migrate_group(name: str, data: bytes, log: Iterable[bytes], rules: Rules, decode: Decode) -> Group | None:
    """The log's results have been emitted, so they are dropped. None if the group has only rejected records."""
    group = Group(name, rules, has_events=False)
    assembler = group.sequencer = Format1Assembler(rules, group.clusterer)
    if data:
        _fill(group, assembler, snapshot.Reader(data).read(_Group))
    for stored in log:
        entry = msgspec.msgpack.decode(stored[1:], type=_Batch | _Tick)
        if isinstance(entry, _Tick):
            assembler.end_idle(entry.now)
        else:
            group.heard_at = entry.now
            for place, position, raw in msgspec.msgpack.decode(entry.records, type=list[Record]):
                try:
                    assembler.accept(decode(raw, place, position, entry.now))
                except Rejection:
                    continue
        group.clusterer.learn()
        group.clusterer.results.clear()
        if isinstance(entry, _Tick):
            group.clusterer.mark_reported()
    group.clusterer.changes = None
    assembler.open = OrderedDict(sorted(assembler.open.items(), key=lambda item: item[1].heard_at))
    assembler.waiting = OrderedDict(sorted(assembler.waiting.items(), key=lambda item: item[1].arrival))
    return group if assembler.keys else None


def stop_clock(group: Group) -> Group:
    """For a group that reads a file. 0.1 timed its records by the wall clock, and now a file has no clock."""
    assert isinstance(group.sequencer, Format1Assembler)
    group.heard_at = 0.0
    for track in group.sequencer.open.values():
        track.heard_at = 0.0
        for segment in track.early:
            segment.arrival = 0.0
    return group


def _fill(group: Group, assembler: Format1Assembler, old: _Group) -> None:
    clusterer, horizon = group.clusterer, old.assembler.horizon
    group.heard_at, clusterer.samples, clusterer.channels = old.heard_at, old.samples, old.assembler.channels
    assembler.keys, assembler.used, assembler.repeats = old.assembler.keys, old.assembler.used, old.assembler.repeats
    assembler.records, assembler.stalled = old.assembler.records, old.assembler.stalled
    for key, offset, data in horizon.recent:
        assembler.horizon.remember((key, offset, len(data)), data)
    assembler.horizon.ended = OrderedDict((name, Ended(*fields)) for name, fields in horizon.ended.items())
    for name, old_track in old.assembler.open.items():
        track = assembler.open[name] = _track(group.name, old_track, old.shapes)
        assembler.buffered_bytes += len(track.unassigned)
        clusterer.identify(track.key, Identity(name, track.occurrence, track.label))
        for segment in track.early:
            assembler.enqueue(segment)
    if old.shapes:
        clusterer.methods["seqclu"] = _shapes(group, old.shapes)
        clusterer.pieces = old.shapes.model.arrivals
    if old.processes:
        processes = Processes(clusterer.heading, restore_processes(migrate_processes(old.processes.model)), {}, 0)
        processes.identities = {key: Identity(*fields) for key, fields in old.processes.identities.items()}
        processes.retired = {source.key for source in old.processes.model.sources if source.retired}
        processes.reported_samples = old.processes.reported_samples
        clusterer.methods["process"] = processes
    if len(clusterer.methods) == 1:
        (clusterer.lead,) = clusterer.methods


def _track(group: str, old: _Track, shapes: _Shapes | None) -> Track:
    place, position, raw = old.origin
    track = Track(old.name, old.key, old.occurrence, Origin(place, position, raw or b""), old.start, old.position)
    track.heard_at, track.label, track.skipped = old.heard_at, old.label, old.gaps
    track.latest = b"" if old.filler.latest is None else old.filler.latest.tobytes()
    track.leading = b"" if old.filler.held is None else old.filler.held.tobytes()
    for offset, one, (place, position, raw) in old.early:
        data, channels = one.values.tobytes(), one.values.shape[1]
        fields = one.gaps, offset, one.last, one.label, place, position, raw or b"", old.heard_at
        track.early.append(Segment(group, old.name, data, channels, *fields))
    if shapes and old.key in shapes.open:
        unassigned, track.passed = shapes.open[old.key]
        track.unassigned, track.too_long = unassigned or bytearray(), unassigned is None
    return track


def _shapes(group: Group, old: _Shapes) -> Shapes:
    shapes = Shapes(group.clusterer.heading, restore_shapes(migrate_shapes(old.model)), False, group.clusterer.rules)
    members = [*old.model.recent, *(candidate.member for candidate in old.model.buffer)]
    names = {member.arrival: member.name for member in members}
    for arrival, (occurrence, offset, length, label) in old.waiting.items():
        shapes.waiting[arrival] = Part(names[arrival], occurrence, label, offset, length)
    shapes.reported_arrivals, shapes.reported_revision = old.reported_arrivals, old.reported_revision
    shapes.notices = old.notices
    return shapes
