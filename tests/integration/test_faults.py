"""Whatever happens, the committed final results are those of an undisturbed run."""

import signal
from contextlib import contextmanager

from seqflock.jobs.broker import local_broker
from seqflock.jobs.java import free_port
from seqflock.jobs.places import Topic
from tests.integration.harness import committed, exposed_sockets, mixed_stream, produce, wait_until
from tests.integration.standalone import standalone_cluster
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
    job = start(*run)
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
    with standalone_cluster(tmp_path / "flink") as cluster:
        runs = [(*command(source, sink, tmp_path / sink.name), "--cluster", cluster.address) for sink in sinks]
        jobs = [start(*run) for run in runs]
        for job, sink in zip(jobs, sinks, strict=True):
            job.until_assigned(sink, 500)
        assert exposed_sockets(cluster.family()) == []
        produce(source, QUARTERS[2])
        cluster.kill_a_busy_taskmanager()
        produce(source, QUARTERS[3])
        wait_until(lambda: any("restarts" in job.output for job in jobs))
        for job, run, sink in zip(jobs, runs, sinks, strict=True):
            job.kill()  # Only the command: the cluster goes on, and the next command finds the job there.
            assert "Resuming" not in seqflock(*run, "--bounded").stderr
            assert_undisturbed(sink)


def test_a_broker_restart_an_outage_past_the_transaction_timeout_and_expired_input(start, tmp_path):
    """These stop and configure the broker, so they have a local one of their own."""
    port, state = free_port(), tmp_path / "state"
    source, sink = (Topic(f"127.0.0.1:{port}", name) for name in ("in", "out"))
    run = command(source, sink, state)

    @contextmanager
    def broker():
        with local_broker(port, tmp_path / "kafka") as running:
            yield
            running.process.kill()

    with broker():
        produce(source, QUARTERS[0])
        job = start(*run)
        job.until_assigned(sink, 200)
        produce(source, QUARTERS[1])
    with broker():
        job.until_assigned(sink, 550)
        produce(source, QUARTERS[2])
        job.until_assigned(sink, 850)
        assert job.process.poll() is None
        job.stop(signal.SIGTERM)
        produce(source, QUARTERS[3])
        seqflock(*run, "--bounded")
        assert_undisturbed(sink)
