"""Each source's cluster and novelty over time."""

import re
from collections import defaultdict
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
        origins = _origins(by_source)
        by_source = {source: _shifted(spans, origins[source]) for source, spans in by_source.items()}
        every = [span for spans in by_source.values() for span in spans]
        low, high = _extent(every)
        if high <= low:
            return None
        axis = self._axis(low, high, by_occurrence, is_aligned=any(origins.values()))

        marks = defaultdict(list)
        for record in changes:
            if self._a_time and record.get("time") and record["sequence"] in origins:
                time = datetime.fromisoformat(record["time"]).timestamp() - origins[record["sequence"]]
                at = min(max((time - low) / (high - low), 0), 1)
                marks[record["sequence"]].append(axes.Tick(at, timed_change(record)))
        columns = _columns(every, low, high)
        order = sorted(by_source, key=lambda source: (_main_cluster(by_source[source]), _natural(source)))
        lanes = [Lane(source, *_paths(by_source[source], low, high, columns), marks[source]) for source in order]
        return Drawing(lanes, axis, columns, self._is_complete)

    def _axis(self, low: float, high: float, by_occurrence: bool, is_aligned: bool) -> axes.Axis:
        if self._a_time and not is_aligned:
            zone = self._a_time.tzinfo
            return axes.dates(datetime.fromtimestamp(low, zone), datetime.fromtimestamp(high, zone))
        unit = "occurrences" if by_occurrence else "samples"
        axis = axes.elapsed(0, high) if self._a_time else axes.linear(low, high, unit)
        return axis._replace(title=f"{axis.title} from its start") if is_aligned else axis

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


def _extent(spans: list[Span]) -> tuple[float, float]:
    return min(span.start for span in spans), max(span.end for span in spans)


def _origins(by_source: dict[str, list[Span]]) -> dict[str, float]:
    """Sources that ran at different times would be specks on one calendar, so each then starts at the left."""
    extents = {source: _extent(spans) for source, spans in by_source.items()}
    whole = max(end for _, end in extents.values()) - min(start for start, _ in extents.values())
    are_apart = max(end - start for start, end in extents.values()) < whole / 4
    return {source: start if are_apart else 0.0 for source, (start, _) in extents.items()}


def _shifted(spans: list[Span], origin: float) -> list[Span]:
    return [span._replace(start=span.start - origin, end=span.end - origin) for span in spans]


def _columns(spans: list[Span], low: float, high: float) -> int:
    """Where windows tile the time, each gets a column of its own."""
    width = float(np.median([span.end - span.start for span in spans])) or high - low
    edges = (np.array([(span.start, span.end) for span in spans]) - low) / width
    is_tiled = len(np.unique(edges)) > 2 and np.abs(edges - edges.round()).max() < 0.05
    return min(round((high - low) / width), MOST_COLUMNS) if is_tiled else MOST_COLUMNS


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
    time_in: dict[int, float] = defaultdict(float)
    for span in spans:
        time_in[span.cluster] += span.end - span.start
    return max(time_in, key=time_in.__getitem__)


def _natural(name: str) -> list[str]:
    """Sorts pump-2 before pump-10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _paths(spans: list[Span], low: float, high: float, columns: int) -> tuple[dict[int, str], str]:
    """A column shows the cluster in which most of its time was spent, and its highest novelty."""
    inside: list[list[Span]] = [[] for _ in range(columns)]
    scale = columns / (high - low)
    for span in spans:
        first = min(round((span.start - low) * scale), columns - 1)
        for column in range(first, max(round((span.end - low) * scale), first + 1)):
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
