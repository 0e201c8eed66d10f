"""Putting a group's segments in order: repeats, overlaps, gaps and ends."""

from bisect import insort
from typing import Protocol

import numpy as np
from msgspec import Struct

from seqflock.sequences import GapFiller
from seqflock.stream.horizon import Ended, Horizon
from seqflock.stream.records import Label, Record, Rejection, Segment
from seqflock.stream.results import EXCERPT_BYTES

MAX_OPEN_SEQUENCES = 50_000
MAX_JUMP = 2**24  # Samples that a segment may lie ahead of its sequence.
MAX_FIRST_OFFSET = 2**40  # A job may join an endless sequence late.
GAP_WAIT = 10_000  # Records of the group for which a sequence may stand still before its gap is skipped.
MAX_WAITING_VALUES = 2**21
WAITING_OVERHEAD = 64  # What a waiting segment costs besides its values, in values.
REMEMBERED_GAPS = 16


class Early(Struct, eq=False, array_like=True):
    offset: int
    segment: Segment
    record: Record


class Track(Struct, eq=False):
    """One occurrence of a named sequence."""

    name: str
    key: int
    occurrence: int
    origin: Record  # Its first record.
    filler: GapFiller
    label: Label | None = None
    start: int = 0  # The offset of the first sample received.
    position: int = 0  # The offset of the next one.
    early: list[Early] = []
    gaps: list[tuple[int, int]] = []
    heard_at: float = 0.0


class Listener(Protocol):
    def extend(self, track: Track, values: np.ndarray, record: Record) -> None: ...

    def end(self, track: Track) -> None: ...

    def reject(self, rejection: Rejection, record: Record) -> None: ...


class Assembler(Struct, eq=False):
    horizon: Horizon
    channels: int | None = None
    open: dict[str, Track] = {}
    stalled: dict[str, int] = {}  # Names with early segments, and the record count at their last advance.
    waiting_values: int = 0
    keys: int = 0
    records: int = 0
    used: int = 0
    repeats: int = 0

    def accept(self, segment: Segment, record: Record, now: float, listener: Listener) -> None:
        self.records += 1
        self._try(segment, record, now, listener)
        track = self.open.get(segment.sequence) if self.stalled else None
        if track:
            self._catch_up(track, listener)
        while self.stalled:
            name, since = next(iter(self.stalled.items()))
            if self.records - since < GAP_WAIT and self.waiting_values <= MAX_WAITING_VALUES:
                break
            self._skip_gap(self.open[name], listener)

    def end_silent(self, heard_before: float, listener: Listener) -> None:
        """End the sequences last heard of before then, skipping their gaps."""
        for track in [track for track in self.open.values() if track.heard_at < heard_before]:
            while track.early:
                self._skip_gap(track, listener)
            if self.open.get(track.name) is track:
                self._end(track, listener, by_silence=True)

    def _try(self, segment: Segment, record: Record, now: float, listener: Listener) -> None:
        try:
            self._place(segment, record, now, listener)
        except Rejection as rejection:
            rejection.sequence = segment.sequence
            listener.reject(rejection, record)

    def _place(self, segment: Segment, record: Record, now: float, listener: Listener) -> None:
        if segment.values.shape[1] != self.channels or not len(segment.values):
            self._check_shape(segment)
        track = self.open.get(segment.sequence) or self._begin(segment, record)
        if track is None:
            self.repeats += 1
            return
        offset, values = segment.offset, segment.values
        if offset is None:
            offset = track.position
            if record[0] != track.origin[0] and record[0].endswith("/"):
                raise Rejection(
                    "other-partition",
                    f"the sequence began in {track.origin[0][:-1]}, so this segment's turn is unknown: "
                    "give segments an offset, or key the records by group",
                )
        track.heard_at = now
        if offset > track.position:
            self._hold(track, Early(offset, segment, _shortened(record)))
            return
        if offset < track.position:
            self.horizon.check_repeat(track.key, track.gaps, offset, values[: track.position - offset])
            if segment.last and offset + len(values) < track.position:
                raise Rejection("conflict", f"it ends the sequence early: {track.position} samples have come")
            values = values[track.position - offset :]
            if not len(values) and not segment.last:
                self.repeats += 1
                return
        self.used += 1
        if segment.label is not None:
            track.label = segment.label
        if len(values):
            self._advance(track, values, segment.gaps, record, listener)
        if segment.last:
            self._end(track, listener)

    def _check_shape(self, segment: Segment) -> None:
        steps, channels = segment.values.shape
        if not steps and not segment.last:
            raise Rejection("bad-value", "values is empty, and the segment does not end its sequence")
        if steps and self.channels:
            if channels > 1 or not np.isnan(segment.values).all():
                raise Rejection("channels", f"the segment has {channels} channels, but its group has {self.channels}")
            segment.values = np.full((steps, self.channels), np.nan)

    def _begin(self, segment: Segment, record: Record) -> Track | None:
        """The track that a segment opens, or None if it repeats part of an ended sequence."""
        ended, offset, values = self.horizon.ended.get(segment.sequence), segment.offset, segment.values
        start = 0
        if ended and offset is not None:
            stop = offset + len(values)
            if stop > ended.length and not ended.by_silence:
                raise Rejection("after-end", f"the sequence has ended, at {ended.length} samples")
            self.horizon.check_repeat(ended.key, ended.gaps, offset, values[: max(ended.length - offset, 0)])
            if stop <= ended.length:
                return None
            start = ended.length
        if segment.last and not offset and (segment.gaps or not len(values)) and np.isnan(values).all(0).any():
            raise _all_missing()
        if (offset or 0) > (start + MAX_JUMP if start else MAX_FIRST_OFFSET):
            raise _too_far(offset or 0, start)
        if len(self.open) >= MAX_OPEN_SEQUENCES:
            raise Rejection(
                "too-many-open",
                f"the group has {MAX_OPEN_SEQUENCES:,} open sequences: end them with `last`, or set `idle`",
            )
        occurrence = ended.occurrence + 1 if ended else 0
        track = Track(segment.sequence, self.keys, occurrence, _shortened(record), GapFiller(), None, start, start)
        self.open[track.name], self.keys = track, self.keys + 1
        if len(values):
            self.channels = values.shape[1]
        return track

    def _advance(self, track: Track, values: np.ndarray, gaps: bool, record: Record, listener: Listener) -> None:
        self.channels = values.shape[1]
        self.horizon.remember(track.key, track.position, values)
        track.position += len(values)
        if track.early:  # It moves, so its wait starts again.
            del self.stalled[track.name]
            self.stalled[track.name] = self.records
        try:
            filled = track.filler.fill(values, gaps)
        except ValueError:
            track.filler.held, track.start = None, track.position
            listener.reject(_all_missing(track.name), record)
            return
        if filled is not None:
            listener.extend(track, filled, record)

    def _hold(self, track: Track, early: Early) -> None:
        if early.offset > (track.position + MAX_JUMP if track.position else MAX_FIRST_OFFSET):
            raise _too_far(early.offset, track.position)
        insort(track.early, early, key=lambda waiting: waiting.offset)
        self.stalled.setdefault(track.name, self.records)
        self.waiting_values += early.segment.values.size + WAITING_OVERHEAD

    def _catch_up(self, track: Track, listener: Listener) -> None:
        while track.early and track.early[0].offset <= track.position:
            self._release(track, listener)

    def _release(self, track: Track, listener: Listener) -> None:
        early = track.early.pop(0)
        self.waiting_values -= early.segment.values.size + WAITING_OVERHEAD
        if not track.early:
            del self.stalled[track.name]
        self._try(early.segment, early.record, track.heard_at, listener)

    def _skip_gap(self, track: Track, listener: Listener) -> None:
        following = track.early[0]
        reason = f"a gap: offsets {track.position} to {following.offset - 1} never came; the rest is used without them"
        listener.reject(Rejection("gap", reason, track.name), following.record)
        track.gaps = [*track.gaps, (track.position, following.offset)][-REMEMBERED_GAPS:]
        if track.start == track.position:
            track.start = following.offset
        track.position = following.offset
        self._catch_up(track, listener)

    def _end(self, track: Track, listener: Listener, by_silence: bool = False) -> None:
        del self.open[track.name]
        self.horizon.remember_end(
            track.name, Ended(track.key, track.occurrence, track.position, track.gaps, by_silence)
        )
        if track.filler.latest is None:
            listener.reject(_all_missing(track.name), track.origin)
        else:
            listener.end(track)
        while track.early:  # They lie past the end, and are rejected.
            self._release(track, listener)


def _shortened(record: Record) -> Record:
    return record[0], record[1], (record[2] or b"")[:EXCERPT_BYTES]


def _all_missing(name: str | None = None) -> Rejection:
    return Rejection("all-missing", "the sequence has no reading at all, in at least one channel", name)


def _too_far(offset: int, position: int) -> Rejection:
    return Rejection("offset-too-far", f"offset {offset} leaves too large a gap after {position} samples")
