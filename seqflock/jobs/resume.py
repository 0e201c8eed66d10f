"""Deciding whether and where a job may resume, so that nothing is lost and nothing is written twice."""

import hashlib
import logging
import shutil
from typing import Any

import msgspec

from seqflock.errors import UserError
from seqflock.jobs.folder import Manifest, RestorePoint, StateFolder
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Place, Topic
from seqflock.settings import Settings

logger = logging.getLogger("seqflock")


def fixed_settings(settings: Settings, source: Place, sink: Place) -> dict[str, Any]:
    """A broker may move, and an output file too. The topics and the input file may not."""
    fixed = settings.flat()
    if fixed["seeds"]:
        fixed["seeds"] = hashlib.sha256(msgspec.json.encode(fixed["seeds"])).hexdigest()[:16]
    fixed["input"] = f"topic {source.name}" if isinstance(source, Topic) else f"file {source.name}"
    fixed["output"] = f"topic {sink.name}" if isinstance(sink, Topic) else "a file"
    return fixed


def check_fit(manifest: Manifest, fixed: dict[str, Any], bounded: bool, folder: StateFolder) -> None:
    way_out = "or start over with --fresh"
    if manifest.finished:
        raise UserError(f"the job in {folder.path} reached the end of its input: use another --state, {way_out}")
    changes = [
        f"{'k (n_clusters)' if name == 'n_clusters' else name} is {fixed[name]}, but was {stored}"
        for name, stored in manifest.fixed.items()
        if fixed.get(name, stored) != stored
    ]
    if manifest.bounded and not bounded:
        changes.append("bounded is False, but was True")
    if changes:
        raise UserError(f"the state in {folder.path} does not fit: {'; '.join(changes)}. Restore that, {way_out}")


def restore_point(manifest: Manifest, folder: StateFolder, sink: Kafka | None, timeout_ms: int) -> RestorePoint | None:
    """The newest checkpoint whose output, and all before it, is committed or still can be.

    Flink only logs a transaction that the broker has aborted, and goes on without its output. Going back to
    the checkpoint before it makes that output again.
    """
    points = folder.restore_points()
    if manifest.checkpointed and not points:
        raise UserError(f"the checkpoints in {folder.path} are gone: put them back, or start over with --fresh")
    if not sink:
        return points[-1] if points else None

    fates = [{sink.transaction_fate(name, timeout_ms) for name in point.transactions(manifest.id)} for point in points]
    usable = next((at for at, fate in enumerate(fates) if "aborted" in fate), len(points))
    if usable < len(points):
        if usable == 0 and points[0].number > 1:
            raise UserError(
                f"Kafka aborted output of checkpoint {points[0].number} after its transaction timeout, and no "
                "earlier checkpoint is left to make it again: start over with --fresh"
            )
        logger.warning("Kafka aborted the output of checkpoint %d; going back to make it again.", points[usable].number)
        manifest.checkpointed = usable > 0
    elif points and "forgotten" in fates[-1] and points[-1].path.parent != folder.savepoints:
        logger.warning(
            "Kafka no longer knows whether checkpoint %d's output was committed: up to one checkpoint's results "
            "may be missing. Start over with --fresh to be sure.",
            points[-1].number,
        )
    if usable < len(points) or (points and "forgotten" in fates[-1]):
        # The sink starts without its state and under new ids: it could commit none of the old ones.
        sink.abort_transactions(manifest.id)
        manifest.sink_generation += 1
    folder.write(manifest)
    for point in points[usable:]:
        shutil.rmtree(point.path)
    return points[usable - 1] if usable else None
