"""What seqflock asks of a broker itself, through kafka-python."""

import logging
import socket
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.structs import OffsetAndMetadata

from seqflock.errors import UserError
from seqflock.kafka.places import Topic
from seqflock.kafka.security import Security

CONNECT_SECONDS = 5

logging.getLogger("kafka").addHandler(logging.NullHandler())


class NoBrokerError(UserError):
    pass


def patiently(request: Callable[[], Any]) -> Any:
    """A broker that has just started takes a moment to load its groups and transactions."""
    for _ in range(100):
        with suppress(
            errors.CoordinatorNotAvailableError, errors.CoordinatorLoadInProgressError, errors.NotCoordinatorError
        ):
            return request()
        time.sleep(0.2)
    return request()


class Kafka:
    """One topic on its broker."""

    def __init__(self, topic: Topic, security: Security) -> None:
        if not (topic.servers or security.servers):
            raise UserError(f"{topic} names no broker: write kafka://HOST:PORT/TOPIC, or set bootstrap.servers")
        self.topic = topic if topic.servers else topic.on(security.servers)
        self.security = security

    @contextmanager
    def client(self, kind: Any, **settings: Any) -> Iterator[Any]:
        """Any failure, on connecting or inside the block, becomes a one-line error."""
        self._check_reachable()
        settings["bootstrap_timeout_ms"] = 1000 * CONNECT_SECONDS
        try:
            settings |= self.security.for_python(kind.DEFAULT_CONFIG)
            client = kind(bootstrap_servers=self.topic.servers.split(","), **settings)
        except errors.KafkaConfigurationError as error:
            raise UserError(f"bad Kafka property: {error}") from None
        except (errors.KafkaError, OSError) as error:
            raise UserError(
                f"cannot talk to Kafka at {self.topic.servers} over {self.security.security_protocol} "
                f"({type(error).__name__}): check the port, the certificates and the credentials (--kafka-config)"
            ) from None
        try:
            with closing(client):
                yield client
        except errors.KafkaError as error:
            raise UserError(f"{self.topic}: {str(error).splitlines()[0][:300]}") from None

    def ensure_topic(self) -> list[int]:
        """Create the topic with the broker's defaults if it is missing. Returns its partitions."""
        with self.client(KafkaAdminClient) as admin:
            if self.topic.name not in admin.list_topics():
                with suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics([self.topic.name])
                admin.wait_for_topics([self.topic.name])
            return [
                partition["partition_index"] for partition in admin.describe_topics([self.topic.name])[0]["partitions"]
            ]

    def offsets(self, latest: bool) -> dict[int, int]:
        return self._offsets(OffsetSpec.LATEST if latest else OffsetSpec.EARLIEST)

    def offsets_at(self, moment: datetime) -> dict[int, int]:
        """Of each partition's first record from that moment on, or of its end if it has none."""
        ends = self.offsets(latest=True)
        found = self._offsets(max(round(1000 * moment.timestamp()), 0))
        return {partition: found[partition] if found[partition] >= 0 else end for partition, end in ends.items()}

    def _offsets(self, spec: Any) -> dict[int, int]:
        wanted = {TopicPartition(self.topic.name, partition): spec for partition in self.ensure_topic()}
        with self.client(KafkaAdminClient) as admin:
            return {key.partition: found.offset for key, found in admin.list_partition_offsets(wanted).items()}

    def committed_offsets(self, group: str) -> dict[int, int]:
        with self.client(KafkaAdminClient) as admin:
            found = patiently(lambda: admin.list_group_offsets(group))[group]
        return {key.partition: at.offset for key, at in found.items() if key.topic == self.topic.name}

    def commit_offsets(self, group: str, offsets: Mapping[int, int]) -> None:
        wanted = {TopicPartition(self.topic.name, key): OffsetAndMetadata(at, "", -1) for key, at in offsets.items()}
        with self.client(KafkaConsumer, group_id=group, enable_auto_commit=False) as consumer:
            try:
                consumer.commit(wanted)
            except (errors.CommitFailedError, errors.UnknownMemberIdError):
                raise UserError(f"other consumers are in the group {group}: choose another --consumer-group") from None

    def has_read(self, group: str, ends: Mapping[int, int]) -> bool:
        """Whether no record lies between the group's offsets and `ends`. Transaction markers may."""
        with self.consumer(group_id=group) as consumer:
            partitions = [TopicPartition(self.topic.name, partition) for partition in ends]
            consumer.assign(partitions)
            polled = consumer.poll(timeout_ms=500)
            return all(
                (polled[key][0].offset if polled.get(key) else consumer.position(key)) >= ends[key.partition]
                for key in partitions
            )

    def consumer(self, **settings: Any) -> Any:
        fixed = {"isolation_level": "read_committed", "enable_auto_commit": False, "auto_offset_reset": "earliest"}
        return self.client(KafkaConsumer, **(fixed | settings))

    def read(
        self, follow: bool, from_latest: bool = False, offsets: Mapping[int, int] | None = None, **settings: Any
    ) -> Generator[list[bytes], None, None]:
        """Committed values, a poll at a time. Unless following, up to the topic's present end.

        Close it if it is left unfinished: kafka-python hangs on closing a consumer while Python exits.
        """
        partitions = [TopicPartition(self.topic.name, partition) for partition in self.ensure_topic()]
        with self.consumer(max_poll_records=5000, **settings) as consumer:
            consumer.assign(partitions)
            if from_latest:
                consumer.seek_to_end()
            for partition, offset in (offsets or {}).items():
                consumer.seek(TopicPartition(self.topic.name, partition), offset)
            ends = consumer.end_offsets(partitions)
            while follow or any(consumer.position(key) < end for key, end in ends.items()):
                polled = consumer.poll(timeout_ms=200)
                yield [record.value for records in polled.values() for record in records if record.value]

    def cluster_id(self) -> str:
        with self.client(KafkaAdminClient) as admin:
            return admin.describe_cluster()["cluster_id"]

    def _check_reachable(self) -> None:
        servers = self.topic.servers.split(",")
        for host, _, port in (server.rpartition(":") for server in servers):
            with (
                suppress(OSError, OverflowError),
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS / len(servers)),
            ):
                return
        raise NoBrokerError(
            f"no broker answers at {self.topic.servers}: check the address, or start one with `seqflock broker`"
        )
