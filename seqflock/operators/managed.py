"""Groups in Flink managed state: a snapshot, a log of what came since, and the live object as a cache.

Writing a model on every change would cost far more than the change. So a batch is only appended to the log,
and a new snapshot replaces the log once replaying it would take too long. The cache needs no invalidation:
Flink makes a new function, and with it a new store, whenever state is restored or keys move.
"""

import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import msgspec

from seqflock.settings import Settings
from seqflock.state import snapshot
from seqflock.stream.batching import unpack
from seqflock.stream.group import Group
from seqflock.stream.results import Result

PAGE_BYTES = 2**20  # Flink holds each map value whole, several times over.
MIN_LOG_BYTES, MAX_LOG_BYTES = 2**20, 2**26
MAX_REPLAY_SECONDS = 5.0
ENTRY_OVERHEAD_BYTES = 100


class Batch(msgspec.Struct, array_like=True, tag=1):
    now: float
    records: bytes


class Tick(msgspec.Struct, array_like=True, tag=2):
    """An emission: idle sequences ended, and the rest was reported."""

    now: float


_encode_entry = msgspec.msgpack.Encoder().encode
_decode_entry = msgspec.msgpack.Decoder(Batch | Tick).decode


@dataclass
class Live:
    group: Group
    snapshot_bytes: int = 0
    log_bytes: int = 0
    log_seconds: float = 0.0
    memory: int = 0
    open_sequences: int = 0
    stored_bytes: int = 0
    timer_at: float = 0.0  # The function's next emission, if it has asked for one.
    emission_seconds: float = 0.0
    awaits_end: bool = False


class GroupStore:
    """`pages` is a MapState of int to bytes, and `log` a ListState of bytes. Both follow Flink's current key."""

    def __init__(self, settings: Settings, pages: Any, log: Any, cache_bytes: int) -> None:
        self._settings, self._pages, self._log, self._cache_bytes = settings, pages, log, cache_bytes
        self._cache: OrderedDict[str, Live] = OrderedDict()
        self.memory = self.open_sequences = self.stored_bytes = 0  # Of the cached groups.

    def __len__(self) -> int:
        return len(self._cache)

    def get(self, name: str) -> Live:
        if name not in self._cache:
            self._cache[name] = self._load(name)
        self._cache.move_to_end(name)
        return self._cache[name]

    def apply(self, live: Live, entry: Batch | Tick) -> list[Result]:
        stored = bytes([snapshot.VERSION]) + _encode_entry(entry)
        results = _apply(live, entry, len(stored), report=True)
        log_limit = min(max(2 * live.snapshot_bytes, MIN_LOG_BYTES), MAX_LOG_BYTES)
        if live.log_bytes > log_limit or live.log_seconds > MAX_REPLAY_SECONDS + live.memory / 1e7:
            self._write_snapshot(live)
        else:
            self._log.add(stored)
        self._measure(live)
        return results

    def forget(self, name: str) -> None:
        self._pages.clear()
        self._log.clear()
        self._uncache(name)

    def _load(self, name: str) -> Live:
        pages = dict(self._pages.items())
        data = b"".join(pages[number] for number in range(len(pages)))
        live = Live(snapshot.loads(data, Group) if data else Group.new(name, self._settings), len(data))
        began, entries = time.perf_counter(), 0
        for stored in self._log.get():
            snapshot.check_version(stored[0])
            _apply(live, _decode_entry(memoryview(stored)[1:]), len(stored), report=False)
            entries += 1
        if entries and time.perf_counter() - began > 0.002:  # An evicted group should not replay this twice.
            self._write_snapshot(live)
        self._measure(live)
        return live

    def _write_snapshot(self, live: Live) -> None:
        data = snapshot.dumps(live.group)
        self._pages.clear()
        for number, start in enumerate(range(0, len(data), PAGE_BYTES)):
            self._pages.put(number, data[start : start + PAGE_BYTES])
        self._log.clear()
        live.snapshot_bytes, live.log_bytes, live.log_seconds = len(data), 0, 0.0

    def _measure(self, live: Live) -> None:
        self._count(live, -1)
        live.memory, live.open_sequences = live.group.nbytes, len(live.group.assembler.open)
        live.stored_bytes = live.snapshot_bytes + live.log_bytes
        self._count(live, 1)
        while (
            self.memory > self._cache_bytes and (oldest := next(iter(self._cache), live.group.name)) != live.group.name
        ):
            self._uncache(oldest)

    def _uncache(self, name: str) -> None:
        self._count(self._cache.pop(name), -1)

    def _count(self, live: Live, sign: int) -> None:
        self.memory += sign * live.memory
        self.open_sequences += sign * live.open_sequences
        self.stored_bytes += sign * live.stored_bytes


def _apply(live: Live, entry: Batch | Tick, size: int, report: bool) -> list[Result]:
    began = time.perf_counter()
    if isinstance(entry, Batch):
        results = live.group.process(unpack(entry.records), entry.now)
    else:
        results = live.group.end_idle(entry.now)
    live.log_seconds += time.perf_counter() - began
    live.log_bytes += size + ENTRY_OVERHEAD_BYTES
    if isinstance(entry, Tick):
        results += live.group.emit() if report else []
        live.group.mark_reported()
    return results
