import re
import subprocess

import pytest
import requests
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from seqflock.jobs.folder import StateFolder
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.java import free_port
from seqflock.kafka.places import Topic
from tests.integration.harness import PLAINTEXT
from tests.support import seqflock

SECRET = "hunter2secret"
PASSWORD = SECRET + "'\";\\ $x"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A local broker with TLS, client certificates, PLAIN and SCRAM, and the settings to reach it."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    module, escaped = "org.apache.kafka.common.security", PASSWORD.replace("\\", "\\\\").replace('"', '\\"')
    plain = f'{module}.plain.PlainLoginModule required user_ann="{escaped}";'
    overrides = {
        "listeners": f",SASL_SSL://localhost:{port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": key.read_text(),
        "ssl.keystore.certificate.chain": certificate.read_text(),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": certificate.read_text(),
    }
    config = folder / "kafka.toml"
    config.write_text(
        f"security_protocol = 'SASL_SSL'\nusername = 'ann'\n"
        f"ca_file = '{certificate}'\ncert_file = '{certificate}'\nkey_file = '{key}'"
    )
    with local_broker(overrides=overrides) as broker:
        with Kafka(Topic(broker.address, "any"), PLAINTEXT).client(KafkaAdminClient) as admin:
            admin.alter_user_scram_credentials(
                [UserScramCredentialUpsertion("ann", ScramMechanism.SCRAM_SHA_512, PASSWORD)]
            )
        yield f"kafka://localhost:{port}", {"SEQFLOCK_KAFKA_CONFIG": str(config), "SEQFLOCK_KAFKA_PASSWORD": PASSWORD}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_one_set_of_settings_serves_every_command_and_the_secret_shows_nowhere(secured, mechanism, start, tmp_path):
    server, env = secured
    env = env | {"SEQFLOCK_KAFKA_SASL_MECHANISM": mechanism, "SEQFLOCK_FLINK_LOG_LEVEL": "INFO"}
    source, sink, state = f"{server}/{mechanism}-in", f"{server}/{mechanism}-out", tmp_path / "state"
    seqflock("generate", "shapes", "-k", 2, "--to", source, env=env)
    job = start("run", "--input", source, "--output", sink, "-k", 2, "--state", state, env=env)
    watch = start("watch", sink, env=env)
    job.until(lambda: watch.output.count("assignment") >= 50)

    web, job_id = re.search("http://.*", job.output)[0], StateFolder(state).read().flink_job
    pages = ["", "/plan", "/config", "/exceptions", "/jobmanager/config", "/jobmanager/environment"]
    shown = [requests.get(f"{web}/jobs/{job_id}{page}", timeout=10).text for page in pages]
    shown += [" ".join(process.cmdline()) for process in job.family()]
    shown += [job.stop(), watch.stop(), *(path.read_text("latin-1") for path in state.rglob("*") if path.is_file())]
    assert "sasl.jaas.config" in (state / "flink.log").read_text()
    assert not any(SECRET in text for text in shown)


def test_a_wrong_password_gets_one_line_that_does_not_hold_it(secured):
    server, env = secured
    message = seqflock("watch", f"{server}/any", env=env | {"SEQFLOCK_KAFKA_PASSWORD": SECRET}, ok=False).stderr
    assert "credentials" in message
    assert SECRET not in message
    assert len(message.splitlines()) == 1
