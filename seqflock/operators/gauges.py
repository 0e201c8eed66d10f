"""The job's gauges. Flink reads them from another thread, so they are figures that the worker's own thread left."""

import time

from seqflock.operators.store import BucketStore
from seqflock.settings.durations import SECOND
from seqflock.stream.events.sequencer import EventSequencer

NAMES = ("groups", "open_sequences", "waiting", "state_bytes", "memory_bytes", "input_lag_ms", "event_time_lag_ms")


class Gauges:
    def __init__(self, store: BucketStore) -> None:
        self._store = store
        self._counts: dict[int, dict[str, int]] = {}  # By bucket, as of its last measured visit.
        self._measured_at: dict[int, float] = {}
        self._newest_event: int | None = None
        self.values = dict.fromkeys(NAMES, 0)

    def measure(self, number: int) -> None:
        """Walking a bucket's groups takes time, so one with many is walked less often."""
        live, now = self._store.cache.get(number), time.time()
        if live is None or now < self._measured_at.get(number, 0.0) + len(live.bucket.engine.groups) // 30:
            return
        engine = live.bucket.engine
        sequencers = [group.sequencer for group in engine.groups.values()]
        before, counts = (
            self._counts.get(number, {}),
            {
                "groups": len(sequencers),
                "open_sequences": sum(one.open_sequences for one in sequencers),
                "waiting": len(engine.inbox) + sum(one.waiting_records for one in sequencers),
                "state_bytes": live.snapshot_bytes + live.log_bytes,
            },
        )
        self._counts[number], self._measured_at[number] = counts, now
        for name, count in counts.items():
            self.values[name] += count - before.get(name, 0)
        self.values["memory_bytes"] = self._store.memory
        if sequencers and engine.inbox.marks:
            self.values["input_lag_ms"] = max(round(1000 * (now - engine.inbox.clock)), 0)
        frontiers = [
            one.room.frontiers[-1].time for one in sequencers if isinstance(one, EventSequencer) and one.room.frontiers
        ]
        if frontiers:
            self._newest_event = max(*frontiers, self._newest_event or frontiers[0])

    def read(self, name: str) -> int:
        if name == "event_time_lag_ms" and self._newest_event is not None:
            return round(1000 * (time.time() - self._newest_event / SECOND))
        return self.values[name]
