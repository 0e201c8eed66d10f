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

from seqflock.operators.store import BucketStore, Live
from seqflock.state import snapshot
from seqflock.state.buckets import BLOCK_ENTRY
from seqflock.state.exporting import write_share
from seqflock.stream.columns import Block, Mark
from seqflock.stream.events.waiting import SETTLE_SECONDS
from seqflock.stream.results import Result

BUSY_SHARE, QUIET_SHARE = 0.1, 0.8  # The most of a worker's time that goes to periodic results.
RECENT_SECONDS = 3.0
SHORTEST_SLEEP, LONGEST_SLEEP = 0.2, 10.0

CompleteUntil = Callable[[Mapping[str, Mark], Container[str]], float]


class Timers(Protocol):
    """Those of the current key."""

    def wake_at(self, seconds: float) -> None: ...

    def wake_at_end_of_input(self) -> None: ...


@dataclass
class Schedule:
    """One bucket's times on the wall clock. None of this is stored: after a restart, all of it starts again."""

    timer_at: float = math.inf
    changed_at: float = math.inf  # When it first had something to report.
    report_seconds: float = 0.0
    heard_at: float | None = None  # When the last marks came.
    heard_clock: float = 0.0  # Where the input's clock could stand then.
    awaits_end: bool = False


class Worker:
    def __init__(
        self, store: BucketStore, complete_until: CompleteUntil, emit_every: float, now: Callable[[], float] = time.time
    ) -> None:
        self.store, self._complete_until, self._emit_every, self._now = store, complete_until, emit_every, now
        self.totals: Counter[str] = Counter()  # For metrics. Whoever reads them may clear them.
        self._schedules: dict[int, Schedule] = {}
        self._next_report_at = 0.0
        self._recent_work, self._worked_at = 0.0, 0.0  # Seconds on records, which fade from that time.

    def on_block(self, number: int, data: bytes, timers: Timers) -> list[Result]:
        schedule = self._schedules.setdefault(number, Schedule())
        if not schedule.awaits_end:
            timers.wake_at_end_of_input()
            schedule.awaits_end = True
        if number in self.store.swap_seconds:
            # Loading it for each block would crowd out the work, so its input gathers in the log for a while.
            self.store.append([BLOCK_ENTRY + data])
            schedule.heard_at = None
            self._wake(schedule, self._now() + max(2 * sum(self.store.swap_seconds.values()), SHORTEST_SLEEP), timers)
            return []
        return self._visit(number, data, timers)

    def on_timer(self, number: int, at: float, timers: Timers) -> list[Result]:
        schedule = self._schedules.setdefault(number, Schedule())
        if at >= schedule.timer_at:
            schedule.timer_at = math.inf
        elif schedule.timer_at < math.inf and number not in self.store.cache:
            return []  # A timer from before it left the cache.
        return self._visit(number, None, timers)

    def on_end_of_input(self, number: int, final_models: str | None = None) -> Iterator[list[Result]]:
        live, unseen = self.store.load(number)
        yield unseen
        yield from live.bucket.finish()
        self._collect_totals(live)
        if final_models:
            write_share(live.bucket.engine.groups.values(), Path(final_models, f"{number}.model"))
        self.store.forget(number)

    def _visit(self, number: int, data: bytes | None, timers: Timers) -> list[Result]:
        # 1. Take the block in.
        live, results = self.store.load(number)
        schedule, engine, began = self._schedules[number], live.bucket.engine, time.perf_counter()
        block = Block() if data is None else snapshot.unpack(data, Block)
        engine.receive(block)
        entries = [] if data is None else [BLOCK_ENTRY + data]
        if block.marks or schedule.heard_at is None:
            self._note_marks(schedule, live)

        # 2. Advance as far as the input's clock has come. More parts of a block that has no marks are on their way.
        clock, seconds = self._pace(schedule), None
        if engine.due <= clock and (data is None or block.marks or not engine.due or engine.inbox.is_full):
            clock = max(min(clock, self._complete_until(engine.inbox.marks, block.marks)), engine.inbox.clock)
            if engine.due <= clock or engine.inbox.is_full:
                final, entry = live.bucket.advance(clock)
                results += final
                entries.append(entry)
                seconds = time.perf_counter() - began
        if not engine.groups and not len(engine.inbox):  # It only keeps the time, and its log must not grow for ever.
            seconds = 0.0

        # 3. Report, if that is due.
        self._recent_work = self._faded_work() + time.perf_counter() - began
        self._worked_at = self._now()
        if engine.unreported and schedule.changed_at == math.inf:
            schedule.changed_at = self._now()
        if self._now() >= self._report_at(schedule):
            periodic, entry = self._report(live, schedule)
            results += periodic
            entries.append(entry)

        # 4. Store all that, and come back for what is still waiting.
        self.store.append(entries, live, seconds)
        self._collect_totals(live)
        due_at = self._now() + engine.due - self._pace(schedule)
        wake_at = min(due_at, self._report_at(schedule))
        self.store.release(number, self._now())
        if wake_at < math.inf:
            sleep = max(min(wake_at - self._now(), LONGEST_SLEEP), SHORTEST_SLEEP)
            if number in self.store.swap_seconds:  # Waking loads it. Only a report may come due sooner than planned.
                planned = wake_at - self._now() if wake_at == due_at else 0.0
                sleep = max(planned, sleep, 2 * sum(self.store.swap_seconds.values()))
            self._wake(schedule, self._now() + sleep, timers)
        return results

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

    def _faded_work(self) -> float:
        return self._recent_work * math.exp(min(self._worked_at - self._now(), 0) / RECENT_SECONDS)

    def _reporting_share(self) -> float:
        """Decoding and the JVM need about twice what the records take here. Reports get what is left."""
        return max(QUIET_SHARE - 3 * self._faded_work() / RECENT_SECONDS, BUSY_SHARE)

    def _report_at(self, schedule: Schedule) -> float:
        """Many or large groups report less often, so that reporting never crowds out the records."""
        if schedule.changed_at == math.inf:
            return math.inf
        round_seconds = sum(one.report_seconds for one in self._schedules.values() if one.changed_at < math.inf)
        interval = max(self._emit_every, round_seconds / self._reporting_share())
        return max(schedule.changed_at + interval, self._next_report_at)

    def _report(self, live: Live, schedule: Schedule) -> tuple[list[Result], bytes]:
        began = time.perf_counter()
        report = live.bucket.report(list(live.bucket.engine.unreported))
        schedule.changed_at, schedule.report_seconds = math.inf, time.perf_counter() - began
        # Up to a second's worth goes out at once. The first reports, which compile kernels, must not delay the next.
        share = self._reporting_share()
        debt = min(schedule.report_seconds, 1.0) / share
        self._next_report_at = max(self._next_report_at, self._now() - 1 / share) + debt
        self.totals["emission_ms"] += round(1000 * schedule.report_seconds)
        return report

    def _collect_totals(self, live: Live) -> None:
        if totals := live.bucket.engine.totals:
            self.totals.update(totals)
            totals.clear()

    @staticmethod
    def _wake(schedule: Schedule, at: float, timers: Timers) -> None:
        """Rounded up to a tenth of a second, which lets Flink fire many buckets' timers together."""
        at = math.floor(10 * at + 1) / 10
        if at < schedule.timer_at:
            timers.wake_at(at)
            schedule.timer_at = at
