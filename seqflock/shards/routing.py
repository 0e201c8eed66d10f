"""Sending each record to the shard of its sequence.

Every shard must know how far the whole group has come, even one that gets none of its records. So the latest
records also go to the other shards, as ghosts.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from seqflock.state.bucketing import shard_buckets, shard_of
from seqflock.stream.columns import GHOST, Block, Events, Segment

GHOSTS = 64  # Of a group's events from each partition.

_shard_buckets, _shard_of = lru_cache(maxsize=2**14)(shard_buckets), lru_cache(maxsize=2**18)(shard_of)


def stamp_in_order(block: Block, number: int) -> Block:
    """A file's segments have no timestamps, so their order serves. `number` counts the file's blocks."""
    for at, segment in enumerate(block.segments):
        segment.stamp = number + at / len(block.segments)
    return block


def segments_by_bucket(segments: list[Segment], shards: int, ghosts: bool) -> dict[int, list[Segment]]:
    shares: dict[int, list[Segment]] = defaultdict(list)
    for segment in segments:
        shares[_shard_buckets(segment.group, shards)[_shard_of(segment.sequence, shards)]].append(segment)
    for latest in {segment.group: segment for segment in segments}.values() if ghosts else ():
        for bucket in _shard_buckets(latest.group, shards):
            shares[bucket].append(replace(latest, data=b"", symbols=None, position=GHOST))
    return shares


def events_by_bucket(events: Events, shards: int, ghosts: bool) -> Iterator[tuple[int, Events]]:
    shard_by_name = np.array([_shard_of(name, shards) for name in events.names.values])
    for group, some in events.by_group():
        owners, is_latest = shard_by_name[some.names.codes], np.zeros(len(some), bool)
        order = some.places.order()
        for _, run in some.places.runs() if ghosts else ():
            is_latest[order[run][-GHOSTS:]] = True
        for shard, bucket in enumerate(_shard_buckets(group, shards)):
            rows = np.flatnonzero((owners == shard) | is_latest)
            if len(rows):
                share = some.take(rows)
                yield bucket, replace(share, positions=np.where(owners[rows] == shard, share.positions, GHOST))
