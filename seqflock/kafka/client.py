"""What seqflock asks of a broker itself, through kafka-python."""

import logging
import socket
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.structs import OffsetAndMetadata

from seqflock.errors import UserError
from seqflock.kafka.places import Topic
from seqflock.kafka.security import Security

CONNECT_SECONDS = 5
DEFAULT_TRANSACTION_LIMIT_MS = 900_000

logging.getLogger("kafka").addHandler(logging.NullHandler())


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
        self.topic, self.security = topic, security

    @contextmanager
    def client(self, kind: Any, **settings: Any) -> Iterator[Any]:
        """Any failure, on connecting or inside the block, becomes a one-line error."""
        self._check_reachable()
        settings |= self.security.for_python() | {"bootstrap_timeout_ms": 1000 * CONNECT_SECONDS}
        try:
            client = kind(bootstrap_servers=self.topic.servers.split(","), **settings)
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
        spec = OffsetSpec.LATEST if latest else OffsetSpec.EARLIEST
        wanted = {TopicPartition(self.topic.name, partition): spec for partition in self.ensure_topic()}
        with self.client(KafkaAdminClient) as admin:
            return {key.partition: found.offset for key, found in admin.list_partition_offsets(wanted).items()}

    def commit_offsets(self, group: str, offsets: Mapping[int, int]) -> None:
        with self.client(KafkaConsumer, group_id=group, enable_auto_commit=False) as consumer:
            consumer.commit(
                {TopicPartition(self.topic.name, key): OffsetAndMetadata(at, "", -1) for key, at in offsets.items()}
            )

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
        return self.client(KafkaConsumer, **fixed, **settings)

    def read(self, follow: bool, from_latest: bool = False) -> Generator[list[bytes], None, None]:
        """Committed values, a poll at a time. Unless following, up to the topic's present end.

        Close it if it is left unfinished: kafka-python hangs on closing a consumer while Python exits.
        """
        partitions = [TopicPartition(self.topic.name, partition) for partition in self.ensure_topic()]
        with self.consumer(max_poll_records=5000) as consumer:
            consumer.assign(partitions)
            if from_latest:
                consumer.seek_to_end()
            ends = consumer.end_offsets(partitions)
            while follow or any(consumer.position(key) < end for key, end in ends.items()):
                polled = consumer.poll(timeout_ms=200)
                yield [record.value for records in polled.values() for record in records if record.value]

    def transaction_limit_ms(self) -> int:
        """The longest transaction that the broker allows."""
        with self.client(KafkaAdminClient) as admin, suppress(errors.KafkaError, KeyError):
            broker, name = (str(admin.describe_cluster()["brokers"][0]["broker_id"]), "transaction.max.timeout.ms")
            found = admin.describe_configs(
                [ConfigResource(ConfigResourceType.BROKER, broker, [name])], config_filter="all"
            )
            return int(found["broker"][broker][name]["value"])
        return DEFAULT_TRANSACTION_LIMIT_MS  # This user may not read the broker's settings.

    def transaction_fate(self, transaction: str, timeout_ms: int) -> str:
        """One of "aborted", "forgotten" and "intact". One close to its timeout is aborted here and now."""
        with self.client(KafkaAdminClient) as admin:
            try:
                found = patiently(lambda: admin.describe_transactions([transaction]))[transaction]
            except errors.TransactionalIdNotFoundError:
                return "forgotten"
        if found.state == "Ongoing" and time.time() * 1000 - found.transaction_start_time_ms > timeout_ms / 2:
            self._abort(transaction)
            return "aborted"
        return "intact" if found.state in ("Ongoing", "PrepareCommit", "CompleteCommit") else "aborted"

    def abort_transactions(self, prefix: str) -> None:
        """Open transactions of an abandoned run would hold up every reader until they time out."""
        with self.client(KafkaAdminClient) as admin:
            listed = patiently(lambda: admin.list_transactions(state_filters=["Ongoing"]))
        for transaction in (one.transactional_id for some in listed.values() for one in some):
            if transaction.startswith(prefix):
                self._abort(transaction)

    def _abort(self, transaction: str) -> None:
        with self.client(KafkaProducer, transactional_id=transaction) as producer:
            producer.init_transactions()

    def _check_reachable(self) -> None:
        servers = self.topic.servers.split(",")
        for host, _, port in (server.rpartition(":") for server in servers):
            with (
                suppress(OSError, OverflowError),
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS / len(servers)),
            ):
                return
        raise UserError(
            f"no broker answers at {self.topic.servers}: check the address, or start one with `seqflock broker`"
        )
