"""The sink's transactions on a real broker, played by a producer that uses its ids as Flink's does."""

import uuid
from contextlib import ExitStack

from kafka import KafkaProducer

from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.options import JobOptions
from seqflock.jobs.spec import JobSpec
from seqflock.jobs.upkeep import Upkeep
from seqflock.kafka.client import Kafka
from seqflock.kafka.transactions import transactions_of
from seqflock.settings import Settings
from tests.integration.harness import PLAINTEXT, committed, wait_until
from tests.test_resume import write_point


def test_a_later_use_of_an_id_that_flink_leaves_open_is_aborted(topic, tmp_path):
    sink, job = topic(), f"seqflock-{uuid.uuid4().hex[:16]}"
    kafka, folder = Kafka(sink, PLAINTEXT), StateFolder(tmp_path)
    with ExitStack() as stack:
        transactions = stack.enter_context(transactions_of(kafka))

        def begin(slot, value):
            producer = stack.enter_context(kafka.client(KafkaProducer, transactional_id=f"{job}.0-0-{slot}"))
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(sink.name, value).get()
            (transaction,) = transactions.open_ones(f"{job}.0-0-{slot}")
            return transaction

        first = begin(0, b"1")
        assert transactions.fate(first) == "open"
        transactions.commit(first)
        orphan, needed = begin(0, b"2"), begin(1, b"3")
        transactions.abort([first])  # It cannot touch the id's next use.
        assert [transactions.fate(one) for one in (first, orphan)] == ["committed", "open"]

        write_point(folder, 7, [needed], job=job)
        spec = JobSpec(sink, sink, Settings.from_flat({"n_clusters": 2}), JobOptions(state=str(folder)))
        upkeep = Upkeep(spec, Manifest(id=job, fixed={}, bounded=False, flink_job="0" * 32), folder)
        for checkpoints in range(1, 8):
            upkeep(checkpoints)
        assert [transactions.fate(one) for one in (first, orphan, needed)] == ["committed", "aborted", "open"]
        transactions.commit(needed)
        wait_until(lambda: committed(sink) == [1, 3], 10)
