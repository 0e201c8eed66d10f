"""Flink's processes on loopback, set up and started by the Docker image's scripts."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import psutil
import requests

from seqflock.kafka.java import LOOPBACK, child, free_port, java
from tests.integration.harness import alive, listens, wait_until
from tests.support import ROOT


class Home:
    """A folder that prepare.sh has filled. Its processes end when its block does."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        self._environment = os.environ | {"SEQFLOCK_PREFIX": str(folder), "PATH": path}
        self._stack = ExitStack()
        self._processes = []
        self.settings = {
            "rest.port": self.port,
            "rest.address": LOOPBACK,
            "rest.bind-address": LOOPBACK,
            "jobmanager.rpc.port": free_port(),
            "taskmanager.host": LOOPBACK,
            "taskmanager.numberOfTaskSlots": 2,
            "taskmanager.collect-sink.port": 0,
            "heartbeat.interval": "1s",
            "metrics.fetcher.update-interval": "1s",
            "web.refresh-interval": "250ms",
            "io.tmp.dirs": folder,
            "web.tmpdir": folder,
        }

    def __enter__(self):
        subprocess.run([ROOT / "docker" / "prepare.sh"], env=self._environment, check=True)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *arguments):
        options = [part for name, value in self.settings.items() for part in ("-D", f"{name}={value}")]
        return self._spawn([ROOT / "docker" / "entrypoint.sh", *arguments, *options], arguments[0])

    def start_zookeeper(self):
        """Flink's jar holds a whole ZooKeeper."""
        port, settings = free_port(), self.folder / "zoo.cfg"
        settings.write_text(
            f"clientPortAddress={LOOPBACK}\nclientPort={port}\ndataDir={self.folder / 'zookeeper'}\n"
            "tickTime=500\nadmin.enableServer=false\n"
        )
        server = "org.apache.flink.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain"
        self._spawn([java(), "-XX:TieredStopAtLevel=1", "-cp", f"{self.folder}/lib/*", server, settings], "zookeeper")
        wait_until(lambda: listens(port))
        return f"{LOOPBACK}:{port}"

    def _spawn(self, command, name):
        log = self._stack.enter_context((self.folder / f"{name}-{len(self._processes)}.out").open("wb"))
        process = self._stack.enter_context(child(list(map(str, command)), log, self._environment, patience=0))
        self._processes.append(process)
        return process

    def logs(self, name="*"):
        return "".join(path.read_text(errors="replace") for path in sorted(self.folder.glob(f"{name}-*.out")))

    def family(self):
        parents = alive(psutil.Process(one.pid) for one in self._processes if one.poll() is None)
        return alive(process for parent in parents for process in [parent, *parent.children(recursive=True)])

    def get(self, path):
        with suppress(requests.RequestException):
            return requests.get(f"http://{self.address}/{path}", timeout=5).json()
        return {}


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def kill_a_busy_one(taskmanagers):
    kill(next(one for one in taskmanagers if len(psutil.Process(one.pid).children()) > 1))


@contextmanager
def standalone_cluster(folder):
    """The home, and two TaskManagers."""
    with Home(folder) as home:
        home.start("jobmanager")
        taskmanagers = [home.start("taskmanager"), home.start("taskmanager")]
        wait_until(lambda: home.get("overview").get("slots-total") == 4)
        yield home, taskmanagers
