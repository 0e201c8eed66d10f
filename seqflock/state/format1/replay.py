"""Putting segments in order as the writer of format 1 did, so that its log gives the sequences that it gave then."""

from operator import attrgetter

import numpy as np

from seqflock.stream.columns import Segment
from seqflock.stream.rules import Rules
from seqflock.stream.segments.assembly import WAITING_OVERHEAD, Assembler
from seqflock.stream.work import Listener

GAP_WAIT_RECORDS = 10_000
MAX_WAITING_VALUES = 2**21
MAX_OPEN_SEQUENCES = 50_000


class Format1Assembler(Assembler):
    """It waited for a gap by a count of records, ended idle sequences when it reported, and rejected more."""

    def __init__(self, rules: Rules, listener: Listener) -> None:
        super().__init__(rules, listener)
        self.records = 0
        self.stalled: dict[str, int] = {}  # The names with early segments, and the record count at their last advance.

    def accept(self, segment: Segment) -> None:
        if segment.symbols:
            return
        self.records += 1
        name, listener, keys = segment.sequence, self._listener, self.keys
        position = self.open[name].position if name in self.open else None
        if not self._was_rejected(segment):
            channels = listener.channels
            listener.channels = channels or (segment.channels if segment.data else None)
            self._place(segment)
            if self.keys == keys and position is None:  # A segment that opened nothing fixed no channels.
                listener.channels = channels
            self._catch_up(name)
            self._note_stall(name, position)
        while self.stalled:
            name, since = next(iter(self.stalled.items()))
            if self.records - since < GAP_WAIT_RECORDS and self._waiting_values <= MAX_WAITING_VALUES:
                break
            self._skip_gap(self.open[name])
            self._note_stall(name, None)

    def end_idle(self, now: float) -> None:
        idle = self.rules.idle
        for track in sorted(self.open.values(), key=attrgetter("key")):
            if idle and track.heard_at < now - idle:
                self._end_by_silence(track)
                self.stalled.pop(track.name, None)

    @property
    def _waiting_values(self) -> int:
        return (self.waiting_bytes - WAITING_OVERHEAD * len(self.waiting)) // 8 + 64 * len(self.waiting)

    def _was_rejected(self, segment: Segment) -> bool:
        is_blank = segment.channels == 1 and bool(np.isnan(np.frombuffer(segment.data)).all())
        if self._listener.channels not in (None, segment.channels) and not is_blank:
            return True
        track = self.open.get(segment.sequence)
        if track is None:
            return len(self.open) >= MAX_OPEN_SEQUENCES
        return segment.offset is None and segment.place != track.origin.place and segment.place.endswith("/")

    def _note_stall(self, name: str, earlier_position: int | None) -> None:
        track = self.open.get(name)
        if not track or not track.early or track.position != earlier_position:
            self.stalled.pop(name, None)
        if track and track.early:
            self.stalled.setdefault(name, self.records)
