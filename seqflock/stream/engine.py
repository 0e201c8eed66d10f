"""The engine: blocks of decoded records and a clock in, results out. The job and `seqflock cluster` both run it."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from operator import sub

import numpy as np

from seqflock.stream.columns import Block, Events, Parcel, Segment
from seqflock.stream.group import TOTALS, Group
from seqflock.stream.inbox import Inbox
from seqflock.stream.rejections import Origin, Rejection
from seqflock.stream.results import Result, rejected
from seqflock.stream.rules import Rules
from seqflock.stream.trained import Start


@dataclass(frozen=True)
class Setup:
    rules: Rules
    expire: float = 0.0  # Silent seconds after which a group is finished and forgotten. 0 is never.
    start: Start | None = field(default=None, compare=False)
    new_group: Callable[[str, Rules, bool], Group] = Group  # A sharded job has another kind for each stage.

    def rules_of(self, group: str) -> Rules:
        return self._own_rules.get(group, self.rules)

    @cached_property
    def _own_rules(self) -> dict[str, Rules]:
        return {name: replace(self.rules, settings=own) for name, own in self.rules.settings.groups.items()}


class Engine:
    """Any number of groups that share an input."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.inbox = Inbox()
        self.groups: dict[str, Group] = {}
        self.unreported: dict[str, None] = {}  # The groups that have changed since they last reported, in order.
        self.totals: Counter[str] = Counter()  # For metrics. Whoever reads them may clear them.
        self._progress: list[int] = []  # Each visited group's part of TOTALS, until they are added up.
        self._agenda: list[tuple[float, str]] = []  # A heap of when each group has something that times out.

    @property
    def due(self) -> float:
        """`advance` has nothing to do before the input's clock reaches this."""
        return min(self.inbox.due, self._agenda[0][0] if self._agenda else math.inf)

    @property
    def nbytes(self) -> int:
        return self.inbox.nbytes + sum(group.nbytes for group in self.groups.values())

    def receive(self, block: Block) -> None:
        self.inbox.receive(block)

    def advance(self, clock: float) -> list[Result]:
        """Use all that has arrived by then on the input's clock. Returns the results that have become final."""
        results = self._use(self.inbox.release(clock), self.inbox.clock)
        clock, due_groups = self.inbox.clock, []
        while self._agenda and self._agenda[0][0] <= clock:
            due, name = heapq.heappop(self._agenda)
            group = self.groups.get(name)
            if group and group.scheduled_at == due:
                group.scheduled_at = math.inf
                due_groups.append(group)
        for group in due_groups:
            results += self._expired(group) if self._has_expired(group, clock) else self._advanced(group, clock)
        return self._counted(results)

    def report(self, names: list[str], silently: bool = False) -> list[Result]:
        """The periodic results of these groups. Changes no final result."""
        results = []
        for name in names:
            self.unreported.pop(name, None)
            if group := self.groups.get(name):
                results += [] if silently else group.report()
                group.clusterer.mark_reported()
        return results

    def finish(self) -> Iterator[list[Result]]:
        """The input is over: end every sequence, and give the final results. The groups stay, with their models."""
        yield self._counted(self._use(self.inbox.release(math.inf), math.inf))
        for group in self.groups.values():
            yield self._counted(self._finished(group))

    def add(self, group: Group) -> None:
        self.groups[group.name] = group
        self.schedule(group)

    def schedule(self, group: Group) -> None:
        expire = self.setup.expire
        due = min(group.due, group.heard_at + expire) if expire else group.due
        if due < group.scheduled_at:
            group.scheduled_at = due
            heapq.heappush(self._agenda, (due, group.name))

    def _use(self, block: Block, clock: float) -> list[Result]:
        results = [
            rejected(
                one.group, Rejection(one.code, one.reason, one.sequence), Origin(one.place, one.position, one.excerpt)
            )
            for one in block.refusals
        ]
        by_group: dict[str, list[Segment]] = {}
        for segment in block.segments:
            by_group.setdefault(segment.group, []).append(segment)
        for name, segments in by_group.items():
            if self.setup.expire:
                for run in self._runs(np.array([segment.arrival for segment in segments])):
                    results += self._feed(name, segments[run], segments[run.start].arrival, clock)
            else:
                results += self._feed(name, segments, 0.0, clock)
        for name, events in block.events.by_group() if block.events else ():
            if self.setup.expire and events.arrivals is not None:
                for run in self._runs(events.arrivals):
                    results += self._feed(name, events.take(run), float(events.arrivals[run.start]), clock)
            else:
                results += self._feed(name, events, 0.0, clock)
        return results + self._use_parcels(block.parcels)

    def _use_parcels(self, parcels: list[Parcel]) -> list[Result]:
        by_group: dict[str, list[Parcel]] = {}
        for parcel in parcels:
            by_group.setdefault(parcel.group, []).append(parcel)
        results = []
        for name, some in by_group.items():
            if name not in self.groups:
                group = self.groups[name] = self.setup.new_group(name, self.setup.rules_of(name), False)
                results += group.start_from(self.setup.start) if self.setup.start else []
            samples = self.groups[name].clusterer.samples
            self.groups[name].take_parcels(some)
            results += self._advanced(self.groups[name], 0.0)
            if self.groups[name].clusterer.samples != samples:
                self.unreported[name] = None
        return results

    def _runs(self, arrivals: np.ndarray) -> list[slice]:
        """Cut where a group is silent for long enough to expire."""
        cuts = np.flatnonzero(np.diff(arrivals) >= self.setup.expire) + 1
        return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(arrivals)])]

    def _feed(self, name: str, records: list[Segment] | Events, first_arrival: float, clock: float) -> list[Result]:
        group, results = self.groups.get(name), []
        if group and self._has_expired(group, min(first_arrival, clock)):
            results = self._expired(group)
            group = None
        if group is None:
            if (start := self.setup.start) and start.frozen and not start.trained(name):
                return results + _without_model(name, records)
            group = self.groups[name] = self.setup.new_group(
                name, self.setup.rules_of(name), isinstance(records, Events)
            )
            results += group.start_from(start) if start else []
        before = group.totals()
        if isinstance(records, Events):
            group.take_events(records)
        else:
            group.take_segments(records, clock)
        self.unreported[name] = None
        # What times out after the group's last record is left to the agenda, which also sees to its expiry.
        results += group.advance(min(group.heard_at, clock))
        self._note_progress(group, before)
        return results

    def _advanced(self, group: Group, clock: float) -> list[Result]:
        before = group.totals()
        results = group.advance(clock)
        if results or group.totals() != before:
            self.unreported[group.name] = None
        self._note_progress(group, before)
        return results

    def _has_expired(self, group: Group, clock: float) -> bool:
        return 0 < self.setup.expire <= clock - group.heard_at + 1e-6

    def _expired(self, group: Group) -> list[Result]:
        results = self._advanced(group, group.heard_at + self.setup.expire) + self._finished(group)
        del self.groups[group.name]
        self.unreported.pop(group.name, None)
        return results

    def _finished(self, group: Group) -> list[Result]:
        before = group.totals()
        results = group.finish()
        self._note_progress(group, before)
        return results

    def _note_progress(self, group: Group, before: tuple[int, ...]) -> None:
        self._progress += map(sub, group.totals(), before)
        self.schedule(group)

    def _counted(self, results: list[Result]) -> list[Result]:
        if self._progress:
            amounts = np.reshape(self._progress, (-1, len(TOTALS))).clip(0).sum(axis=0).tolist()
            self.totals.update({name: amount for name, amount in zip(TOTALS, amounts, strict=True) if amount})
            self._progress = []
        self.totals.update(f"rejected.{record['code']}" for record in results if record["type"] == "rejected")
        return results


def _without_model(group: str, records: list[Segment] | Events) -> list[Result]:
    origins = (
        map(records.origin, range(len(records))) if isinstance(records, Events) else (one.origin for one in records)
    )
    return [rejected(group, Rejection("no-model", "the frozen model file has no such group"), one) for one in origins]
