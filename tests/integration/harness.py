import contextlib
import ipaddress
import json
import os
import signal
import socket
import subprocess
import time
import uuid

import psutil
from kafka import KafkaAdminClient

from seqflock.kafka.client import Kafka
from seqflock.kafka.security import Security
from seqflock.producers.replay import send
from tests.support import COMMAND, as_records, interleaved, of_type, segments

PLAINTEXT = Security()


def create_topic(topic, partitions=1):
    with Kafka(topic, PLAINTEXT).client(KafkaAdminClient) as admin:
        admin.create_topics({topic.name: {"num_partitions": partitions}}, wait_for_metadata=True)
    return topic


def produce(topic, values, security=PLAINTEXT):
    send(as_records(values), topic, security)


def committed(topic, security=PLAINTEXT):
    return [json.loads(raw) for poll in Kafka(topic, security).read(follow=False) for raw in poll]


def mixed_stream(gestures=200):
    """Four groups, which two workers share."""
    shapes = [segments("shapes", 3, gestures, 50, f"hands-{seed}", seed) for seed in range(3)]
    return interleaved(*shapes, segments("markov", 3, 9, 3500, "chains", size=100))


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return outcome


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def exposed_sockets(processes):
    listening = [one for process in processes for one in process.net_connections() if one.status == "LISTEN"]
    assert listening
    addresses = [ipaddress.ip_address(one.laddr.ip) for one in listening]
    return [one for one in addresses if not (getattr(one, "ipv4_mapped", None) or one).is_loopback]


def alive(processes, wanted=lambda process: True):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE and wanted(process):
                found.append(process)
    return found


class Run:
    """A command in the background, in a process group of its own, as under a shell."""

    def __init__(self, folder, arguments, env=None):
        self._log = folder / f"{uuid.uuid4().hex[:8]}.log"
        with self._log.open("wb") as log:
            command = [*COMMAND, *map(str, arguments)]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, env=os.environ | (env or {})
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.kill()
        print(self.output)

    @property
    def output(self):
        return self._log.read_text()

    def family(self):
        parent = psutil.Process(self.process.pid)
        return alive([parent, *parent.children(recursive=True)])

    def workers(self):
        return alive(self.family(), lambda process: "beam_boot" in " ".join(process.cmdline()))

    def until(self, condition):
        def checked():
            assert self.process.poll() is None, self.output
            return condition()

        return wait_until(checked)

    def until_assigned(self, topic, count):
        self.until(lambda: sum(not one["provisional"] for one in of_type(committed(topic), "assignment")) >= count)

    def finish(self, code=0):
        assert self.process.wait(300) == code, self.output
        assert "Traceback" not in self.output
        return self.output

    def stop(self, number=signal.SIGINT, code=0):
        family = self.family()
        os.killpg(self.process.pid, number)
        self.finish(code)
        wait_until(lambda: not alive(family), 15)
        return self.output

    def kill(self):
        self.stop(signal.SIGKILL, -signal.SIGKILL)
