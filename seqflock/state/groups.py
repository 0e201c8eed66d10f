"""A group in format 2."""

from collections import OrderedDict

from seqflock.clustering.symbols import Vocabulary
from seqflock.state.copying import converted
from seqflock.state.processes import StoredProcesses, restore_processes, store_processes
from seqflock.state.sequencers import StoredEventSequencer, StoredSequencer, restore_sequencer, store_sequencer
from seqflock.state.shapes import StoredShapes, restore_shapes, store_shapes
from seqflock.state.snapshot import Schema, StoredStateError
from seqflock.stream.columns import Label
from seqflock.stream.engine import Setup
from seqflock.stream.group import Group
from seqflock.stream.methods.changes import Changes, Standing
from seqflock.stream.methods.clusterer import Clusterer
from seqflock.stream.methods.frozen import FrozenProcesses, Tail
from seqflock.stream.methods.processes import Processes
from seqflock.stream.methods.shapes import Shapes
from seqflock.stream.trained import Trained
from seqflock.stream.work import Identity, Part


class StoredIdentity(Schema, array_like=True):
    name: str
    occurrence: int
    label: Label | None


class StoredPart(Schema, array_like=True):
    name: str
    occurrence: int
    label: Label | None
    offset: int
    length: int
    start: int | None
    end: int | None
    coverage: float | None


class StoredShapesMethod(Schema):
    model: StoredShapes | None  # A frozen one is in its file.
    waiting: dict[int, StoredPart]
    reported_arrivals: int
    reported_revision: int
    notices: list[str]


class StoredProcessesMethod(Schema):
    model: StoredProcesses
    first_key: int
    identities: dict[int, StoredIdentity]
    retired: list[int]
    unfed: list[int]
    reported_samples: int
    time: int | None


class StoredTail(Schema):
    identity: StoredIdentity
    data: bytearray
    samples: int
    time: int | None
    is_reported: bool


class StoredStanding(Schema, array_like=True):
    cluster: int
    challenger: int
    streak: int


class StoredChanges(Schema):
    overlap: float
    standings: dict[str, StoredStanding]


class StoredClusterer(Schema):
    channels: int | None
    channel_names: list[str] | None
    timed: bool
    symbols: list[str] | None
    shapes: StoredShapesMethod | None
    processes: StoredProcessesMethod | None
    tails: dict[int, StoredTail] | None  # In place of `processes`, if frozen.
    unclaimed: dict[int, StoredIdentity]  # Of sequences that opened before the first reading came.
    model_digest: str
    frozen: bool
    lead: str | None
    changes: StoredChanges | None
    pieces: int
    too_long_sequences: int
    samples: int


class StoredGroup(Schema):
    name: str
    heard_at: float
    sequencer: StoredSequencer
    clusterer: StoredClusterer
    stage: bytes  # What a stage of a sharded group keeps besides.


def store_group(group: Group) -> StoredGroup:
    return StoredGroup(
        group.name,
        group.heard_at,
        store_sequencer(group.sequencer),
        _store_clusterer(group.clusterer),
        group.store_stage(),
    )


def restore_group(stored: StoredGroup, setup: Setup) -> Group:
    group = setup.new_group(
        stored.name, setup.rules_of(stored.name), isinstance(stored.sequencer, StoredEventSequencer)
    )
    group.heard_at = stored.heard_at
    frozen = group.restore_stage(stored.stage)
    if setup.start and stored.clusterer.frozen:
        frozen = setup.start.trained(stored.name)
    if stored.clusterer.frozen and not frozen:
        raise StoredStateError(f"the group {stored.name!r} runs on a frozen model, whose file `model` must name")
    _restore_clusterer(stored.clusterer, group.clusterer, frozen or Trained())
    restore_sequencer(stored.sequencer, group.sequencer, stored.clusterer.channels)
    return group


def _store_clusterer(live: Clusterer) -> StoredClusterer:
    live.catch_up()
    shapes, processes, changes = live.shapes, live.methods.get("process"), live.changes
    return StoredClusterer(
        channels=live.channels,
        channel_names=live.channel_names,
        timed=live.timed,
        symbols=None if live.vocabulary is None else live.vocabulary.symbols,
        shapes=_store_shapes_method(shapes) if shapes else None,
        processes=_store_processes_method(processes) if isinstance(processes, Processes) else None,
        tails=converted(processes.tails, dict[int, StoredTail]) if isinstance(processes, FrozenProcesses) else None,
        unclaimed=converted(live.staged_identities, dict[int, StoredIdentity]),
        model_digest=live.model_digest,
        frozen=live.frozen,
        lead=live.lead,
        changes=_store_changes(changes) if changes else None,
        pieces=live.pieces,
        too_long_sequences=live.too_long_sequences,
        samples=live.samples,
    )


def _store_changes(live: Changes) -> StoredChanges:
    return StoredChanges(live.overlap, converted(dict(live.standings), dict[str, StoredStanding]))


def _store_shapes_method(live: Shapes) -> StoredShapesMethod:
    model, waiting = None if live.frozen else store_shapes(live.model), converted(live.waiting, dict[int, StoredPart])
    return StoredShapesMethod(model, waiting, live.reported_arrivals, live.reported_revision, live.notices)


def _store_processes_method(live: Processes) -> StoredProcessesMethod:
    return StoredProcessesMethod(
        model=store_processes(live.model),
        first_key=live.first_key,
        identities=converted(live.identities, dict[int, StoredIdentity]),
        retired=sorted(live.retired),
        unfed=sorted(live.unfed),
        reported_samples=live.reported_samples,
        time=live.time,
    )


def _restore_clusterer(stored: StoredClusterer, live: Clusterer, frozen: Trained) -> None:
    live.channels, live.channel_names, live.timed = stored.channels, stored.channel_names, stored.timed
    live.vocabulary = None if stored.symbols is None else Vocabulary(stored.symbols)
    live.model_digest, live.frozen, live.lead = stored.model_digest, stored.frozen, stored.lead
    live.pieces, live.too_long_sequences, live.samples = stored.pieces, stored.too_long_sequences, stored.samples
    live.staged_identities = converted(stored.unclaimed, dict[int, Identity])
    if stored.changes:
        live.changes = Changes(stored.changes.overlap)
        live.changes.standings = OrderedDict(converted(stored.changes.standings, dict[str, Standing]))
    if (kept := stored.shapes) and (model := restore_shapes(kept.model) if kept.model else frozen.shapes):
        shapes = live.methods["seqclu"] = Shapes(live.heading, model, stored.frozen, live.rules)
        shapes.waiting, shapes.notices = converted(kept.waiting, dict[int, Part]), kept.notices
        shapes.reported_arrivals, shapes.reported_revision = kept.reported_arrivals, kept.reported_revision
    if counted := stored.processes:
        processes = live.methods["process"] = Processes(
            live.heading, restore_processes(counted.model), {}, counted.first_key
        )
        processes.identities = converted(counted.identities, dict[int, Identity])
        processes.retired, processes.unfed = set(counted.retired), set(counted.unfed)
        processes.reported_samples, processes.time = counted.reported_samples, counted.time
    if stored.tails is not None and frozen.processes:
        assigner = live.methods["process"] = FrozenProcesses(live.heading, frozen.processes)
        assigner.tails = converted(stored.tails, dict[int, Tail])
