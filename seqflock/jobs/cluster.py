"""Submitting jobs: to a Flink that this process starts, or to one that runs already."""

import importlib.util
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from seqflock.errors import UserError
from seqflock.jobs import workarounds
from seqflock.jobs.failures import explain
from seqflock.jobs.flink_api import ENDED, FlinkApi, FlinkJob
from seqflock.jobs.folder import SCRATCH_PREFIX, StateFolder
from seqflock.jobs.options import RETAINED_CHECKPOINTS
from seqflock.kafka.jars import jars
from seqflock.kafka.java import LOOPBACK, java

EMBEDDED = {
    **dict.fromkeys(["rest.address", "rest.bind-address", "jobmanager.bind-host", "jobmanager.rpc.address"], LOOPBACK),
    **dict.fromkeys(["taskmanager.host", "taskmanager.bind-host"], LOOPBACK),
    "rest.bind-port": "0",
    "execution.checkpointing.num-retained": str(RETAINED_CHECKPOINTS),  # Flink reads the cluster's, not the job's.
    "web.submit.enable": "false",
    "web.refresh-interval": "250 ms",
    "metrics.fetcher.update-interval": "1 s",
    "taskmanager.memory.managed.size": "256m",
}

Build = Callable[[Any], None]  # Adds a job's operators to a StreamExecutionEnvironment.


def require_flink() -> None:
    if not importlib.util.find_spec("pyflink"):
        raise UserError("this command needs PyFlink: install the `flink` extra, as in pip install '.[flink]'")
    java()


class Cluster:
    def __init__(self, address: str, embedded: bool, jars_to_send: Sequence[Path]) -> None:
        self.address = address
        self._embedded = embedded
        self._jars_to_send = jars_to_send

    def new_job(self) -> FlinkJob:
        """Its id is known before it is submitted, so that it can be written down first."""
        api = FlinkApi(self.address, patience=10) if self._embedded else FlinkApi(self.address)
        return FlinkJob(api, uuid.uuid4().hex, self._embedded)

    def submit(self, job: FlinkJob, build: Build, settings: Mapping[str, str], name: str = "seqflock") -> None:
        host, port = self.address.split(":")
        target = {"execution.target": "remote", "rest.address": host, "rest.port": port}
        with workarounds.java_errors_in_one_line():
            environment = workarounds.remote_environment({**settings, **target, "$internal.pipeline.job-id": job.id})
            if self._jars_to_send:
                environment.add_jars(*(jar.resolve().as_uri() for jar in self._jars_to_send))
            build(environment)
            workarounds.submit(environment, name)

    def run_helper(self, build: Build, restore_path: str | Path, settings: Mapping[str, str]) -> None:
        """Run a bounded job on a checkpoint or savepoint to its end. The state that it does not claim is left alone."""
        from seqflock.jobs.graph import restore_settings

        uri = str(restore_path) if "://" in str(restore_path) else f"file://{restore_path}"
        settings = {**settings, **restore_settings(uri, ignore_unclaimed=True), "restart-strategy.type": "none"}
        job = self.new_job()
        self.submit(job, build, settings, "seqflock helper")
        try:
            while (state := job.state()) not in (*ENDED, None):
                time.sleep(0.2)
            if state != "FINISHED":
                traces = [trace for _, trace in job.failures()]
                raise UserError(f"cannot read {restore_path}: {explain(traces[-1]).message if traces else 'cancelled'}")
        finally:
            with suppress(UserError):
                job.cancel()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def open_cluster(
    folder: StateFolder,
    scratch: Path,
    *,
    address: str | None = None,
    slots: int = 1,
    flink: Mapping[str, str] | None = None,
    jar_folder: Path | None = None,
    connector: Sequence[Path] = (),
    java_options: Sequence[str] = (),
    log: Path | None = None,
) -> Iterator[Cluster]:
    """The cluster at `address`, or an embedded one that can read `folder`. PyFlink allows this once per process."""
    require_flink()
    plugins = jars("s3", jar_folder) if folder.storage.in_s3 and not address else []
    # OAUTHBEARER registers itself once in a JVM, so it works only if all jobs and tasks share Kafka's classes.
    libraries = [] if address else connector
    with workarounds.flink_jvm(scratch, log or folder.log, libraries, plugins, java_options):
        if not address:
            for_rocksdb = {"taskmanager.memory.managed.size": f"{max(128 * slots, 256)}m"}
            settings = {**EMBEDDED, **for_rocksdb, **folder.storage.flink_settings, **(flink or {})}
            with workarounds.java_errors_in_one_line():
                port = workarounds.start_embedded_cluster(settings, slots)
        yield Cluster(address or f"{LOOPBACK}:{port}", not address, connector if address else [])
