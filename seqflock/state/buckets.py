"""What one key of Flink's state holds: the groups of a bucket, as a snapshot and a log of what came since.

Writing a model at every change would cost far more than the change. So input is only appended to the log, and a new
snapshot replaces the log once replaying it would take too long.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from seqflock.state import ledger, snapshot
from seqflock.state.blocks import StoredBlock, StoredEvents, StoredMark, StoredParcel, StoredRefusal, StoredSegment
from seqflock.state.copying import converted
from seqflock.state.groups import StoredGroup, restore_group, store_group
from seqflock.state.setups import StoredSetup, check_fit, check_stages, restore_setup, store_setup
from seqflock.state.snapshot import Schema
from seqflock.state.starts import PackedStart, UsedModels
from seqflock.stream.columns import Block, Events, Mark, Parcel, Refusal, Segment
from seqflock.stream.engine import Engine, Setup
from seqflock.stream.group import Group
from seqflock.stream.results import Result
from seqflock.stream.rules import Rules

BLOCK_ENTRY, STEP_ENTRY = bytes([snapshot.VERSION, 0]), bytes([snapshot.VERSION, 1])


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
    models: dict[str, bytes]  # The frozen ones that its groups share.
    groups: int


class Step(Schema):
    """A log entry: the clock advanced, these results went out, and then these groups reported."""

    clock: float | None
    emitted: list[ledger.Entry]
    reported: list[str]
    models: dict[str, bytes]  # Those that groups started from, unless they are stored already.


class Bucket:
    def __init__(self, setup: Setup) -> None:
        self.engine = Engine(setup)
        self.owed: Counter[ledger.Subject] = Counter()  # Emitted by an earlier release, and not by this one yet.
        self.use(setup)

    def use(self, setup: Setup) -> None:
        self._models = UsedModels(setup.start) if setup.start else None
        self.engine.setup = replace(setup, start=self._models) if self._models else setup

    def advance(self, clock: float) -> tuple[list[Result], bytes]:
        """The results, and the log entry that stands for them."""
        results = self.unseen(self.engine.advance(clock))
        models = self._models.for_log() if self._models else {}
        return results, STEP_ENTRY + snapshot.pack(Step(clock, ledger.entries(results), [], models))

    def report(self, names: list[str]) -> tuple[list[Result], bytes]:
        results = self.engine.report(names)
        if self.owed:
            results = ledger.still_provisional(results, self.owed)
        return results, STEP_ENTRY + snapshot.pack(Step(None, [], names, {}))

    def finish(self) -> Iterator[list[Result]]:
        return map(self.unseen, self.engine.finish())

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
            replayed += [] if step.clock is None else self.unseen(self.engine.advance(step.clock))
            emitted += step.emitted
            self.engine.report(step.reported, silently=True)
        unseen, owed = ledger.reconcile(self.engine, replayed, emitted)
        self.owed += owed
        self.engine.totals.clear()  # They were counted the first time.
        return unseen, bool(replayed or emitted)

    def documents(self) -> Iterator[Schema]:
        """A snapshot, after which the log starts empty."""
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
            models=self._models.for_snapshot(engine.groups) if self._models else {},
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
            bucket.engine.add(restore_group(stored, bucket.engine.setup))
        bucket.engine.unreported, bucket.owed = dict.fromkeys(header.unreported), Counter(dict(header.owed))
        return bucket

    def unseen(self, results: list[Result]) -> list[Result]:
        """Without those that an earlier release has emitted."""
        return ledger.without(results, self.owed) if self.owed else results


def open_bucket(data: bytes, log: list[bytes], setup: Setup) -> tuple[Bucket, list[Result], bool]:
    """The bucket under this setup, results that are still to go out, and whether it needs a new snapshot."""
    reader = snapshot.Reader(data)
    header = reader.read(Header)
    is_same = snapshot.pack(header.setup) == snapshot.pack(store_setup(setup))
    if not is_same:
        check_stages(header.setup, setup)
    earlier = setup if is_same else replace(_stored_setup(header, log), new_group=setup.new_group)
    bucket = _read(reader, header, earlier)
    unseen, was_reconciled = bucket.replay(log)
    if is_same:
        return bucket, unseen, was_reconciled
    bucket, handed_over = under_setup(bucket, setup)
    return bucket, unseen + handed_over, True


def open_as_stored(data: bytes, log: list[bytes], learner: Callable[[str, Rules, bool], Group]) -> Bucket:
    """The bucket under the setup that it was stored with. `learner` makes the groups of a job that has shards."""
    reader = snapshot.Reader(data)
    header = reader.read(Header)
    setup = _stored_setup(header, log)
    has_learners = setup.rules.settings.stream.shards > 1 and not header.setup.frozen
    bucket = _read(reader, header, replace(setup, new_group=learner) if has_learners else setup)
    bucket.replay(log)
    return bucket


def under_setup(bucket: Bucket, setup: Setup) -> tuple[Bucket, list[Result]]:
    """A copy that goes on under other settings or another model file, and what the earlier models still owed."""
    # 1. Refuse what cannot go on.
    earlier, start = bucket.engine.setup, setup.start
    check_fit(list(bucket.engine.groups.values()), earlier, setup)

    # 2. Models that are to be replaced give their last results, under their own settings and names.
    results: list[Result] = []
    for group in bucket.engine.groups.values():
        results += group.make_way_for(start) if start else []

    # 3. The groups are restored with the models that they had, and then take up the new ones.
    header, *groups = bucket.documents()
    bucket = Bucket.restored(header, groups, replace(setup, start=earlier.start))  # type: ignore[arg-type]
    bucket.use(setup)
    for group in bucket.engine.groups.values():
        if start and start.digest != group.clusterer.model_digest:
            bucket.engine.unreported[group.name] = None
        results += group.start_from(start) if start else []
    return bucket, bucket.unseen(results)


def _read(reader: snapshot.Reader, header: Header, setup: Setup) -> Bucket:
    bucket = Bucket.restored(header, (reader.read(StoredGroup) for _ in range(header.groups)), setup)
    reader.finish()
    return bucket


def _stored_setup(header: Header, log: list[bytes]) -> Setup:
    """With the models that the bucket took from its model file, which may be gone by now."""
    stored = header.setup
    if not stored.model_digest:
        return restore_setup(stored, None)
    steps = (snapshot.unpack(memoryview(entry)[2:], Step) for entry in log if entry.startswith(STEP_ENTRY))
    models = header.models | {key: data for step in steps for key, data in step.models.items()}
    return restore_setup(stored, PackedStart(models, stored.model_digest, stored.frozen))
