"""A savepoint of each released format resumes, whole. `python -m tests.stored.make` wrote it."""

import shutil

import pytest
from kafka import KafkaAdminClient, TopicPartition

from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Topic
from tests.integration.harness import PLAINTEXT, committed, create_topic, produce, wait_until
from tests.stored.reading import FORMATS, as_stored
from tests.support import final_results, parsed, seqflock


@pytest.fixture
def topics(kafka):
    """Every fixture's job has these two."""
    source, sink = (create_topic(Topic(kafka, name)) for name in ("stored-in", "stored-out"))
    yield source, sink
    with Kafka(source, PLAINTEXT).client(KafkaAdminClient) as admin:
        admin.delete_topics([source.name, sink.name])
        wait_until(lambda: not {source.name, sink.name} & set(admin.list_topics()))


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_a_savepoint_resumes_unless_its_input_has_expired(stored, topics, tmp_path):
    source, sink = topics
    produce(source, (stored / "records.jsonl").read_bytes().splitlines())
    run = "run", "--input", source, "--output", sink, "--config", stored / "settings.toml", "--bounded", "--state"

    seqflock(*run, shutil.copytree(stored / "state", tmp_path / "state"))
    expected = final_results(parsed((stored / "expected.jsonl").read_text()))
    assert as_stored(final_results(committed(sink)), expected) == expected

    if stored == FORMATS[-1]:
        with Kafka(source, PLAINTEXT).client(KafkaAdminClient) as admin:
            admin.delete_records({TopicPartition(source.name, 0): -1})
        assert "expired" in seqflock(*run, shutil.copytree(stored / "state", tmp_path / "again"), ok=False).stderr
