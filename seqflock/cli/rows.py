"""Where each sequence or window was put, whichever record or output format says so."""

from msgspec import Struct, convert

from seqflock.stream.results import Result

RowKey = tuple[str, int, int | None]


class Row(Struct, frozen=True, gc=False):
    sequence: str
    cluster: int
    novelty: float | None = None
    occurrence: int = 0
    offset: int | None = None  # None in Algorithm 2's rows, which are about a whole sequence so far.
    length: int | None = None
    start: str | None = None
    end: str | None = None
    coverage: float | None = None
    time: str | None = None  # Of the clustering that it is from.
    label: str | None = None
    final: bool = True

    @property
    def key(self) -> RowKey:
        return self.sequence, self.occurrence, self.offset


def rows_of(record: Result) -> list[Row]:
    """Of an `assignment` or a `clustering`. Raises ValueError if a field has the wrong type."""
    if "clusters" not in record:
        fields = record | {"label": label_text(record.get("label")), "final": not record.get("provisional")}
        return [convert(fields, Row)]
    ended = set(record["ended"])
    novelty, occurrences, labels = (record.get(field, {}) for field in ("novelty", "occurrences", "labels"))
    members = [
        {
            "sequence": name,
            "cluster": cluster,
            "novelty": novelty.get(name),
            "occurrence": occurrences.get(name, 0),
            "time": record.get("time"),
            "label": label_text(labels.get(name)),
            "final": name in ended,
        }
        for name, cluster in record["clusters"].items()
    ]
    return convert(members, list[Row])


def label_text(label: object) -> str | None:
    return None if label is None else str(label)
