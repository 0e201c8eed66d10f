"""What a job is told, and what it refuses, before Kafka or Flink is needed."""

import logging
import os
import pickle
import time
from pathlib import Path

import pytest
from kafka import KafkaConsumer, KafkaProducer

from seqflock.errors import UserError
from seqflock.jobs import checks
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.options import JobOptions
from seqflock.jobs.secrecy import secrets_hidden
from seqflock.jobs.spec import JobSpec
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import parse_place
from seqflock.kafka.security import Security
from seqflock.settings import Framing, ReadOptions, Settings

SECRET = "hunter2/secret+="
JAVA = f"""\
# Required connection configs for Kafka producer, consumer, and admin
bootstrap.servers=one.example:9092
security.protocol=SASL_SSL
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username='KEY' password='{SECRET}';
sasl.mechanism=PLAIN
client.dns.lookup=use_all_dns_ips
session.timeout.ms=45000
acks=all
"""
LIBRDKAFKA = f"""\
bootstrap.servers=one.example:9092
security.protocol=sasl_ssl
sasl.mechanisms=PLAIN
sasl.username=KEY
sasl.password = {SECRET}\x20
client.dns.lookup=use_all_dns_ips
session.timeout.ms=45000
"""


def spec(inputs, output, security=None, **options):
    settings, options = Settings.from_flat({"n_clusters": 2}), JobOptions.checked({"bounded": True} | options)
    return JobSpec(list(map(parse_place, inputs)), parse_place(output), settings, options, security or Security())


@pytest.mark.parametrize("text", [JAVA, LIBRDKAFKA, "\ufeff" + JAVA.replace("\n", "\r\n")])
def test_confluents_files_serve_both_clients(text, tmp_path):
    path = tmp_path / "client.properties"
    path.write_bytes(text.encode())
    security = Security.load(path, ["session.timeout.ms=50000", "compression.type=lz4"])
    assert str(pickle.loads(pickle.dumps(Kafka(parse_place("kafka:///t"), security))).topic).endswith("example:9092/t")
    consumer, java = security.for_python(KafkaConsumer.DEFAULT_CONFIG), security.for_java()
    assert (consumer["sasl_plain_password"], consumer["session_timeout_ms"]) == (SECRET, 50_000)
    assert "compression_type" not in consumer
    assert security.for_python(KafkaProducer.DEFAULT_CONFIG)["compression_type"] == java["compression.type"] == "lz4"
    assert java["sasl.jaas.config"].startswith("org.apache.flink.kafka.shaded.")
    assert java["sasl.jaas.config"].endswith(f'username="KEY" password="{SECRET}";')
    assert SECRET not in repr(security)


def test_confluents_oauth_line_keeps_its_extensions():
    module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLogin"
    options = f"clientId='a' clientSecret='{SECRET}' scope='s' extension_logicalCluster='lkc-1' extension_pool='p'"
    given = ["security.protocol=SASL_SSL", "sasl.mechanism=OAUTHBEARER", "token_url=https://issuer.example/token"]
    given += [f"sasl.jaas.config={module}Module required {options};"]
    security = Security.load(None, [*given, f"sasl.login.callback.handler.class={module}CallbackHandler"])
    assert security.extensions == {"logicalCluster": "lkc-1", "pool": "p"}
    assert security.for_java()["sasl.jaas.config"].endswith(options.replace("'", '"') + ";")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (SECRET.rstrip("="), "KEY=VALUE"),
        (SECRET, "neither a client property"),
        ("pasword=x", "'pasword' is neither"),
        (f"sasl.jaas.config=a.PlainLoginModule required password '{SECRET}';", "must be one"),
        (f"sasl.jaas.config=a.Krb5LoginModule required password='{SECRET}';", "must be one"),
        (f"sasl.password={SECRET}", "go together"),
        ("sasl.mechanism=GSSAPI", "sasl_mechanism"),
        ("isolation.level=read_uncommitted", "leave out"),
        ("acks=1", "leave out"),
        ("auto.offset.reset=latest", "--from"),
        (f"ssl.truststore.location={__file__}", "not in PEM"),
    ],
)
def test_a_bad_property_is_refused_without_its_value(option, message):
    with pytest.raises(UserError, match=message) as refusal:
        Security.load(None, [option, "sasl.username=ann"])
    assert "hunter2" not in str(refusal.value)


def test_a_secret_that_flink_quotes_is_hidden(caplog):
    security = Security.load(None, [f"ssl.truststore.password={SECRET}"])
    job = spec(["kafka://a:1/in"], "out", security, flink=["s3.secret-key=another"])
    with pytest.raises(UserError, match=r"^bad \*+ and \*+$"), secrets_hidden(job):
        logging.getLogger("seqflock").warning("restarts after %s", SECRET)
        raise UserError(f"bad {SECRET} and another")
    assert caplog.messages == ["restarts after ******"]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (["kafka://a:1/x", "file"], {}, "not both"),
        (["kafka://a:1/x", "kafka://b:1/y"], {}, "one Kafka cluster"),
        (["kafka://a:1/x", "kafka://a:1/x"], {}, "twice"),
        (["kafka:///x"], {}, "names no broker"),
        (["file"], {"start": "latest"}, "--from is for topics"),
        (["file"], {"consumer_group": "g"}, "--consumer-group is for topics"),
        (["kafka://a:1/x"], {"start": "committed"}, "needs the --consumer-group"),
        (["kafka://a:1/x"], {"start": "yesterday"}, "--from takes"),
        (["kafka://a:1/x"], {"expire": "soon"}, "not a duration"),
        (["kafka://a:1/x"], {"flink": ["pipeline.max-parallelism=8"]}, "cannot set"),
        (["file"], {"cluster": "a:1", "state": "s3://b/p"}, "shared folder"),
    ],
)
def test_no_option_is_ignored(inputs, options, message):
    with pytest.raises(UserError, match=message):
        checks.check_options(spec(inputs, "out", **options))


@pytest.mark.parametrize(
    ("reading", "message"), [({"group_column": "site"}, "without `id_column`"), ({"sheet": "a"}, "is for files")]
)
def test_no_column_option_is_ignored_on_a_topic(reading, message):
    job = spec(["kafka://a:1/x"], "out")
    job.reading = ReadOptions(**reading)
    with pytest.raises(UserError, match=message):
        checks.check_options(job)


def test_from_takes_a_time_or_a_duration():
    def start(text):
        return JobOptions(bounded=True, start=text).start_time("Asia/Tokyo").timestamp()

    assert start("1970-01-02T00:00Z") == start("1970-01-02 09:00") == start("1970-01-02") + 9 * 3600 == 86_400
    assert start("2h") == pytest.approx(time.time() - 7200, abs=60)


@pytest.mark.parametrize(
    ("source", "output", "state"),
    [
        ("data/a.csv", "data/../data/a.csv", None),
        ("data/a.csv", "soft", None),
        ("data/a.csv", "hard", None),
        ("data", "data/a.csv", None),
        ("data/a.csv", "seeds", None),
        ("data", "out", "data/state"),
        ("state/input/b.csv", "out", "state"),
        ("data/a.csv", "state/job.json", "state"),
    ],
)
def test_no_input_is_overwritten(source, output, state, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, ("data/a.csv", "state/input/b.csv", "seeds")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    os.symlink("data/a.csv", "soft")
    os.link("data/a.csv", "hard")
    checks.check_paths(spec(["data/a.csv"], "out", state="."), [Path("seeds")])
    with pytest.raises(UserError, match=r"same place|overlap"):
        checks.check_paths(spec([source], output, state=state), [Path("seeds")])


def test_a_stored_job_goes_on_only_as_itself(tmp_path):
    folder, manifest = StateFolder(tmp_path), spec(["in"], "out").new_manifest()
    spec(["moved/in"], "elsewhere", parallelism=3, expire="1h").adopt(manifest, folder)
    with pytest.raises(UserError, match="input is file other, but was file in"):
        spec(["other"], "out").adopt(manifest, folder)
    with pytest.raises(UserError, match="leave out --from"):
        spec(["in"], "out", start="2h").adopt(manifest, folder)


@pytest.mark.parametrize("location", ["gs://bucket/path", "s3://", f"s3://key:{SECRET[:7]}@bucket/path"])
def test_other_places_for_state_are_refused(location):
    with pytest.raises(UserError, match="s3://BUCKET/PATH") as refusal:
        StateFolder(location)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("registry", "lent"), [("https://ours.example", True), ("https://other.example", False)])
def test_the_registry_login_in_confluents_file_goes_only_to_its_registry(registry, lent, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    path = tmp_path / "client.properties"
    path.write_text(f"{JAVA}schema.registry.url=https://ours.example/\nbasic.auth.user.info=KEY:{SECRET}\n")
    job = spec(["kafka:///in"], "kafka:///out", Security.load(path, []))
    job.framing = Framing(format="avro", schema_registry=registry)
    job.lend_registry_login()
    assert os.environ == ({"SEQFLOCK_REGISTRY_USERNAME": "KEY", "SEQFLOCK_REGISTRY_PASSWORD": SECRET} if lent else {})
