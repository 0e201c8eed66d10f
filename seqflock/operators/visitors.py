"""Operators that read every key of a checkpoint or savepoint, in a bounded job of their own. They store nothing.

PyFlink cannot list a state's keys. Format 2's are known. In format 1 each group has a timer at the end of the input.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, TimeDomain
from pyflink.java_gateway import get_gateway
from threadpoolctl import threadpool_limits

from seqflock.operators import workarounds
from seqflock.operators.function import BYTES, managed_state
from seqflock.operators.keys import KEYS

Visit = Callable[[Any, bytes, list[bytes]], None]  # Takes a key, its snapshot and its log. It travels to the workers.


def visit_buckets(environment: Any, visit: Visit) -> None:
    _add_visitor(environment, _Visitor(visit, by_timers=False), KEYS, Types.INT(), "buckets")


def visit_format_1_groups(environment: Any, visit: Visit) -> None:
    _add_visitor(environment, _Visitor(visit, by_timers=True), [""], Types.STRING(), "groups")


def _add_visitor(environment: Any, visitor: "_Visitor", keys: list[Any], key_type: Any, uid: str) -> None:
    rows = environment.from_collection([Row(key, bytearray(1)) for key in keys], Types.ROW([key_type, BYTES]))
    visited = workarounds.keyed_by_first_field(rows.uid("visits"), key_type).process(visitor, Types.STRING())
    nowhere = get_gateway().jvm.org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink()
    visited.uid(uid).name("seqflock visitor")._j_data_stream.sinkTo(nowhere)


class _Visitor(KeyedProcessFunction):
    def __init__(self, visit: Visit, by_timers: bool) -> None:
        self._visit = visit
        self._by_timers = by_timers

    def open(self, runtime_context: Any) -> None:
        threadpool_limits(1)  # As in the job, so that a log's replay rounds alike.
        self._pages, self._log = managed_state(runtime_context)

    def process_element(self, value: bytes, ctx: Any) -> Iterator[str]:
        if not self._by_timers:
            self._visit_key(ctx.get_current_key())
        return iter(())

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[str]:
        if self._by_timers and ctx.time_domain() == TimeDomain.EVENT_TIME:
            self._visit_key(ctx.get_current_key())
        return iter(())

    def _visit_key(self, key: Any) -> None:
        pages = dict(self._pages.items())
        data, log = b"".join(pages.pop(number) for number in range(len(pages))), list(self._log.get())
        if data or log:
            self._visit(key, data, log)
