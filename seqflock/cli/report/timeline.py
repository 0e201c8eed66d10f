"""Each source's cluster and novelty over time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np

from seqflock.cli.report import axes
from seqflock.cli.rows import Row
from seqflock.cli.wording import timed_change
from seqflock.stream.results import Result

MOST_SOURCES = 30
MOST_COLUMNS = 400
MOST_SPANS = 2000  # Of a source. Then neighbours are joined.
NOVELTY_HEIGHT = 20


class Span(NamedTuple):
    """In seconds since 1970, or else in samples or occurrences."""

    start: float
    end: float
    cluster: int
    novelty: float


class Lane(NamedTuple):
    source: str
    bands: dict[int, str]  # An SVG path for each cluster.
    novelty: str  # Likewise.
    changes: list[axes.Tick]


class Drawing(NamedTuple):
    lanes: list[Lane]
    axis: axes.Axis
    columns: int
    is_complete: bool  # Every source has a lane.


class Timeline:
    """Of the `foremost` sources, and of others as they come while there is room."""

    def __init__(self, foremost: Iterable[str]) -> None:
        self.spans: dict[str, list[Span]] = {source: [] for source in foremost}
        self._is_complete = True
        self._a_time: datetime | None = None  # For its zone.

    def add(self, row: Row) -> None:
        if row.sequence not in self.spans and len(self.spans) >= MOST_SOURCES:
            self._is_complete = False
            return
        spans = self.spans.setdefault(row.sequence, [])
        if bounds := self._bounds(row, spans):
            spans.append(Span(*bounds, row.cluster, row.novelty or 0.0))
        if len(spans) >= MOST_SPANS:
            spans[:] = _coarser(spans)

    def replace(self, rows: Iterable[Row]) -> None:
        for spans in self.spans.values():
            spans.clear()
        for row in rows:
            self.add(row)

    def drawing(self, changes: Iterable[Result], by_occurrence: bool) -> Drawing | None:
        """None unless some source was seen more than once."""
        if all(len(spans) < 2 for spans in self.spans.values()):
            return None
        by_source = {source: spans for source, spans in self.spans.items() if spans}
        if by_occurrence and not self._a_time:
            by_source = {
                source: [span._replace(start=at, end=at + 1) for at, span in enumerate(spans)]
                for source, spans in by_source.items()
            }
        every = [span for spans in by_source.values() for span in spans]
        low, high = min(span.start for span in every), max(span.end for span in every)
        if high <= low:
            return None
        if self._a_time:
            axis = axes.dates(*(datetime.fromtimestamp(bound, self._a_time.tzinfo) for bound in (low, high)))
        else:
            axis = axes.linear(low, high, "occurrences" if by_occurrence else "samples")

        # Where windows tile the time, each gets a column of its own.
        tiles = (high - low) / max(float(np.median([span.end - span.start for span in every])), 1e-9)
        is_tiled = (
            tiles < MOST_COLUMNS and abs(tiles - round(tiles)) < 0.05 and tiles >= max(map(len, by_source.values()))
        )
        columns = round(tiles) if is_tiled else MOST_COLUMNS
        marks = defaultdict(list)
        for record in changes:
            if self._a_time and record.get("time"):
                at = (datetime.fromisoformat(record["time"]).timestamp() - low) / (high - low)
                marks[record["sequence"]].append(axes.Tick(min(max(at, 0), 1), timed_change(record)))
        order = sorted(by_source, key=lambda source: (_main_cluster(by_source[source]), _natural(source)))
        lanes = [Lane(source, *_paths(by_source[source], axis, columns), marks[source]) for source in order]
        return Drawing(lanes, axis, columns, self._is_complete)

    def _bounds(self, row: Row, earlier: list[Span]) -> tuple[float, float] | None:
        if row.start and row.end:
            start = datetime.fromisoformat(row.start)
            self._a_time = self._a_time or start
            return start.timestamp(), datetime.fromisoformat(row.end).timestamp()
        if row.time:  # A clustering reflects what came since the one before.
            time = datetime.fromisoformat(row.time)
            self._a_time = self._a_time or time
            return min(earlier[-1].end, time.timestamp()) if earlier else time.timestamp(), time.timestamp()
        return None if row.offset is None else (row.offset, row.offset + (row.length or 1))


def _coarser(spans: list[Span]) -> list[Span]:
    """At most a quarter as many, each for an equal stretch of time."""
    first = min(span.start for span in spans)
    width = (max(span.start for span in spans) - first) / (MOST_SPANS // 4) or 1
    joined = []
    for _, run in groupby(sorted(spans), lambda span: (span.start - first) // width):
        some = list(run)
        end, novelty = max(span.end for span in some), max(span.novelty for span in some)
        joined.append(Span(some[0].start, end, _main_cluster(some), novelty))
    return joined


def _main_cluster(spans: list[Span]) -> int:
    time_in: Counter[int] = Counter()
    for span in spans:
        time_in[span.cluster] += span.end - span.start  # type: ignore[assignment]
    return time_in.most_common(1)[0][0]


def _natural(name: str) -> list[str]:
    """Sorts pump-2 before pump-10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _paths(spans: list[Span], axis: axes.Axis, columns: int) -> tuple[dict[int, str], str]:
    """A column shows the cluster in which most of its time was spent, and its highest novelty."""
    inside: list[list[Span]] = [[] for _ in range(columns)]
    scale = columns / (axis.high - axis.low)
    for span in spans:
        first = min(round((span.start - axis.low) * scale), columns - 1)
        for column in range(first, max(round((span.end - axis.low) * scale), first + 1)):
            inside[column].append(span)
    bands: dict[int, str] = defaultdict(str)
    column = 0
    for cluster, run in groupby(_main_cluster(some) if some else None for some in inside):
        width = len(list(run))
        if cluster is not None:
            bands[cluster] += f"M{column} 0h{width}"
        column += width
    heights = [round(NOVELTY_HEIGHT * _emphasis(max((s.novelty for s in some), default=0))) for some in inside]
    steps = "".join(f"V{-height}h{len(list(run))}" for height, run in groupby(heights))
    return dict(bands), f"M0 0{steps}V0z"


def _emphasis(novelty: float) -> float:
    """From 0 for a typical member, whose novelty is 0.5, to 1 from 0.99 on. Only the rare stands out."""
    return float(np.clip(np.log(0.5 / max(1 - novelty, 1e-9)) / np.log(50), 0, 1)) ** 2
