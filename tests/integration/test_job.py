import json
import signal

from kafka import KafkaProducer

from seqflock.kafka.client import Kafka
from seqflock.scores import accuracy
from tests.integration.harness import PLAINTEXT, committed, exposed_sockets, mixed_stream, produce
from tests.support import final_results, of_type, parsed, run_locally, segments, seqflock


def test_the_job_gives_the_results_of_cluster_in_order(topic, tmp_path):
    path, source, sink = tmp_path / "records.jsonl", topic(partitions=3), topic(partitions=2)
    stream = mixed_stream() + segments("das", 3, 12, 2000, "rotations", size=100)
    stream.insert(500, b'{"group": "chains", "sequence": 1, "values": [1, "two"]}')
    path.write_bytes(b"\n".join(stream))
    seqflock("replay", path, "--to", source)
    seqflock("run", "--input", source, "--output", sink, "-k", 3, "--bounded", "--parallelism", 2)

    results = final_results(committed(sink))
    assert results == final_results(parsed(seqflock("cluster", path, "-k", 3, "--in-order").stdout))
    assert len(results["hands-0", "assignment"]) == 200
    assert [one["code"] for one in results["chains", "rejected"]] == ["bad-value"]
    (clustering,) = results["rotations", "clustering"]
    assert accuracy(clustering["clusters"].values(), clustering["labels"].values()) == 1
    with Kafka(sink, PLAINTEXT).consumer(consumer_timeout_ms=5000) as consumer:
        consumer.subscribe([sink.name])
        record = next(consumer)
        assert record.key.decode() == json.loads(record.value)["group"]
    assert "rejected [chains]" in seqflock("watch", sink, "--no-follow").stdout


def test_paths_work_as_input_and_output_and_a_finished_job_is_final(tmp_path):
    folder = tmp_path / "it's 100% $odd"
    folder.mkdir()
    path, out, stream = folder / "in.jsonl", folder / "out.jsonl", [*mixed_stream(), b"\xff{"]
    path.write_bytes(b"\n".join(stream))
    command = "run", "--input", path, "--output", out, "-k", 3, "--bounded", "--state", folder / "state"
    seqflock(*command, "--parallelism", 2, "--cache-mb", 1)  # Groups are evicted and loaded all the time.
    results = parsed(out.read_text())
    assert final_results(results) == final_results(run_locally(stream, n_clusters=3))
    assert of_type(results, "rejected")[0]["source"] == f"{path}:{len(stream)}"
    assert "reached the end" in seqflock(*command, ok=False).stderr
    assert parsed(out.read_text()) == results


def test_a_live_job_on_hard_input(topic, start, tmp_path):
    source, sink = topic(partitions=3), topic()

    def record(name, **fields):
        return json.dumps({"sequence": name, "values": [1, 2, len(name)], "last": True, **fields}).encode()

    produce(source, [record("before the start")])
    options = "-k", 2, "--state", tmp_path / "state", "--emit-every", 0.5, "--idle", 1, "--expire", 6
    job = start("run", "--input", source, "--output", sink, "--from", "latest", *options)
    job.until(lambda: "Started" in job.output)
    huge = b'{"sequence": "huge", "values": "' + b"\x01" * 1_040_000
    with Kafka(source, PLAINTEXT).client(KafkaProducer, transactional_id=source.name) as producer:
        producer.init_transactions()
        for end in (producer.abort_transaction, producer.commit_transaction):
            producer.begin_transaction()
            values = record("a"), None, b"{", b"\xff\xfe", huge, record("bb", last=False)
            sent = [producer.send(source.name, value, b"key", partition=1) for value in values]
            producer.flush()
            end()

    job.until(lambda: any(one.get("final") for one in of_type(committed(sink), "clustering")))
    assert exposed_sockets(job.family()) == []
    assert job.workers()
    assert "restarts" not in job.stop(signal.SIGTERM)
    results = committed(sink)
    assert [one["source"] for one in of_type(results, "rejected")] == [
        f"{source.name}/1/{one.get().offset}" for one in sent[1:5]
    ]
    assignments = [(one["sequence"], one["provisional"]) for one in of_type(results, "assignment")]
    assert assignments == [("a", True), ("bb", True), ("a", False), ("bb", False)]  # Idle, and then expiry.
    assert [one["code"] for one in of_type(results, "notice")] == ["warming-up"]


def test_a_backlog_of_large_records_does_not_fill_the_heap(topic):
    source, sink, values = topic(), topic(), json.dumps([at % 7 / 7 for at in range(10_000)])
    produce(source, [f'{{"sequence": {at % 4}, "values": {values}}}'.encode() for at in range(1500)])  # 280 MB.
    options = "-k", 2, "--method", "process", "--bounded"
    done = seqflock("run", "--input", source, "--output", sink, *options, env={"JVM_ARGS": "-Xmx320m"})
    assert "restarts" not in done.stderr
    assert of_type(committed(sink), "clustering")[-1]["step"] == 1500
