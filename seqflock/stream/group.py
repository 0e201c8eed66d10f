"""One group: a sequencer that puts its records together, and the methods that cluster what comes of it."""

import math

from seqflock.stream.columns import Events, Parcel, Segment
from seqflock.stream.events.sequencer import EventSequencer
from seqflock.stream.methods.clusterer import Clusterer
from seqflock.stream.results import Result
from seqflock.stream.rules import Rules
from seqflock.stream.segments.assembly import Assembler
from seqflock.stream.trained import Start, Trained
from seqflock.stream.work import Identity

EMPTY_BYTES = 11_000  # Twice its objects, whose room Python's allocator does not give to arrays once they are gone.
TOTALS = ("used", "repeats", "samples", "pieces", "dtws")


class Group:
    """Its final results depend neither on where batches are cut, nor on when it is asked to report."""

    __slots__ = ("clusterer", "heard_at", "name", "scheduled_at", "sequencer")

    def __init__(self, name: str, rules: Rules, has_events: bool, clusterer: Clusterer | None = None) -> None:
        self.name = name
        self.clusterer = clusterer or Clusterer(name, rules)
        self.sequencer = EventSequencer(rules, self.clusterer) if has_events else Assembler(rules, self.clusterer)
        self.heard_at = 0.0
        self.scheduled_at = math.inf  # When the engine will next call `advance`.

    @property
    def due(self) -> float:
        """`advance` has nothing to do before the input's clock reaches this."""
        return self.sequencer.due

    @property
    def nbytes(self) -> int:
        """An estimate of the memory in use."""
        return EMPTY_BYTES + self.sequencer.nbytes + self.clusterer.nbytes

    def totals(self) -> tuple[int, ...]:
        """The running counts that TOTALS names."""
        clusterer = self.clusterer
        dtws = shapes.model.dtws if clusterer.pieces and (shapes := clusterer.shapes) else 0
        samples = clusterer.samples + clusterer.staged_samples
        return self.sequencer.used, self.sequencer.repeats, samples, clusterer.pieces, dtws

    def take_segments(self, segments: list[Segment], clock: float) -> None:
        assert isinstance(self.sequencer, Assembler)
        self.heard_at = segments[-1].arrival
        self.sequencer.take(segments, clock)

    def take_events(self, events: Events) -> None:
        assert isinstance(self.sequencer, EventSequencer)
        self.heard_at = max(self.heard_at, 0.0 if events.arrivals is None else float(events.arrivals[-1]))
        self.sequencer.take(events, self.heard_at)

    def advance(self, clock: float) -> list[Result]:
        """Let the input's clock reach this time. Returns the results that have become final."""
        if isinstance(self.sequencer, EventSequencer) or clock >= self.sequencer.due:
            self.sequencer.advance(clock)
        self.clusterer.learn_if_due()
        return self._take_results()

    def report(self) -> list[Result]:
        """The periodic results: what has changed since the last `mark_reported`."""
        return self.clusterer.report(self.sequencer.step, self.sequencer.open_sequences)

    def finish(self) -> list[Result]:
        """The input is over: end every sequence, and give the final results."""
        self.clusterer.is_finishing = True
        self.sequencer.finish()
        self.clusterer.finish(self.sequencer.step)
        return self._take_results()

    def end_warm_up(self) -> list[Result]:
        self.clusterer.end_warm_up()
        return self._take_results()

    def start_from(self, start: Start) -> list[Result]:
        """Take up a model file's models, unless it has already. Open sequences go on."""
        if self._is_to_take_up(start) and (trained := start.trained(self.name)):
            self.clusterer.adopt(trained, start.digest, start.frozen, self._open_identities())
        return self._take_results()

    def make_way_for(self, start: Start) -> list[Result]:
        """What the present models still owe, if that file's are to replace them. This comes before `start_from`."""
        if self._is_to_take_up(start):
            self.clusterer.settle_up()
        return self._take_results()

    def _is_to_take_up(self, start: Start) -> bool:
        is_new = (start.digest, start.frozen) != (self.clusterer.model_digest, self.clusterer.frozen)
        return is_new and bool(start.packed(self.name))

    # The stages of a sharded group fill these in.

    def take_parcels(self, parcels: list[Parcel]) -> None:
        raise NotImplementedError

    def store_stage(self) -> bytes:
        return b""

    def restore_stage(self, stored: bytes) -> Trained | None:
        """Returns the frozen models that the stage works with, if it has its own."""
        return None

    def _open_identities(self) -> dict[int, Identity]:
        if isinstance(self.sequencer, Assembler):
            return {one.key: Identity(one.name, one.occurrence, one.label) for one in self.sequencer.open.values()}
        cutter = self.sequencer.cutter
        return {
            one.key: Identity(one.name, one.occurrence, one.common_label(cutter.layout)) for one in cutter.open.values()
        }

    def _take_results(self) -> list[Result]:
        results, self.clusterer.results = self.clusterer.results, []
        return results
