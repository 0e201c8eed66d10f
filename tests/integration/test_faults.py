"""Whatever happens, the committed final results are those of an undisturbed run."""

import re
import signal
from contextlib import contextmanager

import pytest
import requests
from kafka import KafkaAdminClient

from seqflock.jobs.folder import StateFolder
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.java import free_port
from seqflock.kafka.places import Topic
from seqflock.kafka.transactions import transactions_of
from tests.integration.harness import PLAINTEXT, committed, exposed_sockets, mixed_stream, produce, wait_until
from tests.integration.standalone import kill_a_busy_one, standalone_cluster
from tests.support import final_results, run_locally, seqflock

STREAM = mixed_stream(gestures=400)
QUARTERS = [STREAM[at * len(STREAM) // 4 : (at + 1) * len(STREAM) // 4] for at in range(4)]


def assert_undisturbed(sink):
    assert final_results(committed(sink)) == final_results(run_locally(STREAM, n_clusters=3))


def command(source, sink, state):
    return "run", "--input", source, "--output", sink, "-k", 3, "--state", state, "--emit-every", 1


def test_a_killed_worker_a_killed_job_and_a_stop_with_rescaling(topic, start, tmp_path):
    source, sink = topic(partitions=2), topic()
    run = command(source, sink, tmp_path / "state")
    produce(source, QUARTERS[0])
    job = start(*run, "--parallelism", 2)
    job.until_assigned(sink, 200)
    assert "another job is running" in seqflock(*run, ok=False).stderr

    produce(source, QUARTERS[1])
    for worker in job.workers():
        worker.kill()
    produce(source, QUARTERS[2][:100])
    job.until(lambda: "restarts" in job.output)
    job.until_assigned(sink, 600)
    produce(source, QUARTERS[2][100:])
    job.kill()

    job = start(*run)
    job.until_assigned(sink, 850)
    assert "Resuming" in job.stop()
    assert list((tmp_path / "state" / "savepoints").iterdir())
    assert "k (n_clusters) is 4, but was 3; band is 0.2" in seqflock(*run, "-k", 4, "--band", 0.2, ok=False).stderr

    produce(source, QUARTERS[3])
    assert "savepoint-" in seqflock(*run, "--bounded", "--parallelism", 2).stderr
    assert_undisturbed(sink)


def test_two_jobs_on_a_cluster_that_loses_a_taskmanager(topic, start, tmp_path):
    source, sinks = topic(partitions=2), [topic(), topic()]
    produce(source, QUARTERS[0] + QUARTERS[1])
    with standalone_cluster(tmp_path / "flink") as (cluster, taskmanagers):
        runs = [(*command(source, sink, tmp_path / sink.name), "--cluster", cluster.address) for sink in sinks]
        jobs = [start(*run) for run in runs]
        for job, sink in zip(jobs, sinks, strict=True):
            job.until_assigned(sink, 500)
        assert exposed_sockets(cluster.family()) == []
        produce(source, QUARTERS[2])
        kill_a_busy_one(taskmanagers)
        produce(source, QUARTERS[3])
        wait_until(lambda: any("restarts" in job.output for job in jobs))
        for job, run, sink in zip(jobs, runs, sinks, strict=True):
            job.kill()  # Only the command: the cluster goes on, and the next command finds the job there.
            assert "Resuming" not in seqflock(*run, "--bounded").stderr
            assert_undisturbed(sink)


@pytest.fixture
def own_broker(tmp_path):
    """Tests that stop or configure a broker have a local one to themselves. Leaving its block is a crash."""
    port = free_port()

    @contextmanager
    def broker(**overrides):
        settings = {name.replace("_", "."): str(value) for name, value in overrides.items()}
        with local_broker(port, tmp_path / "kafka", overrides=settings) as running:
            yield
            running.process.kill()

    return broker, Topic(f"127.0.0.1:{port}", "in"), Topic(f"127.0.0.1:{port}", "out")


def test_a_broker_restart_and_a_pause_in_which_kafka_forgets_the_transactions(own_broker, start, tmp_path):
    broker, source, sink = own_broker
    run = command(source, sink, tmp_path / "state")
    with broker():
        produce(source, QUARTERS[0])
        job = start(*run)
        job.until_assigned(sink, 200)
        produce(source, QUARTERS[1])
    with broker():
        job.until_assigned(sink, 550)
        produce(source, QUARTERS[2])
        job.until(lambda: len(committed(sink)) > 800)
        job.stop(signal.SIGTERM)
    with broker(transactional_id_expiration_ms=5000, transaction_remove_expired_transaction_cleanup_interval_ms=500):
        produce(source, QUARTERS[3])
        with Kafka(sink, PLAINTEXT).client(KafkaAdminClient) as admin:
            wait_until(lambda: not any(admin.list_transactions().values()))
    with broker():  # Or the next run's own ids could expire while it starts.
        seqflock(*run, "--bounded")
        assert_undisturbed(sink)


def test_output_that_kafka_aborts_after_its_timeout_is_made_again(own_broker, start, tmp_path):
    broker, source, sink = own_broker
    run, folder = command(source, sink, tmp_path / "state"), StateFolder(tmp_path / "state")
    with broker(transaction_max_timeout_ms=40_000, transaction_abort_timed_out_transaction_cleanup_interval_ms=500):
        produce(source, QUARTERS[0])
        job = start(*run)
        job.until_assigned(sink, 200)
        job.stop()

        # A savepoint commits nothing. It leaves what a crash between a checkpoint and its commit would.
        produce(source, STREAM[len(QUARTERS[0]) :])
        before = Kafka(sink, PLAINTEXT).offsets(latest=True)[0]
        job = start(*run, *(f"--flink=execution.checkpointing.{name}=1h" for name in ("interval", "min-pause")))
        job.until(lambda: Kafka(sink, PLAINTEXT).offsets(latest=True)[0] > before + 100)
        url = f"{re.search('http://.*', job.output)[0]}/jobs/{folder.read().flink_job}/savepoints"
        requests.post(url, json={"target-directory": str(folder.savepoints)}, timeout=10).raise_for_status()
        job.until(lambda: len(list(folder.savepoints.glob("*/_metadata"))) == 2)
        job.kill()
        (pending,) = folder.restore_points()[-1].sink_state(folder.read().id).transactions
        with transactions_of(Kafka(sink, PLAINTEXT)) as kafka:
            assert kafka.fate(pending) == "open"
            wait_until(lambda: kafka.fate(pending) == "aborted")

        assert "going back" in seqflock(*run, "--bounded").stderr
        assert_undisturbed(sink)
