"""The third stage: a shard's items are assigned by the version of each model that is in force at their point."""

from msgspec.structs import replace

from seqflock.clustering.symbols import Vocabulary
from seqflock.shards.batches import FIRST_POINT, LAST_POINT, Bulletin, Channels, Cutting, Ending, Items, Version
from seqflock.shards.feeds import Feed, Queued, fits, has_symbols, recoded, reordered
from seqflock.shards.receiver import Receiver
from seqflock.state import snapshot
from seqflock.state.models import StoredTrained, restore_trained
from seqflock.state.snapshot import Schema
from seqflock.stream.columns import SYMBOLS
from seqflock.stream.methods.frozen import FrozenProcesses
from seqflock.stream.methods.shapes import Shapes
from seqflock.stream.results import METHOD_OF, Result
from seqflock.stream.rules import Rules
from seqflock.stream.trained import Trained

KEPT_VALUES = 2**12  # Of each sequence, for Algorithm 2.


class Docket(Schema):
    """The versions that an assigner has, and what waits for one."""

    in_force: dict[str, Version]  # By method.
    coming: list[Version]
    horizon: int
    pieces: list[Cutting]  # From before SeqClu's first version, with the shard's own codes for symbols.
    ends: list[Ending]  # They leave together, under a version that has seen enough like them.


class Assigner(Receiver):
    def __init__(self, name: str, rules: Rules, has_events: bool = False) -> None:
        super().__init__(name, rules)
        self.docket = Docket({}, [], FIRST_POINT, [], [])
        self.clusterer.frozen = True
        self._vocabularies: dict[str, Vocabulary] = {}  # By method.

    def take_bulletin(self, bulletin: Bulletin) -> None:
        """A replayed log sends some versions again."""
        docket = self.docket
        docket.coming += [version for version in bulletin.versions if version.point > docket.horizon]
        docket.horizon = max(docket.horizon, bulletin.horizon)

    def advance(self, clock: float) -> list[Result]:
        self._assign_until(min(self.docket.horizon, LAST_POINT - 1))
        return self._stamped(self._take_results())

    def report(self) -> list[Result]:
        processes = self.clusterer.methods.get("process")
        return self._stamped(processes.report(self.clusterer.samples)) if processes else []

    def finish(self) -> list[Result]:
        self._assign_until(LAST_POINT)
        self._retire(final=True)
        return self._stamped(self._take_results())

    def store_stage(self) -> bytes:
        return snapshot.pack((self.feeds, self.docket))

    def restore_stage(self, stored: bytes) -> Trained:
        self.feeds, self.docket = snapshot.unpack(stored, tuple[dict[int, Feed], Docket])
        models = {method: self._opened(version) for method, version in self.docket.in_force.items()}
        return Trained(models.get("seqclu", Trained()).shapes, models.get("process", Trained()).processes)

    def _opened(self, version: Version) -> Trained:
        trained = restore_trained(snapshot.unpack(version.model, StoredTrained))
        self._vocabularies[version.method] = Vocabulary(trained.symbols or ())
        return trained

    def _put_in_force(self, version: Version) -> None:
        clusterer, trained = self.clusterer, self._opened(version)
        self.docket.in_force[version.method] = version
        clusterer.channels = SYMBOLS if trained.symbols is not None else trained.channels
        clusterer.channel_names = trained.channel_names
        if (clusterer.lead, clusterer.model_digest) != (version.lead, version.origin):
            clusterer.lead, clusterer.model_digest, clusterer.changes = version.lead, version.origin, None
        self._install(trained)

    def _install(self, trained: Trained) -> None:
        clusterer, earlier = self.clusterer, self.clusterer.methods.get("process")
        if trained.shapes:
            clusterer.methods["seqclu"] = Shapes(clusterer.heading, trained.shapes, True, self.rules)
        if trained.processes:
            processes = clusterer.methods["process"] = FrozenProcesses(clusterer.heading, trained.processes)
            processes.tails = earlier.tails if isinstance(earlier, FrozenProcesses) else {}

    def _assign_until(self, horizon: int) -> None:
        docket = self.docket
        for feed in self.feeds.values():  # There is one.
            reached = min(horizon, feed.horizon)
            self.clusterer.timed = feed.queue[0].channels.timed if feed.queue else self.clusterer.timed
            while docket.coming and docket.coming[0].point <= reached:
                point = docket.coming[0].point
                together = [version for version in docket.coming if version.point == point]
                del docket.coming[: len(together)]
                # 1. A method's first version also serves all that came before it.
                for version in together:
                    if version.method not in docket.in_force:
                        self._put_in_force(version)
                # 2. The items up to the point belong to the earlier versions.
                self._assign(feed.take(point), feed.symbols)
                for version in together:
                    if docket.in_force[version.method] is not version:
                        self._put_in_force(version)
                if any(version.method == "process" and version.is_mature for version in together):
                    self._retire(final=False)
            if docket.in_force:
                self._assign(feed.take(reached), feed.symbols)

    def _assign(self, queue: list[Queued], symbols: list[str]) -> None:
        clusterer, docket = self.clusterer, self.docket
        ours = Channels(clusterer.channels, clusterer.channel_names, clusterer.timed)
        parts = [reordered(one.items, one.channels, ours) for one in queue if self._admits(one, ours)]
        items = Items.merged(parts) if parts else Items.none(clusterer.channels or 1)
        docket.pieces += items.pieces
        docket.ends += items.ends if "process" in clusterer.methods else []
        clusterer.samples += len(items.values)
        if isinstance(processes := clusterer.methods.get("process"), FrozenProcesses):
            processes.kept_values, processes.watches = KEPT_VALUES, clusterer.lead == "process"
        for name, method in clusterer.methods.items():
            own = (
                replace(items, pieces=[], ends=[])
                if name == "process"
                else replace(Items.none(items.values.shape[1]), pieces=docket.pieces)
            )
            if has_symbols(ours):
                own = recoded(own, symbols, self._vocabularies[name], learn=False)
            clusterer.deliver({name: method.learn(own.work())})
        if "seqclu" in clusterer.methods:
            docket.pieces = []

    def _admits(self, queued: Queued, ours: Channels) -> bool:
        if fits(queued.channels, ours):
            return True
        for name in {identity.name for identity in queued.items.identities.values()}:
            self.clusterer.notice("channels-changed", "it is not clustered, as most shards have other channels", name)
        return False

    def _retire(self, final: bool) -> None:
        ends, self.docket.ends = self.docket.ends, []
        if isinstance(processes := self.clusterer.methods.get("process"), FrozenProcesses):
            self.clusterer.results += processes.retire([end.key for end in ends], self.clusterer.samples, final)

    def _stamped(self, records: list[Result]) -> list[Result]:
        """A shard may not have both methods yet, and still knows which leads."""
        for record in records:
            if method := METHOD_OF.get(record["type"]):
                record["suits"] = method == self.clusterer.lead
        return records
