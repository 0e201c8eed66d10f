"""The KeyedProcessFunction: timers, metrics and managed state around each group's processing."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, TimeDomain
from pyflink.datastream.state import ListStateDescriptor, MapStateDescriptor
from threadpoolctl import threadpool_limits

from seqflock.operators.workarounds import pipeline_writes
from seqflock.settings import Settings
from seqflock.stream.results import Result, encode

if TYPE_CHECKING:
    from seqflock.operators.managed import Live

END_OF_INPUT = 2**63 - 2  # Flink drops processing-time timers there, but fires this event-time one.
EMISSION_SHARE = 0.1  # The most of a worker's time that goes to periodic results.


class ClusterGroups(KeyedProcessFunction):
    """Takes a group's packed records. Yields Row(group, result), or lines of results if `as_text`."""

    def __init__(self, settings: Settings, emit_every: float, expire: float, cache_mb: int, as_text: bool) -> None:
        self._settings, self._as_text = settings, as_text
        self._emit_every, self._expire, self._cache_bytes = emit_every, expire, cache_mb * 2**20

    def open(self, runtime_context: Any) -> None:
        from seqflock.operators import managed  # Loads numba, which the submitting process can do without.

        threadpool_limits(1)  # Flink gives each subtask one core.
        bytes_type = Types.PRIMITIVE_ARRAY(Types.BYTE())
        pages = runtime_context.get_map_state(MapStateDescriptor("snapshot", Types.INT(), bytes_type))
        log = runtime_context.get_list_state(ListStateDescriptor("log", bytes_type))
        pipeline_writes(log)
        self._store = store = managed.GroupStore(self._settings, pages, log, self._cache_bytes)
        self._batch, self._tick = managed.Batch, managed.Tick
        self._emission_seconds = 0.0  # A running mean over the groups.
        self._changed: set[str] = set()  # Those that wait for an emission, in the cache or not.

        self._metrics = runtime_context.get_metrics_group().add_group("seqflock")
        self._counters: dict[str, Any] = {}
        self._metrics.gauge("groups", lambda: len(store))
        self._metrics.gauge("open_sequences", lambda: store.open_sequences)
        self._metrics.gauge("state_bytes", lambda: store.stored_bytes)
        self._metrics.gauge("memory_bytes", lambda: store.memory)

    def process_element(self, value: bytes, ctx: Any) -> Iterator[Any]:
        name, now = ctx.get_current_key(), time.time()
        live = self._store.get(name)
        results = self._counted(live, lambda: self._store.apply(live, self._batch(now, value)))
        if not live.awaits_end:
            ctx.timer_service().register_event_time_timer(END_OF_INPUT)
            live.awaits_end = True
        if name not in self._changed:
            self._changed.add(name)
            # Many or large groups report less often, so that emission never crowds out the records.
            round_seconds = self._emission_seconds * max(len(self._store), len(self._changed))
            self._wake(
                live, ctx, now + max(self._emit_every, max(live.emission_seconds, round_seconds) / EMISSION_SHARE)
            )
        return self._output(name, results)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Any]:
        name, now = ctx.get_current_key(), max(time.time(), timestamp / 1000)
        self._changed.discard(name)
        began = time.perf_counter()
        live = self._store.get(name)
        loading_seconds = time.perf_counter() - began
        group = live.group
        if not group.heard_at:  # A timer that outlived its group.
            self._store.forget(name)
            return iter(())
        if ctx.time_domain() == TimeDomain.EVENT_TIME or (self._expire and now >= group.heard_at + self._expire):
            results = self._counted(live, group.finish)
            ctx.timer_service().delete_event_time_timer(END_OF_INPUT)
            self._store.forget(name)
            return self._output(name, results)

        began = time.perf_counter()
        results = self._counted(live, lambda: self._store.apply(live, self._tick(time.time())))
        live.emission_seconds, live.timer_at = time.perf_counter() - began, 0.0
        # The caps keep one large group from slowing the reports of all.
        seconds = min(live.emission_seconds, 0.005) + min(loading_seconds, 0.02)
        self._emission_seconds += (seconds - self._emission_seconds) / 100
        self._count("emission_ms", round(1000 * live.emission_seconds))
        if group.idle and group.assembler.open:
            self._wake(live, ctx, min(track.heard_at for track in group.assembler.open.values()) + group.idle)
        elif self._expire:
            self._wake(live, ctx, group.heard_at + self._expire)
        return self._output(name, results)

    def _wake(self, live: "Live", ctx: Any, at: float) -> None:
        """Keep one timer a group, at the earliest time asked for."""
        if not live.timer_at or at < live.timer_at - self._emit_every:
            if live.timer_at:
                ctx.timer_service().delete_processing_time_timer(_milliseconds(live.timer_at))
            ctx.timer_service().register_processing_time_timer(_milliseconds(at))
            live.timer_at = at

    def _counted(self, live: "Live", work: Callable[[], list[Result]]) -> list[Result]:
        before: Counter[str] = live.group.totals()
        results = work()
        for name, total in live.group.totals().items():
            if total > before[name]:
                self._count(name, total - before[name])
        return results

    def _count(self, name: str, amount: int) -> None:
        if name not in self._counters:
            metric, _, cause = name.partition(".")
            self._counters[name] = (self._metrics.add_group("cause", cause) if cause else self._metrics).counter(metric)
        self._counters[name].inc(amount)

    def _output(self, name: str, results: list[Result]) -> Iterator[Any]:
        if self._as_text:
            return iter([b"\n".join(map(encode, results)).decode()] if results else [])
        return (Row(name or None, encode(result)) for result in results)


def _milliseconds(seconds: float) -> int:
    """Rounded up to a tenth of a second, which lets Flink fire many groups' timers together."""
    return (int(seconds * 10) + 1) * 100
