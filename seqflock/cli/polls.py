"""Reading a job's results back, from a topic or a file."""

import time
from collections.abc import Generator
from itertools import islice
from pathlib import Path

import msgspec

from seqflock.cli.wording import describe
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions
from seqflock.stream.results import Result

POLL_RECORDS = 5000
NOT_A_RESULT = (ValueError, KeyError, TypeError, AttributeError, RecursionError)  # What reading any other JSON raises.


def read_polls(
    place: Place, security: Security, follow: bool, from_latest: bool = False
) -> Generator[list[bytes], None, None]:
    """Records as they come, a list at a time. Close it if it is left unfinished."""
    if isinstance(place, Path) and place.is_file() and not (follow or from_latest):
        return _read_saved(place)
    if isinstance(place, Path):
        return _read_growing(place, follow, from_latest)
    from seqflock.kafka.client import Kafka

    return Kafka(place, security).read(follow, from_latest)


def decoded(raw: bytes) -> tuple[Result, str]:
    """A result and its description. Any other record raises one of NOT_A_RESULT, as it cannot be described."""
    record = msgspec.json.decode(raw)
    if not isinstance(record.get("group", ""), str):
        raise TypeError("a group is text")
    return record, describe(record)


def _read_saved(path: Path) -> Generator[list[bytes], None, None]:
    """A file that no longer grows may have been compressed, or saved in another encoding."""
    from seqflock.formats.files.jsonl import read_records

    records = read_records(path, ReadOptions())
    while poll := [raw or b"" for _, _, raw in islice(records, POLL_RECORDS)]:
        yield poll


def _read_growing(path: Path, follow: bool, from_latest: bool) -> Generator[list[bytes], None, None]:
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
