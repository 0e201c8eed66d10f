"""Carrying a sharded job's parcels and results from one stage to the next."""

from collections.abc import Iterator

from seqflock.state import snapshot
from seqflock.state.bucketing import bucket_of, shard_buckets, shard_of
from seqflock.stream.columns import Block, Parcel
from seqflock.stream.results import Result, encode

# The first byte of what a stage sends. Results pass through the assigners, as the job has one sink.
FOR_LEARNER, FOR_ASSIGNER, RESULT = b"L", b"A", b"R"


def addressed(records: list[Result], sender: int, shards: int, from_learner: bool) -> Iterator[tuple[int, bytes]]:
    """The bucket and the bytes of each."""
    for record in records:
        group = record.get("group", "")
        if record["type"] != "parcel":
            # By its sequence's shard, so that a provisional assignment cannot come after the final one.
            yield shard_buckets(group, shards)[shard_of(record.get("sequence", ""), shards)], RESULT + encode(record)
            continue
        block = snapshot.pack(Block(parcels=[Parcel(group, sender, record["data"])]))
        if record["to"] == "learn":
            yield bucket_of(group), FOR_LEARNER + block
        else:
            for bucket in shard_buckets(group, shards) if from_learner else [sender]:
                yield bucket, FOR_ASSIGNER + block
