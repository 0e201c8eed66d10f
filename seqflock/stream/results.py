"""The output records. docs/records.md describes their fields."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from seqflock.stream.records import Record, Rejection

MAX_RESULT_BYTES = 900_000  # Kafka's default limit is 1 MiB, and one record over it stops the sink for good.
EXCERPT_BYTES = 200

Result = dict[str, Any]
T = TypeVar("T")

encode = msgspec.json.Encoder().encode


def result(kind: str, group: str, **fields: Any) -> Result:
    """Fields that are None are left out."""
    known = {name: value for name, value in fields.items() if value is not None}
    return {"type": kind, "v": 1, "group": group, **known} if group else {"type": kind, "v": 1, **known}


def rejected(group: str, rejection: Rejection, record: Record) -> Result:
    place, position, raw = record
    return result(
        "rejected",
        group,
        sequence=rejection.sequence,
        code=rejection.code,
        reason=rejection.reason,
        source=f"{place}{position}",
        excerpt=(raw or b"")[:EXCERPT_BYTES].decode(errors="replace"),
    )


def notice(group: str, code: str, message: str, sequence: str | None = None) -> Result:
    return result("notice", group, sequence=sequence, code=code, message=message)


def in_parts(runs: Sequence[Sequence[T]], build: Callable[[Sequence[T]], Result]) -> list[Result]:
    """One record for each run of entries, halved until it fits, and numbered as `part` of `parts`."""

    def fitting(entries: Sequence[T]) -> list[Result]:
        record = build(entries)
        if len(entries) <= 1 or len(encode(record)) <= MAX_RESULT_BYTES:
            return [record]
        return fitting(entries[: len(entries) // 2]) + fitting(entries[len(entries) // 2 :])

    parts = [record for entries in runs for record in fitting(entries)]
    return [record | {"part": number, "parts": len(parts)} for number, record in enumerate(parts, 1)]
