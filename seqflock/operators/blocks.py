"""Splitting a decoded block among the buckets, because PyFlink's cost is per row and not per byte."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from seqflock.state import snapshot
from seqflock.state.bucketing import BUCKETS, bucket_of
from seqflock.stream.columns import Block, Coded, Events, Segment

PART_BYTES = 2**21  # Flink spills larger rows to disk on their way.
SEGMENT_BYTES = 300  # Besides its data.

_bucket_of = lru_cache(maxsize=2**18)(bucket_of)


def by_bucket(block: Block) -> Iterator[tuple[int, bytes]]:
    """Each bucket's share, in parts. The last part has the marks, which every bucket needs to tell the time."""
    shares: list[list[Block]] = [[] for _ in range(BUCKETS)]
    segments: list[list[Segment]] = [[] for _ in range(BUCKETS)]
    for segment in block.segments:
        segments[_bucket_of(segment.group)].append(segment)
    for share, some in zip(shares, segments, strict=True):
        share += [Block(segments=part) for part in _segment_parts(some)]
    if events := block.events:
        buckets = Coded(list(range(BUCKETS)), np.array([*map(_bucket_of, events.groups.values)])[events.groups.codes])
        order = buckets.order()
        for bucket, rows in buckets.runs():
            shares[bucket] += [Block(events=part) for part in _event_parts(events, order[rows])]
    for refusal in block.refusals:
        share = shares[_bucket_of(refusal.group)]
        if not share or len(share[-1].refusals) * SEGMENT_BYTES > PART_BYTES:
            share.append(Block())
        share[-1].refusals.append(refusal)

    only_marks = snapshot.pack(Block(marks=block.marks))
    for bucket, share in enumerate(shares):
        if share:
            share[-1].marks = block.marks
            yield from ((bucket, snapshot.pack(part)) for part in share)
        elif block.marks:
            yield bucket, only_marks


def _segment_parts(segments: list[Segment]) -> Iterator[list[Segment]]:
    ends = np.array([len(segment.data) + SEGMENT_BYTES for segment in segments]).cumsum() // PART_BYTES
    start = 0
    for stop in [*(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(segments)] if segments else ():
        yield segments[start:stop]
        start = stop


def _event_parts(events: Events, rows: np.ndarray) -> Iterator[Events]:
    size = max(PART_BYTES // (40 + 8 * events.values.shape[1]), 1)
    return (Events.joined([events.take(rows[start : start + size])]) for start in range(0, len(rows), size))
