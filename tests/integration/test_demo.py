import re
import socket
from datetime import datetime, timedelta

import pytest

from tests.integration.harness import exposed_sockets
from tests.support import of_type, parsed, seqflock


def test_the_demo_finds_the_device_that_changes_and_the_one_that_turns_strange(tmp_path):
    shown = seqflock("demo", "--out", tmp_path / "results.jsonl").stdout
    assert float(re.search(r"360 windows, accuracy ([\d.]+)", shown)[1]) >= 0.97  # The strange one has no cluster.
    assert re.search(r"00:2\d  pump-1 moved from cluster", shown)
    assert re.search(r"00:2\d  pump-18 fits no cluster", shown)
    assert len(of_type(parsed((tmp_path / "results.jsonl").read_text()), "change")) == 2


def test_the_demo_of_a_long_table_gives_the_windows_that_cluster_gives(tmp_path):
    hours = [datetime(2026, 3, 2) + timedelta(hours=at) for at in range(28 * 24)]
    rows = [f"{time},{abs(time.hour - (18 if time.weekday() > 4 else 8)) + time.day / 100}" for time in hours]
    (tmp_path / "meter.csv").write_text("\n".join(["time,kw", *rows]))
    windows = []
    for name in ("demo", "cluster"):
        options = ["-k", 2, "--window", "1d", "--timezone", "Asia/Tokyo", "--out", tmp_path / f"{name}.csv"]
        assert "28 windows" in seqflock(name, tmp_path / "meter.csv", *options).stdout
        windows.append((tmp_path / f"{name}.csv").read_text())
    assert windows[0] == windows[1]


def test_ctrl_c_leaves_nothing_running_and_no_files(start, tmp_path):
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    demo = start("demo", env={"TMPDIR": str(scratch)})
    demo.until(demo.workers)
    assert exposed_sockets(demo.family()) == []
    demo.stop(code=130)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["broker", "--port", "{port}"], {}, "is taken"),
        (["broker"], {"JAVA_HOME": "/nowhere"}, "install Java 17"),
        (["demo"], {"JAVA_HOME": "/nowhere"}, "install Java 17"),
        (["broker", "--port", "0", "--jars", "{folder}"], {}, "seqflock jars"),
        (
            ["broker", "--port", "0"],
            {"XDG_CACHE_HOME": "{folder}", "SEQFLOCK_MAVEN_URL": "http://127.0.0.1:{port}"},
            "mirror",
        ),
        (["generate", "das", "--to", "kafka://127.0.0.1:{port}/t"], {}, "seqflock broker"),
        (
            ["run", "--input", "kafka://127.0.0.1:{port}/t", "--output", "{folder}/o", "-k", "2", "--bounded"],
            {},
            "no broker",
        ),
    ],
)
def test_what_is_missing_gets_one_line_with_the_fix(arguments, env, message, tmp_path):
    with socket.socket() as taken:  # Bound but not listening: nobody else can have it, and nobody answers.
        taken.bind(("127.0.0.1", 0))
        values = {"port": taken.getsockname()[1], "folder": tmp_path}
        env = {name: value.format(**values) for name, value in env.items()}
        lines = seqflock(*(part.format(**values) for part in arguments), env=env, ok=False).stderr.splitlines()
    assert message in lines[-1]
    assert len([line for line in lines if line and not line.startswith("Fetching")]) == 1
