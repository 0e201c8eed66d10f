"""Decoding the JSON records of segments, with a cause for each that cannot be used."""

import struct
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from seqflock.sequences import MAX_MAGNITUDE
from seqflock.stream.columns import DEFAULT_GROUP, MAX_CHANNELS, MAX_NAME_LENGTH, NO_GROUP, SYMBOLS, Segment
from seqflock.stream.rejections import EXCERPT_BYTES, MAX_RECORD_BYTES, Rejection

MAX_OFFSET = 2**53

# Where a record came from and its bytes. The place and the position, joined, make a rejection's `source`:
# "topic/partition/" and an offset, or "file:" and a line.
Record = tuple[str, int, bytes | None]

_Text = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]
_Label = _Text | bool | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | float
_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)] | int
_Reading = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


class _Envelope(Struct, kw_only=True, gc=False):
    sequence: _Name
    values: Any
    group: _Name | None = None
    offset: Annotated[int, Meta(ge=0, le=MAX_OFFSET)] | None = None
    last: bool | None = None
    label: _Label | None = None


class _Flat(_Envelope, kw_only=True, gc=False):
    values: list[_Reading]


class _Nested(_Envelope, kw_only=True, gc=False):
    values: list[list[_Reading | None] | _Reading | None]


class _Symbols(_Envelope, kw_only=True, gc=False):
    values: list[_Text | None]


class _Addressed(Struct, gc=False):
    group: _Name | None = None


class _Named(Struct, gc=False):
    sequence: _Name


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_flat = msgspec.json.Decoder(_Flat).decode
_decode_nested = msgspec.json.Decoder(_Nested).decode
_decode_symbols = msgspec.json.Decoder(_Symbols).decode
_decode_address = msgspec.json.Decoder(_Addressed).decode
_decode_name = msgspec.json.Decoder(_Named).decode
_UNREADABLE = (ValueError, RecursionError)  # Bad JSON or UTF-8, or deep nesting.


def group_of(raw: bytes | None) -> str:
    try:
        return _group_name(_decode_address(raw or b"").group)
    except _UNREADABLE:
        return NO_GROUP


def decode(raw: bytes | None, place: str = "", position: int = 0, arrival: float = 0.0) -> Segment:
    """Raises Rejection."""
    if raw is None:
        raise Rejection("bad-json", "the record's value is null")
    if len(raw) > MAX_RECORD_BYTES:
        raise Rejection("too-large", f"the record is over {MAX_RECORD_BYTES // 2**20} MiB: send shorter segments")
    symbols, has_missing = None, False
    try:
        record: _Envelope = _decode_flat(raw)
        data, channels = _packer(len(record.values))(*record.values), 1
    except _UNREADABLE:
        record, values = _decode_others(raw)
        if values is None:
            data, channels, symbols, has_missing = b"", SYMBOLS, record.values, None in record.values
        else:
            data, channels, has_missing = values.tobytes(), values.shape[1], bool(np.isnan(values).any())
    group, name = record.group, record.sequence
    if type(group) is not str or type(name) is not str:
        group, name = _group_name(group), name if isinstance(name, str) else _number_as_name(name)
        if not group or not name:
            raise Rejection("bad-field", f"a name is over {MAX_NAME_LENGTH} characters long")
    is_last, excerpt = record.last is True, raw[:EXCERPT_BYTES]
    return Segment(
        group,
        name,
        data,
        channels,
        has_missing,
        record.offset,
        is_last,
        record.label,
        place,
        position,
        excerpt,
        arrival,
        symbols,
        None,
        arrival,
    )


@lru_cache(maxsize=1024)
def _packer(count: int) -> Any:
    """The fastest way from a short list to float64 bytes."""
    return struct.Struct(f"{count}d").pack


def _group_name(group: str | int | None) -> str:
    return DEFAULT_GROUP if group is None else group if isinstance(group, str) else _number_as_name(group)


def _number_as_name(number: int) -> str:
    """Empty if it is too long."""
    return str(number) if abs(number) < 10 ** (MAX_NAME_LENGTH - 1) else ""


def _is_symbol(step: Any) -> bool:
    return step is None or (type(step) is str and len(step) <= MAX_NAME_LENGTH)


def _decode_others(raw: bytes) -> tuple[_Envelope, np.ndarray | None]:
    """A record with several channels or missing readings, and its values. One of symbols has no such array."""
    try:
        record = _decode_nested(raw)
        steps = record.values
        if None in steps and (first := next((step for step in steps if type(step) is list), None)):
            steps = [[None] * min(len(first), MAX_CHANNELS + 1) if step is None else step for step in steps]
        values = np.array(steps, np.float64).reshape(len(steps), -1)
    except _UNREADABLE:
        try:
            return _decode_symbols(raw), None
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
        hint = "; if records are single events, set `id_column`" if "missing required" in str(error) else ""
        return Rejection(code, str(error).replace("$.", "")[:300] + hint, _name_in(raw))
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
    if type(first) is str:
        at = next((at for at, step in enumerate(values) if not _is_symbol(step)), 0)
        return f"values[{at}] is not a string of up to {MAX_NAME_LENGTH} characters, as the first symbol is"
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
