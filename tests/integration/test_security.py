import os
import re
import subprocess
from contextlib import ExitStack
from unittest import mock

import pytest
import requests
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from seqflock.jobs.folder import StateFolder
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.java import free_port
from seqflock.kafka.places import Topic
from tests.integration.harness import PLAINTEXT, create_topic, produce
from tests.integration.servers import token_issuer
from tests.support import segments, seqflock

SECRET = "hunter2secret"
PASSWORD = SECRET + "'\";\\ $x"
IN_JAAS = PASSWORD.replace("\\", "\\\\").replace('"', '\\"')
MODULES = "org.apache.kafka.common.security"
# Those that docs/kafka.md lists, and no more.
RIGHTS = [
    (ResourceType.TOPIC, "in-", ACLOperation.READ),
    (ResourceType.TOPIC, "out-", ACLOperation.READ),
    (ResourceType.TOPIC, "out-", ACLOperation.WRITE),
    (ResourceType.GROUP, "seqflock-", ACLOperation.READ),
    (ResourceType.TRANSACTIONAL_ID, "seqflock-", ACLOperation.WRITE),
]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with rights, TLS, client certificates and three mechanisms: its open address, and ways to log in."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with token_issuer("ann", PASSWORD) as issuer:
        validator = f"{MODULES}.oauthbearer.OAuthBearerValidatorCallbackHandler"
        listener = {
            "plain.sasl.jaas.config": f'{MODULES}.plain.PlainLoginModule required user_ann="{IN_JAAS}";',
            "scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
            "oauthbearer.sasl.jaas.config": f"{MODULES}.oauthbearer.OAuthBearerLoginModule required;",
            "oauthbearer.sasl.server.callback.handler.class": validator,
            "ssl.client.auth": "required",
        }
        overrides = {f"listener.name.sasl_ssl.{name}": value for name, value in listener.items()} | {
            "listeners": f",SASL_SSL://localhost:{port}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": f"{issuer}/keys",
            "sasl.oauthbearer.expected.audience": "kafka",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": key.read_text(),
            "ssl.keystore.certificate.chain": certificate.read_text(),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.certificates": certificate.read_text(),
        }
        allowed = {"JDK_JAVA_OPTIONS": f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={issuer}/keys"}
        with ExitStack() as stack:
            with mock.patch.dict(os.environ, allowed):
                broker = stack.enter_context(local_broker(overrides=overrides))
            with Kafka(Topic(broker.address, "any"), PLAINTEXT).client(KafkaAdminClient) as admin:
                scram = UserScramCredentialUpsertion("ann", ScramMechanism.SCRAM_SHA_512, PASSWORD)
                admin.alter_user_scram_credentials([scram])
                admin.create_acls([right(*one) for one in RIGHTS])
            yield broker.address, logins(folder, f"localhost:{port}", f"{issuer}/token")


def right(kind, prefix, operation):
    resource = ResourcePattern(kind, prefix, ACLResourcePatternType.PREFIXED)
    return ACL("User:ann", "*", operation, ACLPermissionType.ALLOW, resource)


def logins(folder, server, token_url):
    """For each mechanism, the broker as a place names it, and the variables."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    (folder / "kafka.toml").write_text(
        f"security_protocol = 'SASL_SSL'\nusername = 'ann'\n"
        f"ca_file = '{certificate}'\ncert_file = '{certificate}'\nkey_file = '{key}'"
    )
    in_properties = IN_JAAS.replace("\\", "\\\\")
    (folder / "client.properties").write_text(
        f"# Required connection configs for Kafka producer, consumer, and admin\n"
        f"bootstrap.servers={server}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
        f"sasl.jaas.config={MODULES}.plain.PlainLoginModule required \\\n"
        f"  username='ann' password=\"{in_properties}\";\n"
        f"ssl.ca.location={certificate}\nssl.certificate.location={certificate}\nssl.key.location={key}\n"
        "client.dns.lookup=use_all_dns_ips\nsession.timeout.ms=45000\nacks=all\nclient.id=a-client\n"
        f"schema.registry.url=https://registry.invalid\nbasic.auth.credentials.source=USER_INFO\n"
        f"basic.auth.user.info=ann:{SECRET}\n",
        newline="\r\n",
    )
    toml = {"SEQFLOCK_KAFKA_CONFIG": str(folder / "kafka.toml"), "SEQFLOCK_KAFKA_PASSWORD": PASSWORD}
    oauth = {"SEQFLOCK_KAFKA_TOKEN_URL": token_url, "SEQFLOCK_KAFKA_SCOPE": "kafka"}
    return {
        "PLAIN": ("", {"SEQFLOCK_KAFKA_CONFIG": str(folder / "client.properties")}),
        "SCRAM-SHA-512": (server, toml | {"SEQFLOCK_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512"}),
        "OAUTHBEARER": (server, toml | oauth | {"SEQFLOCK_KAFKA_SASL_MECHANISM": "OAUTHBEARER"}),
    }


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_the_listed_rights_are_enough_and_the_secret_shows_nowhere(secured, mechanism, start, tmp_path):
    open_address, ways = secured
    server, env = ways[mechanism]
    env = env | {"SEQFLOCK_FLINK_LOG_LEVEL": "INFO", "SEQFLOCK_REGISTRY_TOKEN": SECRET}
    source, sink, state = f"kafka://{server}/in-{mechanism}", f"kafka://{server}/out-{mechanism}", tmp_path / "state"
    produce(Topic(open_address, f"in-{mechanism}"), segments("shapes", 2, 72, 50, "hands"))
    create_topic(Topic(open_address, f"out-{mechanism}"))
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
    assert "no property" not in job.output
    assert "Could not" not in job.output


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-512", "OAUTHBEARER"])
def test_a_wrong_password_gets_one_line_that_does_not_hold_it(secured, mechanism):
    server, env = secured[1][mechanism]
    message = seqflock("watch", f"kafka://{server}/any", env=env | {"SEQFLOCK_KAFKA_PASSWORD": SECRET}, ok=False).stderr
    assert "credentials" in message
    assert SECRET not in message
    assert len(message.splitlines()) == 1


def test_a_missing_right_gets_one_line(secured):
    server, env = secured[1]["SCRAM-SHA-512"]
    message = seqflock("generate", "shapes", "--to", f"kafka://{server}/forbidden", env=env, ok=False).stderr
    assert "Authorization" in message
    assert len(message.splitlines()) == 1
