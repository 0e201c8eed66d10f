"""Protobuf schemas, from a .proto file, a descriptor set or a registry. Faults in them raise ValueError."""

import base64
import binascii
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

# Imports that a registry takes for granted, and the packages that hold them.
_BUILT_IN = re.compile(r"(?:google/protobuf|google/type|confluent|confluent/type)/\w+\.proto")
_CONFLUENT_PACKAGE = "confluent_kafka.schema_registry."
_CONFLUENT_FILES = ("confluent/meta.proto", "confluent/type/decimal.proto")
_MAIN = "seqflock-schema.proto"


class ProtoFile:
    """The last file of a serialised descriptor set, with its imports."""

    def __init__(self, descriptor_set: bytes) -> None:
        try:
            files = list(FileDescriptorSet.FromString(descriptor_set).file)
        except DecodeError:
            files = []
        if not files:
            raise ValueError("it is neither a .proto file nor a descriptor set")
        self._main = files[-1]
        self._pool = DescriptorPool()
        try:
            for file in _with_imports(files):
                self._pool.Add(file)
        except TypeError as error:
            raise ValueError(str(error)) from None
        self._files = files
        if not self._main.message_type:
            raise ValueError("it defines no message")

    def message_at(self, indexes: Iterable[int]) -> Any:
        """Confluent's framing names a message by its place in the file, and then among nested messages."""
        names, choices = [self._main.package], self._main.message_type
        for index in indexes:
            if index >= len(choices):
                raise ValueError("the schema has no message at the record's message indexes")
            names.append(choices[index].name)
            choices = choices[index].nested_type
        return self._pool.FindMessageTypeByName(".".join(names).lstrip("."))

    def message_named(self, name: str) -> Any:
        """With or without its package."""
        for package in ["", *(file.package for file in reversed(self._files))]:
            with suppress(KeyError):
                return self._pool.FindMessageTypeByName(f"{package}.{name}".lstrip("."))
        raise ValueError(f"it has no message {name}, only {', '.join(one.name for one in self._main.message_type)}")

    def outermost_message(self) -> Any:
        """The one message that is no part of another."""
        messages = [self.message_at([index]) for index in range(len(self._main.message_type))]
        parts = {part for message in messages for part in _parts(message) if part != message.full_name}
        outermost = [message for message in messages if message.full_name not in parts]
        if len(outermost) != 1:
            names = ", ".join(message.name for message in outermost or messages)
            raise ValueError(f"it has several messages, so set schema_message to one of {names}")
        return outermost[0]


def _parts(message: Any) -> Iterator[str]:
    yield from (field.message_type.full_name for field in message.fields if field.message_type)
    for nested in message.nested_types:
        yield from _parts(nested)


def read_descriptor_set(path: Path) -> bytes:
    """A .proto file's imports are looked for beside it, and then in each folder above it."""
    if path.suffix.lower() != ".proto":
        return path.read_bytes()
    path = path.resolve(strict=True)
    return _compile(path, path.parents)


def registered_descriptor_set(text: str, references: dict[str, str]) -> bytes:
    """Confluent's registry gives descriptors in base64 when asked to. Others with its API give .proto text."""
    texts = references | {_MAIN: text}
    try:
        files = {
            name: FileDescriptorProto.FromString(base64.b64decode(one, validate=True)) for name, one in texts.items()
        }
    except (binascii.Error, ValueError, DecodeError):
        return _compile_texts(texts)
    for name, file in files.items():
        file.name = name  # A registry keeps no file names: a file is known by the name that imports it.
    return FileDescriptorSet(file=files.values()).SerializeToString()


def _compile_texts(texts: dict[str, str]) -> bytes:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for name, text in texts.items():
            path = (folder / name).resolve()
            if folder not in path.parents:
                raise ValueError(f"the import {name} is not a relative path")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        return _compile(folder / _MAIN, [folder])


def _compile(path: Path, folders: Iterable[Path]) -> bytes:
    """By protoc, in a process of its own because it prints its errors."""
    google_types = Path(str(import_module("google.type.date_pb2").__file__)).parent.glob("*_pb2.py")
    names = [*_CONFLUENT_FILES, *(f"google/type/{file.name.removesuffix('_pb2.py')}.proto" for file in google_types)]
    with tempfile.TemporaryDirectory() as temporary:
        built_in, compiled = Path(temporary, "built-in"), Path(temporary, "compiled")
        built_in.write_bytes(FileDescriptorSet(file=_with_imports(map(_built_in, names))).SerializeToString())
        options = [f"--descriptor_set_in={built_in}", f"--descriptor_set_out={compiled}", "--include_imports"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *options, *(f"-I{one}" for one in folders), str(path)]
        environment = os.environ | {"PYTHONWARNINGS": "ignore"}
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment)
        if done.returncode:
            faults = [line for line in done.stderr.splitlines() if "warning" not in line.lower()]
            raise ValueError(faults[0] if faults else "protoc failed")
        return compiled.read_bytes()


def _with_imports(files: Iterable[Any]) -> list[Any]:
    """Each file after those that it imports, with the built-in ones added."""
    given = {file.name: file for file in files}
    ordered: list[Any] = []
    visited: set[str] = set()

    def add(name: str) -> None:
        if name not in visited:
            visited.add(name)
            file = given[name] if name in given else _built_in(name)
            for imported in file.dependency:
                add(imported)
            ordered.append(file)

    for name in given:
        add(name)
    return ordered


def _built_in(name: str) -> Any:
    if _BUILT_IN.fullmatch(name):
        package = _CONFLUENT_PACKAGE if name.startswith("confluent/") else ""
        with suppress(ModuleNotFoundError):
            module = import_module(package + name.removesuffix(".proto").replace("/", ".") + "_pb2")
            file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
            file.name = name
            return file
    raise ValueError(f"the import {name} is missing; protoc puts imports in a descriptor set with --include_imports")
