"""The state folder: which job it belongs to, and where to resume."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from filelock import FileLock, Timeout

from seqflock.errors import UserError
from seqflock.state import snapshot

SCRATCH_PREFIX = "seqflock-job-"
_CONTENTS = ("checkpoints", "savepoints", "input", "output")


class Manifest(msgspec.Struct, kw_only=True):
    """job.json"""

    format: int = snapshot.VERSION
    id: str = msgspec.field(default_factory=lambda: f"seqflock-{uuid.uuid4().hex[:16]}")
    fixed: dict[str, Any]  # The settings that the stored state depends on.
    bounded: bool
    start_offsets: dict[int, int] = {}
    sink_generation: int = 0
    flink_job: str | None = None
    checkpointed: bool = False
    finished: bool = False

    @property
    def transaction_prefix(self) -> str:
        return f"{self.id}.{self.sink_generation}"


class RestorePoint(NamedTuple):
    number: int
    path: Path

    def transactions(self, prefix: str) -> set[str]:
        """Those whose output this checkpoint counts as written. Their ids stand in its metadata as text."""
        # Java writes a string's length before it, which tells the id's last digits from the next field.
        data, found = (self.path / "_metadata").read_bytes(), set()
        for match in re.finditer(re.escape(prefix.encode()) + rb"\.\d+-\d+-\d", data):
            found.add(data[match.start() :][: data[match.start() - 1]].decode())
        return found


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.checkpoints, self.savepoints, self.input, self.output = (self.path / name for name in _CONTENTS)
        self._manifest = self.path / "job.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        if not self._manifest.exists() and any((self.path / name).exists() for name in _CONTENTS):
            raise UserError(f"{self.path} holds files that are not a job's state: give --state a new folder")
        lock = FileLock(self.path / "job.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(f"another job is running on {self.path}: stop it, or choose another --state") from None
        try:
            yield
        finally:
            if (self.path / "scratch").is_symlink():
                (self.path / "scratch").unlink()
            lock.release()

    def claim_scratch(self, scratch: Path) -> None:
        """A run that was killed leaves its scratch folder, with RocksDB's copy of the state. Delete that one."""
        link = self.path / "scratch"
        if link.is_symlink():
            left = link.readlink()
            if left.parent == scratch.parent and left.name.startswith(SCRATCH_PREFIX):
                shutil.rmtree(left, ignore_errors=True)
            link.unlink()
        link.symlink_to(scratch)

    def read(self) -> Manifest | None:
        if not self._manifest.exists():
            return None
        try:
            stored = msgspec.json.decode(self._manifest.read_bytes(), type=dict)
            snapshot.check_version(stored.get("format", 0))
            return msgspec.convert(stored, Manifest, str_keys=True)
        except (msgspec.DecodeError, snapshot.StoredStateError) as error:
            raise UserError(f"cannot use {self._manifest}: {error}") from None

    def write(self, manifest: Manifest) -> None:
        snapshot.write_file(self._manifest, msgspec.json.format(msgspec.json.encode(manifest)))

    def clear(self) -> None:
        for name in _CONTENTS:
            shutil.rmtree(self.path / name, ignore_errors=True)
        self._manifest.unlink(missing_ok=True)

    def restore_points(self) -> list[RestorePoint]:
        """Checkpoints and savepoints, oldest first. Flink numbers them in bytes 8 to 15 of their metadata."""
        points = []
        for path in [*self.checkpoints.glob("*/chk-*/_metadata"), *self.savepoints.glob("*/_metadata")]:
            with path.open("rb") as file:
                points.append(RestorePoint(int.from_bytes(file.read(16)[8:]), path.parent))
        return sorted(points)

    def prune(self, flink_job: str) -> None:
        """Delete earlier runs' checkpoints, and all savepoints but the newest."""
        runs = [path for path in self.checkpoints.glob("*") if path.name != flink_job]
        savepoints = sorted(self.savepoints.glob("savepoint-*"), key=lambda path: path.stat().st_mtime)
        for path in runs + savepoints[:-1]:
            shutil.rmtree(path, ignore_errors=True)
