"""What has been emitted since a snapshot, so that replaying the log neither loses nor repeats a result.

The log is replayed by whichever release runs next. One that has tuned a constant may settle results sooner or later
than the release that wrote it, or number clusters differently. The ledger is the truth about what readers have seen.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

import numpy as np

from seqflock.clustering.numbering import matching_numbers
from seqflock.state.snapshot import Schema
from seqflock.stream.engine import Engine
from seqflock.stream.methods.changes import NO_CLUSTER, Standing
from seqflock.stream.results import METHOD_OF, Result

Subject = tuple[str, str, str, int, str]  # What a result is about: group, type, sequence, occurrence and part.


class Entry(Schema, array_like=True, gc=False):
    subject: Subject
    cluster: int | None


def entries(results: Iterable[Result]) -> list[Entry]:
    return [entry for record in results for entry in _entries(record)]


def _entries(record: Result) -> Iterator[Entry]:
    """One for each final statement in the record."""
    group, kind, name = record.get("group", ""), record["type"], record.get("sequence", "")
    if kind == "parcel":  # Its receiver knows a repeat.
        return
    if kind == "assignment":
        part = record["start"] if "coverage" in record else str(record["offset"])
        yield Entry((group, kind, name, record["occurrence"], part), record["cluster"])
    elif kind == "clustering":
        for name in record["ended"]:
            yield Entry((group, kind, name, record.get("occurrences", {}).get(name, 0), ""), record["clusters"][name])
    elif kind == "change":
        yield Entry((group, kind, name, 0, ""), record["to"])
    elif kind == "prototypes":
        yield Entry((group, kind, "", record["part"], ""), None)
    else:
        yield Entry((group, kind, name, 0, f"{record['code']} {record.get('source') or record.get('start')}"), None)


def without(results: list[Result], emitted: Counter[Subject]) -> list[Result]:
    """The results that have not been emitted already. Those that have are struck off `emitted`."""
    kept = []
    for record in results:
        subjects = [entry.subject for entry in _entries(record)]
        repeated = {subject[2] for subject in subjects if subject in emitted}
        for subject in subjects:
            if emitted[subject] > 1:
                emitted[subject] -= 1
            else:
                del emitted[subject]
        if not repeated:
            kept.append(record)
        elif record["type"] == "clustering" and len(repeated) < len(subjects):
            clusters = {name: cluster for name, cluster in record["clusters"].items() if name not in repeated}
            kept.append(record | {"clusters": clusters, "ended": list(clusters)})
    return kept


def still_provisional(reports: list[Result], owed: Counter[Subject]) -> list[Result]:
    """Periodic results, without what they say of sequences whose final result has gone out."""
    kept = []
    for record in reports:
        if record["type"] == "clustering":
            subjects = (entry.subject for entry in _entries(record | {"ended": list(record["clusters"])}))
            clusters = {subject[2]: record["clusters"][subject[2]] for subject in subjects if subject not in owed}
            kept += [record | {"clusters": clusters}] if clusters else []
        elif record["type"] != "assignment" or next(_entries(record)).subject not in owed:
            kept.append(record)
    return kept


def reconcile(engine: Engine, replayed: list[Result], ledger: list[Entry]) -> tuple[list[Result], Counter[Subject]]:
    """Bring an engine that has replayed the log into line with the ledger.

    Returns the results that the replay gave and nobody has seen, and what has been seen but not given again yet.
    """
    # 1. A warm-up that had ended must end now, or its cluster numbers would be lost.
    owed = Counter(entry.subject for entry in ledger)
    unseen = without(replayed, owed)
    for name in {subject[0] for subject in owed if subject[1] == "assignment"} & engine.groups.keys():
        flushed = engine.groups[name].end_warm_up()
        replayed = replayed + flushed
        unseen += without(flushed, owed)

    # 2. Each cluster takes the number under which its members were emitted.
    for (name, method), both in _numbers_now_and_before(replayed, ledger).items():
        if name in engine.groups and any(now != before for now, before in both):
            clusterer = engine.groups[name].clusterer
            now, before = np.array(both).T
            count = max(clusterer.methods[method].cluster_count, now.max() + 1, before.max() + 1)
            numbers = matching_numbers(now, before, count).tolist()
            clusterer.renumber(method, numbers)
            _renumber([one for one in unseen if one.get("group") == name], method, numbers)

    # 3. A source whose change has been announced stands where that put it, or the change would come again.
    for entry in ledger:
        name, kind, source, *_ = entry.subject
        if kind == "change" and entry.subject in owed and name in engine.groups:
            changes = engine.groups[name].clusterer.changes
            if changes:
                changes.standings[source] = Standing(NO_CLUSTER if entry.cluster is None else entry.cluster)

    # 4. Only these are sure to be given later. Striking off any other would silence a new result.
    return unseen, Counter(
        {subject: count for subject, count in owed.items() if subject[1] in ("assignment", "clustering")}
    )


def _numbers_now_and_before(
    replayed: list[Result], ledger: list[Entry]
) -> dict[tuple[str, str], list[tuple[int, int]]]:
    """By group and method: the cluster of each result in the replay, and in the ledger."""
    emitted_as: dict[Subject, deque[int | None]] = defaultdict(deque)
    for entry in ledger:
        emitted_as[entry.subject].append(entry.cluster)
    pairs: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for record in (record for record in replayed if record["type"] in METHOD_OF):
        key = record["group"], METHOD_OF[record["type"]]
        for entry in _entries(record):
            before = emitted_as[entry.subject].popleft() if emitted_as[entry.subject] else None
            if entry.cluster is not None and before is not None:
                pairs[key].append((entry.cluster, before))
        if record.get("final"):  # That model is gone.
            pairs.pop(key, None)
    return pairs


def _renumber(records: list[Result], method: str, numbers: list[int]) -> None:
    new: dict[int | None, int | None] = {None: None, **dict(enumerate(numbers))}
    for record in records:
        if record["type"] == "assignment" and method == "seqclu":
            record["cluster"] = new[record["cluster"]]
        elif record["type"] == "clustering" and method == "process":
            record["clusters"] = {name: new[cluster] for name, cluster in record["clusters"].items()}
        elif record["type"] == "change" and record["method"] == method:
            record["from"], record["to"] = new[record["from"]], new[record["to"]]
