"""A single-node Apache Kafka on loopback, run from its jars."""

import base64
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from seqflock.errors import UserError
from seqflock.kafka.jars import jars
from seqflock.kafka.java import LOOPBACK, child, free_port, java

START_SECONDS = 90


class Broker(NamedTuple):
    address: str
    process: subprocess.Popen[bytes]
    log: Path


@contextmanager
def local_broker(
    port: int = 0, data: Path | None = None, jar_folder: Path | None = None, overrides: Mapping[str, str] | None = None
) -> Iterator[Broker]:
    """Without `data`, the topics are deleted on exit. `overrides` are Kafka's own settings."""
    executable, port = java(), free_port(port)
    classpath = os.pathsep.join(map(str, jars("broker", jar_folder)))
    launch = [executable, "-Xmx1g", "-XX:+UseSerialGC", "-cp", classpath]
    with ExitStack() as stack:
        folder = (data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="seqflock-kafka-")))).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder / "broker.lock", timeout=0))
        except Timeout:
            raise UserError(f"another broker is using {folder}: stop it, or choose another --data") from None
        settings, log_path = folder / "server.properties", folder / "broker.log"
        settings.write_text(_properties(port, folder / "topics", overrides or {}), encoding="ascii")
        log = stack.enter_context(log_path.open("wb"))
        if not (folder / "topics" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            formatting = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "--config", str(settings)]
            with child([*launch, "-XX:TieredStopAtLevel=1", *formatting], log) as process:
                if process.wait():
                    raise _failure(log_path)
        # Topics that are about to be deleted need no orderly shutdown.
        process = stack.enter_context(child([*launch, "kafka.Kafka", str(settings)], log, patience=30 if data else 0))
        _await_start(process, log_path)
        yield Broker(f"{LOOPBACK}:{port}", process, log_path)


def serve(port: int, data: Path | None, jar_folder: Path | None) -> None:
    with suppress(KeyboardInterrupt), local_broker(port, data, jar_folder) as broker:
        print(f"Kafka is ready at {broker.address}. Ctrl-C stops it.", flush=True)
        broker.process.wait()
        raise _failure(broker.log)


def _properties(port: int, topics: Path, overrides: Mapping[str, str]) -> str:
    controller = f"{LOOPBACK}:{free_port()}"
    settings = {
        "process.roles": "broker,controller",
        "node.id": "1",
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{controller}{overrides.get('listeners', '')}",
        "log.dirs": str(topics),
        "offsets.topic.replication.factor": "1",
        "offsets.topic.num.partitions": "1",
        "transaction.state.log.replication.factor": "1",
        "transaction.state.log.min.isr": "1",
        "transaction.state.log.num.partitions": "1",
        "group.initial.rebalance.delay.ms": "0",
        "broker.session.timeout.ms": "4000",  # A restart after a crash waits for the old session to end.
        "broker.heartbeat.interval.ms": "500",
    }
    settings |= {name: value for name, value in overrides.items() if name != "listeners"}
    return "".join(f"{name}={_escaped(value)}\n" for name, value in settings.items())


def _escaped(value: str) -> str:
    """Java reads a properties file as Latin-1 with UTF-16 escapes."""
    units = value.encode("utf-16-be").hex(" ", 2).split()
    return "".join(chr(int(unit, 16)) if "0020" <= unit < "007f" and unit != "005c" else f"\\u{unit}" for unit in units)


def _await_start(process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while b"Kafka Server started" not in log.read_bytes():
        if process.poll() is not None or time.monotonic() > deadline:
            raise _failure(log)
        time.sleep(0.1)


def _failure(log: Path) -> UserError:
    lines = log.read_text(errors="replace").splitlines()
    causes = [line for line in lines if "Exception" in line and not line.startswith("\t")] or lines or ["no output"]
    return UserError(f"Kafka stopped: {causes[-1][:300]}")
