"""Finding Java, and running child processes that do not outlive this one."""

import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from seqflock.errors import UserError

LOOPBACK = "127.0.0.1"
# Our end of the pipe closes even when we are killed outright. The child's whole process group then goes too.
_GUARDED = 'exec 3<&0; { read -r _ <&3; kill -9 0; } & exec "$@" </dev/null 3<&-'


@cache
def java() -> str:
    home = os.environ.get("JAVA_HOME")
    executable = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    fix = "install Java 17 or later (such as openjdk-17-jre-headless), and put it on PATH or in JAVA_HOME"
    if not executable:
        raise UserError(f"Java was not found{f' in JAVA_HOME ({home})' if home else ''}: {fix}")
    banner = subprocess.run([executable, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < 17:
        raise UserError(f"{executable} is too old or does not run: {fix}")
    return executable


def free_port(wanted: int = 0) -> int:
    """The wanted loopback port if it is free; any free one for 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, wanted))
        except (OSError, OverflowError):
            raise UserError(f"port {wanted} is taken or not allowed: stop what uses it, or choose another") from None
        return probe.getsockname()[1]


@contextmanager
def child(
    command: Sequence[str], log: IO[Any], environment: Mapping[str, str] | None = None, patience: float = 30
) -> Iterator[subprocess.Popen[bytes]]:
    """Run in a session of its own, so that Ctrl-C reaches only us and we choose the order of stopping."""
    process = subprocess.Popen(
        ["sh", "-c", _GUARDED, "-", *command],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=environment,
        start_new_session=True,
    )
    with process:
        try:
            yield process
        finally:
            try:
                process.terminate()
                process.wait(patience)
            except subprocess.TimeoutExpired:
                pass
            finally:
                _kill_group(process.pid)


def _kill_group(leader: int) -> None:
    try:
        os.killpg(leader, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):  # Nothing is left of it.
        return
