import re
import socket

import pytest

from tests.integration.harness import exposed_sockets
from tests.support import of_type, parsed, seqflock


def test_the_demo_shows_what_each_method_is_for(tmp_path):
    shown = seqflock("demo", "--out", tmp_path / "results.jsonl").stdout
    scores = {
        (group, by): float(score) for group, by, score in re.findall(r"(\w+), by (\w+).*accuracy ([\d.]+)", shown)
    }
    assert scores["gestures", "shape"] >= 0.95 > 0.6 > scores["gestures", "process"]
    assert scores["sensors", "process"] >= 0.95 > 0.8 > scores["sensors", "shape"]
    finals = [
        one for one in of_type(parsed((tmp_path / "results.jsonl").read_text()), "assignment") if not one["provisional"]
    ]
    assert len({one["sequence"] for one in finals}) == len(finals) == 340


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
