"""Kill or stop the job, a worker or the broker while a producer goes on. Then compare with an undisturbed run."""

import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from confluent_kafka import Producer

from seqflock.formats.segments import group_of
from seqflock.kafka.broker import local_broker
from seqflock.kafka.java import free_port
from seqflock.kafka.places import Topic
from tests.integration.harness import Run, committed, create_topic, mixed_stream
from tests.support import final_results, run_locally

FAULTS = ["worker"] * 4 + ["job"] * 3 + ["broker"] * 3 + ["long stop", "long kill"]
IDLE, EXPIRE, LONG_PAUSE = 30, 35, 40  # Seconds. While the broker is down the topic is silent, for less than these.
RATE = 300  # Records a second, at which no sequence is silent for long.


def produce_steadily(source, stream, faults_are_over):
    settings = {"bootstrap.servers": source.servers, "enable.idempotence": True, "reconnect.backoff.max.ms": 500}
    producer, began = Producer(settings | {"log_level": 0}), time.monotonic()
    for number, record in enumerate(stream):
        faults_are_over.wait(max(began + number / RATE - time.monotonic(), 0))
        while len(producer) > 50_000:
            producer.poll(0.1)
        producer.produce(source.name, record, group_of(record))
    assert producer.flush(120) == 0


def main():
    rng, stream, port = random.Random(0), mixed_stream(gestures=20_000), free_port()
    source, sink, began = Topic(f"127.0.0.1:{port}", "in"), Topic(f"127.0.0.1:{port}", "out"), time.monotonic()
    faults_are_over = threading.Event()
    producer = threading.Thread(target=produce_steadily, args=(source, stream, faults_are_over), daemon=True)
    with tempfile.TemporaryDirectory() as name, ExitStack() as brokers, ExitStack() as jobs:
        folder = Path(name)
        places = "--input", source, "--output", sink, "--state", folder / "state"
        run = "run", *places, "-k", 3, "--emit-every", 1, "--idle", IDLE, "--expire", EXPIRE
        broker, job = brokers.enter_context(local_broker(port, folder / "kafka")), None
        create_topic(source, partitions=3)
        producer.start()
        for fault in rng.sample(FAULTS, len(FAULTS)):
            job = job or jobs.enter_context(Run(folder, (*run, "--parallelism", rng.choice([1, 2]))))
            job.until(job.workers)
            time.sleep(rng.uniform(1, 12))  # Some faults hit a job that is still recovering from the last.
            if fault == "worker":
                with suppress(psutil.NoSuchProcess):
                    rng.choice(job.until(job.workers)).kill()
            elif fault == "broker":
                broker.process.kill()
                brokers.close()
                broker = brokers.enter_context(local_broker(port, folder / "kafka"))
            else:
                job.stop() if fault == "long stop" else job.kill()
                job = None
                time.sleep(LONG_PAUSE * fault.startswith("long"))
        assert producer.is_alive(), "the stream ended before the faults did"
        faults_are_over.set()
        producer.join()
        jobs.close()
        jobs.enter_context(Run(folder, (*run, "--bounded"))).finish()
        results = final_results(committed(sink))
    assert results == final_results(run_locally(stream, n_clusters=3))
    print(
        f"{len(stream):,} records and faults {dict(Counter(FAULTS))} in {time.monotonic() - began:.0f} s: "
        f"all {sum(map(len, results.values())):,} final results equal those of an undisturbed run."
    )
