"""One job on a Flink cluster, embedded or not, through the REST API."""

import math
import re
import time
from typing import Any, NamedTuple

import requests

from seqflock.errors import UserError

ENDED = ("FINISHED", "CANCELED", "FAILED")
FAILOVER_SECONDS = 120  # How long a cluster may take to get a new JobManager.


class NoAnswerError(UserError):
    """Nothing is known of the job, which may well be running."""


class Checkpoint(NamedTuple):
    number: int  # It goes on growing when a JobManager fails over, whereas Flink's counts start again.
    completed_at: float


class FlinkApi:
    """A cluster that has answered, or that is electing a leader, is waited for."""

    def __init__(self, address: str, patience: float = FAILOVER_SECONDS) -> None:
        self.address = address
        self._patience = patience
        self._has_answered = False
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy for the web is no way to the cluster.

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        """The answer, or None if the cluster does not know what was asked for."""
        deadline = math.inf
        while True:
            try:
                response = self._session.request(method, f"http://{self.address}/{path}", timeout=(5, 60), **arguments)
                self._has_answered = True
                if response.status_code in (404, 409):  # The second is for cancelling a job that has ended.
                    return None
                response.raise_for_status()
                return response.json()
            except requests.RequestException as error:
                deadline = min(deadline, time.monotonic() + self._patience)  # From the first failure on.
                status = getattr(error.response, "status_code", None)
                if not self._has_answered or time.monotonic() >= deadline or (status and status < 500):
                    raise NoAnswerError(
                        f"Flink does not answer at {self.address}{f' (HTTP {status})' if status else ''}: "
                        "check that it runs, then run this command again"
                    ) from None
            time.sleep(0.5)

    def jobs(self) -> list[dict[str, Any]]:
        return (self.call("GET", "jobs/overview") or {}).get("jobs", [])


class FlinkJob:
    def __init__(self, api: FlinkApi, job_id: str, embedded: bool = False) -> None:
        self.api = api
        self.id = job_id
        self.embedded = embedded

    def state(self) -> str | None:
        """None if the cluster does not know the job."""
        return self._get("status").get("status")

    def last_checkpoint(self) -> Checkpoint | None:
        completed = self._get("checkpoints").get("latest", {}).get("completed")
        return Checkpoint(completed["id"], completed["latest_ack_timestamp"] / 1000) if completed else None

    def failures(self) -> list[tuple[int, str]]:
        """The latest failures' times and stack traces, oldest first."""
        entries = self._get("exceptions").get("exceptionHistory", {}).get("entries", [])
        return sorted((entry["timestamp"], entry["stacktrace"]) for entry in entries)

    def details(self) -> dict[str, Any]:
        return self._get("")

    def metrics(self, vertex: str, pattern: re.Pattern[str]) -> list[dict[str, Any]]:
        """The `id`, `sum` and `max` over a vertex's workers, of each metric whose name matches."""
        path = f"vertices/{vertex}/subtasks/metrics"
        names = [metric["id"] for metric in self._get(path) if pattern.search(metric["id"])]
        return list(self._get(path, params={"get": ",".join(names), "agg": "sum,max"})) if names else []

    def stop(self, savepoints: str, drain: bool, seconds: float) -> bool:
        """Stop with a savepoint. Draining ends the input first. False if that did not work in time."""
        body = {"targetDirectory": savepoints, "drain": drain, "formatType": "CANONICAL"}
        request = (self.api.call("POST", f"jobs/{self.id}/stop", json=body) or {}).get("request-id")
        deadline = time.monotonic() + seconds
        while request and time.monotonic() < deadline:
            answer = self._get(f"savepoints/{request}")
            if answer.get("status", {}).get("id") != "IN_PROGRESS":
                return "location" in answer.get("operation", {})
            time.sleep(0.1)
        return False

    def cancel(self) -> bool:
        """Whether the job has ended within a short wait."""
        if self.state() not in (*ENDED, None):
            self.api.call("PATCH", f"jobs/{self.id}")
        deadline = time.monotonic() + 15
        while not (ended := self.state() in (*ENDED, None)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return ended

    def _get(self, path: str, **arguments: Any) -> Any:
        return self.api.call("GET", f"jobs/{self.id}/{path}".rstrip("/"), **arguments) or {}
