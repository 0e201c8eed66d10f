"""Running totals of output records, in memory that grows only with the sequences that are still open."""

import heapq
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seqflock.scores import Confusion
from seqflock.stream.results import Result

MOST_NOVEL = 8
METHOD_TITLES = {"seqclu": "by shape (SeqClu-PV)", "process": "by process (Algorithm 2)"}


class Novel(NamedTuple):
    novelty: float
    sequence: str
    cluster: int
    occurrence: int
    offset: int
    length: int


@dataclass
class Clusters:
    """One method's results for one group."""

    settled: Confusion = field(default_factory=Counter)
    open: dict[Any, tuple[int, Any]] = field(default_factory=dict)
    representatives: dict[int, str | None] = field(default_factory=dict)
    sketches: dict[int, list[float]] = field(default_factory=dict)
    novel: list[Novel] = field(default_factory=list)

    def note(self, key: Any, cluster: int, label: Any, settled: bool) -> None:
        pair = cluster, None if label is None else str(label)
        if settled:
            self.open.pop(key, None)
            self.settled[pair] += 1
        else:
            self.open[key] = pair

    def confusion(self) -> Confusion:
        return self.settled + Counter(self.open.values())

    def sizes(self) -> dict[int, int]:
        sizes: Counter[int] = Counter()
        for (cluster, _), count in self.confusion().items():
            sizes[cluster] += count
        return dict(sorted(sizes.items()))


class Tally:
    def __init__(self) -> None:
        self.clusters: dict[tuple[str, str], Clusters] = defaultdict(Clusters)  # By group and method.
        self.counts: Counter[str] = Counter()
        self.rejections: deque[Result] = deque(maxlen=5)
        self.notices: deque[Result] = deque(maxlen=3)

    def add(self, record: Result) -> None:
        kind = record["type"]
        if kind == "assignment":
            self._add_assignment(self.clusters[record["group"], "seqclu"], record)
        elif kind == "clustering":
            clusters, ended = self.clusters[record["group"], "process"], set(record["ended"])
            occurrences, labels = record.get("occurrences", {}), record.get("labels", {})
            for name, cluster in record["clusters"].items():
                clusters.note((name, occurrences.get(name, 0)), cluster, labels.get(name), name in ended)
            clusters.representatives = dict(enumerate(record["representatives"]))
        elif kind == "prototypes":
            clusters = self.clusters[record["group"], "seqclu"]
            for portrait in record["clusters"]:
                clusters.representatives[portrait["cluster"]] = portrait["representative"]
                clusters.sketches[portrait["cluster"]] = portrait["sketch"]
        elif kind in ("rejected", "notice"):
            (self.rejections if kind == "rejected" else self.notices).append(record)
        self.counts[kind] += 1

    @staticmethod
    def _add_assignment(clusters: Clusters, record: Result) -> None:
        key = record["sequence"], record["occurrence"], record["offset"]
        clusters.note(key, record["cluster"], record.get("label"), not record["provisional"])
        if not record["provisional"]:
            heapq.heappush(clusters.novel, Novel(*(record[name] for name in Novel._fields)))
            if len(clusters.novel) > MOST_NOVEL:
                heapq.heappop(clusters.novel)
