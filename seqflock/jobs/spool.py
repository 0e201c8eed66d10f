"""Paths as a job's input and output."""

import shutil
from pathlib import Path

import msgspec

from seqflock.producers.feed import read_entries, to_records
from seqflock.settings import ReadOptions


def spool_input(path: Path, options: ReadOptions, folder: Path) -> None:
    """Write the records that `cluster --in-order` would process, with their places, for Flink's file source."""
    spool, partial = folder / "records.json", folder / ".partial"
    if spool.exists():
        return
    folder.mkdir(exist_ok=True)
    with partial.open("wb") as file:
        for place, position, value in to_records(read_entries([path], options, None, verbatim=True)):
            file.write(msgspec.json.encode({"place": place, "position": position, "value": value}) + b"\n")
    partial.replace(spool)


def collect_output(folder: Path, path: Path) -> None:
    """Move the parts that Flink has committed to the end of the output file."""
    parts = sorted(
        folder.glob("*/part-*"), key=lambda part: (part.stat().st_mtime_ns, int(part.name.rpartition("-")[2]))
    )
    for part in parts:
        with part.open("rb") as committed, path.open("ab") as output:
            shutil.copyfileobj(committed, output)
        part.unlink()
