"""The first stage: a shard's sequences are put together as a whole group's are, and sent on."""

import math

import numpy as np

from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.settings.durations import SECOND
from seqflock.shards.batches import FIRST_POINT, LAST_POINT, Batch, Channels, Cutting, Ending, Items, parcel
from seqflock.shards.sampling import Sampler
from seqflock.state import snapshot
from seqflock.state.copying import converted
from seqflock.state.groups import StoredIdentity, StoredPart
from seqflock.state.snapshot import Schema
from seqflock.stream.columns import GHOST, Segment
from seqflock.stream.events.sequencer import EventSequencer
from seqflock.stream.group import Group
from seqflock.stream.methods.clusterer import Clusterer
from seqflock.stream.results import Result
from seqflock.stream.rules import Rules
from seqflock.stream.work import Piece, Work

STAMP_SLACK = 1.0  # Seconds by which a record may reach Kafka after its timestamp, and still take its turn.
SHORTEST_TICK, TICK_SHARE = 0.5, 0.05  # A quiet shard says how far it has come, ever less often.


class Outbox(Schema):
    """All that a cutter keeps, besides its sequences."""

    sampler: Sampler
    identities: dict[int, StoredIdentity]  # Of the open sequences.
    sent: dict[str, list[int]]  # The counts of items, by stage.
    sent_symbols: int
    horizon: int
    point: int  # Of the latest item.
    file_horizon: int


class Forwarder(Clusterer):
    """Listens as the methods do, and notes each item's point."""

    def __init__(self, group: str, rules: Rules) -> None:
        super().__init__(group, rules)
        self.works: list[tuple[Work, Channels, list[list[int]]]] = []
        self._points: list[list[int]] = [[], [], []]  # Of the staged segments, pieces and ends.

    @property
    def is_young(self) -> bool:
        return self.pieces < 16

    def start_over(self, reason: str) -> None:
        self.learn()
        self.notice("channels-changed", f"a shard starts over, as {reason}")
        self.channels = self.channel_names = None

    def extend(self, key: int, data: bytes) -> None:
        super().extend(key, data)
        self._points[0].append(self._point)

    def extend_by_run(self, keys: list[int], sizes: list[int], data: bytes, segments: list[Segment]) -> None:
        super().extend_by_run(keys, sizes, data, segments)
        self._points[0] += [round(segment.stamp * SECOND) for segment in segments]

    def piece(self, piece: Piece) -> None:
        self.staged_pieces.append(piece)
        self._points[1].append(self._point)
        self.pieces += 1

    def end(self, key: int, step: int, has_samples: bool) -> None:
        super().end(key, step, has_samples)
        self._points[2].append(self._point)

    def learn(self) -> None:
        if self.channels is None:
            self.drop_ended()
        elif work := self.take_work():
            self.samples += len(work.values)
            self.works.append((work, Channels(self.channels, self.channel_names, self.timed), self._points))
        self._points = [[], [], []]

    def finish(self, step: int) -> None:
        self.learn()

    @property
    def _point(self) -> int:
        if isinstance(self.now, int):
            return self.now
        return LAST_POINT if self.now == math.inf else round(self.now * SECOND)


class Cutter(Group):
    clusterer: Forwarder

    def __init__(self, name: str, rules: Rules, has_events: bool) -> None:
        super().__init__(name, rules, has_events, Forwarder(name, rules))
        sent = {"learn": [0, 0, 0], "assign": [0, 0, 0]}
        self.outbox = Outbox(Sampler(0, 0, {}, 0), {}, sent, 0, FIRST_POINT, FIRST_POINT, FIRST_POINT)
        self._tick_at = 0.0

    @property
    def due(self) -> float:
        """The learner waits for every shard, so each must go on telling how far it has come."""
        return min(self.sequencer.due, math.inf if self.clusterer.rules.in_time_order else self._tick_at)

    def take_segments(self, segments: list[Segment], clock: float) -> None:
        if real := [segment for segment in segments if segment.position != GHOST]:
            super().take_segments(real, clock)
        self.heard_at = segments[-1].arrival
        if segments[-1].position == GHOST:
            self.outbox.file_horizon = round(segments[-1].stamp * SECOND)

    def advance(self, clock: float) -> list[Result]:
        results = super().advance(clock)
        self._tick_at = clock + max(SHORTEST_TICK, TICK_SHARE * (clock - self.heard_at))
        if isinstance(self.sequencer, EventSequencer):
            return results + self._parcels(self.sequencer.room.released)
        is_file = self.clusterer.rules.in_time_order
        return results + self._parcels(self.outbox.file_horizon if is_file else round((clock - STAMP_SLACK) * SECOND))

    def report(self) -> list[Result]:
        return []

    def finish(self) -> list[Result]:
        return super().finish() + self._parcels(LAST_POINT)

    def store_stage(self) -> bytes:
        return snapshot.pack(self.outbox)

    def restore_stage(self, stored: bytes) -> None:
        self.outbox = snapshot.unpack(stored, Outbox)

    def _parcels(self, horizon: int) -> list[Result]:
        forwarder, outbox = self.clusterer, self.outbox
        works, forwarder.works = forwarder.works, []
        horizon, parcels = max(horizon, outbox.horizon), []
        if not works and horizon > outbox.horizon:
            nothing = np.zeros(0, np.int64)
            work = Work({}, nothing, nothing, np.zeros((0, 1)), None, [], [])
            works = [(work, Channels(None, None, True), [[], [], []])]
        for work, channels, points in works:
            items = self._items(work, points, horizon)
            outbox.identities |= items.identities
            stream = forwarder.rules.settings.stream
            warm_up = SeqCluModel.new(forwarder.rules.settings.seqclu).warm_up_size if items.pieces else 0
            sample = outbox.sampler.sample(items, outbox.identities, stream.shards, warm_up)
            for end in items.ends:
                del outbox.identities[end.key]
            symbols = forwarder.vocabulary.symbols[outbox.sent_symbols :] if forwarder.vocabulary else []
            reached = horizon if work is works[-1][0] else outbox.horizon
            for stage, sent in (("learn", sample), ("assign", items)):
                before = outbox.sent[stage]
                outbox.sent[stage] = [earlier + count for earlier, count in zip(before, sent.counts, strict=True)]
                batch = Batch(sent, before, reached, channels, outbox.sent_symbols, symbols)
                parcels.append(parcel(self.name, stage, batch))  # type: ignore[arg-type]
            outbox.sent_symbols += len(symbols)
        outbox.horizon = horizon
        return parcels

    def _items(self, work: Work, points: list[list[int]], horizon: int) -> Items:
        """Points never go back. Those of a source whose clock is off are moved to where the others stand."""
        latest = horizon if isinstance(self.sequencer, EventSequencer) else LAST_POINT
        of_segments = points[0] if work.times is None else work.times + 1
        segments, pieces, ends = (
            np.maximum.accumulate(np.clip(np.array(some, np.int64), self.outbox.point, latest))
            for some in (of_segments, *points[1:])
        )
        # An end must not overtake its sequence's samples.
        ends = np.maximum(ends, np.append(FIRST_POINT, segments)[[end.segments_before for end in work.ends]])
        self.outbox.point = max(
            self.outbox.point, *(int(some[-1]) for some in (segments, pieces, ends) if len(some)), FIRST_POINT
        )
        return Items(
            converted(work.identities, dict[int, StoredIdentity]),
            *(segments, work.keys, work.sizes, work.values, work.times),
            [
                Cutting(point, converted(one.part, StoredPart), one.values.tobytes())
                for point, one in zip(pieces.tolist(), work.pieces, strict=True)
            ],
            [
                Ending(point, one.key, one.has_samples, one.with_the_input)
                for point, one in zip(ends.tolist(), work.ends, strict=True)
            ],
        )
