"""`seqflock status`: how the job of a state folder or a cluster is doing."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from seqflock.errors import UserError
from seqflock.jobs.failures import explain
from seqflock.jobs.flink_api import ENDED, FlinkApi, FlinkJob, NoAnswerError
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.progress import Progress, measure

HEALTHY, DOWN, REJECTING = 0, 1, 3  # Exit codes. 2 is for a command line that is wrong.
STALL_SECONDS = 180  # Three times the longest time between checkpoints that can be set.
PATIENCE_SECONDS = 3


class Status(NamedTuple):
    code: int
    verdict: str
    progress: Progress | None = None


def status_of(state: str | None, cluster: str | None, flink: Mapping[str, str]) -> Status:
    manifest = StateFolder(state, flink).read() if state else None
    if state and not manifest:
        raise UserError(f"{state} holds no job's state")
    if manifest and manifest.finished:
        return Status(HEALTHY, "finished: the job reached the end of its input")
    address = cluster or (manifest and manifest.flink_address)
    if not address:
        if manifest and manifest.flink_job:
            return Status(DOWN, "not running")
        raise UserError("name the job's --state, or for application mode its --cluster")
    api = FlinkApi(address, PATIENCE_SECONDS)
    try:
        job_id = manifest.flink_job if manifest and manifest.flink_address else _only_job(api)
        return _status(FlinkJob(api, job_id)) if job_id else Status(DOWN, f"not running: {address} has no such job")
    except NoAnswerError:
        return Status(DOWN, f"not running: Flink does not answer at {address}")


def _only_job(api: FlinkApi) -> str | None:
    jobs = [job["jid"] for job in api.jobs() if job["name"] == "seqflock" and job["state"] not in ENDED]
    if len(jobs) > 1:
        raise UserError(f"{len(jobs)} jobs run on {api.address}: name one by its --state")
    return jobs[0] if jobs else None


def _status(job: FlinkJob) -> Status:
    details = job.details()
    state, checkpoint, failures = details.get("state"), job.last_checkpoint(), job.failures()
    if state == "FINISHED" or not state:
        return Status(DOWN, "not running")
    last_checkpoint = checkpoint.completed_at if checkpoint else 0
    if failures and failures[-1][0] / 1000 > last_checkpoint:
        return Status(DOWN, f"failing: {explain(failures[-1][1]).message}")
    if state != "RUNNING":
        return Status(DOWN, f"not running: the job is {state.lower()}")
    quiet = details["now"] / 1000 - max(last_checkpoint, details["timestamps"]["RUNNING"] / 1000)
    measure(job)  # Flink answers with the metrics that it has, and only then fetches new ones.
    time.sleep(1)
    progress = measure(job)
    if quiet > STALL_SECONDS:
        return Status(DOWN, f"stalled: no checkpoint for {quiet:,.0f} s", progress)
    if progress.mostly_rejected:
        return Status(REJECTING, "running, but most records are rejected", progress)
    return Status(
        HEALTHY, f"running: the last checkpoint was {quiet:,.0f} s ago" if checkpoint else "starting", progress
    )
