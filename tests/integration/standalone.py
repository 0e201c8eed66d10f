"""A standalone Flink cluster on loopback, started from the wheel's scripts."""

import os
import signal
import sys
from contextlib import ExitStack, contextmanager, suppress

import psutil
import requests

from seqflock.jobs.java import LOOPBACK, child, free_port
from seqflock.jobs.workarounds import flink_home, write_loopback_jar
from tests.integration.harness import alive, wait_until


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
    home, port = flink_home(), free_port()
    for name in ("lib", "conf", "log"):
        (folder / name).mkdir(parents=True)
    for jar in [*(home / "lib").iterdir(), *(home / "opt").glob("flink-python*")]:
        (folder / "lib" / jar.name).symlink_to(jar)
    write_loopback_jar(folder / "lib")
    for path in (home / "conf").iterdir():
        (folder / "conf" / path.name).write_bytes(path.read_bytes())
    environment = os.environ | {f"FLINK_{name.upper()}_DIR": str(folder / name) for name in ("lib", "conf", "log")}
    environment |= {"FLINK_HOME": str(home), "FLINK_PID_DIR": str(folder)}
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), environment["PATH"]])
    settings = {
        "rest.port": port,
        "rest.bind-address": LOOPBACK,
        "jobmanager.rpc.port": free_port(),
        "taskmanager.numberOfTaskSlots": 2,
        "taskmanager.collect-sink.port": 0,
        "heartbeat.interval": "1s",
        "io.tmp.dirs": folder,
        "web.tmpdir": folder,
    }
    options = [part for name, value in settings.items() for part in ("-D", f"{name}={value}")]
    with ExitStack() as stack:
        processes = []
        for number, script in enumerate(["jobmanager.sh", *["taskmanager.sh"] * taskmanagers]):
            log = stack.enter_context((folder / f"{number}.out").open("wb"))
            command = [str(home / "bin" / script), "start-foreground", *options]
            processes.append(stack.enter_context(child(command, log, environment, patience=0)))
        cluster = Cluster(f"{LOOPBACK}:{port}", processes)
        wait_until(lambda: cluster.slots() == 2 * taskmanagers)
        yield cluster
