"""The files of a state folder, on a disk or in S3. In S3 a path is BUCKET/KEY."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from seqflock.errors import UserError


class Storage:
    def __init__(self, location: str | Path, flink: Mapping[str, str]) -> None:
        """`flink` holds Flink's settings, of which those for S3 serve here too."""
        from pyarrow import fs

        scheme, separator, path = str(location).partition("://")
        if separator and scheme not in ("file", "s3"):
            raise UserError(f"state is kept in a folder or at s3://BUCKET/PATH, and not in {scheme}://")
        if "@" in path.partition("/")[0] or (scheme == "s3" and separator and not path.strip("/")):
            raise UserError("state in S3 is s3://BUCKET/PATH, with the credentials in AWS_* variables")
        self.in_s3 = bool(separator) and scheme == "s3"
        self.root = Path(path.strip("/")) if self.in_s3 else Path(path or location).resolve()
        self.flink_settings = _s3_settings(flink) if self.in_s3 else {}
        self._files = _s3_files(self.flink_settings) if self.in_s3 else fs.LocalFileSystem()

    def uri(self, path: Path) -> str:
        """As Flink reads it, which is without percent escapes."""
        return f"{'s3' if self.in_s3 else 'file'}://{path}"

    def children(self, folder: Path) -> list[Path]:
        from pyarrow.fs import FileSelector

        return [Path(one.path) for one in self._files.get_file_info(FileSelector(str(folder), allow_not_found=True))]

    def read(self, path: Path) -> bytes | None:
        try:
            with self._files.open_input_stream(str(path)) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, path: Path, data: bytes) -> None:
        """Replace the file in one step, so that a crash leaves the old one whole. S3 does so by itself."""
        if self.in_s3:
            with self._files.open_output_stream(str(path)) as file:
                file.write(data)
            return
        partial = path.with_name(f".{path.name}.partial")
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    def delete_file(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_file(str(path))

    def delete_folder(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_dir(str(path))


def _s3_settings(flink: Mapping[str, str]) -> dict[str, str]:
    """Flink's own, filled in from AWS's variables. Flink reads the variables that hold credentials by itself."""
    endpoint = flink.get("s3.endpoint") or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    settings = {"s3.region": region} if region else {}
    if endpoint:  # Servers other than Amazon's have no host name for each bucket, and most lack its extensions.
        settings |= {"s3.endpoint": endpoint, "s3.region": region or "us-east-1", "s3.path-style-access": "true"}
        settings |= {"s3.chunked-encoding.enabled": "false", "s3.checksum-validation.enabled": "false"}
    return settings | {name: value for name, value in flink.items() if name.startswith("s3.")}


def _s3_files(settings: Mapping[str, str]) -> Any:
    from pyarrow.fs import S3FileSystem

    if "s3.region" not in settings:
        raise UserError("state in S3 needs the bucket's region in AWS_REGION, or a server in AWS_ENDPOINT_URL")
    return S3FileSystem(
        access_key=settings.get("s3.access-key", settings.get("s3.access.key")),
        secret_key=settings.get("s3.secret-key", settings.get("s3.secret.key")),
        region=settings["s3.region"],
        endpoint_override=settings.get("s3.endpoint"),
    )
