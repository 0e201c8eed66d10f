"""Jobs whose buckets are kept as fixtures. They run without Flink, on a clock that is the same each time."""

from seqflock.producers.devices import device_events
from tests.flink import Job, feed
from tests.support import interleaved, segments

EVENTS = {"id_column": "device_id", "time_column": "ts", "value_columns": "vibration,temp", "window": "30s"}
JOBS = ("segments", "events")


def _job(name):
    """Options, records, and how many of those come each second."""
    if name == "events":
        return EVENTS | {"n_clusters": 3, "warm_up": 60}, list(device_events(readings=210)), 300
    records = interleaved(segments("shapes", 2, 60, 20, "hands", size=8), segments("das", 2, 4, 1200, "chains"))
    return {"n_clusters": 2, "warm_up": 16, "buffer": 4}, records, 15


def stopped_job(name):
    """Its state as a snapshot and a log, the records that follow, and the results that they gave without a stop."""
    options, records, size = _job(name)
    half, stop = len(records) // 2 // size * size, 3 * len(records) // 4 // size * size
    job = feed(Job(**options), records[:half], size)
    job.restart()  # Replaying results makes it write snapshots.
    feed(job, records[half:stop], size).take()
    case = {"options": options, "now": job.now, "read": stop, "rest": records[stop:], "size": size}
    case["pages"] = {key: dict(pages) for key, pages in job.pages.by_key.items()}
    case["logs"] = {key: list(log) for key, log in job.log.by_key.items()}
    return case | {"after": feed(job, records[stop:], size).finish()}


def resumed(case):
    job = Job(**case["options"])
    job.now = case["now"]
    job.pages.by_key.update(case["pages"])
    job.log.by_key.update(case["logs"])
    job.topic[0] += [(0, b"")] * case["read"]
    job.offsets[0] = case["read"]
    return feed(job, case["rest"], case["size"]).finish()
