"""The state folder: its manifest, its checkpoints and savepoints, and the lock that keeps a second job out."""

import hashlib
import re
import shutil
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from seqflock.errors import UserError
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.points import RestorePoint
from seqflock.jobs.storage import Storage

SCRATCH_PREFIX = "seqflock-job-"
LEASE_SECONDS = 30
CONTENTS = ("checkpoints", "savepoints", "input", "output")


class StateFolder:
    """`path` may be in S3. `local` is always on a disk, and holds the log and the parts of input and output files."""

    def __init__(self, location: str | Path, flink: Mapping[str, str] | None = None) -> None:
        self.storage = Storage(location, flink or {})
        self.path = self.local = self.storage.root
        if self.storage.in_s3:
            place = f"{self.storage.flink_settings.get('s3.endpoint')} {self.path}"
            self.local = user_state_path("seqflock") / hashlib.sha256(place.encode()).hexdigest()[:16]
        self.checkpoints = self.path / "checkpoints"
        self.savepoints = self.path / "savepoints"
        self.input = self.local / "input"
        self.output = self.local / "output"
        self.log = self.local / "flink.log"
        self._manifest = self.path / "job.json"

    def __str__(self) -> str:
        return self.storage.uri(self.path).removeprefix("file://")

    def check_ours(self) -> None:
        names = {path.name for path in self.storage.children(self.path)}
        if self._manifest.name not in names and names & set(CONTENTS):
            raise UserError(f"{self} holds files that are not a job's state: give --state a new folder")

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.local.mkdir(parents=True, exist_ok=True)
        self.check_ours()
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.local / "job.lock", timeout=0))
            except Timeout:
                raise UserError(f"another job is running on {self}: stop it, or choose another --state") from None
            if self.storage.in_s3:
                stack.enter_context(self._leased())
            stack.callback((self.local / "scratch").unlink, missing_ok=True)
            yield

    @contextmanager
    def _leased(self) -> Iterator[None]:
        """S3 has no locks. Other machines stay away while this one keeps writing its name and the time."""
        lease, holder = self.path / "job.lease", f"{socket.gethostname()}:{self.local}"
        written, _, other = (self.storage.read(lease) or b"0").decode().partition(" ")
        if other != holder and time.time() - float(written) < LEASE_SECONDS:
            raise UserError(
                f"another job is running on {self}, from {other.partition(':')[0]}: stop it, "
                f"or wait {LEASE_SECONDS} s if it was killed"
            )
        released = threading.Event()

        def write() -> None:
            self.storage.write(lease, f"{time.time():.0f} {holder}".encode())

        def renew() -> None:
            while not released.wait(LEASE_SECONDS / 6):
                with suppress(OSError):  # While S3 is away no checkpoint completes, and that stops the job.
                    write()

        write()
        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield
        finally:
            released.set()
            renewing.join()
            with suppress(OSError):
                self.storage.delete_file(lease)

    def claim_scratch(self, scratch: Path) -> None:
        """A run that was killed leaves its scratch folder, with RocksDB's copy of the state. Delete that one."""
        link = self.local / "scratch"
        if link.is_symlink():
            left = link.readlink()
            if left.parent == scratch.parent and left.name.startswith(SCRATCH_PREFIX):
                shutil.rmtree(left, ignore_errors=True)
            link.unlink()
        link.symlink_to(scratch)

    def read(self) -> Manifest | None:
        data = self.storage.read(self._manifest)
        try:
            return None if data is None else Manifest.decode(data)
        except ValueError as error:
            raise UserError(f"cannot use job.json in {self}: {error}. --fresh starts over") from None

    def job_ids(self) -> set[str]:
        """What can be made out of the job's id, even if the manifest is damaged."""
        paths = [self._manifest, *(path / "_metadata" for path in self._point_folders())]
        texts = [self.storage.read(path) or b"" for path in paths]
        return {found.decode() for text in texts for found in re.findall(rb"seqflock-[0-9a-f]{16}", text)}

    def write(self, manifest: Manifest) -> None:
        self.storage.write(self._manifest, manifest.encode())

    def clear(self) -> None:
        """The manifest goes last, so that a crash here leaves a folder that is still known as a job's."""
        for path in (self.checkpoints, self.savepoints):
            self.storage.delete_folder(path)
        for path in (self.input, self.output):
            shutil.rmtree(path, ignore_errors=True)
        self.storage.delete_file(self._manifest)

    def restore_points(self) -> list[RestorePoint]:
        """Checkpoints and savepoints, oldest first. One without metadata is not complete."""
        points = [read_point(self.storage, path) for path in self._point_folders()]
        return sorted(filter(None, points), key=lambda point: point.number)

    def runs(self) -> list[Path]:
        """The folders of checkpoints, each named by the id of the Flink job that wrote it."""
        return self._listed(self.checkpoints, "[0-9a-f]{32}")

    def _point_folders(self) -> list[Path]:
        checkpoints = [path for run in self.runs() for path in self._listed(run, r"chk-\d+")]
        return checkpoints + self._listed(self.savepoints, "[^.].*")

    def _listed(self, folder: Path, pattern: str) -> list[Path]:
        return [path for path in self.storage.children(folder) if re.fullmatch(pattern, path.name)]

    def delete(self, point: RestorePoint) -> None:
        self.storage.delete_file(point.path / "_metadata")
        self.storage.delete_folder(point.path)

    def prune(self, flink_job: str) -> None:
        """Delete earlier runs' checkpoints, and all savepoints but the newest."""
        for point in [point for point in self.restore_points() if point.is_savepoint][:-1]:
            self.delete(point)
        for run in self.runs():
            if run.name != flink_job:
                self.storage.delete_folder(run)


def read_point(storage: Storage, path: Path) -> RestorePoint | None:
    metadata = storage.read(path / "_metadata")
    return None if metadata is None else RestorePoint(path, storage.uri(path), metadata)
