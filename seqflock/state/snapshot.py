"""The stored format, shared by Flink state and saved models. It holds data only, never code.

    "SQFLOCK" | format version (1 byte) | Zstandard frame with checksum, holding MessagePack

The MessagePack is a struct's fields by name. An array is [dtype, shape, bytes], little-endian.
"""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from seqflock.errors import UserError

MAGIC = b"SQFLOCK"
VERSION = 1

T = TypeVar("T")


class StoredStateError(UserError):
    pass


def dumps(value: Any) -> bytes:
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return MAGIC + bytes([VERSION]) + compressor.compress(pack(value))


def loads(data: bytes, kind: type[T]) -> T:
    if not data.startswith(MAGIC) or len(data) == len(MAGIC):
        raise StoredStateError("this is not a seqflock model or state")
    check_version(data[len(MAGIC)])
    try:
        return unpack(zstandard.decompress(memoryview(data)[len(MAGIC) + 1 :]), kind)
    except (zstandard.ZstdError, MemoryError) as error:
        raise StoredStateError(f"it is damaged: {error}") from None


def check_version(version: int) -> None:
    if version != VERSION:
        raise StoredStateError(f"it has format {version}, and this seqflock reads {VERSION}: it needs a newer one")


def pack(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(data, type=kind, dec_hook=_to_array)
    except msgspec.DecodeError as error:
        raise StoredStateError(f"it is damaged, or holds another kind of model: {error}") from None


def write_file(path: Path, data: bytes) -> None:
    """Replace the file in one step, so that a crash leaves the old one whole."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(data)
    partial.replace(path)


def _from_array(array: np.ndarray) -> tuple[str, tuple[int, ...], memoryview]:
    return array.dtype.str, array.shape, array.ravel().data


def _to_array(_: type, stored: Any) -> np.ndarray:
    dtype, shape, data = stored
    if dtype not in ("<f4", "<f8", "<i4", "<i8"):
        raise ValueError(f"arrays of type {dtype!r} are never stored")
    return np.frombuffer(data, dtype).reshape(shape).copy()
