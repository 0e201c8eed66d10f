"""Bringing the state folder of release 0.1 to the present format.

0.1 keyed its state by group, and now the key is a bucket. So a helper job reads the old checkpoint and writes each
group to a file. The job then restores its source and sink from that same checkpoint, and its buckets take the files up.
The checkpoint itself never changes, so after a kill at any point the next run does all of this again.
"""

import dataclasses
import logging
import re
import shutil
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from seqflock.errors import UserError
from seqflock.jobs.flink_api import FlinkJob
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import FORMAT, Manifest
from seqflock.jobs.points import RestorePoint
from seqflock.jobs.supervise import SAVEPOINT_SECONDS
from seqflock.settings import ReadOptions, Settings

if TYPE_CHECKING:
    from seqflock.operators.plan import Plan

# Runs a bounded job to its end. It takes a function that builds the job, and the path or URI of a point to restore.
Launch = Callable[[Callable[[Any], None], str], None]

# In a checkpoint's metadata an operator has its name and uid, each after its length, an id, and two parallelisms.
# Then come a 0 if it has no coordinator, and the number of its states, which is -1 once it has finished.
_GROUPS = b"\0\x08seqflock\0\x06groups"
_GREETINGS = b"\0\x09greetings"
_FINISHED_GREETINGS = re.compile(re.escape(_GREETINGS) + rb".{24}\x00\xff{4}", re.DOTALL)

logger = logging.getLogger("seqflock")


def is_format_1(point: RestorePoint) -> bool:
    return _GROUPS in point.metadata


def awaits_groups(point: RestorePoint) -> bool:
    """Whether some bucket may not have taken up its files by this checkpoint."""
    return _GREETINGS in point.metadata and not _FINISHED_GREETINGS.search(point.metadata)


def inheritance(manifest: Manifest, folder: StateFolder) -> Path:
    """The folder of files for a point that `awaits_groups`."""
    if "inheritance" not in manifest.upgrade:
        raise UserError("this checkpoint was taken during an upgrade that has ended since: use a later one")
    return _inheritances(folder) / manifest.upgrade["inheritance"]


def stored_settings(manifest: Manifest, seeds: Any = None) -> dict[str, Any]:
    """The settings with which 0.1 ran the job. Its manifest has only a digest of the seeds, or True stands for them."""
    stored = manifest.format_1_settings or manifest.fixed
    values = {name: value for name, value in stored.items() if name not in ("input", "output")}
    return values | {"seeds": (seeds or True) if stored["seeds"] else None}


def adjusted_settings(settings: Settings, manifest: Manifest, has_model: bool = False) -> Settings:
    """The settings under which the stored job goes on. One that 0.1 began keeps 0.1's defaults, unless a model says."""
    if manifest.format > 1 and not manifest.format_1_settings:
        return settings
    from seqflock.state.format1.groups import format_1_settings

    if not manifest.format_1_settings:
        manifest.format_1_settings = dict(manifest.fixed)
        earlier = format_1_settings(Settings.from_flat(stored_settings(manifest) | {"seeds": None}))
        manifest.fixed = msgspec.to_builtins(earlier.fixed()) | manifest.fixed  # With the settings that 0.1 lacked.
    return settings if has_model else format_1_settings(settings)


def stop_earlier_release(job: FlinkJob, folder: StateFolder) -> None:
    """End a job that 0.1 left running on a cluster. If it gives no savepoint, its checkpoints will do."""
    logger.info("Stopping the job of release 0.1, to upgrade it.")
    job.stop(folder.storage.uri(folder.savepoints), False, SAVEPOINT_SECONDS)
    if not job.cancel():
        raise UserError("the job of release 0.1 does not stop: cancel it in Flink, then run this command again")


def prepare(
    plan: "Plan", manifest: Manifest, folder: StateFolder, point: RestorePoint | None, launch: Launch
) -> "Plan":
    """The plan under which the stored job goes on. The caller writes the manifest, and then submits the job."""
    if not manifest.format_1_settings:
        return plan
    if plan.reading.id_column and not plan.spooled:  # 0.1 took that from a config file for `replay` alone.
        logger.warning("This job began in release 0.1, so its records are segments and `id_column` is not used.")
        plan = dataclasses.replace(plan, reading=ReadOptions())
    if point and awaits_groups(point):
        return dataclasses.replace(plan, inherited=str(inheritance(manifest, folder)))

    # The job can never go back past `point`, so no checkpoint needs the files of an earlier attempt.
    shutil.rmtree(_inheritances(folder), ignore_errors=True)
    manifest.upgrade = {}
    if point and is_format_1(point):
        # A helper that a killed run left on a cluster may still write, so each attempt has a folder of its own.
        manifest.upgrade = {"inheritance": uuid.uuid4().hex}
        plan = dataclasses.replace(plan, inherited=str(inheritance(manifest, folder)))
        _hand_over(plan, manifest, point, launch)
    manifest.format = FORMAT
    return plan


def _inheritances(folder: StateFolder) -> Path:
    return folder.local / "checkpoints" / "inherited"


def _hand_over(plan: "Plan", manifest: Manifest, point: RestorePoint, launch: Launch) -> None:
    from seqflock.operators.visitors import visit_format_1_groups

    logger.info("Upgrading %s, which release 0.1 wrote.", point)
    target = Path(str(plan.inherited))
    target.mkdir(parents=True)
    visit = partial(_bequeath, stored_settings(manifest, plan.settings.seqclu.seeds), not plan.spooled, target)

    def build(environment: Any) -> None:
        environment.set_parallelism(plan.parallelism)
        visit_format_1_groups(environment, visit)

    launch(build, point.uri)


def _bequeath(
    settings: dict[str, Any], has_clock: bool, target: Path, name: str, data: bytes, log: list[bytes]
) -> None:
    """Runs in the helper's workers."""
    from seqflock.formats.segments import decode
    from seqflock.state.format1.groups import format_1_setup, migrate_group, stop_clock
    from seqflock.state.groups import store_group
    from seqflock.state.inheritance import bequeath

    setup = format_1_setup(settings, has_snapshot=bool(data))
    if group := migrate_group(name, data, log, setup.rules, decode):
        bequeath(store_group(group if has_clock else stop_clock(group)), setup, target)
