"""Protobuf messages as plain dicts. The library's own MessageToDict is slower, and writes times and int64 as text."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from seqflock.formats.protobuf_schemas import ProtoFile

Convert = Callable[[Any], Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String")
_SCALARS: dict[str, Convert] = {  # Messages that stand for one value.
    "google.protobuf.Timestamp": lambda time: _EPOCH + timedelta(0, time.seconds, time.nanos // 1000),
    "google.protobuf.Duration": lambda duration: duration.seconds + duration.nanos / 1e9,
    "google.protobuf.BytesValue": lambda wrapper: wrapper.value.hex(),
    "google.type.Date": lambda date: datetime(date.year, date.month, date.day),
    "google.type.Decimal": lambda decimal: float(decimal.value or 0),
    "confluent.type.Decimal": lambda decimal: float(f"{int.from_bytes(decimal.value, signed=True)}e{-decimal.scale}"),
    **{f"google.protobuf.{name}Value": attrgetter("value") for name in _WRAPPERS},
    **{f"google.protobuf.{name}": json_format.MessageToDict for name in ("Struct", "Value", "ListValue")},
}


class Reader:
    """Reads the messages of one .proto file. Its methods raise ValueError, with the cause."""

    def __init__(self, file: ProtoFile, message_name: str | None = None) -> None:
        self._file = file
        self._chosen = file.message_named(message_name) if message_name else None
        self._readers: dict[tuple[int, ...] | None, Callable[[bytes], dict[str, Any]]] = {}

    def framed(self, body: bytes) -> dict[str, Any]:
        """From what follows the schema's id: the message's place in its file, and the message."""
        indexes, start = ((0,), 1) if body[:1] == b"\0" else _indexes(body)
        if indexes not in self._readers:
            self._readers[indexes] = _message_reader(self._chosen or self._file.message_at(indexes))
        return self._readers[indexes](body[start:])

    def bare(self, body: bytes) -> dict[str, Any]:
        if None not in self._readers:
            self._readers[None] = _message_reader(self._chosen or self._file.outermost_message())
        return self._readers[None](body)


def _indexes(body: bytes) -> tuple[tuple[int, ...], int]:
    """A count and that many indexes, as zigzag varints. Also returns where they end."""
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(body[:64], 1):
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append(number >> 1)
            if number & 1:
                break
            if len(numbers) > numbers[0] > 0:
                return tuple(numbers[1:]), end
            number = shift = 0
    raise ValueError("no message indexes follow the schema's id")


def _message_reader(descriptor: Any) -> Callable[[bytes], dict[str, Any]]:
    parse = message_factory.GetMessageClass(descriptor).FromString
    as_dict = _fields_converter(descriptor, {})
    # A field that arrives with another type is set aside as unknown, and would then read as 0.
    # So is an unknown member of a proto2 enum, which is no fault.
    names = {field.number: field.name for field in descriptor.fields if not field.enum_type}

    def read_message(body: bytes) -> dict[str, Any]:
        try:
            message = parse(body)
            if len(unknown := UnknownFieldSet(message)):
                for field in unknown:
                    if field.field_number in names:
                        raise ValueError(f"{names[field.field_number]} was written with another type")
            return as_dict(message)
        except DecodeError:
            raise ValueError(f"the bytes are not a message {descriptor.full_name}") from None
        except OverflowError:
            raise ValueError("a time is out of range") from None

    return read_message


def _fields_converter(descriptor: Any, known: dict[str, Convert]) -> Convert:
    """`known` has the converters made so far, as a message may hold its own type."""
    fields: list[tuple[str, bool, Convert | None]] = []

    def as_dict(message: Any) -> dict[str, Any]:
        document = {}
        for name, has_presence, convert in fields:
            if not has_presence or message.HasField(name):
                value = getattr(message, name)
                document[name] = convert(value) if convert else value
        return document

    known[descriptor.full_name] = as_dict
    fields += [(field.name, field.has_presence, _field_converter(field, known)) for field in descriptor.fields]
    return as_dict


def _field_converter(field: Any, known: dict[str, Convert]) -> Convert | None:
    """None for a value that is plain already."""
    if field.message_type and field.message_type.GetOptions().map_entry:
        convert_entry = _value_converter(field.message_type.fields_by_name["value"], known) or (lambda value: value)
        return lambda entries: {str(key): convert_entry(entries[key]) for key in sorted(entries)}
    convert = _value_converter(field, known)
    repeated = (
        field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED
    )  # By version.
    if not repeated:
        return convert
    return (lambda values: list(map(convert, values))) if convert else (lambda values: values[:])


def _value_converter(field: Any, known: dict[str, Convert]) -> Convert | None:
    if field.enum_type:
        names = {member.number: member.name for member in reversed(field.enum_type.values)}  # The first of aliases.
        return lambda number: names.get(number) or str(number)
    if message := field.message_type:
        return _SCALARS.get(message.full_name) or known.get(message.full_name) or _fields_converter(message, known)
    return bytes.hex if field.type == field.TYPE_BYTES else None
