"""Deciding where a job may resume, so that nothing is lost and nothing is written twice.

A checkpoint counts its output as written, but Kafka commits that output only afterwards. If a crash comes in
between and the transaction times out, Flink logs the loss and goes on. Going back to the checkpoint before makes
that output again.
"""

import logging
from collections.abc import Sequence

from seqflock.errors import UserError
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.points import RestorePoint
from seqflock.kafka.transactions import Fate, Transaction, Transactions

logger = logging.getLogger("seqflock")


def restore_point(manifest: Manifest, folder: StateFolder, kafka: Transactions | None) -> RestorePoint | None:
    """The newest checkpoint whose output, and all before it, is committed. None means the input's start.

    No job may be running on the folder. A crash between any two steps is mended by calling this again.
    """
    # 1. Find the checkpoints and savepoints. A file as output has no transactions, so the newest will do.
    points = folder.restore_points()
    if manifest.checkpointed and not points:
        raise UserError(f"the checkpoints in {folder} are gone: put them back, or start over with --fresh")
    if kafka is None:
        return points[-1] if points else None

    # 2. Keep those before the first one whose output Kafka has aborted.
    kept = _before_aborted_output(points, manifest, kafka)
    point = kept[-1] if kept else None

    # 3. Commit what the newest of them still has open, so that it cannot time out while the job starts.
    if point:
        fates = _fates(point, manifest, kafka)
        for transaction in fates:
            if fates[transaction] == "open":
                kafka.commit(transaction)
        choose_sink(point, manifest, kafka)

    # 4. Write that down. Later, the broker may no longer be able to tell.
    manifest.committed_through = point.number if point else 0
    manifest.checkpointed = point is not None
    folder.write(manifest)

    # 5. Delete the later checkpoints, newest first, so that the one with the aborted output is the last to go.
    for later in reversed(points[len(kept) :]):
        folder.delete(later)

    # 6. Abort all that is still open. It is output that the job will make again.
    kafka.abort(kafka.open_ones(manifest.id))
    return point


def choose_sink(point: RestorePoint, manifest: Manifest, kafka: Transactions) -> None:
    """Set the sink's generation for a job that resumes from `point`, or refuse if output is lost. It only reads.

    Flink commits a checkpoint's transactions again when it restores, and fails if Kafka no longer knows one.
    The sink then starts without its state, as a new generation.
    """
    state = point.sink_state(manifest.id)
    fates = {kafka.fate(transaction) for transaction in state.transactions}
    unproven = point.number > manifest.committed_through
    if "aborted" in fates and unproven:
        raise UserError(
            f"Kafka aborted the output of {point} after its transaction timeout: resume once with `seqflock run`, "
            "which makes it again"
        )
    if "forgotten" in fates and unproven and not point.is_savepoint:
        logger.warning(
            "Kafka no longer knows whether checkpoint %d's output was committed: up to one checkpoint's results "
            "may be missing. Start over with --fresh to be sure.",
            point.number,
        )
    manifest.sink_generation = state.generation + ("forgotten" in fates)


def _before_aborted_output(
    points: Sequence[RestorePoint], manifest: Manifest, kafka: Transactions
) -> Sequence[RestorePoint]:
    for at, point in enumerate(points):
        if "aborted" in _fates(point, manifest, kafka).values():
            if at == 0 and point.number > 1:
                raise UserError(
                    f"Kafka aborted output of checkpoint {point.number} after its transaction timeout, and no "
                    "earlier checkpoint is left to make it again: start over with --fresh"
                )
            logger.warning("Kafka aborted the output of checkpoint %d; going back to make it again.", point.number)
            return points[:at]
    return points


def _fates(point: RestorePoint, manifest: Manifest, kafka: Transactions) -> dict[Transaction, Fate]:
    if point.number <= manifest.committed_through:
        return {}
    return {transaction: kafka.fate(transaction) for transaction in point.sink_state(manifest.id).transactions}
