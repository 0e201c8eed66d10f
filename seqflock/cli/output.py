"""Where a command's results and records go."""

import csv
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seqflock.cli.text import spreadsheet_text
from seqflock.errors import UserError
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security
from seqflock.stream.records import Record
from seqflock.stream.results import Result, encode

if TYPE_CHECKING:
    from seqflock.cli.tally import Tally

CSV_COLUMNS = (
    "group",
    "sequence",
    "occurrence",
    "method",
    "cluster",
    "label",
    "offset",
    "length",
    "distance",
    "novelty",
)

logger = logging.getLogger("seqflock")


def check_targets(targets: Sequence[Path | None], sources: Sequence[Path | None]) -> None:
    """Refuse before the work starts what would fail after it, or destroy an input."""
    taken = [source.resolve() for source in sources if source and str(source) != "-"]
    for target in filter(None, targets):
        if target.resolve() in taken:
            raise UserError(f"{target} is an input or another output of this command: write to another file")
        if target.is_dir() or not target.parent.is_dir():
            raise UserError(f"{target} must be a file in a folder that exists")
        taken.append(target.resolve())


def deliver(batches: Iterable[list[Result]], out: Path | None, summary: bool) -> "Tally":
    """Write results to `out`, and to standard output as a summary or else as JSON Lines."""
    from seqflock.cli import summary as layout
    from seqflock.cli.tally import Tally

    tally, batches = Tally(), iter(batches)
    first = next(batches, [])  # A file that cannot be read fails here, before `out` is emptied.
    with ExitStack() as stack:
        lines, table = None if summary else sys.stdout.buffer, None
        if out and out.suffix.lower() == ".csv":
            table = csv.writer(stack.enter_context(out.open("w", encoding="utf-8", newline="")))
            table.writerow(CSV_COLUMNS)
        elif out:
            lines = stack.enter_context(out.open("wb"))
        for batch in chain([first], batches):
            for record in batch:
                tally.add(record)
                if table:
                    table.writerows(
                        [spreadsheet_text(row.get(name)) for name in CSV_COLUMNS] for row in final_rows(record)
                    )
            if lines and batch:
                lines.write(b"\n".join(map(encode, batch)) + b"\n")
                lines.flush()
    if summary:
        Console().print(layout.summary(tally))
    if not tally.clusters:
        cause = f"; the last: {layout.describe(tally.rejections[-1])}" if tally.rejections else ""
        raise UserError(f"nothing could be clustered, and {tally.counts['rejected']:,} records were rejected{cause}")
    if tally.rejections and not summary:
        logger.warning("%d rejected; the last: %s", tally.counts["rejected"], layout.describe(tally.rejections[-1]))
    return tally


def final_rows(record: Result) -> Iterator[dict[str, Any]]:
    """One for each final result."""
    if record["type"] == "assignment" and not record["provisional"]:
        yield record | {"method": "seqclu"}
    elif record["type"] == "clustering":
        for name in record["ended"]:
            occurrence, label = record.get("occurrences", {}).get(name, 0), record.get("labels", {}).get(name)
            cells = record["group"], name, occurrence, "process", record["clusters"][name], label
            yield dict(zip(CSV_COLUMNS, cells, strict=False))


def send_with_progress(records: Iterable[Record], place: Place, security: Security, rate: float) -> None:
    from seqflock.producers.replay import send

    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.completed:,.0f} records"), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        count = send(bar.track(records), place, security, rate)
    logger.info("Sent %s records to %s", f"{count:,}", place)
