"""Putting a group's segments in order: repeats, overlaps, gaps and ends.

All waiting goes by the input's clock, so a backlog gives the results that a live run would have given.
"""

import math
import sys
from bisect import insort
from collections import OrderedDict
from collections.abc import Iterator
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from seqflock.settings import MAX_SHAPE_LENGTH
from seqflock.stream.columns import SYMBOLS, Segment
from seqflock.stream.rejections import Rejection
from seqflock.stream.rules import Rules
from seqflock.stream.segments.horizon import Ended, Horizon
from seqflock.stream.segments.runs import take_run
from seqflock.stream.segments.track import Track, all_missing
from seqflock.stream.work import TOO_LONG, YOUNG_RECORDS, Identity, Listener

MAX_OPEN_SEQUENCES = 50_000
MAX_JUMP = 2**24  # Samples that a segment may lie ahead of its sequence.
MAX_FIRST_OFFSET = 2**40  # A job may join an endless sequence late.
MAX_WAITING_BYTES = 2**28
WAITING_OVERHEAD = 700  # What a waiting segment costs besides its data, in bytes.
REMEMBERED_GAPS = 16
FEWEST_DISSENTERS = 4
SHORTEST_RUN, SHORT_RUNS = 8, 32  # After so many shorter ones in a row, the rest of a batch is taken one by one.


class Assembler:
    def __init__(self, rules: Rules, listener: Listener) -> None:
        self.rules, self._listener = rules, listener
        listener.channels = listener.channels or rules.seed_channels
        self.horizon = Horizon()
        self.open: OrderedDict[str, Track] = OrderedDict()  # The longest silent first.
        self.waiting: OrderedDict[int, Segment] = OrderedDict()  # All tracks' early segments, by id, oldest first.
        self.dissenters: list[Segment] = []  # A young group's latest segments, if they have other channels.
        self.waiting_bytes = self.buffered_bytes = 0
        self.keys = self.used = self.repeats = 0
        self.due = 0.0  # Nothing times out before the input's clock reaches this.

    @property
    def nbytes(self) -> int:
        return self.horizon.nbytes + 900 * len(self.open) + self.waiting_bytes + self.buffered_bytes

    @property
    def waiting_records(self) -> int:
        return len(self.waiting) + len(self.dissenters)

    @property
    def step(self) -> int:
        return self.used

    @property
    def open_sequences(self) -> int:
        return len(self.open)

    def take(self, segments: list[Segment], clock: float) -> None:
        """Segments in order of arrival. Those that arrive after `clock` time nothing out."""
        coming, patience = iter(segments), SHORT_RUNS if len(segments) >= SHORTEST_RUN else 0
        for first in coming:
            self._take_one(first, clock)
            while patience and self._listener.channels and not (self.waiting or self.dissenters):
                count, left = self._take_run(coming, self._listener.channels)
                if left is None:
                    return
                patience = SHORT_RUNS if count >= SHORTEST_RUN else patience - 1
                self._take_one(left, clock)

    def advance(self, clock: float) -> None:
        """Time out all that has waited long enough, in the order of the deadlines."""
        while True:
            gap_due, idle_due, dissent_due = self._deadlines()
            self.due = min(gap_due, idle_due, dissent_due)
            if clock < self.due:
                return
            self._listener.now = self.due
            if self.due == gap_due:
                self._skip_gap(self.open[next(iter(self.waiting.values())).sequence])
            elif self.due == idle_due:
                self._end_by_silence(next(iter(self.open.values())))
            else:
                self._settle_dissent()

    def finish(self) -> None:
        """The input is over: all that waits times out, and every sequence ends."""
        self.advance(sys.float_info.max)
        self._listener.now = math.inf
        self._end_all()

    def _take_one(self, segment: Segment, clock: float) -> None:
        if segment.arrival >= self.due:
            self.advance(min(segment.arrival, clock))
        self._listener.now = segment.stamp
        self._place(segment)
        if self.waiting:
            self._catch_up(segment.sequence)
            while self.waiting_bytes > MAX_WAITING_BYTES:
                self._skip_gap(self.open[next(iter(self.waiting.values())).sequence])

    def _take_run(self, coming: Iterator[Segment], channels: int) -> tuple[int, Segment | None]:
        """How many ordinary segments were taken, and the one after them."""
        rules = self.rules
        piece_bytes = 8 * channels * (rules.window_samples or MAX_SHAPE_LENGTH) if rules.cuts_pieces else 0
        run, left = take_run(
            self.open, coming, channels, self.due, piece_bytes, rules.settings.stream.method != "seqclu"
        )
        if run.segments:
            data = b"".join([segment.data for segment in run.segments])
            self.horizon.remember(run.entries, data)
            self._listener.extend_by_run(run.entries[::3], run.entries[2::3], data, run.segments)
            self.used += len(run.segments)
            self.buffered_bytes += run.buffered_bytes
        return len(run.segments), left

    def _deadlines(self) -> tuple[float, float, float]:
        idle, lateness = self.rules.idle, self.rules.lateness
        return (
            next(iter(self.waiting.values())).arrival + lateness if self.waiting else math.inf,
            next(iter(self.open.values())).heard_at + idle if idle and self.open else math.inf,
            self.dissenters[0].arrival + lateness if self.dissenters else math.inf,
        )

    def _place(self, segment: Segment, is_new: bool = True) -> None:
        try:
            if segment.channels != self._listener.channels or not segment.data or self.dissenters:
                if (conforming := self._conformed(segment)) is None:
                    return
                segment = conforming
            track = self.open.get(segment.sequence) or self._begin(segment)
            if track is None:
                self.repeats += 1
                return
            if is_new:
                track.heard_at = segment.arrival
                self.open.move_to_end(track.name)
            data = segment.data
            if segment.offset != track.position and segment.offset is not None:
                if (rest := self._out_of_turn(track, segment, segment.offset)) is None:
                    return
                data = rest
        except Rejection as rejection:
            rejection.sequence = segment.sequence
            self._listener.reject(rejection, segment.origin)
            return
        self.used += 1
        if segment.label is not None and segment.label != track.label:
            track.label = segment.label
            self._listener.identify(track.key, Identity(track.name, track.occurrence, track.label))
        if data:
            self._extend(track, data, segment)
        if segment.last:
            self._end(track)

    # Which channels a group has.

    def _conformed(self, segment: Segment) -> Segment | None:
        """The segment with the group's channels and with symbols as codes, or None if it must wait."""
        listener = self._listener
        if not segment.data and not segment.symbols:
            if not segment.last:
                raise Rejection("bad-value", "values is empty, and the segment does not end its sequence")
            return segment
        if segment.channels == 1 and segment.has_missing and np.isnan(np.frombuffer(segment.data)).all():
            # Nulls say nothing about the channels.
            return replace(segment, data=segment.data * (listener.channels or 1), channels=listener.channels or 1)
        if listener.channels is None:
            listener.channels = segment.channels
        if segment.channels != listener.channels:
            self._dissent(segment)
            return None
        self._reject_dissenters()
        if segment.symbols:
            return replace(segment, data=listener.code_symbols(segment.symbols).tobytes(), symbols=None)
        return segment

    def _dissent(self, segment: Segment) -> None:
        """A group's first records may be the wrong ones, so a young group goes with the majority."""
        if not self._listener.is_young or self.used > YOUNG_RECORDS:
            raise self._other_channels(segment)
        if self.dissenters and self.dissenters[0].channels != segment.channels:
            self._reject_dissenters()
        self.dissenters.append(segment)
        self.due = min(self.due, segment.arrival + self.rules.lateness)
        if len(self.dissenters) > max(self.used, FEWEST_DISSENTERS):
            self._settle_dissent()

    def _settle_dissent(self) -> None:
        if len(self.dissenters) <= self.used:
            self._reject_dissenters()
            return
        majority, self.dissenters = self.dissenters, []
        self._end_all()
        self._listener.start_over(f"most of its segments have {_described(majority[0].channels)}")
        self.horizon = Horizon()
        self.take(majority, -math.inf)

    def _reject_dissenters(self) -> None:
        for segment in self.dissenters:
            self._listener.reject(self._other_channels(segment), segment.origin)
        self.dissenters.clear()

    def _other_channels(self, segment: Segment) -> Rejection:
        expected = self._listener.channels or "symbols"
        reason = f"the segment has {_described(segment.channels)}, but its group has {expected}"
        return Rejection("channels", reason, segment.sequence)

    # A sequence's samples, in order.

    def _begin(self, segment: Segment) -> Track | None:
        """The track that a segment opens, or None if it repeats part of an ended sequence."""
        ended, offset, start = self.horizon.ended.get(segment.sequence), segment.offset, 0
        if ended and offset is not None:
            values = _values(segment)
            if offset + len(values) > ended.length and not ended.by_silence:
                raise Rejection("after-end", f"the sequence has ended, at {ended.length} samples")
            self.horizon.check_repeat(ended.key, ended.skipped, offset, values[: max(ended.length - offset, 0)])
            if offset + len(values) <= ended.length:
                return None
            start = ended.length
        is_whole = segment.last and not offset
        if is_whole and (segment.has_missing or not segment.data) and np.isnan(_values(segment)).all(axis=0).any():
            raise all_missing(segment.sequence)
        _check_lead(offset or 0, start)
        if len(self.open) >= MAX_OPEN_SEQUENCES:
            silent = next(iter(self.open.values()))
            message = f"the group has {MAX_OPEN_SEQUENCES:,} open sequences, so the longest silent was ended"
            self._listener.notice("too-many-open", f"{message}: send `last`, or set `idle`", silent.name)
            self._end_by_silence(silent)
        occurrence = ended.occurrence + 1 if ended else 0
        track = Track(segment.sequence, self.keys, occurrence, segment.origin, start, start, span=segment.span)
        self.open[track.name] = track
        self.keys += 1
        self._listener.identify(track.key, Identity(track.name, occurrence, None))
        if self.rules.idle:
            self.due = min(self.due, segment.arrival + self.rules.idle)
        return track

    def _out_of_turn(self, track: Track, segment: Segment, offset: int) -> bytes | None:
        """The samples to use now, or None if the segment waits or is a repeat."""
        if offset > track.position:
            self._hold(track, segment, offset)
            return None
        data = self._new_part(track, segment, offset)
        if not data and not segment.last:
            self.repeats += 1
            return None
        return data

    def _new_part(self, track: Track, segment: Segment, offset: int) -> bytes:
        """What a segment adds that begins among the samples that have come."""
        values, known = _values(segment), track.position - offset
        self.horizon.check_repeat(track.key, track.skipped, offset, values[:known])
        if segment.last and len(values) < known:
            raise Rejection("conflict", f"it ends the sequence early: {track.position} samples have come")
        return values[known:].tobytes()

    def _extend(self, track: Track, data: bytes, segment: Segment) -> None:
        listener = self._listener
        if listener.channels is None:
            track.blank_steps += len(data) // 8
            track.position += len(data) // 8
            return
        step_bytes = 8 * (listener.channels or 1)
        self.horizon.remember((track.key, track.position, len(data)), data)
        track.position += len(data) // step_bytes
        if segment.has_missing or track.leading or track.blank_steps:
            try:
                data = track.filled(data, step_bytes // 8)
            except Rejection as rejection:
                listener.reject(rejection, segment.origin)
                return
            if not data:
                return
        track.latest = data[-step_bytes:]
        listener.extend(track.key, data)
        if self.rules.cuts_pieces:
            self._cut_windows(track, data, segment)

    def _cut_windows(self, track: Track, data: bytes, segment: Segment) -> None:
        if not track.too_long:
            before = len(track.unassigned)
            track.cut_windows(data, self.rules, self._listener)
            self.buffered_bytes += len(track.unassigned) - before
            if not track.too_long or self._listener.too_long(track.name):
                return
        if self.rules.settings.stream.method == "seqclu":  # No method uses the segment.
            self.used -= 1
            self._listener.reject(Rejection("too-long", TOO_LONG, track.name), segment.origin)

    # Gaps.

    def _hold(self, track: Track, segment: Segment, offset: int) -> None:
        _check_lead(offset, track.position)
        self.enqueue(segment)
        insort(track.early, segment, key=attrgetter("offset"))

    def enqueue(self, segment: Segment) -> None:
        """Start the wait of an early segment."""
        self.waiting[id(segment)] = segment
        self.waiting_bytes += len(segment.data) + WAITING_OVERHEAD
        self.due = min(self.due, segment.arrival + self.rules.lateness)

    def _catch_up(self, name: str) -> None:
        track = self.open.get(name)
        while track and track.early and (track.early[0].offset or 0) <= track.position:
            self._release(track)

    def _release(self, track: Track) -> None:
        segment = self.waiting.pop(id(track.early.pop(0)))
        self.waiting_bytes -= len(segment.data) + WAITING_OVERHEAD
        self._place(segment, is_new=False)

    def _skip_gap(self, track: Track) -> None:
        following = track.early[0]
        offset = following.offset or 0
        reason = f"offsets {track.position} to {offset - 1} did not come within `lateness`; the rest is used"
        self._listener.reject(Rejection("gap", f"a gap: {reason}", track.name), following.origin)
        track.skipped = [*track.skipped, (track.position, offset)][-REMEMBERED_GAPS:]
        if track.start == track.position:
            track.start = offset
        track.position = offset
        self._catch_up(track.name)

    # Ends.

    def _end_all(self) -> None:
        for track in sorted(self.open.values(), key=attrgetter("key")):
            self._end_by_silence(track)

    def _end_by_silence(self, track: Track) -> None:
        while track.early:
            self._skip_gap(track)
        if self.open.get(track.name) is track:
            self._end(track, by_silence=True)

    def _end(self, track: Track, by_silence: bool = False) -> None:
        del self.open[track.name]
        self.buffered_bytes -= len(track.unassigned)
        ended = Ended(track.key, track.occurrence, track.position, track.skipped, by_silence)
        self.horizon.remember_end(track.name, ended)
        if track.latest:
            track.cut_whole(self._listener)
        else:
            self._listener.reject(all_missing(track.name), track.origin)
        self._listener.end(track.key, self.used, bool(track.latest))
        while track.early:  # They lie past the end, and are rejected.
            self._release(track)


def _values(segment: Segment) -> np.ndarray:
    return np.frombuffer(segment.data).reshape(-1, segment.channels or 1)


def _described(channels: int) -> str:
    return "symbols" if channels == SYMBOLS else f"{channels} channels"


def _check_lead(offset: int, position: int) -> None:
    if offset > (position + MAX_JUMP if position else MAX_FIRST_OFFSET):
        raise Rejection("offset-too-far", f"offset {offset} leaves too large a gap after {position} samples")
