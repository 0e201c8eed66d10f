"""The stored format's container, shared by Flink state and model files. It holds data only, never code.

    "SQFLOCK" | format version (1 byte) | a checksummed Zstandard frame

In format 2 the frame holds documents, one after another, so that a large snapshot is never in memory twice.
Sizes and counts are little-endian uint64:

    size of the MessagePack | number of large arrays | each one's size and bytes | MessagePack

The MessagePack is a schema's fields. An array is [dtype, shape, bytes], or has the index of a large array in place of
the bytes. Format 1's frame is one MessagePack value.
"""

import io
import os
import struct
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from seqflock.errors import UserError

MAGIC = b"SQFLOCK"
VERSION = 2
LARGE_ARRAY_BYTES = 2**14
CHUNK_BYTES = 2**20

T = TypeVar("T")


class StoredStateError(UserError):
    pass


class Schema(msgspec.Struct, eq=False, forbid_unknown_fields=True):
    """What is stored. A field has no default, so a renamed one is an error and never a silent loss."""


def chunks(documents: Iterable[Any]) -> Iterator[bytes]:
    """The stored bytes, a little at a time."""
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True).chunker(chunk_size=CHUNK_BYTES)
    yield MAGIC + bytes([VERSION])
    for document in documents:
        large: list[np.ndarray] = []
        body = msgspec.msgpack.encode(document, enc_hook=partial(_from_array, large=large))
        yield from compressor.compress(struct.pack("<QQ", len(body), len(large)))
        for array in large:
            yield from compressor.compress(struct.pack("<Q", array.nbytes))
            yield from compressor.compress(array.ravel().view(np.uint8).data)
        yield from compressor.compress(body)
    yield from compressor.finish()


class Reader:
    """Reads what `chunks` wrote, or what format 1 did."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC) or len(data) == len(MAGIC):
            raise StoredStateError("this is not a seqflock model or state")
        self.version = data[len(MAGIC)]
        check_version(self.version)
        source = io.BytesIO(data)
        source.seek(len(MAGIC) + 1)
        self._frame = zstandard.ZstdDecompressor().stream_reader(source)
        self._body = memoryview(data)[len(MAGIC) + 1 :]

    def read(self, schema: type[T]) -> T:
        try:
            if self.version == 1:
                return unpack(zstandard.decompress(self._body), schema)
            size, count = struct.unpack("<QQ", self._next(16).data)
            large = [self._next(*struct.unpack("<Q", self._next(8).data)) for _ in range(count)]
            return unpack(self._next(size).data, schema, large)
        except (zstandard.ZstdError, MemoryError, OverflowError, ValueError) as error:
            raise (
                error if isinstance(error, StoredStateError) else StoredStateError(f"it is damaged: {error}")
            ) from None

    def finish(self) -> None:
        """The checksum comes last."""
        try:
            if self.version > 1 and self._frame.read(1):
                raise StoredStateError("it is damaged: more follows its end")
        except zstandard.ZstdError as error:
            raise StoredStateError(f"it is damaged: {error}") from None

    def _next(self, size: int) -> np.ndarray:
        buffer, filled = np.empty(size, np.uint8), 0
        while filled < size:
            if not (count := self._frame.readinto(buffer[filled:].data)):
                raise StoredStateError("it is damaged: it is cut short")
            filled += count
        return buffer


def check_version(version: int) -> None:
    if not 1 <= version <= VERSION:
        raise StoredStateError(
            f"it has format {version}, and this seqflock reads up to {VERSION}: it needs a newer one"
        )


def pack(value: Any) -> bytes:
    """Plain MessagePack, for what is small or short-lived."""
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes | memoryview, schema: type[T], large: list[np.ndarray] | None = None) -> T:
    try:
        return msgspec.msgpack.decode(data, type=schema, dec_hook=partial(_to_array, large=large or []))
    except msgspec.DecodeError as error:
        raise StoredStateError(f"it is damaged, or holds another kind of model: {error}") from None


def write_file(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Replace the file in one step, so that a crash leaves the old one whole."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with unfinished.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _from_array(array: Any, large: list[np.ndarray] | None = None) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    if large is None or array.nbytes < LARGE_ARRAY_BYTES:
        return array.dtype.str, array.shape, array.ravel().data
    large.append(array)
    return array.dtype.str, array.shape, len(large) - 1


def _to_array(_: type, stored: Any, large: list[np.ndarray]) -> np.ndarray:
    dtype, shape, data = stored
    if np.dtype(dtype).kind not in "fiub":
        raise ValueError(f"arrays of type {dtype!r} are never stored")
    if isinstance(data, int):
        return large[data].view(dtype).reshape(shape)
    return np.frombuffer(data, dtype).reshape(shape).copy()
