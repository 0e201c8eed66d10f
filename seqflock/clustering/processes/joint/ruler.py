"""Measuring other sequences against the clusters of a vote."""

from typing import NamedTuple

import numpy as np

from seqflock.clustering.processes.joint import khaleghi
from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.exact import AllSamples
from seqflock.clustering.processes.solution import Measured, Spans
from seqflock.settings import LONGEST_HALF_LIFE


class VoteRuler(NamedTuple):
    store: WordCounts | AllSamples
    vote: dict[int, dict[int, float]]  # By cluster number, then slot.
    k: int

    def measure(self, spans: Spans) -> Measured:
        slots = sorted({slot for weights in self.vote.values() for slot in weights})
        squares = np.full((len(spans.starts), self.k), np.inf)
        # One at a time, so that none changes another's result.
        for at, (start, stop) in enumerate(zip(spans.starts, spans.stops, strict=True)):
            store = self.store.beside(np.array(slots), spans.values[start:stop])
            row = dict(zip(slots, store.distances(len(slots), np.arange(len(slots)))[:, None], strict=True))
            squares[at, list(self.vote)] = khaleghi.cluster_distances(row.__getitem__, list(self.vote.values()))[0] ** 2
        return Measured(squares, squares.min(axis=1, keepdims=True))

    def channel_evidence(self, values: np.ndarray, cluster: int, runner_up: int | None) -> np.ndarray:
        """Joint words have no parts, so each channel is counted again by itself."""
        votes = [self.vote[number] for number in (cluster, runner_up) if number is not None]
        sequences = [values, *(self.store.latest(max(weights, key=weights.__getitem__)) for weights in votes)]
        evidence = []
        for channel in range(values.shape[1]):
            alone = [np.ascontiguousarray(sequence[:, channel : channel + 1]) for sequence in sequences]
            counts = WordCounts.new(np.concatenate(alone), LONGEST_HALF_LIFE)
            for slot, sequence in enumerate(alone):
                counts.add_sequence()
                counts.append(np.array([slot]), np.array([len(sequence)]), sequence)
            distances = counts.distances(0, np.arange(1, len(alone)))
            evidence.append(distances[0] if runner_up is None else distances[1] - distances[0])
        return np.array(evidence)
