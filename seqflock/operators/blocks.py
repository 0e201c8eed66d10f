"""Splitting a decoded block among the buckets, because PyFlink's cost is per row and not per byte."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from seqflock.shards import routing
from seqflock.state import snapshot
from seqflock.state.bucketing import BUCKETS, bucket_of
from seqflock.stream.columns import Block, Coded, Events, Segment

PART_BYTES = 2**21  # Flink spills larger rows to disk on their way.
SEGMENT_BYTES = 300  # Besides its data.

_bucket_of = lru_cache(maxsize=2**18)(bucket_of)
_BEFORE_ONLY_MARKS = snapshot.pack(Block())[:-1]


def by_bucket(block: Block, shards: int = 1, ghosts: bool = False) -> Iterator[tuple[int, bytes]]:
    """Each bucket's share, in parts. The last part has the marks, which every bucket needs to tell the time."""
    shares: list[list[Block]] = [[] for _ in range(BUCKETS)]
    segments = (
        _segments_by_bucket(block.segments)
        if shards == 1
        else routing.segments_by_bucket(block.segments, shards, ghosts)
    )
    for bucket, some in segments.items():
        shares[bucket] += [Block(segments=part) for part in _segment_parts(some)]
    if block.events:
        events = (
            _events_by_bucket(block.events) if shards == 1 else routing.events_by_bucket(block.events, shards, ghosts)
        )
        for bucket, share in events:
            shares[bucket] += [Block(events=part) for part in _event_parts(share)]
    for refusal in block.refusals:
        parts = shares[_bucket_of(refusal.group)]
        if not parts or len(parts[-1].refusals) * SEGMENT_BYTES > PART_BYTES:
            parts.append(Block())
        parts[-1].refusals.append(refusal)

    only_marks = snapshot.pack(Block(marks=block.marks))
    for bucket, parts in enumerate(shares):
        if parts:
            parts[-1].marks = block.marks
            yield from ((bucket, snapshot.pack(part)) for part in parts)
        elif block.marks:
            yield bucket, only_marks


def has_only_marks(data: bytes) -> bool:
    """Told from the first bytes, as marks are a block's last field."""
    return data.startswith(_BEFORE_ONLY_MARKS)


def _segments_by_bucket(segments: list[Segment]) -> dict[int, list[Segment]]:
    shares: dict[int, list[Segment]] = defaultdict(list)
    for segment in segments:
        shares[_bucket_of(segment.group)].append(segment)
    return shares


def _events_by_bucket(events: Events) -> list[tuple[int, Events]]:
    if len(events.groups.values) == 1:
        return [(_bucket_of(events.groups.values[0]), events)]
    buckets = Coded(list(range(BUCKETS)), np.array([*map(_bucket_of, events.groups.values)])[events.groups.codes])
    ordered = events.take(buckets.order())
    return [(bucket, ordered.take(rows)) for bucket, rows in buckets.runs()]


def _segment_parts(segments: list[Segment]) -> Iterator[list[Segment]]:
    ends = np.array([len(segment.data) + SEGMENT_BYTES for segment in segments]).cumsum() // PART_BYTES
    start = 0
    for stop in [*(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(segments)] if segments else ():
        yield segments[start:stop]
        start = stop


def _event_parts(events: Events) -> Iterator[Events]:
    size = max(PART_BYTES // (40 + 8 * events.values.shape[1]), 1)
    return (Events.joined([events.take(slice(start, start + size))]) for start in range(0, len(events), size))
