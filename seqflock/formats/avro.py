"""Avro records as plain dicts, by fastavro."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any

import fastavro
import msgspec
from fastavro.read import LOGICAL_READERS
from fastavro.schema import SchemaParseException, UnknownType

_EPOCH = datetime(1970, 1, 1)
_TIMESTAMPS = {"timestamp-millis", "timestamp-micros", "local-timestamp-millis", "local-timestamp-micros"}


def _decimal(data: bytes, schema: dict[str, Any], _: Any) -> float:
    return int.from_bytes(data, signed=True) / 10 ** schema.get("scale", 0)


# fastavro would give Decimal, date and bytes objects. Schemas are rewritten to use these logical types instead,
# which have names of their own so that other users of fastavro in the process are not affected.
LOGICAL_READERS.update(
    {
        "bytes-seqflock-decimal": _decimal,
        "fixed-seqflock-decimal": _decimal,
        "bytes-seqflock-hex": lambda data, *_: data.hex(),
        "fixed-seqflock-hex": lambda data, *_: data.hex(),
        "int-seqflock-date": lambda days, *_: _EPOCH + timedelta(days),
        "long-seqflock-local-timestamp-nanos": lambda nanos, *_: _EPOCH + timedelta(microseconds=nanos // 1000),
    }
)


def reader(text: str, references: Iterable[str] = ()) -> Callable[[bytes], dict[str, Any]]:
    """A function from a record's bytes to its fields. Both it and this raise ValueError, with the cause.

    >>> reader('{"type": "record", "name": "Event", "fields": [{"name": "temp", "type": "int"}]}')(b"\\x06")
    {'temp': 3}
    """
    schema, wrapped = _parse(text, references)
    read = fastavro.schemaless_reader

    def read_record(body: bytes) -> dict[str, Any]:
        stream = BytesIO(body)
        try:
            document: Any = read(stream, schema)
        except (EOFError, IndexError, ArithmeticError, ValueError, RecursionError) as error:
            raise ValueError(_CAUSES.get(type(error)) or str(error)) from None
        if stream.read(1):  # Avro has no tags, so this is often the only sign of a wrong schema.
            raise ValueError("bytes are left after the last field")
        if wrapped and type(document := document["value"]) is not dict:
            raise ValueError("the value is not a record of fields")
        return document

    return read_record


_CAUSES = {
    EOFError: "the bytes end before the last field",
    IndexError: "a number is cut short, or a union or enum has no such member",
    UnicodeDecodeError: "a string is not UTF-8",
    OverflowError: "a time or a number is out of range",
    RecursionError: "the record is nested too deeply",
}


def _parse(text: str, references: Iterable[str]) -> tuple[Any, bool]:
    """The schema, and whether it was wrapped in a record: fastavro keeps named types only with a record's schema."""
    named: dict[str, Any] = {}
    try:
        for reference in references:
            fastavro.parse_schema(_plain(msgspec.json.decode(reference)), named)
        schema = _plain(msgspec.json.decode(text))
        wrapped = not (isinstance(schema, dict) and schema["type"] == "record")
        if wrapped:
            schema = {"type": "record", "name": "SeqflockWrapper", "fields": [{"name": "value", "type": schema}]}
        return fastavro.parse_schema(schema, named), wrapped
    except UnknownType as error:
        raise ValueError(f"the type {error.name} is not defined") from None
    except KeyError as error:
        raise ValueError(f"a type or a field lacks its {error}") from None
    except (SchemaParseException, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _plain(schema: Any) -> Any:
    """The same encoding, read as numbers, strings and datetimes. Defaults go: only a reader's schema uses them."""
    if isinstance(schema, list):
        return [_plain(member) for member in schema]
    if schema == "bytes":
        schema = {"type": "bytes"}
    if not isinstance(schema, dict):
        return schema
    plain = {key: value for key, value in schema.items() if key not in ("logicalType", "default")}
    kind, logical = schema["type"], schema.get("logicalType")
    if "fields" in schema:
        plain["fields"] = [{"name": field["name"], "type": _plain(field["type"])} for field in schema["fields"]]
    for key in {"items", "values"} & schema.keys():
        plain[key] = _plain(schema[key])
    if logical in _TIMESTAMPS:
        plain["logicalType"] = logical
    elif logical in ("decimal", "date", "local-timestamp-nanos"):
        plain["logicalType"] = f"seqflock-{logical}"
    elif kind in ("bytes", "fixed"):
        plain["logicalType"] = "seqflock-hex"
    return plain
