"""Which of a clustering's rows the page shows. Samples keep it small."""

import random
from collections import defaultdict
from itertools import zip_longest

from seqflock.cli.report.timeline import MOST_SOURCES, Timeline
from seqflock.cli.rows import Row, RowKey
from seqflock.cli.tally import Clusters

MOST_DRAWN = 160  # Members, shared equally among the clusters.
MOST_NOVEL = 8
MOST_FOLLOWED = 400


class Reservoir:
    """A uniform sample, in random order."""

    def __init__(self, size: int) -> None:
        self.rows: list[Row] = []
        self._size = size
        self._seen = 0
        self._random = random.Random(0)

    def offer(self, row: Row) -> None:
        self._seen += 1
        place = int(self._random.random() * self._seen)
        if len(self.rows) < self._size:
            self.rows.insert(place, row)
        elif place < self._size:
            self.rows[place] = row


class Selection:
    """Give it every row with `add`, and then call `close`."""

    def __init__(self, clusters: Clusters, most_listed: int) -> None:
        self.clusters = clusters
        sources = clusters.novel.by_source()
        # Each source's most novel row comes before any source's second.
        self.novel = [row for rank in zip_longest(*sources) for row in rank if row][:MOST_NOVEL]
        changed = [record["sequence"] for record in reversed(clusters.changes)]
        foremost = [*changed, *(rows[0].sequence for rows in sources[:MOST_NOVEL])]
        self.timeline = Timeline(list(dict.fromkeys(foremost))[:MOST_SOURCES])
        self.representatives: dict[int, Row] = {}
        self.followed: list[Row] = []  # Algorithm 2's rows of the timeline's sources.
        self._most_listed = most_listed
        self._listed = Reservoir(most_listed)
        self._latest: dict[str, Row] = {}  # By source.
        self._open: dict[RowKey, Row] = {}
        each = max(MOST_DRAWN // max(len(clusters.sizes()), 1), 2)
        self._drawn: dict[int, Reservoir] = defaultdict(lambda: Reservoir(each))

    def add(self, row: Row) -> None:
        if row.final or row.offset is None:
            self.timeline.add(row)
        if row.final:
            self._open.pop(row.key, None)
            self._add_member(row)
        else:
            self._open[row.key] = row

    def close(self) -> None:
        for row in self._open.values():
            self._add_member(row)

    def drawn(self) -> dict[int, list[Row]]:
        return {cluster: self._drawn[cluster].rows for cluster in sorted(self._drawn)}

    def wanted(self) -> list[Row]:
        """The rows whose values the page needs."""
        drawn = [row for rows in self.drawn().values() for row in rows]
        return [*self.novel, *drawn, *self.representatives.values(), *self.followed]

    def listed(self) -> list[Row]:
        """The most novel first. Where not all fit, the novel ones and each source's latest are among them."""
        novel = [row for rows in self.clusters.novel.by_source() for row in rows]
        rows = list(dict.fromkeys([*novel, *self._latest.values(), *self._listed.rows]))[: self._most_listed]
        return sorted(rows, key=lambda row: (-(row.novelty or 0), row.sequence, row.occurrence, row.offset))

    def _add_member(self, row: Row) -> None:
        self._listed.offer(row)
        self._drawn[row.cluster].offer(row)
        if row.offset is None and row.sequence == self.clusters.representatives.get(row.cluster):
            self.representatives[row.cluster] = row
        if row.offset is None and row.sequence in self.timeline.spans and len(self.followed) < MOST_FOLLOWED:
            self.followed.append(row)
        if row.sequence in self._latest or len(self._latest) < self._most_listed // 2:
            self._latest[row.sequence] = row
