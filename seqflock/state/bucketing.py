"""Which bucket a group or a shard is in. A bucket is a key of Flink's state, so this is part of the stored format."""

from zlib import crc32

BUCKETS = 120  # Many parallelisms divide it evenly.


def bucket_of(group: str) -> int:
    return crc32(group.encode(errors="surrogatepass")) % BUCKETS


def shard_of(sequence: str, shards: int) -> int:
    return crc32(sequence.encode(errors="surrogatepass")) * 0x9E3779B1 % 2**32 * shards >> 32


def shard_buckets(group: str, shards: int) -> list[int]:
    """They lie evenly apart, and workers hold runs of buckets, so the shards spread evenly over any number of them."""
    return [(bucket_of(group) + shard * BUCKETS // shards) % BUCKETS for shard in range(shards)]
