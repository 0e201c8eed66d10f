"""`seqflock export`: a job's models, read by a helper job in a Flink of its own. The job's state is only read."""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqflock.errors import UserError
from seqflock.jobs import upgrade
from seqflock.jobs.cluster import open_cluster, require_flink, scratch_folder
from seqflock.jobs.flink_api import ENDED, FlinkApi, FlinkJob, NoAnswerError
from seqflock.jobs.folder import StateFolder, read_point
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.points import RestorePoint
from seqflock.jobs.spec import final_models
from seqflock.jobs.status import PATIENCE_SECONDS
from seqflock.settings import Settings

if TYPE_CHECKING:
    from seqflock.state.models import ModelFile

SAVEPOINT_SECONDS = 600
ABANDONED_SECONDS = 24 * 3600  # After this long, an export's savepoint must be that of one that was killed.


def job_models(state: str, cluster: str | None, flink: Mapping[str, str], jar_folder: Path | None) -> "ModelFile":
    """Once per process. `cluster` is the address of the job's Flink, if its manifest has none."""
    from seqflock.state.exporting import joined_shares

    folder = StateFolder(state, flink)
    manifest = folder.read()
    if manifest is None:
        raise UserError(f"{state} holds no job's state")
    kept = final_models(state)
    if manifest.finished:
        if not (kept and kept.is_dir()):
            raise UserError(f"the job in {folder} reached the end of its input, and kept no models")
        return joined_shares(kept)
    require_flink()
    with scratch_folder() as scratch, _steady_point(manifest, folder, cluster) as point:
        shares = scratch / "shares"
        with open_cluster(folder, scratch, flink=flink, jar_folder=jar_folder, log=scratch / "flink.log") as helper:
            try:
                helper.run_helper(_visits(manifest, folder, point, shares), point.uri, _helper_settings() | dict(flink))
            except UserError:
                if read_point(folder.storage, point.path):
                    raise
                raise UserError(
                    "the job is running, and replaced its checkpoint while that was read: "
                    "give its Flink's address with --cluster, or export on the job's machine"
                ) from None
        return joined_shares(shares)


@contextmanager
def _steady_point(manifest: Manifest, folder: StateFolder, cluster: str | None) -> Iterator[RestorePoint]:
    """A running job deletes its checkpoints within seconds, so it is asked for a savepoint, which it never uses."""
    job = _running_job(manifest, folder, cluster)
    if job is None:
        if not (points := folder.restore_points()):
            raise UserError(f"the job in {folder} has no checkpoint yet")
        yield points[-1]
        return
    exports = folder.checkpoints / "exports"  # Resuming does not look here.
    for left in folder.storage.children(exports):
        with suppress(ValueError):
            if int(left.name.partition("-")[0]) < time.time() - ABANDONED_SECONDS:
                folder.storage.delete_folder(left)
    own = exports / f"{time.time():.0f}-{uuid.uuid4().hex[:8]}"
    try:
        _take_savepoint(job, folder.storage.uri(own))
        point = next(filter(None, (read_point(folder.storage, path) for path in folder.storage.children(own))), None)
        if point is None:
            raise UserError(f"the job's savepoint is not in {folder}: its Flink must have that folder at the same path")
        yield point
    finally:
        folder.storage.delete_folder(own)


def _running_job(manifest: Manifest, folder: StateFolder, cluster: str | None) -> FlinkJob | None:
    """In application mode the manifest has no Flink job, but its id names the folder of its checkpoints."""
    if not (address := cluster or manifest.flink_address):
        return None
    api, ours = FlinkApi(address, PATIENCE_SECONDS), {manifest.flink_job, *(run.name for run in folder.runs())}
    try:
        running = [job["jid"] for job in api.jobs() if job["jid"] in ours and job["state"] not in ENDED]
    except NoAnswerError:
        if cluster:
            raise
        return None
    return FlinkJob(api, running[0]) if running else None


def _take_savepoint(job: FlinkJob, uri: str) -> None:
    """In RocksDB's own format, which only copies files."""
    path = f"jobs/{job.id}/savepoints"
    request = job.api.call("POST", path, json={"target-directory": uri, "formatType": "NATIVE"})
    deadline = time.monotonic() + SAVEPOINT_SECONDS
    while request and time.monotonic() < deadline:
        answer = job.api.call("GET", f"{path}/{request['request-id']}") or {}
        if "location" in (answer.get("operation") or {}):
            return
        if answer.get("status", {}).get("id") != "IN_PROGRESS":
            break
        time.sleep(0.1)
    raise UserError("the job gave no savepoint, as it is starting, stopping or failing: see `seqflock status`")


def _helper_settings() -> dict[str, str]:
    from seqflock.jobs.graph import state_settings

    return state_settings(Settings.from_flat({"n_clusters": 1})) | {"parallelism.default": "1"}


def _visits(manifest: Manifest, folder: StateFolder, point: RestorePoint, shares: Path) -> Callable[[Any], None]:
    from seqflock.operators.visitors import visit_buckets, visit_format_1_groups

    if upgrade.is_format_1(point):
        return partial(visit_format_1_groups, visit=partial(_export_group, upgrade.stored_settings(manifest), shares))
    if upgrade.awaits_groups(point):
        raise UserError(f"the job in {folder} is being upgraded: let it run for a moment, and then export")
    return partial(visit_buckets, visit=partial(_export_bucket, shares))


# These run in the helper's worker.


def _export_bucket(shares: Path, key: int, data: bytes, log: list[bytes]) -> None:
    from seqflock.shards.learner import Learner
    from seqflock.state.buckets import open_as_stored
    from seqflock.state.exporting import write_share

    write_share(open_as_stored(data, log, Learner).engine.groups.values(), shares / f"{key}.model")


def _export_group(settings: dict[str, Any], shares: Path, name: str, data: bytes, log: list[bytes]) -> None:
    from seqflock.formats.segments import decode
    from seqflock.state.exporting import write_share
    from seqflock.state.format1.groups import format_1_setup, migrate_group

    if group := migrate_group(name, data, log, format_1_setup(settings, has_snapshot=bool(data)).rules, decode):
        write_share([group], shares / f"{hashlib.sha256(name.encode()).hexdigest()}.model")
