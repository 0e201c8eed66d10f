"""Raw readings through real Kafka and Flink."""

import json
from collections import Counter
from datetime import datetime

from seqflock.producers.devices import START, as_records, device_events
from seqflock.producers.replay import send
from seqflock.scores import accuracy
from tests.events import finals, from_file
from tests.integration.harness import PLAINTEXT, committed
from tests.registry import local_registry
from tests.support import codes, final_results, of_type, parsed, seqflock
from tests.test_events import flows

EVENTS = list(device_events(readings=3600))
COLUMNS = "--id-column", "device_id", "--group-column", "site", "--time-column", "ts", "--label-column", "kind"
OPTIONS = *COLUMNS, "-k", 3, "--window", "100s"


def assert_clustered_and_alerted(results):
    steady = [one for one in finals(results) if one["sequence"] not in ("pump-1", "pump-18")]
    assert (len(steady), codes(results)) == (16 * 36, [])
    assert accuracy([one["cluster"] for one in steady], [one["label"] for one in steady]) == 1
    changes = of_type(results, "change")
    assert sorted((one["sequence"], one["to"] is None) for one in changes) == [("pump-1", False), ("pump-18", True)]
    for change in changes:
        assert 0 < (datetime.fromisoformat(change["time"]) - START).total_seconds() - 1800 <= 400


def test_a_live_fleet_gives_the_results_of_cluster(topic, start, tmp_path):
    source, sink, path = topic(partitions=3), topic(), tmp_path / "events.jsonl"
    run = "run", "--input", source, "--output", sink, *OPTIONS, "--lateness", "10s", "--state", tmp_path / "state"
    job = start(*run, "--parallelism", 2)
    job.until(job.workers)
    send(as_records(EVENTS), source, PLAINTEXT)
    job.until_assigned(sink, 18 * 36)  # The last windows close on a quiet topic.
    assert_clustered_and_alerted(committed(sink))
    assert "restarts" not in job.stop()

    path.write_text("\n".join(map(json.dumps, EVENTS)))
    expected = final_results(parsed(seqflock("cluster", path, *OPTIONS).stdout))
    for kind in ("assignment", "change"):
        assert final_results(committed(sink))["plant-7", kind] == expected["plant-7", kind]


def test_a_fleet_in_avro_on_shards_with_a_kill(topic, start, tmp_path):
    source, sink = topic(partitions=3), topic()
    with local_registry() as registry:
        write = registry.avro_writer()
        records = [("", 0, write(one | {"ts": datetime.fromisoformat(one["ts"])}), one["device_id"]) for one in EVENTS]
        framing = "--format", "avro", "--schema-registry", registry.url
        run = (
            "run",
            "--input",
            source,
            "--output",
            sink,
            *OPTIONS,
            *framing,
            "--shards",
            2,
            "--state",
            tmp_path / "state",
        )
        send(records[: len(records) // 2], source, PLAINTEXT)
        job = start(*run)
        job.until_assigned(sink, 100)
        job.kill()
        assert "3 clusters" in seqflock("export", tmp_path / "state", "--out", tmp_path / "fleet.model").stdout
        send(records[len(records) // 2 :], source, PLAINTEXT)
        seqflock(*run, "--bounded", "--parallelism", 2)
    assert_clustered_and_alerted(committed(sink))


def test_sessions_end_on_a_quiet_topic_with_a_silent_partition(topic, start, tmp_path):
    source, sink = topic(partitions=3), topic()
    packets = [one | {"ts": round(one["ts"] / 10, 4)} for one in flows(0)]
    send([("", 0, json.dumps(one).encode(), "one key") for one in packets], source, PLAINTEXT)
    options = "--id-column", "id", "--time-column", "ts", "--session-gap", "3s", "--lateness", "2s", "--warm-up", 60
    job = start("run", "--input", source, "--output", sink, *options, "-k", 2, "--state", tmp_path / "state")
    job.until_assigned(sink, 180)
    job.stop()
    assert set(Counter(one["sequence"] for one in finals(committed(sink))).values()) == {3}
    assert finals(committed(sink)) == finals(from_file(tmp_path, packets, session_gap="3s", warm_up=60))
