"""Memory on endless streams, and with many groups."""

import msgspec
import numpy as np
import psutil

from benchmarks.common import heading, row
from benchmarks.jobs import MARKER, running, small_segments
from seqflock.kafka.broker import local_broker
from seqflock.producers.generators import shapes
from seqflock.settings import Settings
from seqflock.state import snapshot
from seqflock.stream.group import Group
from tests.integration.harness import produce


def endless():
    heading("One group, both methods, shapes of about 50 samples", "sequences", "state, kB", "process, MB")
    group, rng = Group.new("default", Settings.from_flat({"n_clusters": 5})), np.random.default_rng(0)
    for start in range(0, 1_000_320, 384):  # Ended sequences leave 384 at a time, so each look is at one phase.
        records = [
            {"sequence": at, "values": shapes(at % 5, 5, 50, rng).tolist(), "last": True}
            for at in range(start, start + 384)
        ]
        group.process([("", 0, msgspec.json.encode(record)) for record in records])
        if start + 384 in (10_368, 100_224, 1_000_320):
            row(
                f"{start + 384:,}",
                f"{len(snapshot.dumps(group)) / 1000:,.0f}",
                f"{psutil.Process().memory_info().rss / 1e6:.0f}",
            )


def many_groups():
    heading(
        "The job on 10,000 groups of 4 sequences, --cache-mb 200", "records", "largest Python worker, MB", "JVM, MB"
    )
    records = list(small_segments(200_000, 10_000, sequences=4))
    with (
        local_broker() as broker,
        running(broker.address, ["-k", "3", "--method", "process", "--cache-mb", "200"], records[:1]) as run,
    ):
        for stop in (100_000, 200_000):
            produce(run.source, [*records[stop // 2 if stop > 100_000 else 1 : stop], MARKER])
            run.await_marker()
            family = psutil.Process(run.process.pid).children(recursive=True)
            sizes = [
                max(one.memory_info().rss for one in family if one.name().startswith(name))
                for name in ("python", "java")
            ]
            row(f"{stop:,}", *(f"{size / 1e6:,.0f}" for size in sizes))


def main():
    endless()
    many_groups()
