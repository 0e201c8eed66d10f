"""The phrases that the summary, `watch` and the report share."""

from collections import Counter
from datetime import datetime, time
from typing import Any

from seqflock.cli.rows import Row, rows_of
from seqflock.cli.tally import Clusters, Tally
from seqflock.cli.text import printable
from seqflock.stream.results import Result

METHOD_TITLES = {"seqclu": "by shape (SeqClu-PV)", "process": "by process (Algorithm 2)"}
SILHOUETTE_WORDS = ((0.5, "well separated"), (0.25, "moderately separated"), (-2.0, "weakly separated"))
NO_GROUPS = "no groups were found, so the clusters are only a way to cut the data up"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "window"), counted(1200, "window")
    ('1 window', '1,200 windows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unit_of(clusters: Clusters) -> str:
    return "window" if clusters.windowed else "sequence"


def moment(iso: str, until: str | None = None) -> str:
    """In the time's own zone. A stretch from midnight to midnight goes by its first day.

    >>> moment("2014-12-25T00:00:00+01:00", "2014-12-26T00:00:00+01:00"), moment("2026-01-05T08:15:00+00:00")
    ('Thu 2014-12-25', '2026-01-05 08:15')
    """
    start = datetime.fromisoformat(iso)
    if until and start.time() == datetime.fromisoformat(until).time() == time.min:
        return f"{start:%a %Y-%m-%d}"
    precision = "milliseconds" if start.microsecond else "seconds" if start.second else "minutes"
    return start.replace(tzinfo=None).isoformat(" ", precision)


def period(clusters: Clusters) -> str:
    """When the results are from, or nothing if the input has no times."""
    first, last = clusters.first_time, clusters.last_time
    if last is None:
        return ""
    zone = datetime.fromisoformat(last).tzname()
    if first is None:
        return f"up to {moment(last)} {zone}"
    bounds = [moment(first), moment(last)]
    if all(bound.endswith(" 00:00") for bound in bounds):
        bounds = [bound.removesuffix(" 00:00") for bound in bounds]
    return f"from {bounds[0]} to {bounds[1]} {zone}"


def position(row: Row, windowed: bool) -> str:
    """What tells a row from the others of its source, if anything."""
    if row.start and (windowed or row.occurrence):
        return moment(row.start, row.end)
    parts = [f"occurrence {row.occurrence}"] * bool(row.occurrence) + [f"offset {row.offset}"] * windowed
    return ", ".join(parts)


def row_title(row: Row, windowed: bool) -> str:
    return ", ".join(filter(None, [row.sequence, position(row, windowed)]))


def cluster_title(number: int, name: str | None) -> str:
    return f"{number} ({name})" if name else str(number)


def separation(method: str, clusters: Clusters) -> str:
    """How well the clusters are separated, or nothing if the results do not say."""
    value = clusters.separation
    if not clusters.found_groups:
        return NO_GROUPS
    if value is None or len(clusters.sizes()) < 2:
        return ""
    if method == "process":
        return f"the closest two are {value:.1f} times as far apart as chance would put them"
    return f"{next(words for least, words in SILHOUETTE_WORDS if value >= least)} (silhouette {value:.2f})"


def change(record: Result) -> str:
    """
    >>> change({"sequence": "pump-1", "from": 0, "to": 1, "cluster_name": "worn"})
    'pump-1 moved from cluster 0 to cluster 1 (worn)'
    """
    source = record["sequence"]
    before = cluster_title(record["from"], record.get("from_name"))
    after = cluster_title(record["to"], record.get("cluster_name"))
    if record["to"] is None:
        return f"{source} fits no cluster" + ("" if record["from"] is None else f"; it was in cluster {before}")
    if record["from"] is None:
        return f"{source} now fits cluster {after}"
    return f"{source} moved from cluster {before} to cluster {after}"


def timed_change(record: Result) -> str:
    return f"{moment(record['time'])}  {change(record)}" if record.get("time") else change(record)


def notices(tally: Tally, shown: list[tuple[str, str]]) -> list[str]:
    """One line for each kind that still matters to the shown groups and methods."""
    methods = {method for _, method in shown}
    has_started = all(tally.clusters[key].settled for key in shown if key[1] == "seqclu")
    moot = {
        "no-groups": bool(shown),  # Each clustering says so itself.
        "warming-up": bool(shown) and has_started,
        "no-sequence-ended": bool(shown) and has_started,
        "too-long": methods == {"process"},
        "scale-changed": methods == {"seqclu"},
    }
    counts = tally.notice_counts
    return [
        describe(record) + (f" ({counts[record['code']]:,} like this)" if counts[record["code"]] > 1 else "")
        for record in tally.notices
        if not moot.get(record["code"])
    ]


def describe(record: Result) -> str:
    """One line for any output record."""
    kind = record["type"]
    if kind in ("assignment", "clustering"):
        detail = _sizes(record) if "clusters" in record else _placement(record)
    elif kind == "prototypes":
        detail = ", ".join(map(_portrait, record["clusters"]))
    elif kind == "change":
        detail = timed_change(record)
    elif kind == "rejected":
        detail = f"{record['source']}: {record['reason']}"
    else:
        detail = f"{record['sequence']}: {record['message']}" if "sequence" in record else record["message"]
    return printable(f"{kind} [{record.get('group', '-')}] {detail}")


def _placement(record: Result) -> str:
    (row,) = rows_of(record)
    line = f"{row.sequence} -> {cluster_title(row.cluster, record.get('cluster_name'))}"
    if row.novelty is not None:
        line += f", novelty {row.novelty:.2f}"
    if "coverage" in record or row.offset:
        line += f", window at {position(row, windowed=True)}"
    elif time := row.start or row.time:
        line += f", at {moment(time, row.end)}"
    return line if row.final else f"{line} (provisional)"


def _sizes(record: Result) -> str:
    sizes = ", ".join(f"{cluster}: {size}" for cluster, size in sorted(Counter(record["clusters"].values()).items()))
    time = f", at {moment(record['time'])}" if "time" in record else ""
    return f"step {record['step']}, sizes {sizes}{time}{' (final)' if record['final'] else ''}"


def _portrait(portrait: dict[str, Any]) -> str:
    return f"{cluster_title(portrait['cluster'], portrait.get('cluster_name'))}: {portrait['representative']}"
