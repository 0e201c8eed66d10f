"""How evenly the workers share one group's Python work, on a standalone cluster with two TaskManagers.

Two cores cannot show four workers' speed, so this counts CPU time. A worker is one subtask of each Python operator.
"""

import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import msgspec
from confluent_kafka import Producer

from benchmarks.common import at_most, heading, row
from benchmarks.jobs.backlogs import Result
from benchmarks.jobs.loads import Events, sized
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Topic
from tests.integration.harness import PLAINTEXT, Run, create_topic
from tests.integration.standalone import standalone_cluster

WORKERS = 4


def _cpu_seconds(home):
    """By worker."""
    time.sleep(3)  # Workers send their metrics at the end of a bundle, and Flink fetches them when it is asked.
    (job,) = (job["id"] for job in home.get("jobs")["jobs"] if job["status"] == "RUNNING")
    for _ in range(2):
        seconds = Counter()
        for vertex in home.get(f"jobs/{job}")["vertices"]:
            path = f"jobs/{job}/vertices/{vertex['id']}/metrics"
            for name in (metric["id"] for metric in home.get(path) if metric["id"].endswith(".cpu_ms")):
                seconds[name.partition(".")[0]] += int(home.get(f"{path}?get={name}")[0]["value"]) / 1000
        time.sleep(2)
    return seconds


def _send(source, records):
    producer = Producer({"bootstrap.servers": source.servers, "log_level": 3})
    for count, (key, value) in enumerate(records):
        producer.produce(source.name, value, key)
        if count % 20_000 == 0:
            producer.flush()
    producer.flush()


def _measure(home, servers, folder, shards):
    load = Events(sized(30))
    load.reset()
    source, sink = create_topic(Topic(servers, f"in-{shards}"), WORKERS), create_topic(Topic(servers, f"out-{shards}"))
    places = "--input", source, "--output", sink, "--state", folder / f"state-{shards}", "--cluster", home.address
    options = *load.options, "--parallelism", WORKERS, "--shards", shards, "--lateness", "10m"
    load.readings += 540
    with Run(folder, ("run", *places, *options)) as job, closing(Kafka(sink, PLAINTEXT).read(follow=True)) as polls:
        _send(source, load.warm_up())
        backlog = load.backlog()
        _send(source, (next(backlog) for _ in range(600 * load.devices)))
        job.until_assigned(sink, load.devices)
        before = _cpu_seconds(home)
        _send(source, backlog)
        while not load.is_done():
            for raw in next(polls):
                load.take(msgspec.json.decode(raw, type=Result))
        seconds = _cpu_seconds(home) - before
        job.stop()
    return seconds, load.checked_ari(), (load.readings - 600) * load.devices


def main():
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name,
        local_broker() as broker,
        standalone_cluster(Path(name) / "flink") as (home, _),
    ):
        runs = {shards: _measure(home, broker.address, Path(name), shards) for shards in (1, WORKERS)}
    heading("Events of one group at parallelism 4", "shards", "Python µs an event", "busiest worker", "ARI")
    for shards, (seconds, ari, events) in runs.items():
        row(shards, f"{1e6 * seconds.total() / events:.1f}", f"{max(seconds.values()) / seconds.total():.0%}", ari)
    sharded, whole = runs[WORKERS][0], runs[1][0]
    busiest, growth = max(sharded.values()) / sharded.total(), sharded.total() / whole.total()
    print(f"\nBusiest worker: {busiest:.2f} ({at_most(busiest, 0.35)}). Total: {growth:.2f} ({at_most(growth, 1.5)}).")
