"""Which bucket a group is in. A bucket is one key of Flink's state, so this is part of the stored format."""

from zlib import crc32

BUCKETS = 120  # Many parallelisms divide it evenly.


def bucket_of(group: str) -> int:
    return crc32(group.encode(errors="surrogatepass")) % BUCKETS
