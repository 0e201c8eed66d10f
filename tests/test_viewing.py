"""The summary and `watch`."""

import os
import pickle
import pty
import random
import subprocess
import sys

import pytest

from seqflock.cli.summary import layout, summary
from seqflock.cli.tally import MOST_NOVEL_EACH, MOST_NOVEL_SOURCES
from seqflock.scores import score
from seqflock.settings import Settings
from seqflock.stream.results import formatted
from tests.support import COMMAND
from tests.viewing import (
    NASTY,
    assignment,
    change,
    clustering,
    command,
    day,
    nasty_file,
    notice,
    rendered,
    tallied,
    written,
)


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


def shown(records, **settings):
    return rendered(summary(tallied(records), Settings.from_flat({"n_clusters": 2} | settings)))


def lines_with(word, text):
    return [line.strip() for line in text.splitlines() if word in line]


def test_the_latest_record_decides_which_method_leads_and_the_other_gets_one_line():
    records = [assignment("a", suits=True), assignment("b", 1, suits=True), clustering({"a": 0, "b": 0}, suits=False)]
    assert shown(records).startswith("g, by shape (SeqClu-PV): 2 sequences")
    assert len(lines_with("by process", shown(records))) == 1
    assert shown([*records, assignment("c", suits=False)]).startswith("g, by process (Algorithm 2): 2 sequences")
    assert len(lines_with("g, by ", shown(records, method="both"))) == 2


def test_the_summary_says_what_was_chosen_and_names_the_clusters():
    portraits = [
        {"cluster": at, "cluster_name": name, "representative": "a", "sketch": [1, 2]}
        for at, name in enumerate(["idle", "busy"])
    ]
    prototypes = {"type": "prototypes", "group": "g", "distance": "fused", "normalize": "z", "separation": 0.3}
    records = [assignment("a"), assignment("b", 1), prototypes | {"clusters": portraits}]
    assert "k = 2, distance fused, normalisation z; moderately separated (silhouette 0.30)" in shown(records)
    assert lines_with("busy", shown(records))[0].split()[:3] == ["1", "1", "busy"]
    assert "no groups were found" in shown([*records, notice("no-groups", method="seqclu")])
    assert "no groups" not in shown([*records, notice("no-groups", method="process")])


def test_a_novel_source_has_one_line_which_names_its_days():
    days = [
        day(name, at, novelty=0.9 + at / 1000 if name == "odd" else 0.6) for at in range(1, 31) for name in ("odd", "b")
    ]
    text = shown([*days, day("holed", 3, novelty=1.0, coverage=0.6)])
    assert "61 windows" in text
    assert "from 2026-03-01 to 2026-03-31 UTC+01:00" in text
    assert lines_with("odd", text) == ["odd: Mon 2026-03-30 (0.93), Sun 2026-03-29 (0.93)"]
    assert "holed" not in text


def test_windows_without_times_are_told_from_sequences_that_start_midway():
    assert "2 sequences" in shown([assignment("a", offset=500), assignment("a", occurrence=1)])
    text = shown([assignment("a"), assignment("a", offset=24, novelty=0.9)])
    assert "2 windows" in text
    assert "a: offset 24 (0.90)" in text


def test_each_sources_latest_change_shows():
    changes = [change("a", 1, 0), change("b", 0, None), change("a", 0, 1, cluster_name="worn")]
    assert lines_with("08:30", shown([day("a", 1), *changes])) == [
        "2026-03-05 08:30  b fits no cluster; it was in cluster 0",
        "2026-03-05 08:30  a moved from cluster 0 to cluster 1 (worn)",
    ]


@pytest.mark.parametrize("lead", ["seqclu", "process"])
def test_flat_results_give_the_same_summary(lead):
    members = {"a": 0, "b": 1}
    records = [
        day(name, at, members[name], at / 10, label=name, suits=lead == "seqclu") for at in (1, 2) for name in "ab"
    ]
    records += [clustering(members, ended=["a", "b"], novelty={"a": 0.9}, suits=lead == "process")]
    records += [change("a", 0, None, method=lead)]
    flat = shown(formatted(records, Settings.from_flat({"n_clusters": 2, "output_format": "flat"})))
    for word in ("g, by", "k =", "(0.", "fits no"):
        assert lines_with(word, flat) == lines_with(word, shown(records)) != []


def test_repeated_notices_are_counted_and_outdated_ones_go(tmp_path):
    records = [notice("warming-up"), *[notice("gap", sequence=str(at)) for at in range(150)], assignment()]
    assert lines_with("notice", shown(records)) == ["notice [g] 149: about gap (150 like this)"]
    assert len(lines_with("gap", command("watch", written(tmp_path / "results", records), "--no-follow"))) == 4


def test_the_most_novel_equal_those_of_a_full_sort():
    rng = random.Random(0)
    records = [assignment(f"s{rng.randrange(200)}", novelty=rng.random(), offset=at) for at in range(3000)]
    best = {}
    for record in sorted(records, key=lambda one: -one["novelty"]):
        best.setdefault(record["sequence"], record["offset"])
    found = tallied(records).clusters["g", "seqclu"].novel.by_source()
    assert [(rows[0].sequence, rows[0].offset) for rows in found] == list(best.items())[:MOST_NOVEL_SOURCES]
    assert max(map(len, found)) <= MOST_NOVEL_EACH


def test_a_later_clustering_takes_back_a_novelty():
    records = [clustering({"a": 0, "b": 1}, novelty={"a": first, "b": 0.6}) for first in (0.99, 0.4)]
    assert "most novel: b (0.60); a (0.40)" in shown(records)


def test_a_tally_stops_growing():
    def size(count):
        records = (
            record
            for at in range(count)
            for record in (assignment(f"s{at}", label=f"l{at}"), change(f"s{at}", 0, 1), notice(f"code-{at}"))
        )
        return len(pickle.dumps(tallied(records)))

    assert size(6000) < 1.1 * size(2000)


def test_the_live_view_fits_its_height_and_puts_changed_groups_first():
    records = [assignment(name, at, group=f"g{group}") for group in range(9) for at, name in enumerate("ab")]
    text = rendered(layout(tallied([*records, change("a", 0, 1, group="g7")]), lambda group: "auto", height=24), 80)
    assert text.startswith("g7")
    assert len(text.splitlines()) <= 24


def test_piped_watch_has_a_line_for_each_record_of_the_chosen_group_and_method(tmp_path):
    unsuited = [clustering({"a": 0}, suits=False)] * 3
    records = [day("a", 2, suits=True), *unsuited, change("a", 0, 1), day("z", 2, group="h"), "[1]", {"type": "change"}]
    path = written(tmp_path / "results", records)
    assert command("watch", path, "--no-follow", "--group", "g").splitlines()[:3] == [
        "assignment [g] a -> 0, novelty 0.50, window at Mon 2026-03-02",
        "clustering [g] by process (Algorithm 2) suits this data less; --method both shows it too",
        "change [g] 2026-03-05 08:30  a moved from cluster 0 to cluster 1",
    ]
    assert "[h]" not in command("watch", path, "--no-follow", "--group", "g")
    everything = command("watch", path, "--no-follow", "--method", "both")
    assert [len(lines_with(word, everything)) for word in ("sizes", "[h]", "not a result")] == [3, 1, 2]


def test_names_stay_text_on_a_terminal_and_other_records_do_no_harm(tmp_path):
    results = tmp_path / "out.jsonl"
    printed = command("cluster", nasty_file(tmp_path), "-k", 4, "--out", results)
    with results.open("a") as file:
        file.write('{"type": "assignment", "group": "g", "sequence": "a", "cluster": "x"}\n7\n')
    live = on_a_terminal("watch", results, "--no-follow")
    assert "2 other records" in live
    for text in (printed, live):
        assert "accuracy" in text
        assert NASTY[3] in text
        assert NASTY[2] not in text
    assert "\x1b" not in command("watch", results, "--no-follow")


def test_the_taxis_most_novel_days_are_named(shared, tmp_path):
    text = command("cluster", shared / "data/timed/taxi.csv", "-k", 2, "--window", "1d", "--out", tmp_path / "days.csv")
    assert "215 windows" in text
    storm_and_holidays = ("2015-01-26", "2015-01-27", "2014-12-24", "2014-12-25", "2015-01-01", "2014-11-27")
    assert sum(date in text.partition("most novel")[2] for date in storm_and_holidays) >= 2


def test_a_summary_needs_scipy_only_to_score():
    code = "import sys, seqflock.cli.summary, seqflock.cli.watch; sys.exit(bool({'scipy', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_adjusted_rand_index_equals_scikit_learns():
    from collections import Counter

    from sklearn.metrics import adjusted_rand_score

    clusters, labels = [0, 0, 1, 1, 2, 2, 2, 0], list("aabbbccd")
    assert score(Counter(zip(clusters, labels, strict=True))).ari == pytest.approx(
        adjusted_rand_score(labels, clusters)
    )
