"""A group's methods: gathering their work, choosing the one that leads, and raising changes."""

from collections.abc import Sequence

import numpy as np

from seqflock.clustering.processes.model import DEFAULT_STRETCH, NEVER, ProcessModel
from seqflock.clustering.processes.named import NamedProcesses
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.clustering.shapes.structure import is_noise
from seqflock.clustering.symbols import TooManySymbols, Vocabulary
from seqflock.stream.columns import SYMBOLS
from seqflock.stream.methods.changes import Changes
from seqflock.stream.methods.frozen import FrozenProcesses
from seqflock.stream.methods.method import Heading, Method, Observation, Outcome
from seqflock.stream.methods.naming import name_process_clusters
from seqflock.stream.methods.processes import Processes
from seqflock.stream.methods.shapes import Shapes
from seqflock.stream.methods.staging import Staging
from seqflock.stream.methods.together import learn_together
from seqflock.stream.rejections import Origin, Rejection
from seqflock.stream.results import METHOD_OF, Result, notice, rejected, result
from seqflock.stream.rules import Rules
from seqflock.stream.trained import Trained
from seqflock.stream.work import TOO_LONG, Identity, Piece, Work

CUTTING_SETTINGS = ("window", "stride", "timezone", "resample", "session_gap", "idle", "method")
MOST_STAGED_PIECES = 2048
CLEAR_SEPARATION = 0.5
SHORTEST_STRETCH = 100  # Fewer samples say too little about a process.


class Clusterer(Staging):
    """The listener of a group's sequences. Its results gather in `results`."""

    def __init__(self, group: str, rules: Rules) -> None:
        super().__init__()
        self.group, self.rules = group, rules
        self.channel_names: list[str] | None = None
        self._timed = True
        self.vocabulary: Vocabulary | None = None
        self.methods: dict[str, Method] = {}  # Made when the first samples show what kind they are.
        self.model_digest = ""  # Of the model file that it started from.
        self.frozen = False
        self.lead: str | None = None  # Decided once, when SeqClu's warm-up ends.
        self.changes: Changes | None = None
        self.pieces = self.too_long_sequences = self.samples = 0
        self.results: list[Result] = []
        self._patience = 0  # The samples that may stay staged, as they can give no result yet.

    @property
    def shapes(self) -> Shapes | None:
        method = self.methods.get("seqclu")
        return method if isinstance(method, Shapes) else None

    @property
    def timed(self) -> bool:
        return self._timed

    @timed.setter
    def timed(self, timed: bool) -> None:
        """Methods from a model file are there before the first event shows whether the input has times."""
        if timed != self._timed:
            self._timed = timed
            for method in self.methods.values():
                method.heading = self.heading

    @property
    def heading(self) -> Heading:
        return Heading(self.group, self.rules.timezone, self.timed)

    @property
    def nbytes(self) -> int:
        names = len(self.vocabulary or ()) + (len(self.changes.standings) if self.changes else 0)
        return 200 * names + self.staged_bytes + sum(method.nbytes for method in self.methods.values())

    # What the sequencers call, besides what Staging takes.

    @property
    def is_young(self) -> bool:
        shapes = self.shapes
        return not self.model_digest and not self.rules.seed_channels and not (shapes and shapes.model.started)

    def start_over(self, reason: str) -> None:
        self.finish(0)
        self.notice("channels-changed", f"the group starts over, as {reason}")
        self.channels = self.channel_names = self.vocabulary = self.lead = self.changes = None
        self.methods, self.pieces, self.too_long_sequences, self._patience = {}, 0, 0, 0

    def code_symbols(self, symbols: list[str | None]) -> np.ndarray:
        if self.vocabulary is None:
            self.vocabulary = Vocabulary()
        vocabulary = self.vocabulary
        try:
            return vocabulary.look_up(symbols) if self.frozen else vocabulary.learn(symbols)
        except TooManySymbols as error:
            raise Rejection("too-many-symbols", str(error)) from None

    def piece(self, piece: Piece) -> None:
        """The piece that ends the warm-up goes by itself, so that the lead is decided at the same point always."""
        if not self.methods:
            self.make_methods()
        shapes = self.shapes
        decides = self.lead is None and shapes is not None and self.pieces + 1 >= shapes.model.warm_up_size
        if decides or len(self.staged_pieces) >= MOST_STAGED_PIECES:
            self.learn()
        self.staged_pieces.append(piece)
        self.pieces += 1
        if decides:
            self.learn()

    def too_long(self, name: str) -> bool:
        self.too_long_sequences += 1
        self.notice("too-long", TOO_LONG, name)
        return self.rules.settings.stream.method != "seqclu"

    def reject(self, rejection: Rejection, origin: Origin) -> None:
        self.results.append(rejected(self.group, rejection, origin))

    def notice(self, code: str, message: str, sequence: str | None = None, **fields: object) -> None:
        self.results.append(notice(self.group, code, message, sequence, **fields))

    # What the group calls.

    def learn_if_due(self) -> None:
        """Among many groups, a batch brings each only a few samples. Handing those over one by one would cost most."""
        if not (self.has_only_segments and self.staged_samples < self._patience):
            self.learn()

    def catch_up(self) -> None:
        """Hand over what `learn_if_due` has left. This comes before anything looks at a model."""
        if self._patience:
            self.learn()

    def learn(self) -> None:
        """Hand the staged work to the methods."""
        if self.channels is None:
            self.drop_ended()
            return
        if work := self.take_work():
            self.take(work)

    def take(self, work: Work) -> None:
        if not self.methods:
            self.make_methods()
        self.samples += len(work.values)
        self.deliver(learn_together(self.methods, work))

    def report(self, step: int, open_sequences: int) -> list[Result]:
        self.catch_up()
        mostly_open = open_sequences > 2 * self.pieces and not self.rules.windowed
        lead = self.lead or ("process" if mostly_open else self._likely_lead)
        return self._stamped([record for method in self.methods.values() for record in method.report(step)], lead)

    def mark_reported(self) -> None:
        self.catch_up()
        for method in self.methods.values():
            method.mark_reported()

    def end_warm_up(self) -> None:
        self.catch_up()
        if self.shapes:
            self.deliver({"seqclu": self.shapes.flush()})

    def finish(self, step: int) -> None:
        self.learn()
        outcomes = {}
        for name, method in self.methods.items():
            self._share_k()
            outcomes[name] = method.finish(step)
        self.deliver(outcomes, is_final=True)

    def renumber(self, name: str, numbers: list[int]) -> None:
        self.catch_up()
        self.methods[name].renumber(numbers)
        if self.changes and name == (self.lead or "process") and not self.frozen:
            self.changes.renumber(numbers)

    # Models in and out.

    def settle_up(self) -> None:
        """Give the final results of all that has ended, as another model is about to take over."""
        self.learn()
        self.end_warm_up()
        if isinstance(processes := self.methods.get("process"), Processes):
            self.results += self._stamped(processes.farewell(), self.lead or self._likely_lead)

    def adopt(self, trained: Trained, digest: str, frozen: bool, open_sequences: dict[int, Identity]) -> None:
        """Go on with these models, once the present ones have settled up."""
        # 1. Keep the latest samples of the sequences that are still open.
        earlier = self.methods.get("process")
        carried = earlier.open_samples() if isinstance(earlier, Processes | FrozenProcesses) else {}

        # 2. Take the models. Open sequences may hold symbols that came after the model was saved.
        self.model_digest, self.frozen, self.lead, self.changes = digest, frozen, trained.lead, None
        self.channels = SYMBOLS if trained.symbols is not None else trained.channels or self.channels
        self.channel_names = trained.channel_names or self.channel_names
        known = self.vocabulary.symbols if self.vocabulary and (open_sequences or carried) else []
        self.vocabulary = (
            None if trained.symbols is None else Vocabulary(trained.symbols + known[len(trained.symbols) :])
        )
        self.make_methods(trained)

        # 3. The open sequences go on from those samples.
        processes = self.methods.get("process")
        if isinstance(processes, Processes):
            processes.unfed = {processes.first_key + key for key in open_sequences}
        if processes and carried:
            processes.learn(Work.of_samples(carried))
        self.staged_identities.update(open_sequences)

    def trained(self) -> Trained:
        self.catch_up()
        stream, processes = self.rules.settings.stream, self.methods.get("process")
        trained = Trained(self.shapes.model if self.shapes else None, lead=self.lead, channel_names=self.channel_names)
        trained.cutting = {name: getattr(stream, name) for name in CUTTING_SETTINGS}
        trained.cluster_names = [name or "" for name in self._cluster_names(self.lead or "seqclu")] or None
        trained.symbols = self.vocabulary.symbols if self.vocabulary else None
        if isinstance(processes, Processes):
            names = {key: processes.identities[key].name for key in processes.model.held_keys()}
            next_key = max(processes.identities, default=-1) + 1
            trained.processes = NamedProcesses(processes.model, self.channels or 1, {}, names, next_key)
        elif isinstance(processes, FrozenProcesses):
            trained.processes = processes.named
        return trained

    def make_methods(self, trained: Trained | None = None) -> None:
        settings, heading, symbols = self.rules.settings, self.heading, self.channels == SYMBOLS
        method, k = settings.stream.method, settings.seqclu.n_clusters
        shapes, named = (trained.shapes, trained.processes) if trained else (None, None)
        self.methods, self._patience = {}, 0
        if method != "process" and (shapes or not self.frozen):
            shapes = shapes or SeqCluModel.new(settings.seqclu, symbols, self.rules.overlap)
            self.methods["seqclu"] = Shapes(heading, shapes, self.frozen, self.rules)
            if shapes.started:  # From seeds or from a file.
                self.lead = self.lead or "seqclu"
        if method != "seqclu" and named and self.frozen:
            self.methods["process"] = FrozenProcesses(heading, named)
        elif method != "seqclu" and named:
            self.methods["process"] = Processes(heading, named.model, named.names, named.keys)
            if method == "process" and named.model.stretch == NEVER:
                named.model.judge_every(DEFAULT_STRETCH)
        elif method != "seqclu" and not self.frozen:
            # With "both", it waits for the number of clusters that SeqClu chooses.
            model = ProcessModel.new(settings.process, None if (k, method) == ("auto", "both") else k, symbols)
            self.methods["process"] = Processes(heading, model, {}, 0)
        if len(self.methods) == 1:
            (self.lead,) = self.methods

    # The lead, and changes.

    @property
    def _likely_lead(self) -> str:
        return "process" if 4 * self.too_long_sequences > self.pieces else "seqclu"

    def _decided_lead(self, shapes: Shapes) -> str:
        """SeqClu, unless the sequences have no shapes and Algorithm 2 finds processes that SeqClu does not."""
        if not shapes.model.started or self._likely_lead == "process":
            return "process"
        if self.rules.windowed and shapes.model.separation >= CLEAR_SEPARATION:
            return "seqclu"
        if self.rules.windowed and self._sources_differ_in_noise(shapes):
            return "process"
        return "process" if self.methods["process"].suits and not shapes.suits else "seqclu"

    def _sources_differ_in_noise(self, shapes: Shapes) -> bool:
        """One window of such a source says little, so its cluster would flap."""
        processes, memory = self.methods["process"], shapes.model.memory
        if not isinstance(processes, Processes) or self.channels == SYMBOLS or not processes.model.samples:
            return False
        _, found_groups, suits = processes.model.judgement()
        return found_groups and suits and is_noise([member.values for member in memory.settled + memory.recent])

    def _share_k(self) -> None:
        shapes, processes = self.shapes, self.methods.get("process")
        if shapes and isinstance(processes, Processes) and processes.model.k is None and shapes.model.k:
            processes.model.k = shapes.model.k
            processes.model.chooses_k = not shapes.model.found_groups

    def _pace_verdicts(self, shapes: Shapes) -> None:
        """Only the lead raises changes, and with windows it should take no longer than they do."""
        if not isinstance(processes := self.methods.get("process"), Processes):
            return
        if self.lead == "seqclu":
            processes.model.judge_every(NEVER)
        elif self.rules.windowed and shapes.model.started:
            lengths = [len(portrait.values) for portrait in shapes.model.portraits()]
            processes.model.judge_every(min(max(*lengths, SHORTEST_STRETCH), DEFAULT_STRETCH))

    def deliver(self, outcomes: dict[str, Outcome], is_final: bool = False) -> None:
        if self.lead is None and (shapes := self.shapes) and (shapes.model.started or is_final):
            self._share_k()
            self.lead = self._decided_lead(shapes)
            self.changes = self.changes if self.lead == "process" else None
            self._pace_verdicts(shapes)
        # Until SeqClu has started, only Algorithm 2 can see a change. With windows, SeqClu soon will.
        watcher = self.lead or (None if self.rules.windowed else "process")
        for name, outcome in outcomes.items():
            if outcome.results:
                self.results += self._stamped(outcome.results, self.lead or self._likely_lead)
            if outcome.observations and name == watcher:
                self._raise_changes(name, outcome.observations)
        self._patience = min((method.patience for method in self.methods.values()), default=0) if self.samples else 0

    def _stamped(self, records: list[Result], lead: str) -> list[Result]:
        names = self.rules.settings.seqclu.cluster_names if lead == "process" else None
        if self.rules.settings.stream.method == "auto":  # The other method is not expected to find groups.
            records = [one for one in records if one.get("code") != "no-groups" or one["method"] == lead]
        for record in records:
            if name := METHOD_OF.get(record["type"]):
                record["suits"] = name == lead if len(self.methods) > 1 else True
                if names:
                    name_process_clusters(record, names)
        return records

    def _cluster_names(self, method: str) -> Sequence[str | None]:
        if method == "seqclu":
            return self.shapes.model.cluster_names if self.shapes else []
        return self.rules.settings.seqclu.cluster_names or []

    def _raise_changes(self, method: str, observations: list[Observation]) -> None:
        changes = self.changes = self.changes or Changes(self.rules.overlap if method == "seqclu" else 0)
        names = dict(enumerate(self._cluster_names(method)))
        for observation in observations:
            if move := changes.observe(observation):
                from_name, to_name = (None if cluster is None else names.get(cluster) for cluster in move)
                record = result(
                    "change",
                    self.group,
                    sequence=observation.name,
                    method=method,
                    from_name=from_name,
                    cluster_name=to_name,
                )
                self.results.append(
                    record | {"from": move[0], "to": move[1], "time": self.heading.iso_time(observation.time)}
                )
