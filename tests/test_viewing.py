"""The summary and `watch`."""

import json
import os
import pty
import subprocess
from html.parser import HTMLParser

import pytest

from seqflock.scores import score
from tests.support import COMMAND, seqflock

NASTY = ["=1+1", "<script>alert(1)</script>", "\x1b]0;title\x07", "[bold]x[/red]"]


@pytest.fixture
def nasty(tmp_path):
    lines = [
        {"group": NASTY[1], "sequence": name, "label": name, "values": [1, at, 2]} for at, name in enumerate(NASTY)
    ]
    (tmp_path / "nasty.jsonl").write_text("\n".join([*map(json.dumps, lines), NASTY[2]]))
    return tmp_path / "nasty.jsonl"


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        try:
            while data := os.read(ours, 4096):
                shown += data
        except OSError:  # How Linux ends a terminal's output.
            os.close(ours)
    assert process.returncode == 0
    return shown.decode()


def test_names_stay_text_on_a_terminal(nasty, tmp_path):
    summary = on_a_terminal("cluster", nasty, "-k", 4, "--out", tmp_path / "out.jsonl")
    for shown in (summary, on_a_terminal("watch", tmp_path / "out.jsonl", "--no-follow")):
        assert "accuracy" in shown
        assert NASTY[3] in shown
        assert NASTY[2] not in shown
    assert "\x1b" not in seqflock("watch", tmp_path / "out.jsonl", "--no-follow").stdout


def test_names_stay_text_in_the_report_which_needs_no_other_file(nasty, tmp_path):
    seqflock("report", nasty, "-k", 2, "--out", tmp_path / "report.html")
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        text.append,
    )
    parser.feed((tmp_path / "report.html").read_text())
    assert {tag for tag, _ in tags} >= {"svg", "img", "table"}
    assert [attributes for tag, attributes in tags if tag in ("script", "link")] == [{}]
    assert all(attributes["src"].startswith("data:") for _, attributes in tags if "src" in attributes)
    assert NASTY[1] in text


def test_the_report_of_a_large_data_set_is_small(tmp_path):
    seqflock("generate", "shapes", "--sequences", 3000, "--to", tmp_path / "data.jsonl")
    seqflock("report", tmp_path / "data.jsonl", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "3,000 sequences in 5 clusters" in page
    assert "accuracy 1.000" in page
    assert len(page) < 500_000


def test_the_adjusted_rand_index_equals_scikit_learns():
    from collections import Counter

    from sklearn.metrics import adjusted_rand_score

    clusters, labels = [0, 0, 1, 1, 2, 2, 2, 0], list("aabbbccd")
    assert score(Counter(zip(clusters, labels, strict=True))).ari == pytest.approx(
        adjusted_rand_score(labels, clusters)
    )
