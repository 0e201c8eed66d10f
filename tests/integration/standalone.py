"""A standalone Flink cluster on loopback, set up and started by the Docker image's scripts."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import psutil
import requests

from seqflock.kafka.java import LOOPBACK, child, free_port
from tests.integration.harness import alive, wait_until
from tests.support import ROOT


class Cluster:
    def __init__(self, address, processes):
        self.address, self.jobmanager, self.taskmanagers = address, processes[0], processes[1:]

    def family(self):
        parents = alive(psutil.Process(one.pid) for one in [self.jobmanager, *self.taskmanagers])
        return alive(process for parent in parents for process in [parent, *parent.children(recursive=True)])

    def kill_a_busy_taskmanager(self):
        busy = next(one for one in self.taskmanagers if len(psutil.Process(one.pid).children()) > 1)
        os.killpg(busy.pid, signal.SIGKILL)

    def slots(self):
        with suppress(requests.RequestException):
            return requests.get(f"http://{self.address}/overview", timeout=5).json().get("slots-total")


@contextmanager
def standalone_cluster(folder, taskmanagers=2):
    port, path = free_port(), os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"SEQFLOCK_PREFIX": str(folder), "PATH": path}
    subprocess.run([ROOT / "docker" / "prepare.sh"], env=environment, check=True)
    settings = {
        "rest.port": port,
        "rest.bind-address": LOOPBACK,
        "jobmanager.rpc.port": free_port(),
        "taskmanager.host": LOOPBACK,
        "taskmanager.numberOfTaskSlots": 2,
        "taskmanager.collect-sink.port": 0,
        "heartbeat.interval": "1s",
        "io.tmp.dirs": folder,
        "web.tmpdir": folder,
    }
    options = [part for name, value in settings.items() for part in ("-D", f"{name}={value}")]
    with ExitStack() as stack:
        processes = []
        for number, role in enumerate(["jobmanager", *["taskmanager"] * taskmanagers]):
            log = stack.enter_context((folder / f"{number}.out").open("wb"))
            command = [str(ROOT / "docker" / "entrypoint.sh"), role, *options]
            processes.append(stack.enter_context(child(command, log, environment, patience=0)))
        cluster = Cluster(f"{LOOPBACK}:{port}", processes)
        wait_until(lambda: cluster.slots() == 2 * taskmanagers)
        yield cluster
