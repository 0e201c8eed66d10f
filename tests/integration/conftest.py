"""One real Kafka for all tests: in a container where a Docker engine answers, and from its jars otherwise."""

import os
import shutil
import uuid
from contextlib import ExitStack, contextmanager

import pytest
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

import docker
from seqflock.kafka.broker import local_broker
from seqflock.kafka.java import LOOPBACK, free_port
from seqflock.kafka.places import Topic
from tests.integration.harness import Run, create_topic
from tests.integration.servers import s3_server


def docker_answers():
    try:
        return docker.from_env(timeout=3).ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def container_broker():
    port = free_port()
    container = DockerContainer("apache/kafka:4.1.1").waiting_for(LogMessageWaitStrategy("Kafka Server started"))
    container.ports["9092/tcp"] = (LOOPBACK, port)
    container.with_envs(
        KAFKA_NODE_ID="1",
        KAFKA_PROCESS_ROLES="broker,controller",
        KAFKA_LISTENERS="PLAINTEXT://:9092,INTERNAL://localhost:9094,CONTROLLER://localhost:9093",
        KAFKA_ADVERTISED_LISTENERS=f"PLAINTEXT://{LOOPBACK}:{port},INTERNAL://localhost:9094",
        KAFKA_LISTENER_SECURITY_PROTOCOL_MAP="PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        KAFKA_INTER_BROKER_LISTENER_NAME="INTERNAL",
        KAFKA_CONTROLLER_LISTENER_NAMES="CONTROLLER",
        KAFKA_CONTROLLER_QUORUM_VOTERS="1@localhost:9093",
        KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR="1",
        KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR="1",
        KAFKA_TRANSACTION_STATE_LOG_MIN_ISR="1",
    )
    with container:
        yield f"{LOOPBACK}:{port}"


@pytest.fixture(scope="session")
def kafka():
    if docker_answers():
        with container_broker() as address:
            yield address
    else:
        with local_broker() as broker:
            yield broker.address


@pytest.fixture
def s3(tmp_path_factory):
    """The variables that lead to a real S3 server on loopback, which has the bucket `bucket`."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on PATH, as an S3 server")
    with s3_server(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def topic(kafka):
    return lambda partitions=1: create_topic(Topic(kafka, f"test-{uuid.uuid4().hex[:8]}"), partitions)


@pytest.fixture
def start(tmp_path):
    """Starts `seqflock` commands in the background, and ends those still running after the test."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Run(tmp_path, arguments, **options))


@pytest.fixture(autouse=True)
def quick_jvm(monkeypatch):
    monkeypatch.setenv("JVM_ARGS", "-XX:TieredStopAtLevel=1")


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    """No test may find the developer's own cloud account, or ask for one."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


def pytest_collection_modifyitems(items):
    for item in items:
        if "integration" in item.path.parts:
            item.add_marker(pytest.mark.integration)
