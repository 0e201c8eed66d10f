"""Supervising, against a small server that answers as Flink's REST API does while a JobManager fails over."""

import json
import logging
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from seqflock.errors import UserError
from seqflock.jobs.flink_api import FlinkApi, FlinkJob, NoAnswerError
from seqflock.jobs.outcome import explain_emptiness
from seqflock.jobs.progress import Progress, ProgressLog
from seqflock.jobs.supervise import Supervisor


@pytest.fixture
def flink():
    """`pages` has each page's answer. `statuses` are HTTP statuses to give first."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = server.statuses.pop(0) if server.statuses else 200
            self.send_response(status)
            self.end_headers()
            page = server.pages.get(self.path.rpartition("/")[2], {}) if status == 200 else {"errors": ["no leader"]}
            self.wfile.write(json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.statuses = []
        server.pages = {"status": {"status": "RUNNING"}}
        server.job = FlinkJob(FlinkApi(f"127.0.0.1:{server.server_port}", patience=0.7), "job")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def supervisor(flink, seen):
    return Supervisor(flink.job, None, 60, ProgressLog(flink.job, 30), lambda count: seen.append(count))


def complete(flink, number, count):
    latest = {"completed": {"id": number, "latest_ack_timestamp": 0}}
    flink.pages["checkpoints"] = {"counts": {"completed": count}, "latest": latest}


def test_only_a_404_means_that_a_job_is_gone(flink):
    flink.statuses = [503]
    assert flink.job.state() == "RUNNING"
    flink.statuses = [404]
    assert flink.job.state() is None
    flink.statuses = [503] * 5
    with pytest.raises(NoAnswerError, match="HTTP 503"):
        flink.job.state()


def test_checkpoints_count_as_progress_when_flinks_counts_start_again(flink, monkeypatch):
    seen, began = [], time.time()
    watching = supervisor(flink, seen)
    for seconds, number, count in [(40, 500, 500), (80, 501, 1), (120, 502, 2), (160, 502, 2)]:
        monkeypatch.setattr(time, "time", lambda seconds=seconds: began + seconds)
        complete(flink, number, count)
        assert not watching.look()
    assert seen == [1, 2, 3]
    monkeypatch.setattr(time, "time", lambda: began + 181)
    with pytest.raises(UserError, match="stopped before Kafka's transaction timeout"):
        watching.look()


def test_a_slow_start_is_no_stall_until_the_job_has_written(flink, monkeypatch):
    watching, began = supervisor(flink, []), time.time()
    for seconds, unwritten in [(50, True), (100, True), (150, False)]:
        monkeypatch.setattr(time, "time", lambda seconds=seconds: began + seconds)
        watching.is_unwritten = lambda unwritten=unwritten: unwritten
        assert not watching.look()
    monkeypatch.setattr(time, "time", lambda: began + 161)
    with pytest.raises(UserError, match="no checkpoint for 60 s"):
        watching.look()


def test_a_job_may_fail_five_times_in_a_row_unless_restarting_cannot_help(flink):
    def fail(moment, error):
        entry = {"timestamp": moment, "stacktrace": f"java.lang.RuntimeException: task\nCaused by: a.b.{error}"}
        flink.pages["exceptions"] = {"exceptionHistory": {"entries": [entry]}}
        return watching.look()

    watching = supervisor(flink, [])
    assert not any(fail(moment, "IOException: disk") for moment in range(1, 6))
    with pytest.raises(UserError, match="keeps failing: IOException: disk"):
        fail(6, "IOException: disk")
    watching = supervisor(flink, [])
    with pytest.raises(UserError, match="Kafka refused access"):
        fail(7, "TopicAuthorizationException: no")


def test_the_log_warns_at_once_and_once_a_line_of_recent_rejections(caplog):
    caplog.set_level(logging.INFO, "seqflock")
    log = ProgressLog(None, every=30)
    began = log.latest.at
    log.note(Progress(at=began + 30, used=90_000))
    for seconds in (32, 34):
        log.note(Progress(at=began + seconds, used=90_010, rejected=Counter({"bad-json": 20, "late": 1})))
    log.note(Progress(at=began + 60, used=600))  # The workers have started again.
    assert [message.split(";")[0].split(".")[0] for message in caplog.messages] == [
        "3,000 records/s",
        "Most records are rejected: 21 of the last 31 (bad-json 20, late 1)",
        "20 records/s",
    ]


def test_output_without_a_result_is_explained():
    late = b'{"type": "rejected", "code": "late", "reason": "too late"}'
    notice = b'{"type": "notice", "message": "too short"}'
    assert explain_emptiness([late, b'{"type": "assignment"}'], Counter()) is None
    assert explain_emptiness([notice, late, b"not ours"], Counter()) == "1 were rejected, 1 of them as late: too late"
    assert explain_emptiness([notice], Counter()) == "too short"
    assert "late 2" in explain_emptiness([], Counter(late=2))
    assert "held none" in explain_emptiness([], Counter())
