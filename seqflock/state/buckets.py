"""What one key of Flink's state holds: the groups of a bucket, as a snapshot and a log of what came since.

Writing a model at every change would cost far more than the change. So input is only appended to the log, and a new
snapshot replaces the log once replaying it would take too long.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import msgspec

from seqflock.settings import Settings
from seqflock.state import ledger, snapshot
from seqflock.state.blocks import StoredBlock, StoredEvents, StoredMark, StoredParcel, StoredRefusal, StoredSegment
from seqflock.state.copying import converted
from seqflock.state.groups import StoredGroup, restore_group, store_group
from seqflock.state.snapshot import Schema, StoredStateError
from seqflock.stream.columns import Block, Events, Mark, Parcel, Refusal, Segment
from seqflock.stream.engine import Engine, Setup
from seqflock.stream.results import Result
from seqflock.stream.rules import Rules

BLOCK_ENTRY, STEP_ENTRY = bytes([snapshot.VERSION, 0]), bytes([snapshot.VERSION, 1])


class StoredSetup(Schema):
    settings: dict[str, Any]
    seed: int
    in_time_order: bool
    own_times: bool
    channels_from: Literal["settings", "fields", "tags"]
    expire: float
    model_digest: str


class Header(Schema):
    """A snapshot's first document. Each group is one more."""

    setup: StoredSetup
    clock: float
    marks: dict[str, StoredMark]
    segments: list[list[StoredSegment]]
    events: list[StoredEvents]
    refusals: list[StoredRefusal]
    parcels: list[StoredParcel]
    unreported: list[str]
    owed: list[tuple[ledger.Subject, int]]
    groups: int


class Step(Schema):
    """A log entry: the clock advanced, these results went out, and then these groups reported."""

    clock: float | None
    emitted: list[ledger.Entry]
    reported: list[str]


class Bucket:
    def __init__(self, setup: Setup) -> None:
        self.engine = Engine(setup)
        self.owed: Counter[ledger.Subject] = Counter()  # Emitted by an earlier release, and not by this one yet.

    def advance(self, clock: float) -> tuple[list[Result], bytes]:
        """The results, and the log entry that stands for them."""
        results = self._unseen(self.engine.advance(clock))
        return results, STEP_ENTRY + snapshot.pack(Step(clock, ledger.entries(results), []))

    def report(self, names: list[str]) -> tuple[list[Result], bytes]:
        results = self.engine.report(names)
        if self.owed:  # Nothing provisional follows a final result.
            results = [
                one
                for one in results
                if one["type"] != "assignment" or ledger.entries([one])[0].subject not in self.owed
            ]
        return results, STEP_ENTRY + snapshot.pack(Step(None, [], names))

    def finish(self) -> Iterator[list[Result]]:
        return map(self._unseen, self.engine.finish())

    def replay(self, log: Iterable[bytes]) -> tuple[list[Result], bool]:
        """The results that the log's writer had not given yet, and whether it or the replay gave any."""
        replayed: list[Result] = []
        emitted: list[ledger.Entry] = []
        for entry in log:
            snapshot.check_version(entry[0])
            if entry.startswith(BLOCK_ENTRY):
                self.engine.receive(converted(snapshot.unpack(memoryview(entry)[2:], StoredBlock), Block))
                continue
            step = snapshot.unpack(memoryview(entry)[2:], Step)
            replayed += [] if step.clock is None else self._unseen(self.engine.advance(step.clock))
            emitted += step.emitted
            self.engine.report(step.reported, silently=True)
        unseen, owed = ledger.reconcile(self.engine, replayed, emitted)
        self.owed += owed
        self.engine.totals.clear()  # They were counted the first time.
        return unseen, bool(replayed or emitted)

    def documents(self) -> Iterator[Schema]:
        engine, inbox = self.engine, self.engine.inbox
        yield Header(
            setup=store_setup(engine.setup),
            clock=inbox.clock,
            marks=converted(inbox.marks, dict[str, StoredMark]),
            segments=converted(inbox.segments, list[list[StoredSegment]]),
            events=converted([Events.joined([events]) for events in inbox.events], list[StoredEvents]),
            refusals=converted(inbox.refusals, list[StoredRefusal]),
            parcels=converted(inbox.parcels, list[StoredParcel]),
            unreported=list(engine.unreported),
            owed=list(self.owed.items()),
            groups=len(engine.groups),
        )
        yield from map(store_group, engine.groups.values())

    @classmethod
    def restored(cls, header: Header, groups: Iterable[StoredGroup], setup: Setup) -> "Bucket":
        bucket = cls(setup)
        inbox = bucket.engine.inbox
        inbox.clock, inbox.marks = header.clock, converted(header.marks, dict[str, Mark])
        inbox.segments = converted(header.segments, list[list[Segment]])
        inbox.events, inbox.refusals = converted(header.events, list[Events]), converted(header.refusals, list[Refusal])
        inbox.parcels = converted(header.parcels, list[Parcel])
        inbox.measure()
        for stored in groups:
            bucket.engine.add(restore_group(stored, setup))
        bucket.engine.unreported, bucket.owed = dict.fromkeys(header.unreported), Counter(dict(header.owed))
        return bucket

    def _unseen(self, results: list[Result]) -> list[Result]:
        return ledger.without(results, self.owed) if self.owed else results


def open_bucket(data: bytes, log: Iterable[bytes], setup: Setup) -> tuple[Bucket, list[Result], bool]:
    """The bucket under this setup, results that are still to go out, and whether it needs a new snapshot."""
    # 1. Replay the log under the settings with which it was written.
    reader = snapshot.Reader(data)
    header = reader.read(Header)
    is_same = snapshot.pack(header.setup) == snapshot.pack(store_setup(setup))
    earlier = setup if is_same else restore_setup(header.setup, setup)
    if not is_same:
        _check_fit(header.setup, earlier, setup)
    bucket = Bucket.restored(header, (reader.read(StoredGroup) for _ in range(header.groups)), earlier)
    reader.finish()
    unseen, was_reconciled = bucket.replay(log)

    # 2. Go on under the present ones, and with the present model file.
    if not is_same:
        present, *groups = bucket.documents()
        bucket = Bucket.restored(present, groups, setup)  # type: ignore[arg-type]
    for group in bucket.engine.groups.values() if setup.start else ():
        unseen += group.start_from(setup.start)  # type: ignore[arg-type]
    return bucket, unseen, not is_same or was_reconciled


def store_setup(setup: Setup) -> StoredSetup:
    rules, start = setup.rules, setup.start
    digest = f"{start.digest} frozen" if start and start.frozen else start.digest if start else ""
    reading = rules.seed, rules.in_time_order, rules.own_times, rules.channels_from
    return StoredSetup(msgspec.to_builtins(rules.settings.flat()), *reading, float(setup.expire), digest)


def restore_setup(stored: StoredSetup, present: Setup | None = None) -> Setup:
    reading = stored.seed, stored.in_time_order, stored.own_times, stored.channels_from
    rules = Rules(Settings.from_flat(stored.settings), *reading)
    return replace(present, rules=rules, expire=stored.expire) if present else Setup(rules, stored.expire)


def _check_fit(stored: StoredSetup, earlier: Setup, present: Setup) -> None:
    """Only a new model file may bring other values of the settings that shape stored state."""
    if present.start and not stored.model_digest.startswith(present.start.digest):
        return
    before, now = earlier.rules.settings.fixed(), present.rules.settings.fixed()
    if changed := [name for name in before if name in now and now[name] != before[name]]:
        name = changed[0]
        values = "differ from the stored ones" if name == "seeds" else f"is {now[name]}, but was {before[name]}"
        raise StoredStateError(f"the stored state does not fit the settings: {name} {values}")
