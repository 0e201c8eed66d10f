"""`seqflock application`: the job as the main program of a Flink cluster in application mode.

Flink runs this each time that a JobManager starts, and supervises the job itself. Under high availability it may
be recovering the job at the same time, so nothing that a running job depends on may then be changed.
"""

import dataclasses
import logging
import os
import re
import time
from collections.abc import Mapping
from typing import Any, NoReturn

from seqflock.errors import UserError
from seqflock.jobs import checks, resume, upgrade, workarounds
from seqflock.jobs.folder import StateFolder, read_point
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.options import flink_settings
from seqflock.jobs.points import RestorePoint
from seqflock.jobs.secrecy import secrets_hidden
from seqflock.jobs.spec import JobSpec
from seqflock.jobs.storage import Storage
from seqflock.kafka.client import NoBrokerError
from seqflock.kafka.transactions import transactions_of

BROKER_SECONDS = 300

logger = logging.getLogger("seqflock")


def run_application(spec: JobSpec) -> None:
    _check(spec)
    from pyflink.common import Configuration
    from pyflink.datastream import StreamExecutionEnvironment

    from seqflock.jobs import graph

    with secrets_hidden(spec), workarounds.java_errors_in_one_line():
        _await_topics(spec)
        environment = StreamExecutionEnvironment.get_execution_environment()
        flink = workarounds.settings_of(environment) | flink_settings(spec.options.flink)
        folder = StateFolder(str(spec.options.state), flink)
        manifest = _manifest(spec, folder)
        point = _restore_point(spec, manifest, folder, flink)
        if point is None:
            spec.rewind_input(manifest)

        plan = upgrade.prepare(spec.plan(manifest), manifest, folder, point, _refuse_helper)
        if plan.parallelism == 1:
            plan = dataclasses.replace(plan, parallelism=environment.get_parallelism())
        manifest.flink_address = None  # Only whoever deployed the cluster knows how to reach it.
        folder.write(manifest)

        settings = graph.job_settings(spec, manifest, folder, point) | flink_settings(spec.options.flink)
        if "execution.checkpointing.savepoint-dir" not in flink:
            settings["execution.checkpointing.savepoint-dir"] = folder.storage.uri(folder.savepoints)
        configuration = Configuration()
        for name, value in settings.items():
            configuration.set_string(name, value)
        environment.configure(configuration)
        graph.build(environment, spec, plan, manifest, folder)
        logger.info("%s", f"Resuming from {point}" if point else "Starting")
        environment.execute_async("seqflock")


def _check(spec: JobSpec) -> None:
    options = spec.options
    checks.check_options(spec)
    if not (spec.topics and spec.output_topic):
        raise UserError("in application mode, the input and the output are topics")
    for name in ("bounded", "fresh", "cluster"):  # Each would be applied again whenever a JobManager starts.
        if getattr(options, name):
            raise UserError(f"`{name}` is for `seqflock run`: leave it out in application mode")
    if "PYFLINK_GATEWAY_PORT" not in os.environ:
        raise UserError("Flink runs this command, as docs/deployment.md shows. To start a job from here, use `run`")


def _await_topics(spec: JobSpec) -> None:
    """An error here ends the application for good, and with it a job that Flink has just recovered."""
    deadline = time.monotonic() + BROKER_SECONDS
    while True:
        try:
            return checks.check_topics(spec)
        except NoBrokerError as error:
            if time.monotonic() > deadline:
                raise
            logger.warning("Waiting, as %s", error)
            time.sleep(5)


def _manifest(spec: JobSpec, folder: StateFolder) -> Manifest:
    folder.check_ours()
    manifest = folder.read()
    if manifest is None:
        return spec.new_manifest()
    spec.adopt(manifest, folder)
    return manifest


def _restore_point(
    spec: JobSpec, manifest: Manifest, folder: StateFolder, flink: Mapping[str, str]
) -> RestorePoint | None:
    """The savepoint that Flink was given, or else the folder's newest. A job that Flink recovers uses neither."""
    assert spec.output_topic
    given = flink.get("execution.state-recovery.path")
    highly_available = flink.get("high-availability.type", "none").lower() != "none"
    with transactions_of(spec.output_topic) as kafka:
        if not (given or highly_available):
            return resume.restore_point(manifest, folder, kafka)
        points = _given_point(given, flink) if given else folder.restore_points()
        if not points:
            return None
        manifest.committed_through = min(manifest.committed_through, points[-1].number)  # Numbers go on from there.
        resume.choose_sink(points[-1], manifest, kafka)
        return points[-1]


def _given_point(uri: str, flink: Mapping[str, str]) -> list[RestorePoint]:
    storage = Storage(re.sub(r"^file:/+", "/", uri).removesuffix("/_metadata"), flink)
    point = read_point(storage, storage.root)
    if not point:
        raise UserError(f"{uri} is not a savepoint or checkpoint")
    return [point]


def _refuse_helper(*_: Any) -> NoReturn:
    raise UserError("this state is an earlier release's: resume it once with `seqflock run`, which upgrades it")
