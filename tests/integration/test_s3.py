"""State in a real S3 server."""

import time

import pytest

from seqflock.errors import UserError
from seqflock.jobs.folder import StateFolder
from tests.integration.harness import produce
from tests.integration.servers import S3_SECRET
from tests.integration.test_faults import QUARTERS, assert_undisturbed, command
from tests.support import seqflock

STATE = "s3://bucket/jobs/one"


def test_a_killed_worker_and_a_killed_job_that_resumes_on_another_machine(s3, topic, start, tmp_path, monkeypatch):
    for name, value in (s3 | {"XDG_STATE_HOME": str(tmp_path / "first")}).items():
        monkeypatch.setenv(name, value)
    source, sink, folder = topic(partitions=2), topic(), StateFolder(STATE)
    run = command(source, sink, STATE)
    produce(source, QUARTERS[0])
    job = start(*run, "--parallelism", 2)
    job.until_assigned(sink, 200)
    assert "running" in seqflock("status", STATE).stdout

    produce(source, QUARTERS[1])
    for worker in job.workers():
        worker.kill()
    produce(source, QUARTERS[2][:100])
    job.until(lambda: "restarts" in job.output)
    job.until_assigned(sink, 600)
    produce(source, QUARTERS[2][100:])
    job.kill()
    assert S3_SECRET not in job.output + folder.log.read_text()

    # Another machine has none of the first one's files, and waits until its lease has run out.
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "second"))
    with pytest.raises(UserError, match="another job is running"), StateFolder(STATE).locked():
        pass
    folder.storage.write(folder.path / "job.lease", f"{time.time() - 31} elsewhere".encode())
    produce(source, QUARTERS[3])
    assert f"Resuming from {STATE}/checkpoints" in seqflock(*run, "--bounded").stderr
    assert_undisturbed(sink)
    assert any(point.is_savepoint for point in folder.restore_points()[-2:])  # A checkpoint may just follow it.

    folder.prune("another job")
    assert len(folder.restore_points()) == 1
    folder.clear()
    assert (folder.read(), folder.restore_points()) == (None, [])
    wrong = seqflock("status", STATE, env={"AWS_SECRET_ACCESS_KEY": "wrong"}, ok=False).stderr
    assert len(wrong.splitlines()) == 1
