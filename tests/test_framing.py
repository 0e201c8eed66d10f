"""JSON, Avro and Protobuf records, as Confluent's own serialisers write them, become documents or rejections."""

import io
import json
import pickle
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import json_format, message_factory

from seqflock.errors import UserError
from seqflock.formats import framing
from seqflock.formats.framing import Deserialiser
from seqflock.formats.protobuf_schemas import ProtoFile, read_descriptor_set
from seqflock.settings import Framing
from seqflock.stream.rejections import Rejection
from tests.registry import DEVICE_SCHEMA, local_registry

TIME = datetime(2027, 1, 4, 10, 0, 0, 250_000, UTC)
EVENT = {"device_id": "pump-12", "site": "plant-7", "ts": TIME, "vibration": 0.4, "temp": 61.2, "kind": "a"}
PLACE_PROTO = 'syntax = "proto3"; package plant; message Place { string site = 1; }'
EVENT_PROTO = """
syntax = "proto3";
package plant;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "confluent/type/decimal.proto";
import "plant/place.proto";
message Part { string name = 1; Part within = 2; }
message Event {
  enum State { IDLE = 0; BUSY = 1; }
  message Inner { sint32 level = 1; }
  string device_id = 1;
  google.protobuf.Timestamp ts = 2;
  double vibration = 3;
  optional double temp = 4;
  State state = 5;
  Place place = 6;
  int64 count = 7;
  repeated float values = 8;
  map<string, double> extra = 9;
  google.protobuf.DoubleValue load = 10;
  confluent.type.Decimal price = 11;
  oneof reading { int32 whole = 12; bytes mac = 13; }
  repeated Part parts = 14;
}
"""
ZEROS = {"device_id": "", "vibration": 0, "state": "IDLE", "count": 0, "values": [], "extra": {}, "parts": []}


@pytest.fixture
def registry():
    with local_registry() as running:
        yield running


@pytest.fixture(scope="module")
def proto(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos") / "plant"
    folder.mkdir()
    (folder / "place.proto").write_text(PLACE_PROTO)
    (folder / "event.proto").write_text(EVENT_PROTO, "utf-8-sig")
    return folder / "event.proto"


@pytest.fixture(scope="module")
def message(proto):
    """Makes a message from its name and its fields in Protobuf's JSON."""
    file = ProtoFile(read_descriptor_set(proto))
    return lambda name, /, **fields: json_format.ParseDict(
        fields, message_factory.GetMessageClass(file.message_named(name))()
    )


def read(raws, **settings):
    """Through a pickle, as on a worker."""
    deserialiser = Deserialiser(Framing.checked(settings))
    deserialiser.documents(raws[:1])
    return pickle.loads(pickle.dumps(deserialiser)).documents(raws)


def record_of(name="Event", **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def bare_avro(schema, value):
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, value)
    return stream.getvalue()


def saved(folder, schema):
    (folder / "event.avsc").write_text(json.dumps(schema), "utf-8-sig")
    return str(folder / "event.avsc")


def assert_rejected(result, code, words):
    assert isinstance(result, Rejection)
    assert result.code == code
    assert words in result.reason


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (None, "is null"),
        (b"", "truncated"),
        (b'{"a": 1', "truncated"),
        (b'{"a": NaN}', "write a missing reading as null"),
        (b'{"a": 1e999}', "out of range"),
        (b'{"a": "\xe9"}', "not UTF-8"),
        ('{"a": 1}'.encode("utf-16"), "not UTF-8"),
        ('{"a": 1}'.encode("utf-8-sig"), "byte order mark"),
        (b"[1]", "not a JSON object"),
        pytest.param(b'{"a":' * 100_000, "nested too deeply", id="deep"),
        (b'\0\0\0\0\7{"a": 1}', "Confluent's framing (schema 7), not plain JSON: set format and schema_registry"),
        (bare_avro(DEVICE_SCHEMA, EVENT), "binary, not JSON"),
        (b"\x1f\x8b\x08", "gzip"),
    ],
)
def test_bad_json_is_rejected_with_its_cause_among_good_records(raw, words):
    before, bad, after = read([b'{"a": {"b": 1}}', raw, b'{"a": null}'])
    assert (before, after) == ({"a": {"b": 1}}, {"a": None})
    assert_rejected(bad, "bad-json", words)


def test_a_huge_record_is_not_parsed():
    assert_rejected(read([b" " * 2**24 + b"{}"])[0], "too-large", "16 MiB")


def test_json_with_a_registry_may_be_framed_or_bare(registry):
    from confluent_kafka.schema_registry.json_schema import JSONSerializer

    write = registry.writer(JSONSerializer, json.dumps({"title": "Event", "type": "object"}))
    assert read([write({"a": 1}), b'{"a": 2}'], schema_registry=registry.url) == [{"a": 1}, {"a": 2}]


def test_each_avro_record_is_read_with_the_schema_that_wrote_it(registry):
    old = registry.avro_writer(record_of(id="string", temp="int"))
    new = registry.avro_writer(record_of(load=["null", "double"], id="string", temp="double"))
    events = [{"id": "a", "temp": 1}, {"load": None, "id": "b", "temp": 2.5}, {"id": "c", "temp": 3}]
    raws = [old(events[0]), new(events[1]), old(events[2])]
    assert read(raws, format="avro", schema_registry=registry.url) == events


def test_avro_types_come_as_plain_values(registry):
    decimal = {"logicalType": "decimal", "precision": 9, "scale": 2}
    cases = {
        "price": (["null", {"type": "bytes"} | decimal], Decimal("-12.34"), -12.34),
        "cost": ({"type": "fixed", "name": "Cost", "size": 8} | decimal, Decimal("0.10"), 0.1),
        "state": ({"type": "enum", "name": "State", "symbols": ["IDLE", "BUSY"]}, "BUSY", "BUSY"),
        "id": ({"type": "string", "logicalType": "uuid"}, uuid.UUID(int=1), str(uuid.UUID(int=1))),
        "mac": ("bytes", b"\x01\xff", "01ff"),
        "day": ({"type": "int", "logicalType": "date"}, date(2027, 1, 4), datetime(2027, 1, 4)),
        "ts": ({"type": "long", "logicalType": "timestamp-micros"}, TIME, TIME),
        "local": ({"type": "long", "logicalType": "local-timestamp-nanos"}, 10**9, datetime(1970, 1, 1, 0, 0, 1)),
        "place": (["null", record_of("Place", site="string")], {"site": "x"}, {"site": "x"}),
        "more": ({"type": "map", "values": {"type": "array", "items": "Cost"}}, {"a": [Decimal(2)]}, {"a": [2.0]}),
    }
    types, written, expected = ({name: case[at] for name, case in cases.items()} for at in range(3))
    (document,) = read([registry.avro_writer(record_of(**types))(written)], format="avro", schema_registry=registry.url)
    assert repr(document) == repr(expected)


def test_avro_references_are_followed_also_from_a_union_of_event_types(registry):
    def reference(name):
        return {"name": name, "subject": f"types/{name}", "version": 1}

    registry.register("types/Place", record_of("Place", site="string"))
    registry.register("types/Start", record_of("Start", at="Place"), references=[reference("Place")])
    registry.register("types/Stop", record_of("Stop", was="Place"), references=[reference("Place")])
    references = [SchemaReference(**reference(name)) for name in ("Start", "Stop")]
    write = registry.avro_writer(Schema('["Start", "Stop"]', "AVRO", references))
    events = [{"at": {"site": "x"}}, {"was": {"site": "y"}}]
    assert read([write(event) for event in events], format="avro", schema_registry=registry.url) == events


def test_an_avro_schema_file_reads_framed_and_bare_records_even_if_they_start_with_zeros(registry, tmp_path):
    schema = record_of(note=["null", "string"], count="long", id="string", temp="double")
    events = [{"note": note, "count": count, "id": "pump-1", "temp": 0.5} for note in (None, "x") for count in (0, 9)]
    raws = [*map(registry.avro_writer(schema), events), *(bare_avro(schema, event) for event in events)]
    deserialiser = Deserialiser(Framing(format="avro", schema=saved(tmp_path, schema)))
    (tmp_path / "event.avsc").unlink()
    assert pickle.loads(pickle.dumps(deserialiser)).documents(raws) == events * 2


def test_bad_avro_is_rejected_with_its_cause(registry):
    good = registry.avro_writer()(EVENT)
    cases = {
        good[:-3]: "does not fit its schema, 1",
        good + b"x": "bytes are left",
        good[5:]: "lacks Confluent's framing",
        b'{"a": 1}': "is JSON, not Avro: set format to json",
        b"\0\0\0\0\x63" + good[5:]: "has no schema 99",
        b"\xc3\x01" + good: "single-object encoding",
        registry.avro_writer('"string"')("text"): "not a record",
        bytes([0, 0, 0, 0, registry.register("p", PLACE_PROTO, "PROTOBUF"), 0]): "is Protobuf: set format to protobuf",
        bytes([0, 0, 0, 0, registry.register("q", record_of(at="Gone")), 0]): "the type Gone is not defined",
    }
    *results, last = read([*cases, good], format="avro", schema_registry=registry.url)
    assert last == EVENT
    for result, words in zip(results, cases.values(), strict=True):
        assert_rejected(result, "bad-avro", words)
    assert_rejected(read([good], schema_registry=registry.url)[0], "bad-json", "is Avro: set format to avro")


def test_protobuf_from_a_registry_or_a_file_framed_or_bare(registry, proto, message, tmp_path):
    same = {"device_id": "p", "temp": 0, "state": "BUSY", "place": {"site": "x"}, "count": 2**60, "values": [1.5]}
    same |= {"extra": {"a": 1}, "load": 0, "parts": [{"name": "a", "within": {"name": "b"}}]}
    full = message("Event", **same, ts="2027-01-04T10:00:00.25Z", price={"value": "+y4=", "scale": 2}, mac="Af8=")
    messages = [full, message("Event"), message("Event", state=7, whole=0)]
    expected = [ZEROS | same | {"ts": TIME, "price": -12.34, "mac": "01ff"}, ZEROS, ZEROS | {"state": "7", "whole": 0}]
    framed = [registry.writer(ProtobufSerializer, type(full))(one) for one in messages]
    assert read(framed, format="protobuf", schema_registry=registry.url) == expected

    (tmp_path / "event.desc").write_bytes(read_descriptor_set(proto))
    bare = [one.SerializeToString() for one in messages]
    for file in (proto, tmp_path / "event.desc"):
        assert read(framed + bare, format="protobuf", schema=str(file)) == expected * 2


def test_the_framing_says_which_message_of_a_file_a_record_is(registry, message):
    messages = [message("Part", name="a"), message("Event.Inner", level=-3)]
    raws = [registry.writer(ProtobufSerializer, type(one))(one) for one in messages]
    assert read(raws, format="protobuf", schema_registry=registry.url) == [{"name": "a"}, {"level": -3}]


def test_a_registry_may_give_protobuf_schemas_as_text(registry, message):
    registry.register("place", PLACE_PROTO, "PROTOBUF")
    references = [{"name": "plant/place.proto", "subject": "place", "version": 1}]
    header = bytes([0, 0, 0, 0, registry.register("events", EVENT_PROTO, "PROTOBUF", references), 2, 2])
    raw = header + message("Event", place={"site": "x"}).SerializeToString()
    assert read([raw], format="protobuf", schema_registry=registry.url) == [ZEROS | {"place": {"site": "x"}}]


def test_bad_protobuf_is_rejected_with_its_cause(proto, message):
    cases = {
        message("Event", device_id="pump").SerializeToString()[:-1]: "not a message plant.Event",
        b"\x18\x05": "vibration was written with another type",
        b'{"a": 1}': "is JSON, not Protobuf",
        b"\0\0\0\0\1\x02\x12": "no message at",
        b"\0\0\0\0\1": "no message indexes",
        b"\x12\x09\x08" + b"\xff" * 7 + b"\x7f": "out of range",
    }
    *results, newer = read([*cases, b"\xf8\x01\x05"], format="protobuf", schema=str(proto))
    assert newer == ZEROS  # It has only a field that the file lacks.
    for result, words in zip(results, cases.values(), strict=True):
        assert_rejected(result, "bad-protobuf", words)


def test_bare_records_of_a_file_with_several_messages_need_schema_message(tmp_path):
    (tmp_path / "two.proto").write_text(
        'syntax = "proto2"; message A { optional int32 a = 1; } message B { optional int32 b = 1; }'
    )
    settings = {"format": "protobuf", "schema": str(tmp_path / "two.proto")}
    assert_rejected(read([b"\x08\x05"], **settings)[0], "bad-protobuf", "set schema_message to one of A, B")
    assert read([b"\x08\x05", b""], **settings, schema_message="B") == [{"b": 5}, {}]
    with pytest.raises(UserError, match="no message C, only A, B"):
        read([], **settings, schema_message="C")


def test_damaged_records_never_raise_and_leave_their_neighbours_alone(proto, message, tmp_path):
    rng = random.Random(0)
    schema = record_of(
        event=DEVICE_SCHEMA, more=["null", {"type": "map", "values": {"type": "array", "items": "long"}}]
    )
    full = message("Event", device_id="p", ts="2027-01-04T10:00:00Z", price={"value": "+y4=", "scale": 2}, values=[1])
    for good, settings in [
        (json.dumps(EVENT, default=str).encode(), {}),
        (
            bare_avro(schema, {"event": EVENT, "more": {"a": [1]}}),
            {"format": "avro", "schema": saved(tmp_path, schema)},
        ),
        (full.SerializeToString(), {"format": "protobuf", "schema": str(proto)}),
    ]:
        raws = []
        for _ in range(3000):
            at = rng.randrange(len(good))
            noise = rng.choice([rng.randbytes(rng.randrange(4)), b"\xff" * rng.randrange(12)])
            raws += [good, good[:at] + noise + good[at + rng.randrange(3) :]]
        results = read(raws, **settings)
        assert results[::2] == [results[0]] * 3000
        assert {type(result) for result in results[1::2]} == {dict, Rejection}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"format": "avro"}, "needs schema_registry URL or schema FILE"),
        ({"schema": "a.avsc"}, "set format"),
        ({"format": "avro", "schema": "a.avsc", "schema_registry": "http://127.0.0.1:1"}, "not both"),
        ({"format": "avro", "schema": "a.avsc", "schema_message": "A"}, "goes with format protobuf"),
        ({"schema_registry": "127.0.0.1:1"}, "http://HOST:PORT"),
        ({"schema_registry": "http://me:hunter2@127.0.0.1:1"}, "holds no credentials"),
        ({"format": "avro", "schema": "absent.avsc"}, "absent.avsc: No such file"),
        ({"format": "protobuf", "schema": "absent.proto"}, "absent.proto: No such file"),
        ({"format": "avro", "schema": "a.proto"}, "no usable Avro schema"),
        ({"format": "avro", "schema": "a.avsc"}, "lacks its 'type'"),
        ({"format": "protobuf", "schema": "a.avsc"}, "neither a .proto file nor a descriptor set"),
        ({"format": "protobuf", "schema": "a.proto"}, '"Gone" is not defined'),
    ],
)
def test_bad_settings_fail_before_any_record(settings, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.avsc").write_text('{"name": "A"}')
    (tmp_path / "a.proto").write_text('syntax = "proto3"; message A { Gone a = 1; }')
    with pytest.raises(UserError, match=words) as caught:
        Deserialiser(Framing.checked(settings))
    assert "hunter2" not in str(caught.value)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(framing, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"seqflock\[schemas\]"):
        Deserialiser(Framing(format="avro", schema="a.avsc"))


def test_avro_nested_without_end_is_rejected(tmp_path):
    schema = saved(tmp_path, record_of(next=["null", "Event"]))
    assert_rejected(read([b"\2" * 500_000 + b"\0"], format="avro", schema=schema)[0], "bad-avro", "nested too deeply")
