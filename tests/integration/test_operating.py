"""The job's inputs, and what it says about itself."""

import json
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime

from kafka import KafkaAdminClient, KafkaProducer

from seqflock.jobs.folder import StateFolder
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.java import free_port
from seqflock.kafka.places import Topic
from tests.integration.harness import PLAINTEXT, committed, create_topic, produce, wait_until
from tests.support import of_type, segments, seqflock

CODECS = ("gzip", "snappy", "lz4", "zstd")


def loopback():
    """IPv6 where the machine has it."""
    with suppress(OSError), socket.socket(socket.AF_INET6) as probe:
        probe.bind(("::1", 0))
        return "[::1]"
    return "127.0.0.1"


def test_four_topics_in_four_codecs_from_a_time_and_what_the_job_says(start, tmp_path):
    address, state = f"{loopback()}:{free_port()}", tmp_path / "state"
    protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,OTHER:PLAINTEXT"
    with local_broker(overrides={"listeners": f",OTHER://{address}", "listener.security.protocol.map": protocols}):
        sources, sink = [create_topic(Topic(address, codec), 2) for codec in CODECS], Topic(address, "out")
        moment, sent = time.time() - 60, 0
        for source in sources:
            kafka, stream = Kafka(source, PLAINTEXT), segments("shapes", 2, 60, 50, source.name)
            with kafka.client(KafkaProducer, compression_type=source.name, linger_ms=50) as producer:
                for partition in (0, 1):
                    producer.send(source.name, b"too early", partition=partition, timestamp_ms=int(1000 * moment) - 1)
                for raw in stream:
                    producer.send(source.name, raw, partition=0)
            assert sum(map(len, kafka.read(follow=False))) == len(stream) + 2  # As `watch` reads them.
            sent += len(stream)

        since = datetime.fromtimestamp(int(1000 * moment) / 1000, UTC).isoformat()
        options = "--from", since, "--consumer-group", "chosen", "--log-every", 2, "--checkpoint-every", 0.2
        properties = "--kafka-property=compression.type=zstd", "--kafka-property=linger.mss=5"
        inputs = [f"--input={source}" for source in sources]
        job = start("run", *inputs, "--output", sink, "-k", 2, "--state", state, *options, *properties)
        job.until(lambda: f"{sent} used, 0 waiting, 0 rejected" in job.output)
        job.until(lambda: {one["group"] for one in of_type(committed(sink), "assignment")} == set(CODECS))
        assert "no property linger.mss" in job.output
        assert "no property compression.type" not in job.output
        shown = seqflock("status", state).stdout
        assert shown.startswith("running")
        assert "records/s; lag 0;" in shown
        assert f"{sent} used" in shown
        for source in sources:
            kafka = Kafka(source, PLAINTEXT)
            wait_until(lambda: kafka.committed_offsets("chosen")[0] == kafka.offsets(latest=True)[0])  # noqa: B023

        assert "Most records" not in job.output
        produce(sources[0], [b"{"] * 2000)
        job.until(lambda: "Most records are rejected" in job.output and "bad-json 2,000" in job.output)
        sick = start("status", "--state", state)
        assert "most records are rejected" in sick.finish(code=3)

        job.until(lambda: StateFolder(state).restore_points()[-1].number > 25)
        with Kafka(sink, PLAINTEXT).client(KafkaAdminClient) as admin:
            assert 1 <= sum(map(len, admin.list_transactions().values())) <= 5
        job.stop()
        assert "not running" in start("status", state).finish(code=1)
        assert all(one["source"].startswith("gzip/") for one in of_type(committed(sink), "rejected"))


def test_a_bounded_job_that_uses_nothing_fails_with_the_commonest_cause(topic, tmp_path):
    source, sink, state = topic(), topic(), tmp_path / "state"
    produce(sink, [json.dumps({"type": "assignment", "by": "an earlier job"}).encode()])
    produce(source, [b"{", *[{"sequence": name, "values": ["1", 2]} for name in "abc"]])
    (state / "checkpoints").mkdir(parents=True)
    (state / "job.json").write_text('{"format": 1, "id": "seqfl')
    run = "run", "--input", source, "--output", sink, "-k", 2, "--bounded", "--state", state
    assert "--fresh starts over" in seqflock(*run, ok=False).stderr
    assert "4 were rejected, 3 of them as bad-value" in seqflock(*run, "--fresh", ok=False).stderr.splitlines()[-1]
    assert StateFolder(state).read() is None

    other_name = Topic(source.servers.replace("127.0.0.1", "localhost"), source.name)
    assert "the same place" in seqflock(*run, "--output", other_name, ok=False).stderr
    assert "has no offsets" in seqflock(*run, "--from", "committed", "--consumer-group", "new", ok=False).stderr
