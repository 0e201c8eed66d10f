"""What became of a job's transactions, and ending those that are open. It needs Kafka 3.0 or later."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.producer import EndTxnRequest

from seqflock.errors import UserError
from seqflock.kafka.client import Kafka, patiently

DEFAULT_TIMEOUT_MS = 900_000

Fate = Literal["open", "committed", "aborted", "forgotten"]


class Transaction(NamedTuple):
    """The sink uses a few ids again and again, so only the producer and its epoch tell one use from the next."""

    id: str
    producer: int
    epoch: int


def fate_of(transaction: Transaction, latest: Any, now_ms: float, abort_epochs: int) -> Fate:
    """`latest` is the broker's description of the id's last use. A timeout adds up to `abort_epochs` to the epoch."""
    if latest.producer_id != transaction.producer:
        return "forgotten"  # The id expired and was taken again, or its epochs ran out.
    epochs_since = latest.producer_epoch - transaction.epoch
    if latest.state == "Ongoing" and epochs_since == 0:
        return "open"
    if latest.state in ("PrepareAbort", "CompleteAbort", "PrepareEpochFence"):
        timed_out = now_ms - latest.transaction_start_time_ms >= latest.transaction_timeout_ms / 2
        if epochs_since == 0 or (timed_out and epochs_since <= abort_epochs):
            return "aborted"
    return "committed"  # The sink takes an id again only after it has committed its last use.


class Transactions:
    def __init__(self, admin: Any) -> None:
        self._admin = admin
        _, protocol = admin.describe_features().get("transaction.version", {}).get("finalized", (0, 0))
        self._abort_epochs = 2 if protocol >= 2 else 1

    def fate(self, transaction: Transaction) -> Fate:
        try:
            latest = self._describe(transaction.id)
        except errors.TransactionalIdNotFoundError:
            return "forgotten"
        return fate_of(transaction, latest, 1000 * time.time(), self._abort_epochs)

    def open_ones(self, prefix: str) -> set[Transaction]:
        listed = patiently(lambda: self._admin.list_transactions(state_filters=["Ongoing"]))
        names = [one.transactional_id for some in listed.values() for one in some]
        found = {name: self._describe(name) for name in names if name.startswith(prefix)}
        return {
            Transaction(name, latest.producer_id, latest.producer_epoch)
            for name, latest in found.items()
            if latest.state == "Ongoing"
        }

    def commit(self, transaction: Transaction) -> None:
        if error := self._end(transaction, commit=True):
            raise UserError(f"Kafka did not commit {transaction.id} ({error.__name__}): run this command again")

    def abort(self, transactions: Collection[Transaction]) -> None:
        """An open transaction that nobody will commit holds up every reader until it times out."""
        for transaction in transactions:
            error = self._end(transaction, commit=False)
            if error and self.fate(transaction) == "open":
                raise UserError(f"Kafka did not abort {transaction.id} ({error.__name__}): run this command again")

    def _end(self, transaction: Transaction, commit: bool) -> type | None:
        """This names the epoch, so it cannot touch a later use of the id. kafka-python has no public call for it."""
        request = EndTxnRequest(
            transactional_id=transaction.id,
            producer_id=transaction.producer,
            producer_epoch=transaction.epoch,
            committed=commit,
            max_version=3,
        )
        coordinator, manager = self._describe(transaction.id).coordinator_id, self._admin._manager

        async def send() -> Any:
            return await manager.send(request, node_id=coordinator)

        error = errors.for_code(manager.run(send).error_code)
        return None if error is errors.NoError else error

    def _describe(self, name: str) -> Any:
        return patiently(lambda: self._admin.describe_transactions([name]))[name]


@contextmanager
def transactions_of(sink: Kafka) -> Iterator[Transactions]:
    with sink.client(KafkaAdminClient) as admin:
        try:
            yield Transactions(admin)
        except (errors.IncompatibleBrokerVersion, errors.UnsupportedVersionError):
            raise UserError(f"{sink.topic}: the job needs Kafka 3.0 or later, to check its transactions") from None


def timeout_ms(sink: Kafka) -> int:
    """The property transaction.timeout.ms, or else the longest that the broker allows."""
    if sink.security.transaction_timeout_ms:
        return sink.security.transaction_timeout_ms
    name = "transaction.max.timeout.ms"
    with sink.client(KafkaAdminClient) as admin, suppress(errors.KafkaError, KeyError):
        broker = str(admin.describe_cluster()["brokers"][0]["broker_id"])
        found = admin.describe_configs([ConfigResource(ConfigResourceType.BROKER, broker, [name])], config_filter="all")
        return int(found["broker"][broker][name]["value"])
    return DEFAULT_TIMEOUT_MS  # This user may not read the broker's settings.
