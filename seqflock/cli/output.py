"""Where a command's results and records go."""

import csv
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from rich.console import Console

from seqflock.cli.text import spreadsheet_text
from seqflock.errors import UserError
from seqflock.settings import Settings
from seqflock.stream.results import Result, encode, final_rows, formatted

if TYPE_CHECKING:
    from seqflock.cli.tally import Tally

CSV_COLUMNS = (
    *("group", "sequence", "occurrence", "method", "cluster", "label", "offset", "length", "distance", "novelty"),
    *("start", "end", "cluster_name"),
)

logger = logging.getLogger("seqflock")
_encode_lines = msgspec.json.Encoder().encode_lines


def check_targets(targets: Sequence[Path | None], sources: Sequence[Path | None]) -> None:
    """Refuse before the work starts what would fail after it, or destroy an input."""
    taken = [source.resolve() for source in sources if source and str(source) != "-"]
    for target in (target for target in targets if target and str(target) != "-"):
        if any(target.resolve() == path or _is_same_file(target, path) for path in taken) or _is_stdin(target, sources):
            raise UserError(f"{target} is an input or another output of this command: write to another file")
        if folder := next((path for path in taken if path in target.resolve().parents), None):
            raise UserError(f"{target} lies among the inputs in {folder}: write to another file, outside that folder")
        if target.is_dir() or not target.parent.is_dir():
            raise UserError(f"{target} must be a file in a folder that exists")
        taken.append(target.resolve())


def _is_same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and first.samefile(second)


def _is_stdin(target: Path, sources: Sequence[Path | None]) -> bool:
    return Path("-") in sources and target.is_file() and os.path.samestat(target.stat(), os.fstat(0))


def deliver(batches: Iterable[list[Result]], out: Path | None, summary: bool, settings: Settings) -> "Tally":
    """Write results to `out`, and to standard output as a summary or else as JSON Lines."""
    from seqflock.cli import summary as layout
    from seqflock.cli.tally import Tally

    tally, batches = Tally(), iter(batches)
    first = next(batches, [])  # A file that cannot be read fails here, before `out` is emptied.
    with ExitStack() as stack:
        lines, table = None if summary else sys.stdout.buffer, None
        if out and out.suffix.lower() == ".csv":
            table = stack.enter_context(_csv_rows(out, settings))
        elif out:
            lines = stack.enter_context(out.open("wb"))
        for batch in chain([first], batches):
            for record in batch:
                tally.add(record)
            if table:
                table(batch)
            if lines and (records := formatted(batch, settings)):
                lines.write(b"\n".join(map(encode, records)) + b"\n")
                lines.flush()
    if summary:
        Console().print(layout.summary(tally, settings))
    if not tally.clusters:
        causes = [layout.describe(record) for record in [*tally.notices, *tally.rejections][-1:]]
        raise UserError(
            "; the last: ".join(
                [f"nothing could be clustered, and {tally.counts['rejected']:,} records were rejected", *causes]
            )
        )
    if tally.rejections and not summary:
        logger.warning("%d rejected; the last: %s", tally.counts["rejected"], layout.describe(tally.rejections[-1]))
    return tally


@contextmanager
def _csv_rows(out: Path, settings: Settings) -> Iterator[Callable[[list[Result]], None]]:
    """With `method = "auto"`, only the rows of the method that suits each group, which is known at the end."""
    leads: dict[str, str] = {}
    with tempfile.TemporaryFile() as spool:

        def add(records: list[Result]) -> None:
            rows = [row for record in records for row in final_rows(record) if row["type"] != "change"]
            leads.update((row["group"], row["method"]) for row in rows if row.get("suits"))
            spool.write(
                _encode_lines([[spreadsheet_text(row.get(name)) for name in CSV_COLUMNS], row["group"]] for row in rows)
            )

        yield add
        spool.seek(0)
        with out.open("w", encoding="utf-8", newline="") as file:
            table, method_at = csv.writer(file), CSV_COLUMNS.index("method")
            table.writerow(CSV_COLUMNS)
            for cells, group in map(msgspec.json.decode, spool):
                if (
                    settings.of_group(group).stream.method != "auto"
                    or leads.get(group, cells[method_at]) == cells[method_at]
                ):
                    table.writerow(cells)
