"""Running the job: checks, the cluster, submission and the way out."""

import importlib.util
import logging
import sys
import tempfile
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from seqflock.errors import UserError
from seqflock.jobs import resume, workarounds
from seqflock.jobs.flink_api import ENDED, FlinkJob
from seqflock.jobs.folder import SCRATCH_PREFIX, Manifest, RestorePoint, StateFolder
from seqflock.jobs.options import MAX_PARALLELISM, JobOptions
from seqflock.jobs.spool import collect_output, spool_input
from seqflock.jobs.supervise import supervise
from seqflock.kafka.client import DEFAULT_TRANSACTION_LIMIT_MS, Kafka
from seqflock.kafka.jars import jars
from seqflock.kafka.java import LOOPBACK, java
from seqflock.kafka.places import Place, Topic
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions, Settings, StreamSettings

RETAINED_CHECKPOINTS = 5
BATCH_ROWS = 100_000

EMBEDDED = {
    **dict.fromkeys(["rest.address", "rest.bind-address", "jobmanager.bind-host", "jobmanager.rpc.address"], LOOPBACK),
    **dict.fromkeys(["taskmanager.host", "taskmanager.bind-host"], LOOPBACK),
    "rest.bind-port": "0",
    "web.submit.enable": "false",
    "web.refresh-interval": "250 ms",
    "taskmanager.memory.managed.size": "512m",
}

logger = logging.getLogger("seqflock")


def require_flink() -> None:
    if not importlib.util.find_spec("pyflink"):
        raise UserError("this command needs PyFlink: install the `flink` extra, as in pip install '.[flink]'")
    java()


def _batch_rows(stream: StreamSettings) -> int:
    """A checkpoint waits for a batch, whose work grows with windows that overlap or are very short."""
    return BATCH_ROWS * (stream.stride or stream.window) // max(stream.window, 100) or BATCH_ROWS


@dataclass
class Job:
    source: Place
    sink: Place
    settings: Settings
    options: JobOptions
    security: Security = field(default_factory=Security)
    reading: ReadOptions = field(default_factory=ReadOptions)
    jar_folder: Path | None = None

    def run(self) -> bool:
        """True if the job reached the end of its input, and False if a signal stopped it. Once per process."""
        self._check()
        with ExitStack() as stack:
            scratch = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True))
            )
            folder = StateFolder(Path(self.options.state or scratch / "state"))
            stack.enter_context(folder.locked())
            folder.claim_scratch(scratch)
            manifest = self._manifest(folder)
            timeout_ms = DEFAULT_TRANSACTION_LIMIT_MS
            if sink := self._kafka(self.sink):
                timeout_ms = sink.transaction_limit_ms()
            job = self._still_running(manifest)
            if job is None:
                point = resume.restore_point(manifest, folder, sink, timeout_ms)
                self._prepare_places(manifest, folder, point)
                stack.enter_context(workarounds.flink_jvm(scratch, folder.path / "flink.log"))
                job = self._submit(manifest, folder, point, timeout_ms)
            return self._see_through(job, manifest, folder, min(timeout_ms, 3_600_000) / 2000)

    def _kafka(self, place: Place) -> Kafka | None:
        return Kafka(place, self.security) if isinstance(place, Topic) else None

    def _check(self) -> None:
        require_flink()
        source, sink = (place if isinstance(place, Topic) else place.resolve() for place in (self.source, self.sink))
        if source == sink:
            raise UserError("the input and the output are the same place")
        if isinstance(source, Path) and str(self.source) != "-" and not source.exists():
            raise UserError(f"{self.source}: no such file")
        if isinstance(sink, Path) and (sink.is_dir() or not sink.parent.is_dir()):
            raise UserError(f"{self.sink}: the output must be a file in a folder that exists")
        if self.options.cluster and not self.options.state:
            raise UserError("--cluster needs --state: a folder at the same path on all of its machines")
        for kafka in filter(None, map(self._kafka, (self.source, self.sink))):
            kafka.ensure_topic()

    def _manifest(self, folder: StateFolder) -> Manifest:
        fixed, manifest = resume.fixed_settings(self.settings, self.source, self.sink), folder.read()
        if manifest and self.options.fresh:
            if job := self._still_running(manifest):
                job.cancel()
            if sink := self._kafka(self.sink):
                sink.abort_transactions(manifest.id)
            folder.clear()
        elif manifest and (manifest.flink_job or manifest.checkpointed):
            resume.check_fit(manifest, fixed, self.options.bounded or isinstance(self.source, Path), folder)
            return manifest
        elif manifest:  # It never got as far as running.
            folder.clear()
        manifest = Manifest(fixed=fixed, bounded=self.options.bounded or isinstance(self.source, Path))
        if source := self._kafka(self.source):
            manifest.start_offsets = source.offsets(latest=self.options.start == "latest")
        folder.write(manifest)
        return manifest

    def _still_running(self, manifest: Manifest) -> FlinkJob | None:
        """A cluster goes on with a job when the command that submitted it is killed."""
        if not self.options.cluster:
            return None
        job = FlinkJob(self.options.cluster, manifest.flink_job or uuid.uuid4().hex)
        return None if job.state() in (*ENDED, None) else job

    def _prepare_places(self, manifest: Manifest, folder: StateFolder, point: RestorePoint | None) -> None:
        if isinstance(self.source, Path):
            spool_input(self.source, self.reading, folder.input)
        elif point is None:
            Kafka(self.source, self.security).commit_offsets(manifest.id, manifest.start_offsets)
        if isinstance(self.sink, Path) and point is None:
            self.sink.write_bytes(b"")

    def _submit(self, manifest: Manifest, folder: StateFolder, point: RestorePoint | None, timeout_ms: int) -> FlinkJob:
        from seqflock.jobs import graph
        from seqflock.operators.plan import Plan

        options, source, sink = self.options, self._kafka(self.source), self._kafka(self.sink)
        extra = dict(setting.split("=", 1) for setting in options.flink)
        address = (
            options.cluster or f"{LOOPBACK}:{workarounds.start_embedded_cluster(EMBEDDED | extra, options.parallelism)}"
        )
        job = FlinkJob(address, uuid.uuid4().hex, embedded=not options.cluster)
        environment = workarounds.remote_environment(self._flink_settings(job, folder, point, manifest) | extra)
        if source or sink:
            environment.add_jars(*(jar.resolve().as_uri() for jar in jars("connector", self.jar_folder)))
        plan = Plan(
            settings=self.settings,
            reading=self.reading,
            topics=[source] if source else [],
            start_offsets={source.topic.name: manifest.start_offsets} if source else {},
            parallelism=options.parallelism,
            emit_every=options.emit_every,
            expire=options.expire,
            cache_mb=options.cache_mb,
            as_text=not sink,
        )
        graph.build(
            environment,
            graph.KafkaSource(source, manifest.id, manifest.bounded) if source else folder.input,
            plan,
            graph.KafkaSink(sink, manifest.transaction_prefix, timeout_ms) if sink else folder.output,
            f"sink-{manifest.sink_generation}",
        )
        manifest.flink_job = job.id
        folder.write(manifest)
        workarounds.submit(environment)
        logger.info(
            "%s; Flink's web UI is at http://%s", f"Resuming from {point.path}" if point else "Started", address
        )
        return job

    def _flink_settings(
        self, job: FlinkJob, folder: StateFolder, point: RestorePoint | None, manifest: Manifest
    ) -> dict[str, str]:
        host, port = job.address.split(":")
        rows = str(_batch_rows(self.settings.stream))
        settings = {
            "execution.target": "remote",
            "rest.address": host,
            "rest.port": port,
            "$internal.pipeline.job-id": job.id,
            "pipeline.max-parallelism": str(MAX_PARALLELISM),
            "state.backend.type": "rocksdb",
            "state.backend.rocksdb.compression.per.level": "LZ4_COMPRESSION",  # Half of Snappy's time on the log.
            "execution.checkpointing.incremental": "true",
            "execution.checkpointing.interval": f"{round(1000 * self.options.checkpoint_every)} ms",
            "execution.checkpointing.dir": f"file://{folder.checkpoints}",
            "execution.checkpointing.num-retained": str(RETAINED_CHECKPOINTS),
            "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
            "execution.buffer-timeout.interval": "20 ms",
            "python.executable": self.options.python or sys.executable,
            "python.fn-execution.bundle.size": rows,
            "python.fn-execution.bundle.time": "1000",
            "python.fn-execution.arrow.batch.size": rows,
            "python.state.cache-size": "4",  # GroupStore is the cache. PyFlink's own is walked at each bundle's end.
            "python.fn-execution.memory.managed": "false",
        }
        if point:
            settings["execution.state-recovery.path"] = f"file://{point.path}"
            settings["execution.state-recovery.ignore-unclaimed-state"] = str(manifest.sink_generation > 0).lower()
        return settings

    def _see_through(self, job: FlinkJob, manifest: Manifest, folder: StateFolder, stall_seconds: float) -> bool:
        source = self._kafka(self.source)
        # A source that was started without an end cannot be given one, so this job is drained at that point.
        ends = source.offsets(latest=True) if source and self.options.bounded and not manifest.bounded else None
        pruned = False

        def on_progress(checkpoints: int) -> bool:
            nonlocal pruned
            if not manifest.checkpointed:
                manifest.checkpointed = True
                folder.write(manifest)
            if checkpoints > RETAINED_CHECKPOINTS and not pruned:
                folder.prune(job.id)
                pruned = True
            if isinstance(self.sink, Path):
                collect_output(folder.output, self.sink)
            return bool(source and ends and source.has_read(manifest.id, ends))

        try:
            savepoints = f"file://{folder.savepoints}" if self.options.state else None
            manifest.finished = supervise(job, savepoints, stall_seconds, on_progress)
            folder.write(manifest)
            return manifest.finished
        finally:
            with suppress(UserError):  # The cluster itself may be what failed.
                job.cancel()
            if isinstance(self.sink, Path):
                collect_output(folder.output, self.sink)
