"""`seqflock run`: start or resume a job, see it through, and leave its state in order."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from seqflock.errors import UserError
from seqflock.formats.framing import Deserialiser
from seqflock.jobs import checks, resume, upgrade
from seqflock.jobs.cluster import EMBEDDED, Build, Cluster, open_cluster, require_flink, scratch_folder
from seqflock.jobs.flink_api import ENDED, FlinkApi, FlinkJob, NoAnswerError
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import FORMAT, Manifest
from seqflock.jobs.options import flink_settings
from seqflock.jobs.outcome import why_nothing_was_used
from seqflock.jobs.points import RestorePoint
from seqflock.jobs.progress import ProgressLog
from seqflock.jobs.secrecy import secrets_hidden
from seqflock.jobs.spec import JobSpec
from seqflock.jobs.spool import spool_input
from seqflock.jobs.supervise import Supervisor
from seqflock.jobs.upkeep import Upkeep
from seqflock.kafka import transactions
from seqflock.kafka.jars import jars

__all__ = ["EMBEDDED", "Job", "require_flink"]

logger = logging.getLogger("seqflock")


class Job(JobSpec):
    def run(self, also_read: Sequence[Path | None] = ()) -> bool:
        """True if the job reached the end of its input, and False if a signal stopped it. Once per process."""
        with secrets_hidden(self), ExitStack() as stack:
            # 1. Refuse what cannot work.
            checks.check_options(self)
            checks.check_paths(self, also_read)
            require_flink()
            self.lend_registry_login()
            Deserialiser(self.framing).check_registry()
            checks.check_topics(self)

            # 2. Take the state folder, and find out which job it holds.
            scratch = stack.enter_context(scratch_folder())
            flink = flink_settings(self.options.flink)
            folder = StateFolder(self.options.state or scratch / "state", flink)
            stack.enter_context(folder.locked())
            folder.claim_scratch(scratch)
            manifest = self._manifest(folder)

            # 3. Start that job, unless a cluster still runs it.
            job = next((job for job in self._running_jobs() if job.id == manifest.flink_job), None)
            if job and manifest.format < FORMAT:
                upgrade.stop_earlier_release(job, folder)
                job = None
            is_new = job is None
            if job is None:
                point = self._restore_point(manifest, folder)
                self._prepare_places(manifest, folder, point)
                connector = jars("connector", self.jar_folder) if self.topics or self.output_topic else []
                checks.check_properties(self.security, connector)
                cluster = open_cluster(
                    folder,
                    scratch,
                    address=self.options.cluster,
                    slots=self.options.parallelism,
                    flink=flink,
                    jar_folder=self.jar_folder,
                    connector=connector,
                    java_options=self.security.java_options(),
                )
                job = self._submit(stack.enter_context(cluster), manifest, folder, point)

            # 4. Watch it until it ends.
            return self._see_through(job, manifest, folder, is_new)

    def _manifest(self, folder: StateFolder) -> Manifest:
        if self.options.fresh:
            self._abandon(folder)
        manifest = folder.read()
        if manifest:
            try:
                self.adopt(manifest, folder)
                return manifest
            except UserError:
                running = any(job.id == manifest.flink_job for job in self._running_jobs())
                if manifest.checkpointed or manifest.finished or running or folder.restore_points():
                    raise
            self._abandon(folder)  # It never reached a checkpoint, so there is nothing to fit.
        manifest = self.new_manifest()
        folder.write(manifest)
        return manifest

    def _abandon(self, folder: StateFolder) -> None:
        """End what is left of the folder's job, and delete its state. Its manifest may be damaged."""
        flink_jobs = {run.name for run in folder.runs()}
        with suppress(UserError):
            flink_jobs.add(getattr(folder.read(), "flink_job", ""))
        for job in self._running_jobs():
            if job.id in flink_jobs:
                job.cancel()
        if sink := self.output_topic:
            with transactions.transactions_of(sink) as kafka:
                for job_id in folder.job_ids():
                    kafka.abort(kafka.open_ones(job_id))
        folder.clear()

    def _running_jobs(self) -> list[FlinkJob]:
        """A cluster goes on with a job when the command that submitted it is killed."""
        if not self.options.cluster:
            return []
        api = FlinkApi(self.options.cluster)
        return [FlinkJob(api, job["jid"]) for job in api.jobs() if job["state"] not in ENDED]

    def _restore_point(self, manifest: Manifest, folder: StateFolder) -> RestorePoint | None:
        if not self.output_topic:
            return resume.restore_point(manifest, folder, None)
        with transactions.transactions_of(self.output_topic) as kafka:
            return resume.restore_point(manifest, folder, kafka)

    def _prepare_places(self, manifest: Manifest, folder: StateFolder, point: RestorePoint | None) -> None:
        if self.files:
            spool_input(self.files[0], self.reading, self.settings, folder.input)
        if point is None:
            self.rewind_input(manifest)
            if isinstance(self.sink, Path):
                self.sink.write_bytes(b"")

    def _submit(
        self, cluster: Cluster, manifest: Manifest, folder: StateFolder, point: RestorePoint | None
    ) -> FlinkJob:
        from seqflock.jobs import graph

        flink = flink_settings(self.options.flink)

        def launch(build: Build, restore_path: str) -> None:
            cluster.run_helper(build, restore_path, graph.state_settings(self.settings, self.options.python) | flink)

        plan = upgrade.prepare(self.plan(manifest), manifest, folder, point, launch)
        build = partial(graph.build, spec=self, plan=plan, manifest=manifest, folder=folder)
        job = cluster.new_job()
        manifest.flink_job = job.id
        manifest.flink_address = cluster.address
        folder.write(manifest)
        cluster.submit(job, build, graph.job_settings(self, manifest, folder, point) | flink)
        logger.info(
            "%s; Flink's web UI is at http://%s", f"Resuming from {point}" if point else "Started", cluster.address
        )
        return job

    def _see_through(self, job: FlinkJob, manifest: Manifest, folder: StateFolder, is_new: bool) -> bool:
        sink = self.output_topic
        timeout_ms = transactions.timeout_ms(sink) if sink else transactions.DEFAULT_TIMEOUT_MS
        savepoints = folder.storage.uri(folder.savepoints) if self.options.state else None
        upkeep = Upkeep(self, manifest, folder)
        progress = ProgressLog(job, self.options.log_every)
        supervisor = Supervisor(job, savepoints, min(timeout_ms, 3_600_000) / 2000, progress, upkeep)
        if is_new:
            supervisor.is_unwritten = upkeep.is_unwritten
        try:
            manifest.finished = supervisor.run()
            folder.write(manifest)
        except NoAnswerError:
            raise  # The job may be healthy, so it is left alone.
        except BaseException:
            with suppress(UserError, OSError):  # The first error is the one to show.
                self._wind_up(job, manifest, folder)
            raise
        else:
            self._wind_up(job, manifest, folder)
        finally:
            upkeep.collect_output()
        if manifest.finished and (reason := why_nothing_was_used(self, manifest, progress.latest)):
            if manifest.bounded:
                folder.clear()  # It has learnt nothing, so the mended command may start over.
            raise UserError(f"no record gave a result: {reason}")
        return manifest.finished

    def _wind_up(self, job: FlinkJob, manifest: Manifest, folder: StateFolder) -> None:
        """End the job and leave no transaction open, so that none can hold up readers or time out."""
        if not job.cancel() or not self.output_topic:
            return
        with transactions.transactions_of(self.output_topic) as kafka:
            if manifest.finished:
                kafka.abort(kafka.open_ones(manifest.id))
            else:
                resume.restore_point(manifest, folder, kafka)
