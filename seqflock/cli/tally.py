"""Running totals of output records, in memory that grows only with the groups and the sequences still open."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from seqflock.cli.rows import Row, RowKey, rows_of
from seqflock.scores import MOST_CLASSES, Confusion
from seqflock.stream.results import METHOD_OF, Result

METHODS = ("seqclu", "process")
MOST_NOVEL_SOURCES, MOST_NOVEL_EACH = 16, 8
NOVEL_COVERAGE = 0.8  # A window with more holes may be novel for them alone.
MOST_CHANGES = 200
MOST_CODES = 50
WATCHED_FOR_WINDOWS = 64


class MostNovel:
    """The most novel sources, each with its most novel windows or occurrences."""

    def __init__(self) -> None:
        self._by_source: dict[str, list[Row]] = {}  # Each list has the most novel first.
        self._to_enter = 0.0  # The novelty that a further source must exceed.

    def offer(self, row: Row) -> None:
        kept = self._by_source.get(row.sequence)
        to_beat = self._to_enter if kept is None else _novelty(kept[-1]) if len(kept) == MOST_NOVEL_EACH else 0.0
        if _novelty(row) <= to_beat:
            return
        self._by_source[row.sequence] = sorted([*(kept or []), row], key=_novelty, reverse=True)[:MOST_NOVEL_EACH]
        if len(self._by_source) > MOST_NOVEL_SOURCES:
            least = self.by_source()[-1][0]
            del self._by_source[least.sequence]
            self._to_enter = _novelty(least)

    def withdraw(self, row: Row) -> None:
        """Forget what was said of this sequence before: Algorithm 2 revises a novelty as more samples come."""
        if kept := self._by_source.pop(row.sequence, None):
            self._to_enter = 0.0
            if others := [one for one in kept if one.occurrence != row.occurrence]:
                self._by_source[row.sequence] = others

    def by_source(self) -> list[list[Row]]:
        return sorted(self._by_source.values(), key=lambda rows: _novelty(rows[0]), reverse=True)


def _novelty(row: Row) -> float:
    return row.novelty or 0.0


@dataclass
class Clusters:
    """One method's results for one group."""

    settled: Confusion = field(default_factory=Counter)
    open: dict[RowKey, tuple[int, str | None]] = field(default_factory=dict)
    labels: set[str | None] = field(default_factory=set)
    names: dict[int, str] = field(default_factory=dict)
    representatives: dict[int, str | None] = field(default_factory=dict)
    sketches: dict[int, list[float]] = field(default_factory=dict)
    novel: MostNovel = field(default_factory=MostNovel)
    changes: deque[Result] = field(default_factory=lambda: deque(maxlen=MOST_CHANGES))
    change_count: int = 0
    distance: str | None = None
    normalize: str | None = None
    separation: float | None = None
    found_groups: bool = True
    first_time: str | None = None
    last_time: str | None = None
    windowed: bool = False
    _first_rows: dict[str, Row] = field(default_factory=dict)

    def add(self, row: Row) -> None:
        if len(self.labels) <= MOST_CLASSES:
            self.labels.add(row.label)
        pair = row.cluster, row.label if len(self.labels) <= MOST_CLASSES else None
        if row.final:
            self.open.pop(row.key, None)
            self.settled[pair] += 1
        else:
            self.open[row.key] = pair
        if row.offset is None:
            self.novel.withdraw(row)
        elif not self.windowed:
            self._look_for_windows(row)
        if (row.final or row.offset is None) and (row.coverage or 1) >= NOVEL_COVERAGE:
            self.novel.offer(row)
        if row.start and (self.first_time is None or row.start < self.first_time):
            self.first_time = row.start
        if (time := row.end or row.time) and (self.last_time is None or time > self.last_time):
            self.last_time = time

    def confusion(self) -> Confusion:
        """Without labels if they are too many to be classes."""
        if len(self.labels) > MOST_CLASSES:
            return Counter({(cluster, None): size for cluster, size in self.sizes().items()})
        return self.settled + Counter(self.open.values())

    def sizes(self) -> dict[int, int]:
        sizes = Counter(cluster for cluster, _ in self.open.values())
        for (cluster, _), count in self.settled.items():
            sizes[cluster] += count
        return dict(sorted(sizes.items()))

    def _look_for_windows(self, row: Row) -> None:
        """No field marks a window of samples, but only windows give one sequence results at several offsets."""
        first = self._first_rows.get(row.sequence)
        if first and first.occurrence == row.occurrence:
            self.windowed = first.offset != row.offset
        elif first or len(self._first_rows) < WATCHED_FOR_WINDOWS:
            self._first_rows[row.sequence] = row


class Tally:
    def __init__(self) -> None:
        self.clusters: dict[tuple[str, str], Clusters] = defaultdict(Clusters)  # By group and method.
        self.counts: Counter[str] = Counter()  # By type of record.
        self.rejections: deque[Result] = deque(maxlen=3)
        self.notice_counts: Counter[str] = Counter()  # By code.
        self._notices: dict[str, Result] = {}
        self._leads: dict[str, str] = {}

    @property
    def notices(self) -> list[Result]:
        """The latest of each code, in order of arrival."""
        return list(self._notices.values())

    def add(self, record: Result) -> None:
        kind = record["type"]
        if kind in METHOD_OF:
            self._add_clustered(record, METHOD_OF[kind])
        elif kind == "change":
            clusters = self.clusters[record["group"], record.get("method") or self.lead(record["group"])]
            clusters.changes.append(record)
            clusters.change_count += 1
        elif kind == "notice":
            self._add_notice(record)
        elif kind == "rejected":
            self.rejections.append(record)
        else:
            raise ValueError(f"no result has the type {kind!r}")
        self.counts[kind] += 1

    def groups(self) -> list[str]:
        return sorted({group for group, _ in self.clusters})

    def lead(self, group: str) -> str:
        """The method that suits the group by its latest record, or else the only one that has results."""
        preferred = sorted(METHODS, key=lambda method: method != self._leads.get(group))
        return next((method for method in preferred if (group, method) in self.clusters), preferred[0])

    def methods(self, group: str, wanted: str = "auto") -> list[str]:
        """Those to show, the lead first. `wanted` is as the setting `method`."""
        lead = self.lead(group)
        chosen = {"auto": [lead], "both": sorted(METHODS, key=lambda method: method != lead)}.get(wanted, [wanted])
        return [method for method in chosen if (group, method) in self.clusters]

    def _add_clustered(self, record: Result, method: str) -> None:
        group, is_portraits = record["group"], record["type"] == "prototypes"
        rows = [] if is_portraits else rows_of(record)
        clusters = self.clusters[group, method]
        for row in rows:
            clusters.add(row)
        if is_portraits:
            _add_portraits(clusters, record)
        elif "representatives" in record:
            clusters.representatives = dict(enumerate(record["representatives"]))
            clusters.names |= dict(enumerate(record.get("cluster_names", ())))
        elif name := record.get("cluster_name"):
            clusters.names[record["cluster"]] = name
        if "coverage" in record:
            clusters.windowed = True
        if "separation" in record:
            clusters.separation = float(record["separation"])
        if (suits := record.get("suits")) is not None:
            self._leads[group] = method if suits else METHODS[method == "seqclu"]

    def _add_notice(self, record: Result) -> None:
        code = record["code"]
        if code == "no-groups" and (clusters := self.clusters.get((record["group"], record["method"]))):
            clusters.found_groups = False
        if code in self._notices or len(self._notices) < MOST_CODES:
            self._notices.pop(code, None)
            self._notices[code] = record
            self.notice_counts[code] += 1


def _add_portraits(clusters: Clusters, record: Result) -> None:
    clusters.distance = record.get("distance")
    clusters.normalize = record.get("normalize")
    for portrait in record["clusters"]:
        number = portrait["cluster"]
        clusters.representatives[number] = portrait["representative"]
        if "sketch" in portrait:
            clusters.sketches[number] = portrait["sketch"]
        if "cluster_name" in portrait:
            clusters.names[number] = portrait["cluster_name"]
