"""A job that release 0.1 left behind goes on under the same command line, whenever the upgrade is killed."""

import json
import tarfile
import tempfile
from pathlib import Path

import pytest

from seqflock.jobs import upgrade
from seqflock.jobs.folder import StateFolder
from tests.stored.make_format_1 import NOWHERE
from tests.stored.reading import FORMAT_1, as_stored
from tests.support import final_results, parsed, seqflock


@pytest.fixture
def killed():
    """Flink's checkpoints hold absolute paths, so the fixture's stand-in is replaced by a real one of its length."""
    with tempfile.TemporaryDirectory() as name, tarfile.open(FORMAT_1 / "killed.tar.xz") as archive:
        home = Path(f"{Path(name).resolve()}/".ljust(len(NOWHERE), "_"))
        for member in archive:
            (home / member.name).parent.mkdir(parents=True, exist_ok=True)
            (home / member.name).write_bytes(archive.extractfile(member).read().replace(NOWHERE, bytes(home)))
        yield home


def test_a_killed_job_from_file_to_file_goes_on_after_a_killed_upgrade(killed, start):
    folder, output = StateFolder(killed / "state"), killed / "output.jsonl"
    run = "run", "--input", killed / "input.jsonl", "--output", output, "--state", folder, "-k", 3, "--warm-up", 20
    assert upgrade.is_format_1(folder.restore_points()[-1])

    job = start(*run)
    job.until(lambda: json.loads((folder.path / "job.json").read_text())["format"] == 2)
    job.kill()
    assert "Upgrading" in seqflock(*run).stderr

    expected = final_results(parsed((killed / "expected.jsonl").read_text()))
    assert as_stored(final_results(parsed(output.read_text())), expected) == expected
