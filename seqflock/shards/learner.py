"""The second stage: a whole group's methods learn from the shards' samples, and publish their models."""

from msgspec.structs import replace

from seqflock.clustering.symbols import Vocabulary
from seqflock.shards.batches import FIRST_POINT, LAST_POINT, Bulletin, Channels, Items, Version, parcel
from seqflock.shards.feeds import Feed, Queued, fits, has_symbols, recoded, reordered, shifted
from seqflock.shards.receiver import Receiver
from seqflock.state import snapshot
from seqflock.state.bucketing import BUCKETS
from seqflock.state.models import store_trained
from seqflock.state.snapshot import Schema
from seqflock.stream.columns import SYMBOLS
from seqflock.stream.results import Result
from seqflock.stream.rules import Rules
from seqflock.stream.trained import Start

# In sampled pieces: SeqClu is looked at so often, and published if it has clustered again, or else less often.
LOOK_EVERY, PUBLISH_EVERY = 8, 512
FIRST_SAMPLES, MOST_SAMPLES = 2048, 2**21  # Algorithm 2 is published as its samples grow by half, within these steps.
MATURE_ENDS = 256


class Agenda(Schema):
    """How far the learner has come, and when it publishes next."""

    horizon: int
    ends: int
    dissent: int  # Sampled segments in a row whose channels were not the group's.
    pieces_at: int | None  # As of SeqClu's last version, as is the next.
    separation: float
    samples_due: int | None  # None before Algorithm 2's first version.
    ends_at: int


class Learner(Receiver):
    def __init__(self, name: str, rules: Rules, has_events: bool = False) -> None:
        super().__init__(name, rules)
        self.agenda = Agenda(FIRST_POINT, 0, 0, None, 0.0, None, 0)

    def advance(self, clock: float) -> list[Result]:
        heard_all = len(self.feeds) == self.rules.settings.stream.shards
        # The last point is that of the input's end, which `finish` sees to.
        horizon = min(min(feed.horizon for feed in self.feeds.values()), LAST_POINT - 1) if heard_all else FIRST_POINT
        if horizon <= self.agenda.horizon and not any(feed.queue for feed in self.feeds.values()):
            return []
        versions = self._learn_until(horizon) if heard_all else []
        self.agenda.horizon = max(horizon, self.agenda.horizon, *(version.point for version in versions))
        return [*self._own_results(), parcel(self.name, "assign", Bulletin(versions, self.agenda.horizon))]

    def report(self) -> list[Result]:
        """Its clusterings cover only the sample, so they go out only until the shards can give their own."""
        is_early = self.agenda.samples_due is None
        records = self.clusterer.report(self.clusterer.samples, 0)
        return [one for one in records if one["type"] != "clustering" or is_early]

    def finish(self) -> list[Result]:
        versions = self._learn_until(LAST_POINT - 1)
        if items := self._next(LAST_POINT):
            self._learn(items)
        self.clusterer.finish(0)
        versions += [self._version(LAST_POINT, method) for method in self._started_methods()]
        return [*self._own_results(), parcel(self.name, "assign", Bulletin(versions, LAST_POINT))]

    def start_from(self, start: Start) -> list[Result]:
        """Shards that assign by an earlier model get the file's at once."""
        earlier = self.clusterer.model_digest
        super().start_from(start)
        if not self.feeds or self.clusterer.model_digest == earlier:
            return []
        versions = [self._version(self.agenda.horizon + 1, method) for method in self._started_methods()]
        self.agenda.horizon += 1
        return [parcel(self.name, "assign", Bulletin(versions, self.agenda.horizon))]

    def make_way_for(self, start: Start) -> list[Result]:
        """The shards give the results that are about sequences."""
        super().make_way_for(start)
        return []

    def store_stage(self) -> bytes:
        return snapshot.pack((self.feeds, self.agenda))

    def restore_stage(self, stored: bytes) -> None:
        self.feeds, self.agenda = snapshot.unpack(stored, tuple[dict[int, Feed], Agenda])

    def _own_results(self) -> list[Result]:
        """The shards give the results that are about sequences."""
        return [one for one in self._take_results() if one["type"] in ("prototypes", "notice")]

    def _learn_until(self, horizon: int) -> list[Version]:
        items, versions = self._next(horizon), []
        while items and any(items.counts):
            point = self._next_look(items)
            first, items = items.split(items.counts if point is None else items.counts_until(point))
            self._learn(first)
            versions += [] if point is None else self._due_versions(point)
        if items and items.identities:
            self._learn(items)
        return versions

    def _learn(self, items: Items) -> None:
        self.agenda.ends += len(items.ends)
        self.clusterer.pieces += len(items.pieces)
        self.clusterer.take(items.work())

    def _next(self, horizon: int) -> Items | None:
        """All shards' items up to there, as those of one group."""
        parts: list[Items] = []
        symbols: list[str] = []
        for sender, feed in sorted(self.feeds.items()):
            for queued in filter(self._admits, feed.take(horizon)):
                items = _with_unique_keys(reordered(queued.items, queued.channels, self._channels), sender)
                if has_symbols(queued.channels):
                    items = shifted(items, len(symbols))
                parts.append(items)
            symbols += feed.symbols
        if not parts:
            return None
        items = Items.merged(parts)
        if self.clusterer.channels != SYMBOLS:
            return items
        if self.clusterer.vocabulary is None:
            self.clusterer.vocabulary = Vocabulary()
        return recoded(items, symbols, self.clusterer.vocabulary, learn=True)

    @property
    def _channels(self) -> Channels:
        return Channels(self.clusterer.channels, self.clusterer.channel_names, self.clusterer.timed)

    def _admits(self, queued: Queued) -> bool:
        """The first shard to be heard may have had the wrong first records, so the majority can overrule it."""
        clusterer, theirs = self.clusterer, queued.channels
        if clusterer.channels is not None and not fits(theirs, self._channels):
            self.agenda.dissent += len(queued.items.values)
            if self.agenda.dissent <= clusterer.samples or self.agenda.samples_due or not clusterer.is_young:
                return False
            clusterer.start_over("most shards have other channels")
            clusterer.results.clear()
        if clusterer.channels is None:
            clusterer.channels, clusterer.channel_names = theirs.count, theirs.names
        clusterer.timed = theirs.timed
        return True

    def _next_look(self, items: Items) -> int | None:
        """The first point at which a version may be due. Only counts of items decide it."""
        clusterer, agenda, points = self.clusterer, self.agenda, []
        if not clusterer.methods:
            clusterer.make_methods()
        if shapes := clusterer.shapes:
            missing = 0 if shapes.model.started else shapes.model.warm_up_size - clusterer.pieces
            needed = missing if missing > 0 else LOOK_EVERY - clusterer.pieces % LOOK_EVERY
            points += [piece.point for piece in items.pieces[needed - 1 : needed]]
        if "process" in clusterer.methods:
            row = items.sizes.cumsum().searchsorted((agenda.samples_due or FIRST_SAMPLES) - clusterer.samples)
            needed = max(agenda.ends_at + MATURE_ENDS - agenda.ends, 1)
            points += [*items.points[row : row + 1].tolist(), *(end.point for end in items.ends[needed - 1 : needed])]
        return min(points, default=None)

    def _due_versions(self, point: int) -> list[Version]:
        clusterer, agenda, started, due = self.clusterer, self.agenda, self._started_methods(), []
        if "seqclu" in started and (shapes := clusterer.shapes):
            is_old = agenda.pieces_at is None or clusterer.pieces >= agenda.pieces_at + PUBLISH_EVERY
            if is_old or shapes.model.separation != agenda.separation:
                due.append("seqclu")
                agenda.pieces_at, agenda.separation = clusterer.pieces, shapes.model.separation
        has_grown = (
            clusterer.samples >= (agenda.samples_due or FIRST_SAMPLES) or agenda.ends >= agenda.ends_at + MATURE_ENDS
        )
        if "process" in clusterer.methods and (has_grown or (due and agenda.samples_due is None)):
            due += ["process"] * ("process" in started)
            agenda.samples_due = clusterer.samples + min(max(clusterer.samples // 2, FIRST_SAMPLES), MOST_SAMPLES)
            agenda.ends_at = agenda.ends
        return [self._version(point, method) for method in due]

    def _started_methods(self) -> list[str]:
        trained = self.clusterer.trained()
        has_shapes = bool(trained.shapes and trained.shapes.started)
        has_processes = bool(trained.processes and trained.processes.model.samples and trained.processes.model.k)
        return ["seqclu"] * has_shapes + ["process"] * has_processes

    def _version(self, point: int, method: str) -> Version:
        trained = self.clusterer.trained()
        lead = self.clusterer.lead or ("seqclu" if self.rules.windowed or self.clusterer.pieces else "process")
        setattr(trained, "processes" if method == "seqclu" else "shapes", None)
        is_mature = self.agenda.ends >= MATURE_ENDS and point < LAST_POINT
        point = max(point, self.agenda.horizon + 1)  # An item may have come too late to take its turn.
        model = snapshot.pack(store_trained(trained))
        return Version(point, method, model, lead, is_mature, self.clusterer.model_digest)  # type: ignore[arg-type]


def _with_unique_keys(items: Items, sender: int) -> Items:
    return replace(
        items,
        identities={key * BUCKETS + sender: identity for key, identity in items.identities.items()},
        keys=items.keys * BUCKETS + sender,
        ends=[replace(end, key=end.key * BUCKETS + sender) for end in items.ends],
    )
