"""What a worker does with blocks and timers. It knows Flink only by the few calls that it is handed.

Two clocks meet here. The input's clock decides every wait and every final result. The wall clock only says when to
look at it again, and when to report.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from seqflock.operators.blocks import has_only_marks
from seqflock.operators.pacing import STINT_SECONDS, Pacer
from seqflock.operators.store import BucketStore, Live
from seqflock.state import snapshot
from seqflock.state.buckets import BLOCK_ENTRY
from seqflock.state.exporting import write_share
from seqflock.stream.columns import Block, Mark
from seqflock.stream.engine import Engine
from seqflock.stream.events.waiting import SETTLE_SECONDS
from seqflock.stream.results import Result

SHORTEST_SLEEP, LONGEST_SLEEP = 0.2, 10.0
REPORT_SLEEP = 2.0  # A report's turn comes sooner than planned if the worker falls quiet.
UNHURRIED_SECONDS = 600.0  # For a bucket outside the cache that only has to keep its log short.
BYTES_A_SECOND = 5e7  # Roughly how fast blocks are worked through.
GROUP_GATHERS_BYTES, BUCKET_GATHERS_BYTES = 12_000, 12_000_000
BACKLOG_SECONDS, BACKLOG_RECORDS = 30.0, 100_000

CompleteUntil = Callable[[Mapping[str, Mark], Container[str]], float]
Unread = Callable[[Mapping[str, Mark]], int]


class Timers(Protocol):
    """Those of the current key."""

    def wake_at(self, seconds: float) -> None: ...

    def wake_at_end_of_input(self) -> None: ...


@dataclass
class Schedule:
    """One bucket's times on the wall clock. None of this is stored: after a restart, all of it starts again."""

    timer_at: float = math.inf
    changed_at: float = math.inf  # When it first had something to report.
    reported_at: float = 0.0
    report_seconds: float = 0.0
    load_at: float = math.inf  # If it is outside the cache: when it must be visited, whatever that costs.
    has_deadline: bool = False  # Something in it waits for the input's clock.
    heard_at: float | None = None  # When the last marks came.
    heard_clock: float = 0.0  # Where the input's clock could stand then.
    advanced_at: float = 0.0
    awaits_end: bool = False


class Worker:
    def __init__(
        self,
        store: BucketStore,
        complete_until: CompleteUntil,
        unread: Unread,
        emit_every: float,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.store, self._complete_until, self._emit_every, self._now = store, complete_until, emit_every, now
        self._unread = unread
        self.totals: Counter[str] = Counter()  # For metrics. Whoever reads them may clear them.
        self._schedules: dict[int, Schedule] = {}
        self._pacer = Pacer(now)

    def on_block(self, number: int, data: bytes, timers: Timers) -> list[Result]:
        schedule = self._schedules.setdefault(number, Schedule())
        self._pacer.note_input()
        if not schedule.awaits_end:
            timers.wake_at_end_of_input()
            schedule.awaits_end = True
        if number in self.store.swap_seconds:
            self._put_off(number, data, timers)
            return []
        return self._visit(number, data, timers)

    def on_timer(self, number: int, at: float, timers: Timers) -> list[Result]:
        schedule = self._schedules.setdefault(number, Schedule())
        if at >= schedule.timer_at:
            schedule.timer_at = math.inf
        elif schedule.timer_at < math.inf and number not in self.store.cache:
            return []  # A timer from before it left the cache.
        if number not in self.store.swap_seconds:
            return self._visit(number, None, timers)
        if max(min(schedule.load_at, self._report_at(number)), self._pacer.paused_until) > self._now():
            self._sleep(number, schedule.load_at, timers)
            return []
        began = time.perf_counter()
        results = self._visit(number, None, timers)
        self._pacer.note_chore(time.perf_counter() - began)
        return results

    def on_end_of_input(self, number: int, final_models: str | None = None) -> Iterator[list[Result]]:
        live, unseen = self.store.load(number)
        yield unseen
        yield from live.bucket.finish()
        self._collect_totals(live)
        if final_models:
            write_share(live.bucket.engine.groups.values(), Path(final_models, f"{number}.model"))
        self.store.forget(number)

    def _put_off(self, number: int, data: bytes, timers: Timers) -> None:
        """Loading a bucket for each block would crowd out the work, so its input gathers in the log for a while."""
        schedule, has_records = self._schedules[number], not has_only_marks(data)
        self.store.append([BLOCK_ENTRY + data])
        self._pacer.note_work(len(data) / BYTES_A_SECOND)
        wait = self._swap_interval if has_records or schedule.has_deadline else UNHURRIED_SECONDS
        schedule.heard_at, schedule.load_at = None, min(schedule.load_at, self._now() + wait)
        if has_records:
            schedule.changed_at = min(schedule.changed_at, self._now())
        self._sleep(number, schedule.load_at, timers)

    def _visit(self, number: int, data: bytes | None, timers: Timers) -> list[Result]:
        # 1. Take the block in.
        swap_seconds = self.store.swap_seconds.get(number, 0.0)
        live, results = self.store.load(number)
        schedule, engine, began = self._schedules[number], live.bucket.engine, time.perf_counter()
        block = Block() if data is None else snapshot.unpack(data, Block)
        engine.receive(block)
        entries = [] if data is None else [BLOCK_ENTRY + data]
        if block.marks or schedule.heard_at is None:
            self._note_marks(schedule, live)

        # 2. Advance as far as the input's clock has come. More parts of a block that has no marks are on their way.
        clock, seconds = self._pace(schedule), None
        if not swap_seconds and self._gathers(schedule, engine):
            self._pacer.note_work(len(data or b"") / BYTES_A_SECOND)
        elif engine.due <= clock and (data is None or block.marks or not engine.due or engine.inbox.is_full):
            clock = max(min(clock, self._complete_until(engine.inbox.marks, block.marks)), engine.inbox.clock)
            if engine.due <= clock or engine.inbox.is_full:
                final, entry = live.bucket.advance(clock)
                results += final
                entries.append(entry)
                seconds, schedule.advanced_at = time.perf_counter() - began, self._now()
        if not engine.groups and not len(engine.inbox):  # It only keeps the time, and its log must not grow for ever.
            seconds = 0.0

        # 3. Report, if that is due.
        if not swap_seconds:  # Otherwise it was noted as it came.
            self._pacer.note_work(time.perf_counter() - began)
        if engine.unreported:
            schedule.changed_at = min(schedule.changed_at, self._now())
        if self._report_at(number, is_loaded_for_once=bool(swap_seconds)) <= self._now():
            periodic, entry = self._report(live, schedule, swap_seconds)
            results += periodic
            entries.append(entry)

        # 4. Store all that, and come back for what is still waiting.
        self.store.append(entries, live, seconds)
        self._collect_totals(live)
        due_at = self._now() + engine.due - self._pace(schedule)
        self.store.release(number, self._now())
        if number in self.store.swap_seconds:
            schedule.has_deadline = due_at < math.inf
            due_at = schedule.load_at = max(due_at, self._now() + self._swap_interval)
        elif due_at < math.inf:
            due_at = min(due_at, self._now() + LONGEST_SLEEP)
        self._sleep(number, due_at, timers)
        return results

    def _gathers(self, schedule: Schedule, engine: Engine) -> bool:
        """In a backlog, records wait until each group has several, which cost little more than one."""
        inbox, now = engine.inbox, self._now()
        if not inbox.marks or inbox.nbytes >= min(GROUP_GATHERS_BYTES * len(engine.groups), BUCKET_GATHERS_BYTES):
            return False
        is_behind = schedule.heard_clock + BACKLOG_SECONDS < now < schedule.advanced_at + 2 * BACKLOG_SECONDS
        return is_behind and self._pacer.is_busy and self._unread(inbox.marks) > BACKLOG_RECORDS

    @property
    def _swap_interval(self) -> float:
        """So that visits which cannot wait for a quiet moment spend a quarter of the time on loading."""
        return 3 * sum(self.store.swap_seconds.values())

    def _note_marks(self, schedule: Schedule, live: Live) -> None:
        """A backlog's last events need not settle again, so the clock may start a little past them."""
        engine = live.bucket.engine
        head_start = min(SETTLE_SECONDS, engine.setup.rules.lateness / 2)
        latest = max((mark.arrival + head_start for mark in engine.inbox.marks.values()), default=0.0)
        schedule.heard_at, schedule.heard_clock = self._now(), max(latest, engine.inbox.clock)

    def _pace(self, schedule: Schedule) -> float:
        """The furthest that the input's clock can be: it runs on from the last record while the job sees silence.

        It never jumps to the present, as the records' timestamps may be those of a replayed past.
        """
        return schedule.heard_clock + self._now() - (schedule.heard_at or 0.0)

    def _report_at(self, number: int, is_loaded_for_once: bool = False) -> float:
        """Buckets take turns, the longest waiting first, and so seldom that reporting never crowds out the records."""
        own, share = self._schedules[number], self._pacer.share
        if own.changed_at == math.inf:
            return math.inf
        due_at, now = own.changed_at + max(self._emit_every, own.report_seconds / share), self._now()
        if due_at > now:
            return due_at
        if is_loaded_for_once:  # Waiting its turn would cost another load.
            return self._pacer.free_at
        ahead = [
            one
            for one in self._schedules.values()
            if one.changed_at < own.changed_at and one.changed_at + one.report_seconds / share <= now
        ]
        wait = sum(one.report_seconds for one in ahead) / share - STINT_SECONDS
        # It may overtake a few, so that the worker never waits for one bucket's timer, but none of them twice.
        has_overtaken = any(one.changed_at < own.reported_at for one in ahead)
        return max(self._pacer.free_at, now + (max(wait, SHORTEST_SLEEP) if has_overtaken else wait))

    def _report(self, live: Live, schedule: Schedule, swap_seconds: float) -> tuple[list[Result], bytes]:
        began = time.perf_counter()
        report = live.bucket.report(list(live.bucket.engine.unreported))
        schedule.changed_at, schedule.report_seconds = math.inf, time.perf_counter() - began
        schedule.reported_at = self._now()
        if not swap_seconds:  # Otherwise the whole visit is noted.
            self._pacer.note_chore(schedule.report_seconds)
        self._pacer.note_report(schedule.report_seconds + swap_seconds)
        self.totals["emission_ms"] += round(1000 * schedule.report_seconds)
        return report

    def _collect_totals(self, live: Live) -> None:
        if totals := live.bucket.engine.totals:
            self.totals.update(totals)
            totals.clear()

    def _sleep(self, number: int, due_at: float, timers: Timers) -> None:
        """Until then, or until it may report. Rounding up to a tenth of a second lets Flink fire timers together."""
        schedule, now, report_at = self._schedules[number], self._now(), self._report_at(number)
        if report_at < math.inf:
            due_at = min(due_at, report_at, now + REPORT_SLEEP)
        if (
            due_at < math.inf
            and (at := math.floor(10 * max(due_at, now + SHORTEST_SLEEP) + 1) / 10) < schedule.timer_at
        ):
            timers.wake_at(at)
            schedule.timer_at = at
