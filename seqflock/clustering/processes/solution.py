"""What the two ways of counting have in common: the sequences that they hold, and the clusters that they find."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.novelty import Usual

ClusterCount = int | Literal["auto"]


class Source(Struct, gc=False):
    """One sequence. The caller's key for it is never used again."""

    key: int
    ended: bool = False
    retired: bool = False  # Reported for the last time, and held only to stand for its cluster.
    mass: int = 1  # Itself, and the retired sequences that it stands for.
    anchor: int = -1  # Its cluster when the numbers were last fixed.
    checked_length: int = 0  # Its length at the last checkpoint.
    home: int = -1  # The cluster that its verdicts have settled on.
    away: int = 0  # The latest verdicts in a row that named another cluster.
    fits: bool = True  # By its latest verdict.


class Spans(NamedTuple):
    """Sequences, as parts of one (time, channel) array."""

    values: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, sequences: Sequence[np.ndarray]) -> Self:
        bounds = np.cumsum([0, *map(len, sequences)])
        return cls(np.concatenate(sequences), bounds[:-1], bounds[1:])

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def take(self, which: np.ndarray | slice) -> "Spans":
        return Spans(self.values, self.starts[which], self.stops[which])

    def last(self, count: int) -> "Spans":
        return Spans(self.values, np.maximum(self.starts, self.stops - count), self.stops)


class Measured(NamedTuple):
    """Some sequences against the clusters."""

    squares: np.ndarray  # (sequence, cluster number): squared distances, infinite where a number is not in use.
    residuals: np.ndarray  # (sequence, view): the squared distance to the nearest cluster.

    @property
    def labels(self) -> np.ndarray:
        return self.squares.argmin(axis=1)


class Ruler(Protocol):
    """Measures any sequences against a solution's clusters."""

    def measure(self, spans: Spans) -> Measured: ...

    def channel_evidence(self, values: np.ndarray, cluster: int, runner_up: int | None) -> np.ndarray:
        """How much each channel speaks for the cluster, against the runner-up."""


class Solution(NamedTuple):
    """A position in the list of sources is a slot."""

    k: int
    labels: np.ndarray  # Cluster numbers, by slot.
    novelty: np.ndarray  # By slot.
    misfits: np.ndarray  # By slot: whether it is like no cluster.
    standing: dict[int, list[int]]  # By cluster number: the slots that stand for it, with its representative last.
    provisional: bool
    ruler: Ruler
    usual: Usual
    separation: float | None  # Of the two closest clusters; above 1 they are real. None until it is measured.


def spread_over(count: int, size: int) -> np.ndarray:
    """Up to `size` positions below `count`, sorted. The golden ratio spaces them so that no period is favoured."""
    if count <= size:
        return np.arange(count)
    return np.unique((np.arange(size) * 0.6180339887498949 % 1 * count).astype(np.int64))


def anchors_below(sources: Sequence[Source], k: int) -> np.ndarray:
    """Each source's anchor, or -1 if it has none among the first k numbers."""
    return np.array([source.anchor if source.anchor < k else -1 for source in sources])


def unfaded(lengths: np.ndarray, half_life: int) -> np.ndarray:
    """What has faded is no evidence."""
    return np.minimum(lengths, 2 * half_life) if half_life else lengths


def anchor(sources: Sequence[Source], solution: Solution) -> None:
    """Fix the clusters' numbers, for later solutions to match."""
    for source, label in zip(sources, solution.labels.tolist(), strict=True):
        source.anchor = label
