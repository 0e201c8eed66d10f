"""Which sequences SeqClu remembers from one clustering to the next, and when the next one is due."""

from dataclasses import dataclass, field

import numpy as np

from seqflock.clustering.shapes.novelty import calibration_size
from seqflock.clustering.shapes.partition import MOST_AUTO_CLUSTERS
from seqflock.clustering.shapes.prototypes import Member
from seqflock.settings import SeqCluSettings

LEARNING_SAMPLE = 256  # Sequences from which a distance is learnt well.
LARGEST_SAMPLE = 2400  # The eigendecomposition is cubic in this.
DORMANT_AFTER = 4  # In samples' worth of arrivals.


def short_sample(settings: SeqCluSettings, k: int | None) -> int:
    """Enough for DTW, and for groups that are unmistakable."""
    return min(3 * (k or MOST_AUTO_CLUSTERS) * max(settings.prototypes, 8), LARGEST_SAMPLE)


def full_sample(settings: SeqCluSettings, k: int | None) -> int:
    return max(short_sample(settings, k), 0 if settings.dtw_only or settings.seeds else LEARNING_SAMPLE)


@dataclass(eq=False)
class Memory:
    sample_size: int
    spacing: int  # Of so many overlapping windows, one is learnt from. Every span of arrivals stretches by this.
    settled: list[Member] = field(default_factory=list)  # Each cluster's latest members as of the last clustering.
    recent: list[Member] = field(default_factory=list)  # The latest arrivals since, or the warm-up.
    clustered_at: int = 0
    review_at: int | None = None  # The arrival at which to cluster again.

    @property
    def lifetime(self) -> int:
        """The arrivals after which a member is old, and a cluster that has had none is dormant."""
        return DORMANT_AFTER * self.sample_size * self.spacing

    def add(self, member: Member) -> None:
        self.recent.append(member)
        del self.recent[: -self.sample_size // 3]

    def heeds_alarms(self, arrivals: int) -> bool:
        return arrivals - self.clustered_at >= self.sample_size // 8 * self.spacing

    def is_review_due(self, arrivals: int) -> bool:
        return self.review_at is not None and arrivals >= self.review_at

    def review_soon(self, arrivals: int) -> None:
        self.review_at = arrivals + self.sample_size // 3 * self.spacing

    def settle(self, sample: list[Member], labels: np.ndarray, arrivals: int) -> np.ndarray:
        """Keep part of a sample just clustered. Returns that part, with any overlapping windows, as a mask."""
        k = int(labels.max()) + 1
        ages = arrivals - np.array([member.arrival for member in sample])
        capacity = min(2 * self.sample_size, LARGEST_SAMPLE)
        keep = remembered(labels, ages > self.lifetime, self.sample_size // k, capacity)
        # The warm-up has every window. Later ones were thinned as they came.
        distinct = keep & _without_overlap(sample, 1 if self.clustered_at else self.spacing)
        self.settled = [member for member, kept in zip(sample, distinct, strict=True) if kept]
        self.recent = []
        self.clustered_at = arrivals
        # A start from few sequences is repeated as they double, until the sample is full.
        self.review_at = 2 * arrivals if 2 * arrivals <= self.sample_size * self.spacing else None
        if self.spacing > 1 and len(self.settled) < calibration_size(k):
            self.review_at = arrivals + calibration_size(k) * self.spacing
        return keep


def _without_overlap(sample: list[Member], spacing: int) -> np.ndarray:
    """A mask of each source's first window, and of those that share no samples with the last one kept."""
    seen: dict[str, int] = {}
    keep = np.zeros(len(sample), bool)
    for index, member in enumerate(sample):
        seen[member.name] = seen.get(member.name, -1) + 1
        keep[index] = seen[member.name] % spacing == 0
    return keep


def remembered(labels: np.ndarray, is_old: np.ndarray, per_cluster: int, total: int) -> np.ndarray:
    """A mask over a sample in arrival order, true for at most `total` members.

    Old members go once their cluster has enough newer ones, which lets it drift. Then the largest clusters
    are thinned evenly over time, so that a group that was merged into one can still be split off later.
    """
    members = []
    for number in range(labels.max() + 1):
        inside = np.flatnonzero(labels == number)
        members.append(inside[-max(per_cluster, np.count_nonzero(~is_old[inside])) :])
    sizes = np.array([len(inside) for inside in members])
    quota = sizes.max()
    while np.minimum(sizes, quota).sum() > total:
        quota -= 1
    keep = np.zeros(len(labels), bool)
    for inside in members:
        keep[inside[np.linspace(len(inside) - 1, 0, min(len(inside), quota)).round().astype(int)]] = True
    return keep
