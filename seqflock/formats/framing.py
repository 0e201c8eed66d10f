"""From a topic's bytes to documents: plain nested dicts under the producer's field names.

Confluent's framing is a zero byte and a schema's id in four bytes, before the record. A bare record has neither.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from seqflock.errors import UserError
from seqflock.settings import Framing
from seqflock.stream.rejections import MAX_RECORD_BYTES, Rejection

if TYPE_CHECKING:
    from seqflock.formats.registry import Registry, Schema

Document = dict[str, Any]
Read = Callable[[bytes], Document]  # Raises ValueError or RecursionError for bytes that it cannot read.

HEADER_BYTES = 5
_MAX_CAUSE_LENGTH = 300
_LIBRARIES = {"json": [], "avro": ["fastavro"], "protobuf": ["grpc_tools", "confluent_kafka"]}
_TITLES = {"json": "JSON", "avro": "Avro", "protobuf": "Protobuf"}
_FOREIGN_STARTS = {
    b"Obj\x01": "an Avro container file",
    b"\xc3\x01": "Avro's single-object encoding",
    b"\x03\x00": "AWS Glue's framing",
    b"\x03\x05": "AWS Glue's framing",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "Zstandard",
}

_decode_object = msgspec.json.Decoder(dict).decode


class Deserialiser:
    """Build it where the schema file and the registry's login are. It can then be pickled for workers elsewhere.

    >>> Deserialiser(Framing()).documents([b'{"temp": 61.2}', b"[]"])
    [{'temp': 61.2}, Rejection('the record is not a JSON object')]
    """

    def __init__(self, framing: Framing) -> None:
        if not all(map(find_spec, _LIBRARIES[framing.format])):
            raise UserError(f"format {framing.format} needs more libraries: pip install 'seqflock[schemas]'")
        self.framing = framing
        self._registry = _registry(framing)
        self._registered: dict[bytes, Read] = {}  # By header.
        self._schema_file = b""
        if framing.schema:
            try:
                self._schema_file = _load_schema_file(framing.format, Path(framing.schema))
                _file_reader(framing, self._schema_file)
            except OSError as error:
                raise UserError(f"{framing.schema}: {error.strerror}") from None
            except ValueError as error:
                raise UserError(f"{framing.schema} is no usable {_TITLES[framing.format]} schema: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        """Readers cannot be pickled, so each worker makes its own."""
        return {
            "framing": self.framing,
            "_registry": self._registry,
            "_schema_file": self._schema_file,
            "_registered": {},
        }

    def __repr__(self) -> str:
        return f"Deserialiser({self.framing})"

    def check_registry(self) -> None:
        """Raise a UserError at once if there is a registry and it cannot be used, as with a mistyped URL."""
        if self._registry:
            self._registry.check()

    def documents(self, raws: Sequence[bytes | None]) -> list[Document | Rejection]:
        """One result for each record. Raises RegistryError if a schema is needed and the registry cannot be asked."""
        if self._registry:
            self._fetch_new_schemas(self._registry, raws)
        read = self._read
        results: list[Document | Rejection] = []
        for raw in raws:
            if raw is None:
                results.append(Rejection(f"bad-{self.framing.format}", "the record's value is null"))
            elif len(raw) > MAX_RECORD_BYTES:
                reason = f"the record is over {MAX_RECORD_BYTES // 2**20} MiB: send shorter segments"
                results.append(Rejection("too-large", reason))
            else:
                try:
                    results.append(read(raw))
                except (ValueError, RecursionError) as error:
                    results.append(Rejection(f"bad-{self.framing.format}", self._cause(raw, error)))
        return results

    @cached_property
    def _read(self) -> Read:
        if self._registry:
            return self._read_registered
        return _file_reader(self.framing, self._schema_file) if self.framing.schema else _decode_object

    def _read_registered(self, raw: bytes) -> Document:
        if read := self._registered.get(raw[:HEADER_BYTES]):
            return read(raw[HEADER_BYTES:])
        if _is_framed(raw):
            raise _SchemaFault(f"the registry has no schema {_schema_id(raw)}: is it the producer's registry?")
        if self.framing.format == "json":
            return _decode_object(raw)
        raise ValueError("the record lacks Confluent's framing: for bare records, give schema FILE and no registry")

    def _fetch_new_schemas(self, registry: "Registry", raws: Sequence[bytes | None]) -> None:
        new_headers = {raw[:HEADER_BYTES] for raw in raws if raw} - self._registered.keys()
        headers = {_schema_id(header): header for header in new_headers if _is_framed(header)}
        if headers:
            for schema_id, schema in registry.schemas(headers).items():
                self._registered[headers[schema_id]] = _registered_reader(self.framing.format, schema_id, schema)

    def _cause(self, raw: bytes, error: Exception) -> str:
        """Why a record could not be read. The wrong framing comes first, as it explains any other fault."""
        expected = self.framing.format
        if isinstance(error, _SchemaFault):
            return str(error)
        if _is_framed(raw) and expected == "json" and not self._registry:
            return (
                f"the record has Confluent's framing (schema {_schema_id(raw)}), not plain JSON: "
                "set format and schema_registry"
            )
        if expected != "json" and _is_json(raw):
            return f"the record is JSON, not {_TITLES[expected]}: set format to json"
        if raw.startswith(tuple(_FOREIGN_STARTS)):
            name = next(name for start, name in _FOREIGN_STARTS.items() if raw.startswith(start))
            return f"the record starts like {name}, which is not read: send it bare or with Confluent's framing"
        if expected == "json":
            return _json_cause(raw[HEADER_BYTES:] if _is_framed(raw) else raw, error)
        cause = str(error)[:_MAX_CAUSE_LENGTH]
        if self._registry:
            return f"the record does not fit its schema, {_schema_id(raw)}: {cause}" if _is_framed(raw) else cause
        hint = "; if it has Confluent's framing and another schema, set schema_registry" if _is_framed(raw) else ""
        return f"the record does not fit the schema file: {cause}{hint}"


class _SchemaFault(ValueError):
    """The schema that a record names is absent or unusable."""


def _is_framed(raw: bytes) -> bool:
    return len(raw) >= HEADER_BYTES and raw[0] == 0


def _schema_id(raw: bytes) -> int:
    return int.from_bytes(raw[1:HEADER_BYTES])


def _is_json(raw: bytes) -> bool:
    return raw.lstrip().startswith(b"{") and raw.rstrip().endswith(b"}")


def _json_cause(raw: bytes, error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    if "utf-8" in str(error).lower() or raw.startswith((b"\xff\xfe", b"\xfe\xff", b"{\0")):
        return "the record is not UTF-8"
    if raw.startswith(b"\xef\xbb\xbf"):
        return "the record starts with a byte order mark, which JSON does not allow"
    if not raw.lstrip().startswith(b"{"):
        if not raw[:40].decode(errors="replace").strip().replace("\n", "").isprintable():
            return "the record is binary, not JSON: for Avro or Protobuf, set format, and schema_registry or schema"
        if isinstance(error, msgspec.ValidationError):
            return "the record is not a JSON object"
    hint = "; JSON has no NaN, so write a missing reading as null" if b"NaN" in raw else ""
    return f"{str(error)[:_MAX_CAUSE_LENGTH]}{hint}"


def _registry(framing: Framing) -> "Registry | None":
    if not framing.schema_registry:
        return None
    from seqflock.formats.registry import Login, Registry

    return Registry(framing.registry_urls, Login.from_environment())


def _registered_reader(expected: str, schema_id: int, schema: "Schema") -> Read:
    """Reads what follows the header. If the schema cannot be used, it refuses each record and says why."""
    if schema.format != expected:
        title = _TITLES.get(schema.format, schema.format)
        return _refuser(f"the record's schema, {schema_id}, is {title}: set format to {schema.format}")
    try:
        if expected == "avro":
            from seqflock.formats import avro

            return avro.reader(schema.text, schema.references.values())
        if expected == "protobuf":
            from seqflock.formats.protobuf import Reader
            from seqflock.formats.protobuf_schemas import ProtoFile, registered_descriptor_set

            return Reader(ProtoFile(registered_descriptor_set(schema.text, schema.references))).framed
    except ValueError as error:
        return _refuser(f"the record's schema, {schema_id}, cannot be used: {str(error)[:_MAX_CAUSE_LENGTH]}")
    return _decode_object


def _refuser(reason: str) -> Read:
    def refuse(body: bytes) -> Document:
        raise _SchemaFault(reason)

    return refuse


def _load_schema_file(expected: str, path: Path) -> bytes:
    if expected == "avro":
        return path.read_bytes()
    from seqflock.formats.protobuf_schemas import read_descriptor_set

    return read_descriptor_set(path)


def _file_reader(framing: Framing, schema_file: bytes) -> Read:
    """Reads framed and bare records alike."""
    if framing.format == "protobuf":
        from seqflock.formats.protobuf import Reader
        from seqflock.formats.protobuf_schemas import ProtoFile

        messages = Reader(ProtoFile(schema_file), framing.schema_message)
        # No bare message starts with a zero, as no field has the number 0.
        return lambda raw: messages.framed(raw[HEADER_BYTES:]) if _is_framed(raw) else messages.bare(raw)

    from seqflock.formats import avro

    read = avro.reader(schema_file.decode("utf-8-sig"))

    def read_avro(raw: bytes) -> Document:
        if not _is_framed(raw):
            return read(raw)
        # A bare record may start with a zero too. Ids are seldom 2**24 or more, so a second zero suggests a header.
        likely, other = (raw[HEADER_BYTES:], raw) if raw[1] == 0 else (raw, raw[HEADER_BYTES:])
        try:
            return read(likely)
        except ValueError:
            return read(other)

    return read_avro
