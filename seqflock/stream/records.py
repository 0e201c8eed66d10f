"""Decoding input records, with a cause for each that cannot be used."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from seqflock.sequences import MAX_MAGNITUDE
from seqflock.stream.rejections import MAX_RECORD_BYTES, Rejection

MAX_NAME_LENGTH = 256
MAX_CHANNELS = 256
MAX_OFFSET = 2**53
DEFAULT_GROUP = "default"
NO_GROUP = ""  # The key of records whose group cannot be read.

# Where a record came from and its bytes. The place and the position, joined, make a rejection's `source`:
# "topic/partition/" and an offset, or "file:" and a line.
Record = tuple[str, int, bytes | None]
Label = (
    Annotated[str, Meta(max_length=MAX_NAME_LENGTH)] | bool | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | float
)
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)] | int
Reading = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


class Segment(Struct, eq=False, gc=False):
    sequence: str
    values: np.ndarray  # (time, channel), with NaN for a missing reading.
    gaps: bool
    offset: int | None
    last: bool
    label: Label | None


class Envelope(Struct, kw_only=True, gc=False):
    sequence: Name
    values: Any
    group: Name | None = None
    offset: Annotated[int, Meta(ge=0, le=MAX_OFFSET)] | None = None
    last: bool | None = None
    label: Label | None = None


class _Flat(Envelope, kw_only=True, gc=False):
    values: list[Reading]


class _Nested(Envelope, kw_only=True, gc=False):
    values: list[list[Reading | None] | Reading | None]


class _Addressed(Struct, gc=False):
    group: Name | None = None


class _Named(Struct, gc=False):
    sequence: Name


_decode_envelope = msgspec.json.Decoder(Envelope).decode
_decode_flat = msgspec.json.Decoder(_Flat).decode
_decode_nested = msgspec.json.Decoder(_Nested).decode
_decode_address = msgspec.json.Decoder(_Addressed).decode
_decode_name = msgspec.json.Decoder(_Named).decode
_UNREADABLE = (ValueError, RecursionError)  # Bad JSON or UTF-8, or deep nesting.


def group_of(raw: bytes | None) -> str:
    try:
        group = _decode_address(raw or b"").group
    except _UNREADABLE:
        return NO_GROUP
    return DEFAULT_GROUP if group is None else group if isinstance(group, str) else _number_as_name(group)


def decode(raw: bytes | None) -> Segment:
    """Raises Rejection."""
    if raw is None:
        raise Rejection("bad-json", "the record's value is null")
    if len(raw) > MAX_RECORD_BYTES:
        raise Rejection("too-large", f"the record is over {MAX_RECORD_BYTES // 2**20} MiB: send shorter segments")
    try:
        record: Envelope = _decode_flat(raw)
        values, gaps = np.array(record.values).reshape(-1, 1), False
    except _UNREADABLE:
        record, values = _decode_channels(raw)
        gaps = bool(np.isnan(values).any())
    name = record.sequence if isinstance(record.sequence, str) else _number_as_name(record.sequence)
    if not name or (type(record.group) is int and not _number_as_name(record.group)):
        raise Rejection("bad-field", f"a name is over {MAX_NAME_LENGTH} characters long")
    return Segment(name, values, gaps, record.offset, bool(record.last), record.label)


def _number_as_name(number: int) -> str:
    return str(number) if abs(number) < 10 ** (MAX_NAME_LENGTH - 1) else NO_GROUP


def _decode_channels(raw: bytes) -> tuple[Envelope, np.ndarray]:
    try:
        record = _decode_nested(raw)
        steps = record.values
        if None in steps and (first := next((step for step in steps if type(step) is list), None)):
            steps = [[None] * min(len(first), MAX_CHANNELS + 1) if step is None else step for step in steps]
        values = np.array(steps, np.float64).reshape(len(steps), -1)
    except _UNREADABLE:
        raise _diagnosis(raw) from None
    if not 1 <= values.shape[1] <= MAX_CHANNELS:
        raise _diagnosis(raw)
    return record, values


def _diagnosis(raw: bytes) -> Rejection:
    try:
        record = _decode_envelope(raw)
    except msgspec.ValidationError as error:
        code = "bad-value" if "$.values" in str(error) else "bad-field"
        return Rejection(code, str(error).replace("$.", "")[:300], _name_in(raw))
    except RecursionError:
        return Rejection("bad-json", "the record is nested too deeply")
    except UnicodeDecodeError:
        return Rejection("bad-json", "the record is not UTF-8")
    except msgspec.DecodeError as error:
        hint = "; JSON has no NaN, so write a missing reading as null" if b"NaN" in raw else ""
        return Rejection("bad-json", f"{error}{hint}")
    return Rejection("bad-value", _fault_in(record.values), _name_in(raw))


def _name_in(raw: bytes) -> str | None:
    try:
        return str(_decode_name(raw).sequence)[:MAX_NAME_LENGTH]
    except _UNREADABLE:
        return None


_KINDS = {str: "a string", bool: "true or false", dict: "an object", list: "a list", type(None): "null"}


def _fault_in(values: Any) -> str:
    if type(values) is not list:
        return f"values is {_KINDS.get(type(values), 'a number')}, not a list"
    first = next((step for step in values if step is not None), None)
    width = len(first) if type(first) is list else None
    if width is not None and not 1 <= width <= MAX_CHANNELS:
        return f"a time step has {width} channels; from 1 to {MAX_CHANNELS} are allowed"
    for at, step in enumerate(values):
        if width is not None and step is not None and (type(step) is not list or len(step) != width):
            return f"values[{at}] is not a list of {width} readings, as the first time step is"
        for channel, reading in enumerate(step if width and step else [step]):
            where = f"values[{at}][{channel}]" if width else f"values[{at}]"
            if reading is not None and type(reading) in _KINDS:
                return f"{where} is {_KINDS[type(reading)]}, not a number"
            if reading is not None and abs(reading) > MAX_MAGNITUDE:
                return f"{where} is beyond ±{MAX_MAGNITUDE:g}"
    return "a field is given twice, once with a wrong type"
