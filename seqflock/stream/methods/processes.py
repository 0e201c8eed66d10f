"""Algorithm 2 for one group: from samples to `clustering` records."""

from collections.abc import Sequence

import numpy as np

from seqflock.clustering.processes.model import Clustering, ProcessModel
from seqflock.stream.methods.clusterings import Member, Moment, clustering_records, latest_occurrences
from seqflock.stream.methods.method import Heading, Observation, Outcome
from seqflock.stream.results import Result, notice
from seqflock.stream.work import End, Identity, Work

RESTARTED = "the data's scale changed, so each sequence's word counts started again from its latest samples"
NO_GROUPS = "Algorithm 2 finds no groups in these sequences, so its clusters are only a way to cut them up"


class Processes:
    """A model from a file already holds sequences. Theirs are the keys below `first_key`, and are not reported."""

    def __init__(self, heading: Heading, model: ProcessModel, inherited: dict[int, str], first_key: int) -> None:
        self.heading, self.model, self.first_key = heading, model, first_key
        self.identities = {key: Identity(name, 0, None) for key, name in inherited.items()}  # By the model's key.
        self.retired = set(inherited)  # Reported for the last time, though the model may still hold them.
        self.unfed: set[int] = set()  # Opened under an earlier model, and without a sample since.
        self.reported_samples = model.samples
        self.time: int | None = None  # Of the latest sample.

    @property
    def suits(self) -> bool:
        return self.model.suits

    @property
    def cluster_count(self) -> int:
        return len(self.model.clustering().representatives)

    @property
    def nbytes(self) -> int:
        return self.model.nbytes + 150 * len(self.identities)

    @property
    def patience(self) -> int:
        """Joint counts can start again at any sample."""
        return 0 if self.model.settings.joint else self.model.checkpoint_at - self.model.samples

    def learn(self, work: Work) -> Outcome:
        outcome, first_key, restarts = Outcome([], []), self.first_key, self.model.restarts
        if work.identities:
            self.identities.update({first_key + key: identity for key, identity in work.identities.items()})
        keys = work.keys + first_key if first_key else work.keys
        if not work.ends:
            self._extend(keys, work.sizes, work.values, work.times, outcome)
        else:
            starts, start = [0, *work.sizes.cumsum().tolist()], 0
            for end in [*work.ends, None]:
                stop = end.segments_before if end else len(keys)
                times = None if work.times is None else work.times[start:stop]
                self._extend(
                    keys[start:stop], work.sizes[start:stop], work.values[starts[start] : starts[stop]], times, outcome
                )
                if end:
                    self._end(end, outcome)
                start = stop
        for _ in range(self.model.restarts - restarts):
            outcome.results.append(notice(self.heading.group, "scale-changed", RESTARTED))
        return outcome

    def report(self, step: int) -> list[Result]:
        if self.model.samples == self.reported_samples or self.model.k is None:
            return []
        clustering = self.model.clustering()
        members = latest_occurrences(self._members(clustering))
        return clustering_records(self.heading, members, self._moment(clustering, step))

    def mark_reported(self) -> None:
        if self.model.k is not None:
            self.reported_samples = self.model.samples

    def finish(self, step: int) -> Outcome:
        if not self.model.samples or self.model.k is None:
            return Outcome([], [])
        self.model.review()
        clustering = self.model.clustering()
        moment = self._moment(clustering, step)._replace(ended=True, final=True)
        results = clustering_records(self.heading, self._members(clustering), moment)
        if not self.model.found_groups and len(self.model.sources) > self.model.k:
            results.append(notice(self.heading.group, "no-groups", NO_GROUPS, method="process"))
        return Outcome(results, [])

    def farewell(self) -> list[Result]:
        """The last clusters of the sequences that have ended, before another model takes over."""
        if not self.model.samples or self.model.k is None:
            return []
        clustering = self.model.clustering()
        ended = {source.key for source in self.model.sources if source.ended}
        leaving = clustering._replace(clusters={key: one for key, one in clustering.clusters.items() if key in ended})
        moment = self._moment(clustering, 0)._replace(ended=True)
        return clustering_records(self.heading, self._members(leaving), moment)

    def open_samples(self) -> dict[int, tuple[Identity, np.ndarray]]:
        """The latest samples of each open sequence, by its key in the group."""
        sources = self.model.sources
        keys = {slot: one.key for slot, one in enumerate(sources) if not one.ended and one.key not in self.retired}
        if not keys:
            return {}
        values, starts, stops = self.model.method.latest(np.array(list(keys)))
        spans = zip(keys.values(), starts.tolist(), stops.tolist(), strict=True)
        return {
            key - self.first_key: (self.identities[key], values[start:stop].astype(np.float64))
            for key, start, stop in spans
        }

    def renumber(self, numbers: Sequence[int]) -> None:
        self.model.renumber(numbers)

    def _extend(
        self, keys: np.ndarray, sizes: np.ndarray, values: np.ndarray, times: np.ndarray | None, outcome: Outcome
    ) -> None:
        if not len(keys):
            return
        if self.unfed:
            self.unfed.difference_update(keys.tolist())
        if times is not None:
            self.time = max(int(times.max()), self.time or int(times[0]))
        for segment, verdicts in self.model.verdicts_by_segment(keys, sizes, values):
            time = None if times is None else int(times[segment])
            outcome.observations.extend(
                Observation(self.identities[key].name, cluster if fits else None, time)
                for key, cluster, fits in verdicts
                if key not in self.retired
            )

    def _end(self, end: End, outcome: Outcome) -> None:
        key = self.first_key + end.key
        if not end.has_samples or key in self.unfed:
            self.unfed.discard(key)
            self.identities.pop(key, None)
        elif not end.with_the_input and (leaving := self.model.end(key)):
            moment = self._moment(leaving, end.step)._replace(ended=True)
            outcome.results.extend(clustering_records(self.heading, self._members(leaving), moment))
            self.retired.update(leaving.clusters)
            for gone in self.retired.difference(self.model.held_keys()):
                self.retired.remove(gone)
                del self.identities[gone]

    def _members(self, clustering: Clustering) -> list[Member]:
        return [
            Member(self.identities[key], cluster, clustering.novelty.get(key))
            for key, cluster in clustering.clusters.items()
            if key not in self.retired
        ]

    def _moment(self, clustering: Clustering, step: int) -> Moment:
        representatives = [None if key is None else self.identities[key].name for key in clustering.representatives]
        return Moment(step, self.time, representatives, clustering.provisional)
