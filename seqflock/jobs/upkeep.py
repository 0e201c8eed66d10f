"""What `run` does for a job each time that a checkpoint completes."""

import logging
from contextlib import suppress
from pathlib import Path

from seqflock.errors import UserError
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.options import RETAINED_CHECKPOINTS
from seqflock.jobs.spec import JobSpec
from seqflock.jobs.spool import collect_output
from seqflock.kafka.transactions import Transaction, transactions_of

logger = logging.getLogger("seqflock")


class Upkeep:
    def __init__(self, spec: JobSpec, manifest: Manifest, folder: StateFolder) -> None:
        self._spec = spec
        self._manifest = manifest
        self._folder = folder
        self._open_earlier: set[Transaction] = set()
        # A source that was started without an end cannot be given one, so this job is drained at that point.
        drained = spec.options.bounded and not manifest.bounded
        self._ends = [(kafka, kafka.offsets(latest=True)) for kafka in spec.topics if drained]

    def __call__(self, checkpoints_in_a_row: int) -> bool:
        """True if the job has read all that it should."""
        if not self._manifest.checkpointed:
            self._manifest.checkpointed = True
            self._folder.write(self._manifest)
        self.collect_output()
        try:
            if checkpoints_in_a_row == 1:
                self._note_open_transactions()
            elif checkpoints_in_a_row == RETAINED_CHECKPOINTS + 2:
                self._abort_orphans()
                self._folder.prune(str(self._manifest.flink_job))
        except (UserError, OSError) as error:  # The job itself may well get over this.
            logger.warning("Could not tidy up after earlier runs: %s", error)
        group = self._spec.consumer_group(self._manifest)
        return bool(self._ends) and all(kafka.has_read(group, ends) for kafka, ends in self._ends)

    def is_unwritten(self) -> bool:
        """True only if the broker says that the job has no transaction open."""
        if sink := self._spec.output_topic:
            with suppress(UserError), transactions_of(sink) as kafka:
                return not kafka.open_ones(self._manifest.id)
        return False

    def collect_output(self) -> None:
        if isinstance(self._spec.sink, Path):
            collect_output(self._folder.output, self._spec.sink)

    def _note_open_transactions(self) -> None:
        self._open_earlier = set()
        if sink := self._spec.output_topic:
            with transactions_of(sink) as kafka:
                self._open_earlier = kafka.open_ones(self._manifest.id)

    def _abort_orphans(self) -> None:
        """After a restart, Flink can leave a transaction open that holds up all readers (FLINK-40626).

        Such a one has been open for several checkpoints, and the newest checkpoint does not count on it.
        """
        sink, job_id = self._spec.output_topic, self._manifest.id
        if sink and self._open_earlier:
            with transactions_of(sink) as kafka:
                if still_open := self._open_earlier & kafka.open_ones(job_id):
                    needed = self._folder.restore_points()[-1].sink_state(job_id).transactions
                    kafka.abort(still_open - set(needed))
