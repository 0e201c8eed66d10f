"""Starting a job of any engine between two new topics, filling its input and reading its output."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from platformdirs import user_cache_path

from seqflock.jobs.options import JobOptions

QUIX_REQUIREMENTS = "quixstreams[avro]==3.28.1", "dtaidistance>=2.4"
COMMIT_SECONDS = JobOptions(bounded=True).checkpoint_every  # Each peer commits as often as seqflock does.
PATIENCE_SECONDS = 600  # Without any output.
ROOT = Path(__file__).parents[2]


def seqflock_job(options):
    def command(servers, source, sink, state):
        places = "--input", f"kafka://{servers}/{source}", "--output", f"kafka://{servers}/{sink}", "--state", state
        return [sys.executable, "-m", "seqflock", "run", *places, *options]

    return command


def quix_job(kind, *options):
    options = *options, "--commit-every", COMMIT_SECONDS
    return lambda *places: [_quix_python(), "-m", "benchmarks.peers.quix", kind, *places, *options]


def flink_job(kind, *options):
    return lambda *places: [sys.executable, "-m", "benchmarks.peers.flink", kind, *places, *options]


@cache
def _quix_python():
    folder = user_cache_path("seqflock") / "benchmark-quix"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists() or installed.read_text() != repr(QUIX_REQUIREMENTS):
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *QUIX_REQUIREMENTS], check=True)
        installed.write_text(repr(QUIX_REQUIREMENTS))
    return python


class Running:
    def __init__(self, servers, source, consumer, process, log):
        self.source = source
        self.peak_bytes = 0
        self._servers = servers
        self._consumer = consumer
        self._process = process
        self._log = log
        self._heard_at = time.monotonic()

    def producer(self, **settings):
        return Producer({"bootstrap.servers": self._servers, "linger.ms": 5, "log_level": 3} | settings)

    def send(self, producer, records):
        """Returns how many."""
        count = 0
        for count, (key, value) in enumerate(records, 1):
            producer.produce(self.source, value, key)
            if count % 20_000 == 0:
                producer.flush()
        return count

    @contextmanager
    def transaction(self):
        """What is sent in the block appears to the job all at once, at its end."""
        producer = self.producer(**{"transactional.id": self.source, "transaction.timeout.ms": 900_000})
        producer.init_transactions()
        producer.begin_transaction()
        yield producer
        producer.commit_transaction()
        self._heard_at = time.monotonic()

    def poll(self):
        """The output's committed values that have come since the last call."""
        values = [message.value() for message in self._consumer.consume(10_000, 0.02) if not message.error()]
        if values:
            self._heard_at = time.monotonic()
        if self._process.poll() is not None or time.monotonic() - self._heard_at > PATIENCE_SECONDS:
            raise RuntimeError(f"the job has stopped or is silent:\n{self._log.read_text()[-3000:]}")
        return values

    def processes(self):
        """The job's command, its JVM and its workers."""
        parent = psutil.Process(self._process.pid)
        return [parent, *parent.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:4]) for process in self.processes())

    def watch_memory(self, stopped):
        while not stopped.wait(0.5):
            with suppress(psutil.Error):  # A process has just ended.
                self.peak_bytes = max(self.peak_bytes, sum(process.memory_info().rss for process in self.processes()))

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            for process in self.processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@contextmanager
def running(servers, job):
    """`job` gives a command from the servers, the two topics and a folder for state. Each topic has one partition."""
    source, sink = uuid.uuid4().hex, uuid.uuid4().hex
    admin = AdminClient({"bootstrap.servers": servers, "log_level": 3})
    for created in admin.create_topics([NewTopic(source, 1), NewTopic(sink, 1)]).values():
        created.result()
    with ExitStack() as stack:
        stack.callback(lambda: [deleted.result() for deleted in admin.delete_topics([source, sink]).values()])
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        settings = {"bootstrap.servers": servers, "group.id": sink, "enable.auto.commit": False, "log_level": 3}
        prompt = {"fetch.wait.max.ms": 50, "fetch.queue.backoff.ms": 10}
        consumer = stack.enter_context(closing(Consumer(settings | prompt | {"isolation.level": "read_committed"})))
        consumer.assign([TopicPartition(sink, 0, 0)])

        command = [str(part) for part in job(servers, source, sink, folder / "state")]
        log = stack.enter_context((folder / "log").open("wb"))
        environment = os.environ | {"TMPDIR": str(folder)}  # A killed job cannot remove its temporary files.
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, cwd=ROOT, env=environment))
        run = Running(servers, source, consumer, process, folder / "log")
        stack.callback(run.kill)

        stopped = threading.Event()
        threading.Thread(target=run.watch_memory, args=[stopped], daemon=True).start()
        stack.callback(stopped.set)
        yield run
