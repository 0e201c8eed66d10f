"""All that is known of one clustering, and the parts of the page that either method makes of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seqflock.cli.report.pictures import Chart
from seqflock.cli.report.recording import Recorder
from seqflock.cli.report.selection import Selection
from seqflock.cli.rows import Row
from seqflock.cli.tally import Clusters
from seqflock.stream.trained import Trained

LINES_PER_CLUSTERING = 700


@dataclass
class Evidence:
    clusters: Clusters
    selection: Selection
    trained: Trained  # Empty without a model.
    recorder: Recorder  # Empty without the data.
    most_charts: int

    def members(self) -> dict[int, list[np.ndarray]]:
        """The values of a sample of each cluster, as far as the data has them."""
        drawn = self.selection.drawn().items()
        return {n: [one for one in map(self.recorder.values, rows) if one is not None] for n, rows in drawn}

    def channel_names(self, channels: int) -> list[str]:
        return self.trained.channel_names or [f"channel {at}" if channels > 1 else "" for at in range(channels)]

    def lines_per_chart(self, charts: int) -> int:
        return max(min(LINES_PER_CLUSTERING, 2 * self.most_charts) // charts, 1)


@dataclass
class Card:
    """One cluster, or one novel sequence."""

    charts: list[Chart] = field(default_factory=list)
    texts: list[tuple[str, str]] = field(default_factory=list)  # Sequences of symbols, each with a title.
    representative: str = ""  # Of a cluster. For a novel sequence, its nearest prototype.
    channel: str = ""  # The one that differs most from that prototype.
    channel_share: float | None = None  # Of the distance.


class HeatMap(NamedTuple):
    url: str
    sizes: dict[int, int]


class Word(NamedTuple):
    """A symbol, or two in a row."""

    text: str
    shares: list[float]  # Of each cluster's words.


@dataclass
class Pictures:
    caption: str = ""
    clusters: dict[int, Card] = field(default_factory=dict)
    novel: dict[Row, Card] = field(default_factory=dict)
    contrasts: list[tuple[Chart, Chart]] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    heat_map: HeatMap | None = None
