"""One job on a Flink cluster, embedded or not, through the REST API."""

import time
from typing import Any

import requests

from seqflock.errors import UserError

ENDED = ("FINISHED", "CANCELED", "FAILED")


class FlinkJob:
    def __init__(self, address: str, job_id: str, embedded: bool = False) -> None:
        self.address, self.id = address, job_id
        self.embedded = embedded
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy for the web is no way to the cluster.

    def state(self) -> str | None:
        """None if the cluster does not know the job."""
        return self._call("GET", "status").get("status")

    def checkpoints(self) -> int:
        """How many have completed."""
        return self._call("GET", "checkpoints").get("counts", {}).get("completed", 0)

    def failures(self) -> list[tuple[int, str]]:
        """The latest failures' times and stack traces, oldest first."""
        entries = self._call("GET", "exceptions").get("exceptionHistory", {}).get("entries", [])
        return sorted((entry["timestamp"], entry["stacktrace"]) for entry in entries)

    def stop(self, savepoints: str, drain: bool, seconds: float) -> bool:
        """Stop with a savepoint. Draining ends the input first. False if that did not work in time."""
        body = {"targetDirectory": savepoints, "drain": drain, "formatType": "CANONICAL"}
        request, deadline = (self._call("POST", "stop", json=body).get("request-id"), time.monotonic() + seconds)
        while request and time.monotonic() < deadline:
            answer = self._call("GET", f"savepoints/{request}")
            if answer.get("status", {}).get("id") != "IN_PROGRESS":
                return "location" in answer.get("operation", {})
            time.sleep(0.1)
        return False

    def cancel(self) -> None:
        self._call("PATCH", "")
        deadline = time.monotonic() + 15
        while self.state() not in (*ENDED, None) and time.monotonic() < deadline:
            time.sleep(0.1)

    def _call(self, method: str, path: str, **arguments: Any) -> dict[str, Any]:
        try:
            url = f"http://{self.address}/jobs/{self.id}/{path}".rstrip("/")
            return self._session.request(method, url, timeout=(5, 60), **arguments).json()
        except requests.RequestException:
            raise UserError(
                f"Flink does not answer at {self.address}: check that it runs, then run this command again to resume"
            ) from None
