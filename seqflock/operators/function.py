"""The KeyedProcessFunction: Flink's state, timers and metrics around a worker."""

import math
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import msgspec
from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, OutputTag, TimeDomain
from pyflink.datastream.state import ListStateDescriptor, MapStateDescriptor
from threadpoolctl import threadpool_limits

from seqflock.operators import memory, post
from seqflock.operators.keys import KEYS
from seqflock.operators.plan import Plan, Stage
from seqflock.operators.progress import Progress
from seqflock.operators.workarounds import pipeline_writes, read_uncached, send_writes
from seqflock.state.bucketing import BUCKETS
from seqflock.stream.results import Result, encode, formatted

END_OF_INPUT = 2**63 - 2  # Flink drops processing-time timers there, but fires this event-time one.
BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())
BLOCKS = Types.ROW([Types.INT(), BYTES])
TO_LEARNER = OutputTag("samples", BLOCKS)


def managed_state(runtime_context: Any) -> tuple[Any, Any]:
    """A snapshot's pages, and the log."""
    pages = runtime_context.get_map_state(MapStateDescriptor("snapshot", Types.INT(), BYTES))
    return pages, runtime_context.get_list_state(ListStateDescriptor("log", BYTES))


def cpu_milliseconds() -> int:
    return round(1000 * time.process_time())


class FlinkTimers:
    def __init__(self, context: Any) -> None:
        self._service = context.timer_service()

    def wake_at(self, seconds: float) -> None:
        self._service.register_processing_time_timer(round(1000 * seconds))

    def wake_at_end_of_input(self) -> None:
        self._service.register_event_time_timer(END_OF_INPUT)


class ClusterBuckets(KeyedProcessFunction):
    """Takes a bucket's packed blocks. The last stage yields Row(group, result), or lines of results for a file.

    The stages before it yield Row(key, bytes) for the next.
    """

    def __init__(self, plan: Plan, stage: Stage) -> None:
        self._plan, self._stage = plan, stage

    def open(self, runtime_context: Any) -> None:
        # These load numba, which the submitting process can do without.
        from seqflock.operators import gauges, store, worker
        from seqflock.state.inheritance import first_bucket

        plan, setup = self._plan, self._plan.setup(self._stage)
        threadpool_limits(1)  # So that sums round alike on any machine.
        memory.prepare_for_batches()
        self._tidied_at = 0.0
        pages, log = managed_state(runtime_context)
        read_uncached(log)
        pipeline_writes(log)
        first = partial(first_bucket, setup=setup, folder=plan.inherited)
        buckets = store.BucketStore(setup, pages, log, plan.cache_mb * 2**20, first, partial(send_writes, pages))
        self._progress = Progress(plan.topics, plan.start_offsets, plan.consumer_group)
        # Files and parcels have no clock, and a user's stream has only ours.
        has_clock = not plan.spooled and self._stage in ("whole", "cut")
        unasked = math.inf if has_clock else 0.0
        complete_until = self._progress.complete_until if plan.topics and has_clock else lambda marks, moving: unasked
        self._worker = worker.Worker(buckets, complete_until, self._progress.unread, plan.emit_every)

        self._metrics = runtime_context.get_metrics_group().add_group("seqflock")
        self._counters: dict[str, Any] = {}
        self._gauges = gauges.Gauges(buckets)
        self._metrics.gauge("cpu_ms", cpu_milliseconds)
        for name in gauges.NAMES:
            self._metrics.gauge(name, partial(self._gauges.read, name))

    def close(self) -> None:
        if hasattr(self, "_progress"):
            self._progress.close()

    def process_element(self, value: bytes, ctx: Any) -> Iterator[Any]:
        number = ctx.get_current_key() % BUCKETS
        if self._stage in ("learn", "assign"):
            if value.startswith(post.RESULT):
                return self._output(number, [[msgspec.json.decode(value[1:])]])
            value = value[1:]
        return self._output(number, [self._worker.on_block(number, value, FlinkTimers(ctx))])

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Any]:
        number = ctx.get_current_key() % BUCKETS
        if ctx.time_domain() == TimeDomain.EVENT_TIME:
            final_models = self._plan.final_models if self._stage in ("whole", "learn") else None
            return self._output(number, self._worker.on_end_of_input(number, final_models))
        return self._output(number, [self._worker.on_timer(number, timestamp / 1000, FlinkTimers(ctx))])

    def _output(self, number: int, batches: Iterable[list[Result]]) -> Iterator[Any]:
        for batch in batches:
            if self._stage in ("cut", "learn"):
                letters = post.addressed(batch, number, self._plan.settings.stream.shards, self._stage == "learn")
                for bucket, data in letters:
                    row = Row(KEYS[bucket], data)
                    yield (TO_LEARNER, row) if data.startswith(post.FOR_LEARNER) else row
                continue
            records = formatted(batch, self._plan.settings)
            if not self._plan.as_text:
                yield from (Row(record.get("group"), encode(record)) for record in records)
            elif records:
                yield b"\n".join(map(encode, records)).decode()
        self._gauges.measure(number)
        if time.monotonic() > self._tidied_at + 1:
            memory.free_cycles()
            self._tidied_at = time.monotonic()
        while self._worker.totals:
            self._count(*self._worker.totals.popitem())

    def _count(self, name: str, amount: int) -> None:
        if name not in self._counters:
            metric, _, cause = name.partition(".")
            self._counters[name] = (self._metrics.add_group("cause", cause) if cause else self._metrics).counter(metric)
        self._counters[name].inc(amount)
