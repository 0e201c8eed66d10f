"""The commands that need no Java."""

import csv
import json
import subprocess
import sys

import pytest

from seqflock import ProcessClustering, SeqClu, read_sequences
from seqflock.cli.text import spreadsheet_text
from seqflock.scores import accuracy
from tests.support import COMMAND, data_set, final_results, of_type, parsed, seqflock

NASTY = ["=1+1", "<script>alert(1)</script>", "\x1b]0;title\x07", "[bold]x[/red]"]


@pytest.fixture
def gestures(tmp_path):
    """Whole sequences, sorted by class."""
    sequences, labels = data_set("shapes", 3, 150, 30)
    lines = [{"sequence": int(at), "label": labels[at], "values": sequences[at].tolist()} for at in labels.argsort()]
    (tmp_path / "gestures.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path / "gestures.jsonl"


@pytest.fixture
def nasty(tmp_path):
    lines = [
        {"group": NASTY[1], "sequence": name, "label": name, "values": [1, at, 2]} for at, name in enumerate(NASTY)
    ]
    (tmp_path / "nasty.jsonl").write_text("\n".join([*map(json.dumps, lines), NASTY[2]]))
    return tmp_path / "nasty.jsonl"


def names(results):
    return [one["sequence"] for one in of_type(results, "assignment")]


def test_help_loads_neither_numba_nor_flink_and_cluster_needs_no_flink(gestures):
    def imported(*arguments):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0
        return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    assert not imported("--help") & {"numpy", "numba", "pyflink", "kafka"}
    assert not imported("cluster", gestures, "-k", "3") & {"pyflink", "kafka", "sklearn", "pandas"}


def test_cluster_shuffles_whole_sequences_by_the_seed_unless_told_not_to(gestures):
    shuffled = parsed(seqflock("cluster", gestures, "-k", 3).stdout)
    assignments = of_type(shuffled, "assignment")
    assert accuracy([one["cluster"] for one in assignments], [one["label"] for one in assignments]) == 1
    assert names(shuffled) != names(parsed(seqflock("cluster", gestures, "-k", 3, "--seed", 1).stdout))
    in_order = parsed(seqflock("cluster", gestures, "-k", 3, "--in-order").stdout)
    assert names(in_order) == [item.name for item in read_sequences(gestures)] != names(shuffled)
    assert final_results(parsed(seqflock("cluster", "-", "-k", 3, stdin=gestures.read_text()).stdout)) == final_results(
        in_order
    )


def test_a_table_can_come_through_standard_input():
    done = seqflock("cluster", "-", "-k", 2, stdin="id,t,v\na,1,1\na,2,5\nb,1,5\nb,2,1\n")
    assert names(parsed(done.stdout)) == ["a", "b"]
    assert "id 'id'; time 't'; values 'v'" in done.stderr


def test_replay_interleaves_segments_that_add_up_to_the_data(gestures, tmp_path):
    seqflock("replay", gestures, gestures, "--to", tmp_path / "out.jsonl", "--segment", 7, "--group", "g")
    records = parsed((tmp_path / "out.jsonl").read_text())
    assert {(one["group"], len(one["values"]) <= 7) for one in records} == {("g", True)}
    assert len({one["sequence"] for one in records[:16]}) == 8
    replayed = {item.name: item.values.tolist() for item in read_sequences(tmp_path / "out.jsonl")}
    assert replayed == {
        item.name + copy: item.values.tolist() for item in read_sequences(gestures) for copy in ("", " (2)")
    }


def test_options_override_a_config_file(gestures, tmp_path):
    (tmp_path / "c.toml").write_text('k = 3\nmethod = "process"\nwarm-up = 20\nparallelism = 2\nin_order = true')
    results = parsed(seqflock("cluster", gestures, "--config", tmp_path / "c.toml", "--method", "seqclu").stdout)
    assert {one["type"] for one in results} == {"assignment", "prototypes"}
    assert len(results[-1]["clusters"]) == 3


def test_seeds_number_the_clusters(gestures):
    results = parsed(seqflock("cluster", gestures, "-k", 3, "--seeds", gestures, "--approximate").stdout)
    assert all(str(one["cluster"]) == one["label"] for one in of_type(results, "assignment"))


def test_a_saved_model_assigns_new_files_and_opens_in_python(gestures, tmp_path):
    first = parsed(seqflock("cluster", gestures, "-k", 3, "--save", tmp_path / "model").stdout)
    expected = {one["sequence"]: one["cluster"] for one in of_type(first, "assignment")}
    again = parsed(seqflock("cluster", gestures, "--model", tmp_path / "model").stdout)
    assert {one["sequence"]: one["cluster"] for one in of_type(again, "assignment")} == expected
    assert {
        one.sequence: one.cluster for one in SeqClu.load(tmp_path / "model").assign(read_sequences(gestures))
    } == expected
    assert ProcessClustering.load(tmp_path / "model").clustering() == first[-1]["clusters"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cluster {file}", "-k"),
        ("cluster {file} -k 0", "-k"),
        ("cluster {file} -k 2 --band 7", "band"),
        ("cluster {file} -k 2 --method process --band 0.2", "--band does not apply"),
        ("cluster {file} -k 2 --value-columns x", "--value-columns does not apply"),
        ("cluster {file} -k 2 --window 15m", "--window as a duration needs"),
        ("cluster {file} -k 2 --window 15x", "not a duration"),
        ("cluster {file.parent} -k 2 --out {file}", "among the inputs"),
        ("cluster x.jsonl --seeds {file} --out {file}", "another file"),
        ("cluster {file} -k 2 --config {file}", "TOML"),
        ("cluster {file} -k 2 --out {file}", "another file"),
        ("cluster {file} --model {file}", "not a seqflock model"),
        ("cluster {file}.csv -k 2", "no such file"),
        ("replay {file} --to {file}", "another file"),
        ("replay {file} --to kafka://localhost/a'b", "kafka://HOST:PORT/TOPIC"),
        ("run --input {file} --output {file}.out -k 2", "--state"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(gestures, arguments, message):
    before = gestures.read_bytes()
    (line,) = seqflock(*arguments.format(file=gestures).split(), ok=False).stderr.splitlines()
    assert message in line
    assert gestures.read_bytes() == before


def test_names_stay_text_in_a_spreadsheet(nasty, tmp_path):
    seqflock("cluster", nasty, "-k", 2, "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["sequence"] for row in rows) == sorted(["'=1+1", *NASTY[1:]])
    assert [spreadsheet_text(text) for text in ("-1", "-1+2", "@a", " =a")] == ["-1", "'-1+2", "'@a", "' =a"]
