"""SeqClu-PV (te Wierik et al.) on a stream: warm up, assign, vote, and cluster again when the stream changes."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from seqflock.clustering.shapes.distance import Point
from seqflock.clustering.shapes.founding import fit_novelty
from seqflock.clustering.shapes.grouping import silhouette
from seqflock.clustering.shapes.learnt import Learnt
from seqflock.clustering.shapes.memory import DORMANT_AFTER, Memory, full_sample, short_sample
from seqflock.clustering.shapes.nearest import Match
from seqflock.clustering.shapes.novelty import FITS_AGAIN, MISFIT, Readings, calibration_size
from seqflock.clustering.shapes.partition import SAME
from seqflock.clustering.shapes.prototypes import Member, Placement
from seqflock.clustering.shapes.regrouping import Regrouped, Regrouping
from seqflock.clustering.shapes.results import Assignment
from seqflock.clustering.shapes.sources import Source
from seqflock.clustering.shapes.structure import has_shapes
from seqflock.clustering.shapes.voting import Voting
from seqflock.sequences import fill_gaps
from seqflock.settings import SeqCluSettings


class SeqCluModel(Learnt):
    """Takes float64 (time, channel) arrays without gaps, and keeps them."""

    @classmethod
    def new(cls, settings: SeqCluSettings, symbols: bool = False, overlap: float = 0.0) -> Self:
        """`overlap` is the share of a window that the next window of its source repeats."""
        k = None if settings.n_clusters == "auto" else settings.n_clusters
        memory = Memory(full_sample(settings, k), round(1 / (1 - overlap)) if settings.robust else 1)
        early_size = short_sample(settings, k) if k and k > 1 and not settings.warm_up else None
        names: list[str | None] = list(settings.cluster_names or [])
        model = cls(settings, symbols, k, settings.warm_up or memory.sample_size, early_size, memory, names)
        if settings.seeds:
            model._start_from_seeds([[fill_gaps(np.array(x)) for x in seeds] for seeds in settings.seeds])
        return model

    def update_many(self, names: Sequence[str], sequences: Sequence[np.ndarray]) -> list[Assignment]:
        """Take whole sequences. Returns the assignments that are now final, however the stream is cut into calls."""
        final: list[Assignment] = []
        at = 0
        while at < len(sequences):
            voting = self.voting
            if voting is None:
                final += self._warm_up(names[at], sequences[at])
                at += 1
                continue
            for point in self._points(sequences[at:]):
                final += self._learn(names[at], sequences[at], point)
                at += 1
                if self.voting is not voting:  # A new clustering has outdated the points.
                    break
        return self._account(final)

    def flush(self) -> list[Assignment]:
        """End the warm-up and empty the buffer now. Returns the assignments that were pending."""
        if self.voting:
            return self._account([self._describe(placement) for placement in self.voting.judge_buffer()])
        return self._account(self._start(self._regrouping().first(self.memory.recent))) if self.memory.recent else []

    def pending(self) -> list[Assignment]:
        """The best guess for each sequence that waits. Changes nothing."""
        if self.voting:
            return [self._describe(self._placed(one.member, one.point)) for one in self.voting.buffer]
        return self.warm_up_copy().flush()

    def warm_up_copy(self) -> Self:
        """A copy of a model in its warm-up, which can be flushed. It shares the sequences' values."""
        memory = replace(self.memory, recent=[replace(member) for member in self.memory.recent])
        return replace(self, memory=memory, sources=self.sources.copy(), counters=copy.copy(self.counters))

    def renumber(self, numbers: Sequence[int]) -> None:
        """Cluster i becomes cluster numbers[i]. Names stay with the numbers."""
        if not (self.voting and self.novelty):
            return
        order = np.argsort(numbers[: len(self.clusters)]).tolist()
        self.voting = replace(self.voting, clusters=[self.clusters[old] for old in order])
        self.novelty = self.novelty.reordered(order)
        for member in {*self.memory.settled, *self.memory.recent, *(one.member for one in self.voting.buffer)}:
            member.cluster = order.index(member.cluster)
        self.counters.revision += 1

    def _warm_up(self, name: str, values: np.ndarray) -> list[Assignment]:
        sample = self.memory.recent
        sample.append(self._arrive(name, values)[0])
        if len(sample) >= self.warm_up_size:
            return self._start(self._regrouping().first(sample))
        if len(sample) == self.early_size and self.memory.spacing <= 2:
            regrouped = self._regrouping().first(sample)
            if regrouped.is_unmistakable:
                self.memory.sample_size = len(sample)
                return self._start(regrouped)
        return []

    def _learn(self, name: str, values: np.ndarray, point: Point) -> list[Assignment]:
        assert self.voting and self.novelty and self.k
        # 1. Find its cluster, and whether it fits there.
        member, source = self._arrive(name, values)
        match = self.voting.match(point)
        member.cluster = match.cluster
        placement = Placement(member, point, match.cluster, match.distance, match.approximate)
        readings = self.novelty.readings(placement)
        fits = self._judge(source, self.novelty.strangeness(readings, match.cluster))

        # 2. A stray teaches nothing, nor does a window that mostly repeats one that was learnt from.
        if self.sources.is_stray(source, self.k) or (source.windows - 1) % self.memory.spacing:
            return [self._describe(placement, readings, fits)]
        self.memory.add(member)

        # 3. If the stream has changed, start again from what is remembered.
        if self._must_cluster_again(match, point, readings):
            final = [self._describe(placement) for placement in self.voting.judge_buffer()]
            self._cluster_again()
            return [*final, self._describe(self._placed(member))]
        self._calibrate_if_due()

        # 4. Otherwise it votes or competes.
        return [
            self._describe(one, readings, fits) if one is placement else self._describe(one)
            for one in self.voting.learn(placement, match)
        ]

    def _arrive(self, name: str, values: np.ndarray) -> tuple[Member, Source]:
        member = Member(name, self.arrivals, values)
        self.arrivals += 1
        if not self.settings.robust:
            return member, Source(windows=1)
        source = self.sources.arrive(name, member.arrival)
        self.sources.forget(member.arrival - self.memory.lifetime, DORMANT_AFTER * self.memory.sample_size)
        return member, source

    def _judge(self, source: Source, strangeness: float) -> bool:
        """Whether a source's latest sequence fits."""
        fits = strangeness < (FITS_AGAIN if source.is_misfit else MISFIT)
        if self.settings.robust:
            self.sources.judge(source, not fits)
        return fits

    def _account(self, assignments: list[Assignment]) -> list[Assignment]:
        for assignment in assignments:
            self.cost += assignment.distance
        return assignments

    # The start, and starting again.

    def _regrouping(self) -> Regrouping:
        k = self.k if self.found_groups or self.settings.dtw_only else None
        # After a while users rely on the distance's unit, so its kind stays.
        is_settled = len(self.clusters) == k and self.arrivals > self.memory.lifetime
        like = self.voting.distance if self.voting and is_settled else None
        return Regrouping(self.settings, self.symbols, k, like, self.counters)

    def _start(self, regrouped: Regrouped) -> list[Assignment]:
        sample = self.memory.recent
        placement_of = {one.member: one for one in self._adopt(regrouped)}
        assert self.novelty
        final = []
        for member in sample:
            placement = placement_of.get(member) or self._placed(member)
            readings = self.novelty.readings(placement)
            source = self.sources.by_name.get(member.name, Source())
            fits = self._judge(source, self.novelty.strangeness(readings, placement.cluster))
            final.append(self._describe(placement, readings, fits))
        return final

    def _start_from_seeds(self, seeds: list[list[np.ndarray]]) -> None:
        """The paper's start: the first p sequences of each class are its prototypes."""
        labels = np.repeat(np.arange(len(seeds)), [len(sequences) for sequences in seeds])
        flat = [values for sequences in seeds for values in sequences]
        sample = [Member(f"seed-{index}", index - len(flat), values) for index, values in enumerate(flat)]
        self._adopt(self._regrouping().of_seeds(sample, labels))

    def _must_cluster_again(self, match: Match, point: Point, readings: Readings) -> bool:
        assert self.novelty
        if len(self.clusters) != self.k and match.row.min() > SAME * point.coordinates.size:
            return True  # The first sequences were too alike to use every cluster, and this one differs.
        if not self.settings.adapt or self.settings.seeds:
            return False
        alarm = self.novelty.observe(readings, match.cluster, self.settings.robust)
        is_credible = self.novelty.is_calibrated or self.memory.spacing == 1
        if alarm and is_credible and self.memory.heeds_alarms(self.arrivals):
            return True
        return self.memory.is_review_due(self.arrivals)

    def _cluster_again(self) -> None:
        was_review = self.memory.is_review_due(self.arrivals)
        self._adopt(self._regrouping().again(self.memory, self.arrivals))
        if not was_review:  # An alarm rings early in a change, so look again once more of it has come.
            self.memory.review_soon(self.arrivals)

    def _adopt(self, regrouped: Regrouped) -> list[Placement]:
        """Rebuild the clusters. Returns the places of all members but strays."""
        grouped = regrouped.grouped
        if regrouped.k != self.k:
            self.k = regrouped.k
            self.memory.sample_size = full_sample(self.settings, self.k)
        for member in self.memory.recent:
            member.cluster = -1  # A stray stays so.
        for member, label in zip(grouped.members, grouped.labels.tolist(), strict=True):
            member.cluster = label
        clusters, placements = grouped.found(latest=2 * (self.memory.sample_size // grouped.k))
        self.voting = Voting(self.settings, grouped.distance, clusters, self.counters)
        kept = self.memory.settle(grouped.members, grouped.labels, self.arrivals)
        self.novelty = grouped.novelty(placements, kept)
        self.novelty.is_calibrated &= len(self.memory.settled) >= calibration_size(grouped.k)
        if regrouped.found_groups is not None:
            self.found_groups = regrouped.found_groups
        self.separation = silhouette(grouped.matrix, grouped.labels)
        self.suits = has_shapes([member.values for member in grouped.members], self.symbols)
        self.counters.revision += 1
        return placements

    def _calibrate_if_due(self) -> None:
        """A model that started from few sequences, and never clusters again, must still learn what is usual."""
        assert self.voting and self.novelty
        never_again = self.settings.seeds or not self.settings.adapt
        if self.novelty.is_calibrated or not (never_again and self.settings.robust):
            return
        members = self.memory.recent
        if len(members) >= calibration_size(len(self.clusters)):
            placements = [self._placed(member) for member in members]
            self.novelty = fit_novelty(placements, len(self.clusters), self.voting.distance, self.settings)
