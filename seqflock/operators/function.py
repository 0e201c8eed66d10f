"""The KeyedProcessFunction: Flink's state, timers and metrics around a worker."""

import gc
import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, TimeDomain
from pyflink.datastream.state import ListStateDescriptor, MapStateDescriptor
from threadpoolctl import threadpool_limits

from seqflock.operators.plan import Plan
from seqflock.operators.progress import Progress
from seqflock.operators.workarounds import pipeline_writes, send_writes
from seqflock.state.bucketing import BUCKETS
from seqflock.stream.results import Result, encode, formatted

END_OF_INPUT = 2**63 - 2  # Flink drops processing-time timers there, but fires this event-time one.
BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())


def managed_state(runtime_context: Any) -> tuple[Any, Any]:
    """A snapshot's pages, and the log."""
    pages = runtime_context.get_map_state(MapStateDescriptor("snapshot", Types.INT(), BYTES))
    return pages, runtime_context.get_list_state(ListStateDescriptor("log", BYTES))


class FlinkTimers:
    def __init__(self, context: Any) -> None:
        self._service = context.timer_service()

    def wake_at(self, seconds: float) -> None:
        self._service.register_processing_time_timer(round(1000 * seconds))

    def wake_at_end_of_input(self) -> None:
        self._service.register_event_time_timer(END_OF_INPUT)


class ClusterBuckets(KeyedProcessFunction):
    """Takes a bucket's packed blocks. Yields Row(group, result), or lines of results for a file."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def open(self, runtime_context: Any) -> None:
        # These load numba, which the submitting process can do without.
        from seqflock.operators import gauges, store, worker
        from seqflock.state.inheritance import first_bucket

        plan, setup = self._plan, self._plan.setup()
        threadpool_limits(1)  # Flink gives each subtask one core.
        gc.set_threshold(200_000, 20, 100)  # Groups are many small objects that live long and form few cycles.
        pages, log = managed_state(runtime_context)
        pipeline_writes(log)
        first = partial(first_bucket, setup=setup, folder=plan.inherited)
        buckets = store.BucketStore(setup, pages, log, plan.cache_mb * 2**20, first, partial(send_writes, pages))
        self._progress = Progress(plan.topics, plan.start_offsets, plan.consumer_group)
        without_topics = 0.0 if plan.spooled else math.inf  # A file has no clock, and a user's stream has only ours.
        complete_until = self._progress.complete_until if plan.topics else lambda marks, moving: without_topics
        self._worker = worker.Worker(buckets, complete_until, plan.emit_every)

        self._metrics = runtime_context.get_metrics_group().add_group("seqflock")
        self._counters: dict[str, Any] = {}
        self._gauges = gauges.Gauges(buckets)
        for name in gauges.NAMES:
            self._metrics.gauge(name, partial(self._gauges.read, name))

    def close(self) -> None:
        if hasattr(self, "_progress"):
            self._progress.close()

    def process_element(self, value: bytes, ctx: Any) -> Iterator[Any]:
        number = ctx.get_current_key() % BUCKETS
        return self._output(number, [self._worker.on_block(number, value, FlinkTimers(ctx))])

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Any]:
        number = ctx.get_current_key() % BUCKETS
        if ctx.time_domain() == TimeDomain.EVENT_TIME:
            return self._output(number, self._worker.on_end_of_input(number))
        return self._output(number, [self._worker.on_timer(number, timestamp / 1000, FlinkTimers(ctx))])

    def _output(self, number: int, batches: Iterable[list[Result]]) -> Iterator[Any]:
        for batch in batches:
            records = formatted(batch, self._plan.settings)
            if not self._plan.as_text:
                yield from (Row(record.get("group"), encode(record)) for record in records)
            elif records:
                yield b"\n".join(map(encode, records)).decode()
        self._gauges.measure(number)
        while self._worker.totals:
            self._count(*self._worker.totals.popitem())

    def _count(self, name: str, amount: int) -> None:
        if name not in self._counters:
            metric, _, cause = name.partition(".")
            self._counters[name] = (self._metrics.add_group("cause", cause) if cause else self._metrics).counter(metric)
        self._counters[name].inc(amount)
