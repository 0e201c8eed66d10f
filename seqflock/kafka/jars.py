"""The jars that the job and the local broker need: fetched once by their coordinates, checked, and cached."""

import hashlib
import logging
import os
import tomllib
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from seqflock.errors import UserError

PINS: dict[str, dict[str, str]] = tomllib.loads((files("seqflock.kafka") / "jars.toml").read_text())
_USES = {"connector": "the Kafka connector", "s3": "S3", "broker": "the Kafka broker"}

logging.getLogger("apache_beam").setLevel(logging.ERROR)  # On import, it warns of each cloud library that is absent.


def jars(bundle: str, folder: Path | None = None) -> list[Path]:
    """The jars of "connector", "s3" or "broker". A given folder must hold them all, and nothing is fetched."""
    cache = folder or user_cache_path("seqflock") / "jars"
    paths = {coordinates: cache / _file_name(coordinates) for coordinates in PINS[bundle]}
    missing = [name for name, path in paths.items() if not _matches(path, PINS[bundle][name])]
    if missing and folder:
        raise UserError(
            f"{paths[missing[0]]} is missing or is not the pinned build: fill the folder with `seqflock jars {folder}`"
        )
    if missing:
        cache.mkdir(parents=True, exist_ok=True)
        console = Console(stderr=True)
        console.print(f"Fetching {len(missing)} jar(s) for {_USES[bundle]} into {cache}", markup=False, soft_wrap=True)
        progress = Progress(BarColumn(), MofNCompleteColumn(), console=console, transient=True)
        with FileLock(cache / ".lock"), progress:
            for coordinates in progress.track(missing):
                fetch(coordinates, PINS[bundle][coordinates], cache)
    return list(paths.values())


def _file_name(coordinates: str) -> str:
    _, artifact, version = coordinates.split(":")
    return f"{artifact}-{version}.jar"


def _matches(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def _maven_central() -> str:
    """Beam, which comes with PyFlink, fetches its own jars from there."""
    try:
        from apache_beam.utils.subprocess_server import JavaJarServer
    except ImportError:
        raise UserError(
            "fetching jars needs the `flink` extra, as in pip install '.[flink]', or a mirror in SEQFLOCK_MAVEN_URL"
        ) from None
    return JavaJarServer.MAVEN_CENTRAL_REPOSITORY


def fetch(coordinates: str, sha256: str, folder: Path) -> Path:
    import requests

    group, artifact, version = coordinates.split(":")
    path = folder / _file_name(coordinates)
    repository = (os.environ.get("SEQFLOCK_MAVEN_URL") or _maven_central()).rstrip("/")
    try:
        response = requests.get(
            f"{repository}/{group.replace('.', '/')}/{artifact}/{version}/{path.name}", timeout=(5, 120)
        )
        response.raise_for_status()
    except requests.RequestException as error:
        # The error's own text would show the URL, which may hold a mirror's password.
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise UserError(
            f"cannot fetch {coordinates} ({cause}): set SEQFLOCK_MAVEN_URL to a mirror, or give a folder with --jars"
        ) from None
    if hashlib.sha256(response.content).hexdigest() != sha256:
        raise UserError(f"the download of {coordinates} does not match its pinned SHA-256 sum, so it was discarded")
    partial = path.with_suffix(".partial")
    partial.write_bytes(response.content)
    return partial.replace(path)
