"""A savepoint of each released format resumes, whole. `python -m tests.stored.make` wrote it."""

import shutil

from kafka import KafkaAdminClient, TopicPartition

from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Topic
from tests.integration.harness import PLAINTEXT, committed, create_topic, produce
from tests.stored.reading import as_stored
from tests.support import ROOT, final_results, parsed, seqflock

STORED = ROOT / "tests" / "stored" / "format-1"


def test_a_savepoint_of_format_1_resumes_unless_its_input_has_expired(kafka, tmp_path):
    source, sink = (create_topic(Topic(kafka, name)) for name in ("stored-in", "stored-out"))
    produce(source, (STORED / "records.jsonl").read_bytes().splitlines())
    run = "run", "--input", source, "--output", sink, "--config", STORED / "settings.toml", "--bounded", "--state"

    seqflock(*run, shutil.copytree(STORED / "state", tmp_path / "state"))
    expected = final_results(parsed((STORED / "expected.jsonl").read_text()))
    assert as_stored(final_results(committed(sink)), expected) == expected

    with Kafka(source, PLAINTEXT).client(KafkaAdminClient) as admin:
        admin.delete_records({TopicPartition(source.name, 0): -1})
    assert "expired" in seqflock(*run, shutil.copytree(STORED / "state", tmp_path / "again"), ok=False).stderr
