"""Kill a worker, the whole job or the broker at random moments, then compare with an undisturbed run."""

import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from seqflock.kafka.broker import local_broker
from seqflock.kafka.java import free_port
from seqflock.kafka.places import Topic
from tests.integration.harness import Run, committed, create_topic, mixed_stream, produce
from tests.support import final_results, run_locally

KILLS = 24


def main():
    rng, stream, port, done = random.Random(0), mixed_stream(gestures=20_000), free_port(), Counter()
    source, sink, began = Topic(f"127.0.0.1:{port}", "in"), Topic(f"127.0.0.1:{port}", "out"), time.monotonic()
    with tempfile.TemporaryDirectory() as name, ExitStack() as brokers, ExitStack() as jobs:
        folder = Path(name)
        run = "run", "--input", source, "--output", sink, "-k", 3, "--state", folder / "state", "--emit-every", 1
        broker, job = brokers.enter_context(local_broker(port, folder / "kafka")), None
        create_topic(source, partitions=3)
        for turn in range(KILLS):
            job = job or jobs.enter_context(Run(folder, (*run, "--parallelism", rng.choice([1, 2]))))
            job.until(job.workers)
            time.sleep(rng.uniform(0, 12))  # Some kills hit a job that is still recovering from the last.
            produce(source, stream[turn * len(stream) // KILLS : (turn + 1) * len(stream) // KILLS])
            time.sleep(rng.uniform(0, 1.5))
            victim = rng.choice(["worker", "worker", "job", "job", "broker"])
            done[victim] += 1
            if victim == "worker":
                with suppress(psutil.NoSuchProcess):
                    rng.choice(job.until(job.workers)).kill()
            elif victim == "job":
                job.kill()
                job = None
            else:
                broker.process.kill()
                brokers.close()
                broker = brokers.enter_context(local_broker(port, folder / "kafka"))
        jobs.close()
        jobs.enter_context(Run(folder, (*run, "--bounded"))).finish()
        results = final_results(committed(sink))
    assert results == final_results(run_locally(stream, n_clusters=3))
    print(
        f"{len(stream):,} records and {KILLS} kills {dict(done)} in {time.monotonic() - began:.0f} s: "
        f"all {sum(map(len, results.values())):,} final results equal those of an undisturbed run."
    )
