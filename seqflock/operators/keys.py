"""Flink's key for each bucket. They are part of the stored format."""

from itertools import count

from seqflock.state.bucketing import BUCKETS


def _key_group(key: int) -> int:
    """Flink's for a Row of this one int, with 120 key groups: the MurmurHash3 of the row's hash code."""

    def mixed(code: int, factor: int, rotation: int = 0) -> int:
        code = code * factor % 2**32
        return (code << rotation | code >> (32 - rotation)) % 2**32

    code = mixed(mixed(mixed(62 + key, 0xCC9E2D51, 15), 0x1B873593), 1, 13)
    code = (code * 5 + 0xE6546B64) % 2**32 ^ 4
    code = mixed(code ^ code >> 16, 0x85EBCA6B)
    code = mixed(code ^ code >> 13, 0xC2B2AE35)
    code ^= code >> 16
    return min(code, 2**32 - code) % BUCKETS


def _keys() -> list[int]:
    """One in each key group, so that workers get equally many buckets. A key modulo BUCKETS is its bucket."""
    return [next(key for key in count(bucket, BUCKETS) if _key_group(key) == bucket) for bucket in range(BUCKETS)]


KEYS = _keys()
