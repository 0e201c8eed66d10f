"""Taking many ordinary segments at once, which costs less than taking them one by one.

An ordinary segment only adds samples to the end of an open sequence. All else is left to the assembler.
"""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

from seqflock.stream.columns import Segment
from seqflock.stream.segments.track import Track


class Run(NamedTuple):
    segments: list[Segment]
    entries: list[int]  # For each: its track's key, its offset, and its size in bytes.
    buffered_bytes: int  # What it has added to its tracks' unassigned samples.


def take_run(
    tracks: OrderedDict[str, Track],
    coming: Iterator[Segment],
    channels: int,
    due: float,
    piece_bytes: int,
    keeps_long: bool,
) -> tuple[Run, Segment | None]:
    """Move the tracks on by the ordinary segments that come before `due`. Also returns the first that is left.

    With `piece_bytes`, a track keeps its samples for SeqClu, and a segment that brings it to that size is left.
    `keeps_long` says that another method goes on with a sequence that is too long for SeqClu.
    """
    segments: list[Segment] = []
    entries: list[int] = []
    step_bytes, buffered_bytes, left = 8 * channels, 0, None
    for segment in coming:
        track, size = tracks.get(segment.sequence), len(segment.data)
        if (
            track is None
            or not (size and track.latest and segment.channels == channels and segment.arrival < due)
            or segment.last
            or segment.has_missing
            or (segment.offset != track.position and segment.offset is not None)
            or (segment.label is not None and segment.label != track.label)
            or (piece_bytes and (not keeps_long if track.too_long else len(track.unassigned) + size >= piece_bytes))
        ):
            left = segment
            break
        if piece_bytes and not track.too_long:
            track.unassigned += segment.data
            buffered_bytes += size
        segments.append(segment)
        entries += track.key, track.position, size
        track.position += size // step_bytes

    # Each track's last segment, with the most recently heard track at the end.
    latest: dict[str, Segment] = {}
    for segment in reversed(segments):
        latest.setdefault(segment.sequence, segment)
        if len(latest) == len(tracks):
            break
    for name, segment in reversed(latest.items()):
        tracks[name].heard_at, tracks[name].latest = segment.arrival, segment.data[-step_bytes:]
        tracks.move_to_end(name)
    return Run(segments, entries, buffered_bytes), left
