"""What a worker learns from a real broker about the records beyond its marks."""

import time

from kafka import KafkaProducer

from seqflock.kafka.client import Kafka
from seqflock.operators import progress
from seqflock.stream.columns import Mark
from tests.integration.harness import PLAINTEXT


def test_a_partition_that_flows_is_not_read_ahead_and_one_that_has_stalled_is(topic, monkeypatch):
    source, first = Kafka(topic(), PLAINTEXT), round(time.time()) - 5000
    with source.client(KafkaProducer) as producer:
        for number in range(2000):
            producer.send(source.topic.name, b"{}", timestamp_ms=1000 * (first + number))
        producer.flush()
    place, asking = f"{source.topic.name}/0/", progress.Progress([source], {}, None)
    try:
        monkeypatch.setattr(progress, "FLOWING_SECONDS", 300)
        marks = {place: Mark(9, first + 9)}
        assert asking.complete_until(marks, ()) == first + 9
        assert asking.unread(marks) == 1990
        asking.close()

        monkeypatch.setattr(progress, "FLOWING_SECONDS", 0)
        asking = progress.Progress([source], {}, None)
        assert asking.complete_until(marks, ()) == first + 10
        assert asking.complete_until({place: Mark(1999, first + 1999)}, ()) > time.time() - 60
    finally:
        asking.close()
