import json

from kafka import TopicPartition
from kafka.partitioner import murmur2

from seqflock.kafka.client import Kafka
from seqflock.producers.devices import device_events
from tests.integration.harness import PLAINTEXT
from tests.support import seqflock


def test_each_devices_events_keep_their_order_on_the_partition_that_java_would_choose(topic):
    place, events = topic(partitions=3), list(device_events(readings=50))
    seqflock("generate", "devices", "--readings", 50, "--to", place, "--kafka-property", "compression.type=zstd")
    with Kafka(place, PLAINTEXT).consumer(consumer_timeout_ms=30_000) as consumer:
        consumer.assign([TopicPartition(place.name, partition) for partition in range(3)])
        records = [next(consumer) for _ in events]
    for name in {event["device_id"] for event in events}:
        own = [record for record in records if record.key == name.encode()]
        assert [json.loads(record.value) for record in own] == [one for one in events if one["device_id"] == name]
        assert {record.partition for record in own} == {(murmur2(name.encode()) & 0x7FFFFFFF) % 3}
