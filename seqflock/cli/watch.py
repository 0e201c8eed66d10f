"""`seqflock watch`: results as they come."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from seqflock.cli.summary import describe, summary
from seqflock.cli.tally import Tally
from seqflock.cli.text import printable, sparkline
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security

REDRAW_SECONDS = 0.5
_NOT_A_RESULT = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


def watch_place(place: Place, security: Security, follow: bool, from_latest: bool) -> None:
    if isinstance(place, Path):
        polls = _read_file(place, follow, from_latest)
    else:
        polls = Kafka(place, security).read(follow, from_latest)
    console = Console()
    with suppress(KeyboardInterrupt), closing(polls):
        if console.is_terminal:
            _show_live(polls, place, console)
        else:
            for poll in filter(None, polls):
                print("\n".join(map(_line, poll)), flush=True)


def _line(raw: bytes) -> str:
    try:
        return describe(msgspec.json.decode(raw))
    except _NOT_A_RESULT:
        return f"not a result: {printable(raw[:80].decode(errors='replace'))}"


def _show_live(polls: Iterator[list[bytes]], place: Place, console: Console) -> None:
    tally, rates = Tally(), deque[float](maxlen=30)
    drawn_at, drawn_total = time.monotonic(), 0
    with Live(console=console, auto_refresh=False) as live:
        try:
            for poll in polls:
                for raw in poll:
                    try:
                        tally.add(msgspec.json.decode(raw))
                    except _NOT_A_RESULT:
                        tally.counts["not a result"] += 1
                if (elapsed := time.monotonic() - drawn_at) >= REDRAW_SECONDS:
                    rates.append((tally.counts.total() - drawn_total) / elapsed)
                    drawn_at, drawn_total = time.monotonic(), tally.counts.total()
                    live.update(_view(tally, place, list(rates), console.height), refresh=True)
        finally:
            live.update(_view(tally, place, list(rates), console.height), refresh=True)


def _view(tally: Tally, place: Place, rates: list[float], height: int) -> RenderableType:
    rate = sum(rates[-10:]) / max(len(rates[-10:]), 1)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in tally.counts.most_common()) or "waiting for results"
    tallest = max((len(clusters.representatives) for clusters in tally.clusters.values()), default=0) + 5
    return Group(
        Text(f"{printable(place)}  {rate:,.0f} results/s  {sparkline([0, *rates], 30)}", "bold cyan"),
        Text(printable(counts) + "\n", "dim"),
        summary(tally, most_tables=max((height - 6 - len(tally.rejections) - len(tally.notices)) // tallest, 1)),
    )


def _read_file(path: Path, follow: bool, from_latest: bool) -> Generator[list[bytes], None, None]:
    with path.open("rb") as file:
        if from_latest:
            file.seek(0, 2)
        unfinished = b""
        while (data := file.read(2**20)) or follow:
            *lines, unfinished = (unfinished + data).split(b"\n")
            yield [line for line in lines if line.strip()]
            if not data:
                time.sleep(0.2)
        yield [unfinished] if unfinished.strip() else []
