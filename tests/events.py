"""Events for tests, and the ways to run them."""

import json
import random
from datetime import UTC, datetime

from seqflock.cli.local import cluster_files
from seqflock.producers.blocks import Visit
from seqflock.settings import ReadOptions, Settings
from tests.flink import Job
from tests.support import of_type

START = 1_767_571_200  # Monday 2026-01-05T00:00Z
FIELDS = {"id_column": "id", "time_column": "ts"}


def event(name, second, value=1.0, **fields):
    return {"id": name, "ts": START + second, "v": value, **fields}


def iso(second):
    return datetime.fromtimestamp(START + second, UTC).isoformat()


def from_file(folder, events, **options):
    """As `seqflock cluster` does it."""
    options = {"n_clusters": 2, **FIELDS, **options}
    reading = ReadOptions(**{name: options.pop(name) for name in ReadOptions.__struct_fields__ if name in options})
    path = folder / "events.jsonl"
    path.write_text("\n".join(map(json.dumps, events)))
    settings = Settings.from_flat(options | {"timezone": reading.timezone})
    return [record for batch in cluster_files([path], reading, settings, Visit(), None, None) for record in batch]


def live(events, **options):
    """Each event is sent at its own time, and read at once."""
    job, latest = Job(**FIELDS | options), events[0]["ts"]
    for one in events:
        job.wait(max(one["ts"] - latest, 0))
        latest = max(latest, one["ts"])
        job.send(one)
        job.read()
    return job


def replayed(events, seed=0, partitions=3, rate=2000, **options):
    """Sent far faster than they happened, to any partition, and read unevenly by a job that keeps restarting."""
    job, rng = Job(partitions, **FIELDS | options), random.Random(seed)
    weights = [rng.random() ** 3 for _ in range(partitions)]
    for one in events:
        job.send(one, rng.choices(range(partitions), weights)[0])
        job.now += 1 / rate
        if rng.random() < 0.004:
            job.read([rng.randrange(partitions)], most=rng.randint(1, 2000))
            job.wait(0.2)
            if rng.random() < 0.1:
                job.restart()
    return job


def finals(results):
    return [one for one in of_type(results, "assignment") if not one["provisional"]]


def spans(results):
    return [(one["sequence"], one["start"], one["end"]) for one in finals(results)]
