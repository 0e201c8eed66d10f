"""A registry that is down, locked or flooded with garbage ids never costs a good record."""

import base64
import ipaddress
import pickle
import random
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from seqflock.errors import UserError
from seqflock.formats import registry as client
from seqflock.formats.framing import Deserialiser
from seqflock.formats.registry import RegistryError
from seqflock.settings import Framing
from seqflock.stream.rejections import Rejection
from tests.registry import local_registry

SCHEMA = {"type": "record", "name": "Event", "fields": [{"name": "temp", "type": "int"}]}
EVENT = {"temp": 3}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0, 0, 0))


@pytest.fixture
def registry():
    with local_registry(first_id=100_001) as running:
        yield running


def deserialiser(url):
    return Deserialiser(Framing(format="avro", schema_registry=url))


def framed(schema_id):
    return b"\0" + schema_id.to_bytes(4) + b"\x06"


def test_a_schema_is_fetched_once(registry):
    raw, reader = registry.avro_writer(SCHEMA)(EVENT), deserialiser(registry.url)
    registry.requests.clear()
    assert reader.documents([raw, raw]) + reader.documents([raw]) == [EVENT] * 3
    assert len(registry.requests) == 1


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500, 503])
def test_a_short_failure_is_waited_out_and_a_long_one_raises(registry, status):
    raw, reader = registry.avro_writer(SCHEMA)(EVENT), deserialiser(registry.url)
    registry.failures = [status] * 7
    with pytest.raises(RegistryError, match=f"HTTP {status}"):
        reader.documents([raw])
    assert reader.documents([raw]) == [EVENT]


def test_a_failure_while_fetching_a_reference_raises(registry, monkeypatch):
    registry.register("part", SCHEMA)
    raw = framed(registry.register("whole", '"Event"', references=[{"name": "Event", "subject": "part", "version": 1}]))
    reader = deserialiser(registry.url)
    with monkeypatch.context() as patch, pytest.raises(RegistryError):
        patch.setattr(registry, "_answer_for_subject", lambda *_: (500, {}))
        reader.documents([raw])
    assert reader.documents([raw]) == [EVENT]


def test_a_stopped_registry_raises_unless_another_url_answers(registry):
    with local_registry() as stopped:
        pass
    raw = registry.avro_writer(SCHEMA)(EVENT)
    with pytest.raises(RegistryError, match="does not answer"):
        deserialiser(stopped.url).documents([raw])
    assert deserialiser(f"{stopped.url}, {registry.url}/").documents([raw]) == [EVENT]


def test_the_check_passes_an_empty_registry_and_fails_a_wrong_url(registry):
    deserialiser(registry.url).check_registry()
    with pytest.raises(RegistryError, match="check the URL"):
        deserialiser(f"{registry.url}/api").check_registry()


@pytest.mark.parametrize(
    ("variables", "header"),
    [
        ({"USERNAME": "zoë", "PASSWORD": "hunter2"}, "Basic " + base64.b64encode("zoë:hunter2".encode()).decode()),
        ({"TOKEN": "hunter2\n"}, "Bearer hunter2"),
    ],
)
def test_the_login_travels_to_workers_and_shows_nowhere(registry, monkeypatch, variables, header):
    raw = registry.avro_writer(SCHEMA)(EVENT)
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(f"SEQFLOCK_REGISTRY_{name}", value)
        pickled = pickle.dumps(deserialiser(registry.url))
    reader = pickle.loads(pickled)
    registry.authorization = "another"
    with pytest.raises(RegistryError, match="refuses the login") as caught:
        reader.documents([raw])
    assert "hunter2" not in f"{caught.value} {reader!r} {vars(reader._registry)}"
    registry.authorization = header
    assert reader.documents([raw]) == [EVENT]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"PASSWORD": "hunter2"}, "go together"),
        ({"USERNAME": "me", "PASSWORD": "hunter2", "TOKEN": "hunter2"}, "not both"),
        ({"TOKEN": "hunter2\nx"}, "one line"),
        ({"CA_FILE": "absent.pem"}, "No such file"),
        ({"CA_FILE": __file__}, "no PEM certificate"),
    ],
)
def test_a_bad_login_fails_before_any_record(registry, monkeypatch, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(f"SEQFLOCK_REGISTRY_{name}", value)
    with pytest.raises(UserError, match=words) as caught:
        deserialiser(registry.url)
    assert "hunter2" not in str(caught.value)


def test_tls_needs_the_ca_file_only_where_the_job_is_submitted(tmp_path, monkeypatch):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    )
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "server.pem").write_bytes(certificate + private)
    (tmp_path / "ca.pem").write_bytes(certificate)

    with local_registry(certificate=tmp_path / "server.pem") as registry:
        raw = framed(registry.register("events", SCHEMA))
        with pytest.raises(RegistryError, match="SEQFLOCK_REGISTRY_CA_FILE"):
            deserialiser(registry.url).documents([raw])
        monkeypatch.setenv("SEQFLOCK_REGISTRY_CA_FILE", str(tmp_path / "ca.pem"))
        reader = deserialiser(registry.url)
        (tmp_path / "ca.pem").unlink()
        assert reader.documents([raw]) == [EVENT]


def test_an_unknown_id_is_read_once_it_is_registered(registry):
    reader = deserialiser(registry.url)
    assert isinstance(reader.documents([framed(100_001)])[0], Rejection)
    assert reader.documents([framed(registry.register("events", SCHEMA))]) == [EVENT]


@pytest.mark.parametrize("garbage", [range(2000), random.Random(0).sample(range(2**32), 2000)], ids=["low", "random"])
def test_new_schemas_are_found_in_a_flood_of_garbage_ids(registry, garbage):
    reader = deserialiser(registry.url)
    for batch in range(2):
        good = [framed(registry.register("events", SCHEMA | {"doc": f"{batch} {at}"})) for at in range(4)]
        results = reader.documents([*map(framed, garbage), *good])
        assert results[-4:] == [EVENT] * 4
        assert all("has no schema" in result.reason for result in results[:-4])
    assert len(registry.requests) < 40


def test_a_trickle_of_garbage_ids_costs_few_requests(registry):
    good, reader = framed(registry.register("events", SCHEMA)), deserialiser(registry.url)
    for schema_id in random.Random(0).sample(range(2**32), 500):
        assert reader.documents([framed(schema_id), good])[1] == EVENT
    assert len(registry.requests) < 20


def test_garbage_ids_are_bounded_without_the_list_too(registry):
    registry.lists_schemas = False
    raws = [*map(framed, random.Random(0).sample(range(2**32), 2000)), framed(registry.register("events", SCHEMA))]
    assert deserialiser(registry.url).documents(raws)[-1] == EVENT
    assert len(registry.requests) <= client.MAX_MISSES_WITHOUT_LIST + 2


def test_schemas_that_the_list_leaves_out_are_still_read(registry):
    raws = [framed(registry.register(f"topic-{at}", SCHEMA | {"doc": str(at)})) for at in range(20)]
    registry.subjects = {"topic-0": registry.subjects["topic-0"]}
    assert deserialiser(registry.url).documents(raws) == [EVENT] * 20
