"""`seqflock watch`: results as they come."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from seqflock.cli.polls import NOT_A_RESULT, decoded, read_polls
from seqflock.cli.summary import layout
from seqflock.cli.tally import MOST_CODES, Tally
from seqflock.cli.text import printable, sparkline
from seqflock.cli.wording import METHOD_TITLES, counted
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security
from seqflock.stream.results import METHOD_OF, Result

REDRAW_SECONDS = 0.5
HEADER_LINES = 3

logger = logging.getLogger("seqflock")


class Selection(NamedTuple):
    groups: list[str]  # Empty for all.
    method: str  # As the setting.

    def includes(self, record: Result) -> bool:
        return not self.groups or record.get("group") in self.groups


def watch_place(place: Place, security: Security, selection: Selection, follow: bool, from_latest: bool) -> None:
    console = Console()
    view = LiveView(place, selection, console) if console.is_terminal else Lines(selection)
    with suppress(KeyboardInterrupt), closing(read_polls(place, security, follow, from_latest)) as polls:
        view.show(polls)
    if selection.groups and view.is_empty:
        logger.warning("No result was of the group %s", printable(" or ".join(selection.groups)))


class Lines:
    """One line for each record, for a pipe."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.is_empty = True
        self._notice_counts: Counter[str] = Counter()
        self._unsuited: set[tuple[str, str]] = set()  # The groups and methods that have had their one line.

    def show(self, polls: Iterator[list[bytes]]) -> None:
        try:
            for poll in polls:
                if lines := list(filter(None, map(self._line, poll))):
                    print("\n".join(lines), flush=True)
        finally:
            for code, count in self._notice_counts.items():
                if count > 1:
                    print(printable(f"notice {code}: {count:,} in all"))

    def _line(self, raw: bytes) -> str | None:
        try:
            record, line = decoded(raw)
            if not self.selection.includes(record):
                return None
            self.is_empty = False
            return self._unless_repeated(record, line) if record["type"] == "notice" else self._if_wanted(record, line)
        except NOT_A_RESULT:
            return f"not a result: {printable(raw[:80].decode(errors='replace'))}"

    def _unless_repeated(self, record: Result, line: str) -> str | None:
        """The first notice of a kind is printed, then the 10th, the 100th and so on."""
        if record["code"] in self._notice_counts or len(self._notice_counts) < MOST_CODES:
            self._notice_counts[record["code"]] += 1
        count = self._notice_counts[record["code"]]
        if count <= 1:
            return line
        return f"{line} ({count:,} like this)" if str(count).rstrip("0") == "1" else None

    def _if_wanted(self, record: Result, line: str) -> str | None:
        method, wanted = METHOD_OF.get(record["type"]), self.selection.method
        if method is None or wanted in ("both", method) or (wanted == "auto" and record.get("suits") is not False):
            return line
        if wanted != "auto" or (record["group"], method) in self._unsuited:
            return None
        self._unsuited.add((record["group"], method))
        note = f"{METHOD_TITLES[method]} suits this data less; --method both shows it too"
        return printable(f"{record['type']} [{record['group']}] {note}")


class LiveView:
    """The summary, drawn again as results come."""

    def __init__(self, place: Place, selection: Selection, console: Console) -> None:
        self.place = place
        self.selection = selection
        self.console = console
        self.tally = Tally()
        self._others = 0  # Records that are no results.
        self._rates = deque[float](maxlen=30)

    @property
    def is_empty(self) -> bool:
        return not self.tally.counts

    def show(self, polls: Iterator[list[bytes]]) -> None:
        drawn_at = time.monotonic()
        drawn_total = 0
        with Live(console=self.console, auto_refresh=False) as live:
            try:
                for poll in polls:
                    self._add(poll)
                    if (elapsed := time.monotonic() - drawn_at) >= REDRAW_SECONDS:
                        self._rates.append((self.tally.counts.total() - drawn_total) / elapsed)
                        live.update(self._view(self.console.height - HEADER_LINES), refresh=True)
                        drawn_at = time.monotonic()
                        drawn_total = self.tally.counts.total()
            finally:
                live.update(self._view(None))  # The last view stays, and may scroll.

    def _add(self, poll: list[bytes]) -> None:
        for raw in poll:
            try:
                record, _ = decoded(raw)
                if self.selection.includes(record):
                    self.tally.add(record)
            except NOT_A_RESULT:
                self._others += 1

    def _view(self, height: int | None) -> RenderableType:
        title = printable(self.place)
        if recent := list(self._rates)[-10:]:
            title += f"  {sum(recent) / len(recent):,.0f} results/s  {sparkline([0, *self._rates], 30)}"
        counts = counted(self.tally.counts.total(), "result") if self.tally.counts else "waiting for results"
        if self._others:
            counts += f", and {counted(self._others, 'other record')}"
        body = layout(self.tally, lambda group: self.selection.method, height)
        return Group(Text(title, "bold cyan"), Text(f"{counts}\n", "dim"), body)
