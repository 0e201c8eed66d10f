"""Algorithm 2 for one group: from assembled samples to `clustering` records."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.model import Clustering, ProcessModel
from seqflock.stream.assembly import Track
from seqflock.stream.records import Label
from seqflock.stream.results import Result, in_parts, notice, result

RESTARTED = "the data's scale changed, so each sequence's word counts started again from its latest samples"


class Identity(Struct, array_like=True, gc=False):
    name: str
    occurrence: int
    label: Label | None


class Processes(Struct, eq=False, dict=True):
    group: str
    model: ProcessModel
    identities: dict[int, Identity] = {}  # By track key.
    reported_samples: int = 0

    @cached_property
    def _staged(self) -> tuple[list[int], list[np.ndarray]]:
        """Keys and segments of the present batch, which go to the kernel in one call."""
        return [], []

    def extend(self, track: Track, values: np.ndarray) -> None:
        keys, segments = self._staged
        keys.append(track.key)
        segments.append(values)
        self.identify(track)

    def identify(self, track: Track) -> None:
        identity = self.identities.get(track.key)
        if identity is None or identity.label != track.label:
            self.identities[track.key] = Identity(track.name, track.occurrence, track.label)

    def count_staged(self, out: list[Result]) -> None:
        keys, segments = self._staged
        if keys:
            restarts = self.model.store.restarts if self.model.store else 0
            self.model.update(keys, segments)
            assert self.model.store
            out += [notice(self.group, "scale-changed", RESTARTED) for _ in range(self.model.store.restarts - restarts)]
            del keys[:], segments[:]

    def end(self, track: Track, step: int, out: list[Result]) -> None:
        self.count_staged(out)
        retired = self.model.end(track.key)
        if retired:
            out += self._records(retired, list(retired.clusters), step, ended=True, final=False)
            self.identities = {source.key: self.identities[source.key] for source in self.model.sources}

    def finish(self, step: int, out: list[Result]) -> None:
        if self.model.sources and self.model.k:
            clustering = self.model.clustering()
            out += self._records(clustering, list(clustering.clusters), step, ended=True, final=True)

    def emit(self, step: int, out: list[Result]) -> None:
        if self.model.samples != self.reported_samples and self.model.k:
            clustering = self.model.clustering()
            latest = {self.identities[key].name: key for key in clustering.clusters}
            out += self._records(clustering, list(latest.values()), step, ended=False, final=False)

    def mark_reported(self) -> None:
        if self.model.k:
            self.reported_samples = self.model.samples

    def _records(self, clustering: Clustering, keys: list[int], step: int, ended: bool, final: bool) -> list[Result]:
        representatives = [None if key is None else self.identities[key].name for key in clustering.representatives]

        def build(run: Sequence[int]) -> Result:
            identities = [self.identities[key] for key in run]
            return result(
                "clustering",
                self.group,
                step=step,
                provisional=clustering.provisional,
                final=final,
                clusters={self.identities[key].name: clustering.clusters[key] for key in run},
                representatives=representatives,
                ended=[one.name for one in identities] if ended else [],
                occurrences={one.name: one.occurrence for one in identities if one.occurrence} or None,
                labels={one.name: one.label for one in identities if one.label is not None} or None,
            )

        # A part holds a name once, so each further occurrence of it goes in a later part.
        runs: list[list[int]] = [[]]
        seen: dict[str, int] = {}
        for key in keys:
            turn = seen[self.identities[key].name] = seen.get(self.identities[key].name, -1) + 1
            if turn == len(runs):
                runs.append([])
            runs[turn].append(key)
        return in_parts(runs, build)
