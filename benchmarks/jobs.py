"""The job, Kafka to Kafka and exactly once, beside plain PyFlink jobs on the same broker and cores."""

import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager
from itertools import chain, islice

import msgspec
import numpy as np
from kafka import KafkaProducer

from benchmarks.common import against, heading, real_set, row
from benchmarks.models import jittered
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Topic
from seqflock.producers.generators import ar
from seqflock.producers.replay import send
from tests.integration.harness import PLAINTEXT, create_topic, produce
from tests.support import COMMAND


def gestures(count):
    for at, values in enumerate(jittered(real_set("pebble")[0], count)):
        yield msgspec.json.encode({"group": "g", "sequence": at, "values": values.round(2).tolist(), "last": True})


def small_segments(count, groups, sequences=8):
    """About 200 bytes each: 22 readings."""
    rng = np.random.default_rng(0)
    pools = [ar(kind, 3, 110_000, rng).tolist() for kind in range(3)]
    for at in range(count):
        turn, group = divmod(at, groups)
        step, sequence = divmod(turn, sequences)
        start = (22 * step + 9973 * sequence + 131 * group) % 100_000
        record = {"group": f"plant-{group}", "sequence": f"pump-{sequence}", "offset": 22 * step}
        yield msgspec.json.encode(record | {"values": pools[sequence % 3][start : start + 22]})


MARKER = b'{"group":"marker"}'  # Every job answers this with one record, after all that came before it.


class Running:
    def __init__(self, source, sink, process):
        self.source, self.sink, self.process = source, sink, process
        self.polls = Kafka(sink, PLAINTEXT).read(follow=True)

    def await_marker(self):
        while not any(b"marker" in raw for raw in next(self.polls)):
            assert self.process.poll() is None


@contextmanager
def running(address, job, warm_up):
    """`job` is a peer's name, or seqflock's options."""
    source, sink = (create_topic(Topic(address, uuid.uuid4().hex)) for _ in range(2))
    produce(source, [*warm_up, MARKER])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
        if isinstance(job, str):
            command = [sys.executable, "-m", "benchmarks.peer_jobs", job, address, source.name, sink.name]
        else:
            command = [*COMMAND, "run", "--input", str(source), "--output", str(sink), "--state", state, *job]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                run = Running(source, sink, process)
                with closing(run.polls):
                    run.await_marker()
                    yield run
            finally:
                process.kill()


def throughput(address, job, records, warm_up):
    """A backlog appears at once, by the commit of its transaction. The clock runs until its output is committed."""
    with running(address, job, list(islice(records, warm_up))) as run:
        settings = {"transactional_id": run.source.name, "transaction_timeout_ms": 900_000, "batch_size": 2**18}
        with Kafka(run.source, PLAINTEXT).client(KafkaProducer, linger_ms=50, **settings) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            count = 0
            for count, raw in enumerate(chain(records, [MARKER])):
                producer.send(run.source.name, raw, partition=0)
                if count % 20_000 == 0:
                    producer.flush()
            producer.flush()
            producer.commit_transaction()
        began = time.perf_counter()
        run.await_marker()
        return count / (time.perf_counter() - began)


def latency(address, rate, seconds=30):
    records, sent, delays = list(gestures(1000 + int(rate * seconds))), {}, []

    def stamped():
        for at, raw in enumerate(records[1000:], 1000):
            yield "", at, raw
            sent[str(at)] = time.perf_counter()

    with running(address, ["-k", "6"], records[:1000]) as run:
        producer = threading.Thread(target=send, args=(stamped(), run.source, PLAINTEXT, rate))
        producer.start()
        for poll in run.polls:
            now, results = time.perf_counter(), map(msgspec.json.decode, poll)
            delays += [
                now - sent[one["sequence"]]
                for one in results
                if one["type"] == "assignment" and one["sequence"] in sent
            ]
            if len(delays) == len(records) - 1000:
                break
        producer.join()
    return np.percentile(delays, [50, 99])


def shapes():
    heading("The job on whole Pebble gestures", "method", "gestures/s", "textbook job", "ratio", "target")
    with local_broker() as broker:
        peer = throughput(broker.address, "textbook", gestures(4000), 500)
        rates = {}
        for method in ("seqclu", "both"):
            rates[method] = throughput(broker.address, ["-k", "6", "--method", method], gestures(65_000), 5000)
            row(method, f"{rates[method]:,.0f}", f"{peer:,.0f}", *against(rates[method] / peer, 10))
        p50, p99 = latency(broker.address, rates["both"] / 2)
        print(f"\nLatency at {rates['both'] / 2:,.0f} gestures/s, default settings: p50 {p50:.2f} s, p99 {p99:.2f} s")


def processes():
    """Each backlog lasts 30 s or more, so that the wait for the last commit counts for little."""
    heading("The job with --method process", "groups", "records/s", "do-nothing job", "ratio", "target")
    cases = [
        (4, 3_000_000, None, 4),
        (1000, 2_000_000, None, 2),
        (10_000, 1_000_000, 8000, 1),
        (10_000, 200_000, None, 1),
    ]
    peers = {}
    with local_broker() as broker:
        for groups, count, cache_mb, target in cases:
            if groups not in peers:
                peers[groups] = throughput(broker.address, "nothing", small_segments(1_000_000, groups), 100_000)
            warm_up, cache = max(100_000, 16 * groups), ["--cache-mb", str(cache_mb)] if cache_mb else []
            options = ["-k", "3", "--method", "process", *cache]
            ours = throughput(broker.address, options, small_segments(warm_up + count, groups), warm_up)
            title = " ".join([f"{groups:,}", *cache])
            row(title, f"{ours:,.0f}", f"{peers[groups]:,.0f}", *against(ours / peers[groups], target))


def main():
    shapes()
    processes()
