"""Paths as a job's input and output."""

import shutil
from pathlib import Path

import msgspec

from seqflock.settings import ReadOptions, Settings
from seqflock.state import snapshot


def spool_input(path: Path, reading: ReadOptions, settings: Settings, folder: Path) -> None:
    """Write the blocks that `cluster --in-order` would process, for Flink's file source."""
    from seqflock.producers.blocks import Visit, read_blocks

    spool = folder / "records.json"
    if spool.exists():
        return
    folder.mkdir(exist_ok=True)
    blocks = read_blocks([path], reading, settings, Visit(in_order=True))
    rows = ({"place": "", "position": number, "value": snapshot.pack(block)} for number, block in enumerate(blocks))
    snapshot.write_file(spool, (msgspec.json.encode(row) + b"\n" for row in rows))


def collect_output(folder: Path, path: Path) -> None:
    """Move the parts that Flink has committed to the end of the output file."""
    parts = sorted(
        folder.glob("*/part-*"), key=lambda part: (part.stat().st_mtime_ns, int(part.name.rpartition("-")[2]))
    )
    for part in parts:
        with part.open("rb") as committed, path.open("ab") as output:
            shutil.copyfileobj(committed, output)
        part.unlink()
