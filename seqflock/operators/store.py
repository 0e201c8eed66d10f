"""Buckets in Flink's managed state, with the live ones as a cache.

The cache needs no invalidation: Flink makes a new function, and with it a new store, whenever state is restored or
keys move. A bucket can be dropped from it at any time, as its snapshot and log hold everything.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from seqflock.state import snapshot
from seqflock.state.buckets import Bucket, open_bucket
from seqflock.stream.engine import Setup
from seqflock.stream.results import Result

MIN_LOG_BYTES, MAX_LOG_BYTES = 2**21, 2**26
MAX_REPLAY_SECONDS = 20.0  # For all of a worker's buckets together.
SNAPSHOT_SHARE = 0.1  # The most of a bucket's time that goes to snapshots, unless its log grows too large.
# Rough costs, for choosing between a snapshot and a longer log. The log's includes Flink's work.
SNAPSHOT_BYTES_A_SECOND, SNAPSHOT_SECONDS_A_GROUP, LOG_BYTES_A_SECOND = 4e8, 1e-4, 1e8
ENTRY_OVERHEAD_BYTES = 200
NEW_GROUP_BYTES = 12_000
PAGES_AT_ONCE = 8
STALE_SECONDS = 60


@dataclass
class Live:
    bucket: Bucket
    snapshot_bytes: int = 0
    snapshot_seconds: float = 0.0
    load_seconds: float = 0.0
    log_bytes: int = 0
    log_seconds: float = 0.0
    memory: int = 0
    unmeasured_bytes: int = 0  # Of the input since `memory` was measured.
    measured_groups: int = 0
    measured_at: float = 0.0
    unused_bytes: int = 0  # Of the input since the bucket last advanced. Little of that has reached Flink yet.
    used_at: float = 0.0


class BucketStore:
    """`pages` is a MapState of int to bytes, and `log` a ListState of bytes. Both follow Flink's current key."""

    def __init__(
        self,
        setup: Setup,
        pages: Any,
        log: Any,
        cache_bytes: int,
        first: Callable[[int], tuple[Bucket, list[Result]]],
        flush: Callable[[], None],
    ) -> None:
        """`first` gives a bucket that has no state yet, and `flush` sends the pages that are written so far."""
        self._setup, self._pages, self._log, self._cache_bytes = setup, pages, log, cache_bytes
        self._first, self._flush = first, flush
        self.cache: dict[int, Live] = {}
        self.swap_seconds: dict[int, float] = {}  # What a visit costs, of each bucket that did not fit in the cache.
        self.memory = 0

    def load(self, number: int) -> tuple[Live, list[Result]]:
        """The bucket, and any results that its replay has brought to light."""
        if number in self.cache:
            return self.cache[number], []
        began = time.perf_counter()
        pages = dict(self._pages.items())
        data = b"".join(pages.pop(page) for page in range(len(pages)))
        if data:
            log = list(self._log.get())
            bucket, unseen, has_changed = open_bucket(data, log, self._setup)
            live = Live(bucket, len(data), log_bytes=sum(map(len, log)) + ENTRY_OVERHEAD_BYTES * len(log))
        else:
            bucket, unseen = self._first(number)
            live, has_changed = Live(bucket), True
        live.load_seconds = live.snapshot_seconds = live.log_seconds = time.perf_counter() - began
        if has_changed:
            self._write_snapshot(live)
        self.cache[number] = live
        self.swap_seconds.pop(number, None)
        self._measure(live)
        return live, unseen

    def append(self, entries: Iterable[bytes], live: Live | None = None, seconds: float | None = None) -> None:
        """Log what a bucket has taken in, and done in these seconds. Without `live`, it waits for the next load."""
        entries = list(entries)
        if live:
            size = sum(map(len, entries))
            live.log_bytes += size + ENTRY_OVERHEAD_BYTES * len(entries)
            live.log_seconds += seconds or 0.0
            live.unmeasured_bytes += size
            live.unused_bytes += size
        # Input that has not been used yet would only move from the log into the snapshot.
        if live and seconds is not None and self._is_snapshot_due(live):
            self._write_snapshot(live)
        elif entries:
            self._log.add_all(entries)
        if live and seconds is not None:
            live.unused_bytes = 0

    def release(self, number: int, now: float) -> None:
        """End a visit. If the cache is full, this bucket leaves it, so that the others can stay for good."""
        live = self.cache[number]
        groups, live.used_at = len(live.bucket.engine.groups), now
        live.measured_at = live.measured_at or now  # Loading has measured it.
        growth = live.unmeasured_bytes + NEW_GROUP_BYTES * abs(groups - live.measured_groups)
        if growth > live.memory / 8 or now > live.measured_at + 5 + groups / 10:  # Measuring walks every group.
            self._measure(live)
            live.measured_at = now
        if self.memory <= self._cache_bytes:
            return
        for other in [other for other, one in self.cache.items() if one.used_at < now - STALE_SECONDS]:
            self.memory -= self.cache.pop(other).memory
        # A bucket that makes up most of the memory gains nothing by leaving.
        if self.memory > self._cache_bytes and live.bucket.engine.groups and 2 * live.memory <= self.memory:
            # A short log is cheaper to replay at the next load than a snapshot is to write now.
            if live.log_bytes > live.memory / 2 or live.log_seconds - live.load_seconds > 2 * live.snapshot_seconds:
                self._write_snapshot(live)
            self.memory -= self.cache.pop(number).memory
            self.swap_seconds[number] = 2 * max(live.load_seconds, live.snapshot_seconds)

    def forget(self, number: int) -> None:
        self._pages.clear()
        self._log.clear()
        self.memory -= self.cache.pop(number).memory

    def _is_snapshot_due(self, live: Live) -> bool:
        groups = len(live.bucket.engine.groups)
        cost = max(live.snapshot_seconds, live.memory / SNAPSHOT_BYTES_A_SECOND + groups * SNAPSHOT_SECONDS_A_GROUP)
        if live.unused_bytes > max(cost * LOG_BYTES_A_SECOND, 2**16):  # It is cheaper than logging that input.
            return True
        if live.log_bytes > min(max(2 * live.memory, MIN_LOG_BYTES), max(MAX_LOG_BYTES, live.snapshot_bytes)):
            return True
        if live.log_seconds < cost / SNAPSHOT_SHARE:
            return False
        busy = sum(bool(one.bucket.engine.groups) for one in self.cache.values())
        return live.log_seconds > MAX_REPLAY_SECONDS / max(busy, 4)

    def _write_snapshot(self, live: Live) -> None:
        began, size = time.perf_counter(), 0
        self._pages.clear()
        for page, data in enumerate(snapshot.chunks(live.bucket.documents())):
            self._pages.put(page, data)
            size += len(data)
            if page % PAGES_AT_ONCE == PAGES_AT_ONCE - 1:
                self._flush()
        self._log.clear()
        live.snapshot_bytes, live.snapshot_seconds = size, time.perf_counter() - began
        live.log_bytes, live.log_seconds = 0, 0.0

    def _measure(self, live: Live) -> None:
        before, live.memory, live.unmeasured_bytes = live.memory, live.bucket.engine.nbytes, 0
        live.measured_groups = len(live.bucket.engine.groups)
        self.memory += live.memory - before
