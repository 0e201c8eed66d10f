"""The output records. docs/records.md describes their fields."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from seqflock.settings import Settings
from seqflock.stream.rejections import EXCERPT_BYTES, Origin, Rejection

MAX_RESULT_BYTES = 900_000  # Kafka's default limit is 1 MiB, and one record over it stops the sink for good.
METHOD_OF = {"assignment": "seqclu", "prototypes": "seqclu", "clustering": "process"}
FLAT_FIELDS = (
    *("type", "group", "sequence", "occurrence", "method", "cluster", "cluster_name", "label", "offset", "length"),
    *("start", "end", "distance", "novelty", "suits", "from", "to", "time"),
)

Result = dict[str, Any]
T = TypeVar("T")

encode = msgspec.json.Encoder().encode


def result(kind: str, group: str, **fields: Any) -> Result:
    """Fields that are None are left out."""
    known = {name: value for name, value in fields.items() if value is not None}
    return {"type": kind, "v": 1, "group": group, **known} if group else {"type": kind, "v": 1, **known}


def rejected(group: str, rejection: Rejection, origin: Origin) -> Result:
    return result(
        "rejected",
        group,
        sequence=rejection.sequence,
        code=rejection.code,
        reason=rejection.reason,
        source=f"{origin.place}{origin.position}",
        excerpt=origin.excerpt[:EXCERPT_BYTES].decode(errors="replace"),
    )


def notice(group: str, code: str, message: str, sequence: str | None = None, **fields: object) -> Result:
    return result("notice", group, sequence=sequence, code=code, message=message, **fields)


def rounded(value: float) -> float:
    """To the digits that float32 distances have."""
    return float(f"{value:.6g}")


def in_parts(runs: Sequence[Sequence[T]], build: Callable[[Sequence[T]], Result]) -> list[Result]:
    """One record for each run of entries, halved until it fits, and numbered as `part` of `parts`."""

    def fitting(entries: Sequence[T]) -> list[Result]:
        record = build(entries)
        if len(entries) <= 1 or len(encode(record)) <= MAX_RESULT_BYTES:
            return [record]
        return fitting(entries[: len(entries) // 2]) + fitting(entries[len(entries) // 2 :])

    parts = [record for entries in runs for record in fitting(entries)]
    return [record | {"part": number, "parts": len(parts)} for number, record in enumerate(parts, 1)]


def final_rows(record: Result) -> Iterator[Result]:
    """One row for each sequence, window or change that the record has the last word on."""
    if record["type"] == "change":
        yield record
    elif record["type"] == "assignment" and not record["provisional"]:
        yield record | {"method": "seqclu"}
    elif record["type"] == "clustering":
        common = {"type": "clustering", "group": record["group"], "method": "process", "suits": record.get("suits")}
        cluster_names = dict(enumerate(record.get("cluster_names", ())))
        for name in record["ended"]:
            yield common | {
                "sequence": name,
                "occurrence": record.get("occurrences", {}).get(name, 0),
                "cluster": record["clusters"][name],
                "cluster_name": cluster_names.get(record["clusters"][name]),
                "label": record.get("labels", {}).get(name),
                "novelty": record.get("novelty", {}).get(name),
                "time": record.get("time"),
            }


def formatted(records: list[Result], settings: Settings) -> list[Result]:
    """In the `output_format`."""
    if settings.stream.output_format == "full":
        return records
    return [
        row
        for one in records
        for row in _flattened(one, settings.of_group(one.get("group", "")).stream.method == "auto")
    ]


def _flattened(record: Result, only_suited: bool) -> Iterator[Result]:
    """Every row has every field, and each field has one type."""
    for row in final_rows(record):
        if row.get("suits", True) or not only_suited:
            label = row.get("label")
            text = label if label is None or isinstance(label, str) else encode(label).decode()
            yield {name: row.get(name) for name in FLAT_FIELDS} | {"label": text}
