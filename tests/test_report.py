"""The HTML report."""

import gzip
import os
import re
import shutil
import subprocess
from datetime import datetime, timedelta
from html.parser import HTMLParser

import numpy as np
import pytest

from seqflock.cli.report import axes
from seqflock.cli.report.recording import STRETCH, Excerpts
from seqflock.cli.report.timeline import MOST_SPANS, Timeline
from seqflock.cli.rows import Row
from seqflock.errors import UserError
from tests.support import seqflock
from tests.viewing import NASTY, assignment, change, command, day, nasty_file, written

READING = ["--id-column", "meter", "--time-column", "time", "-k", 2, "--window", "1d", "--cluster-names", "early"]
READING += ["--cluster-names", "late"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.source, self.tags, self.texts = path, path.read_text(), [], []
        self.feed(self.source)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def part(self, start, end):
        return self.text.partition(start)[2].partition(end)[0]


@pytest.fixture
def report(tmp_path):
    def make(*arguments):
        command("report", *arguments, "--out", tmp_path / "report.html")
        return Page(tmp_path / "report.html")

    return make


@pytest.fixture(scope="module")
def meters(tmp_path_factory):
    """Six meters of two kinds for 30 days. On 20 March, m3's fourth channel goes wild."""
    folder, rng = tmp_path_factory.mktemp("meters"), np.random.default_rng(0)
    lines = ["meter,time,kw,volts,amps,hertz"]
    for hour in range(30 * 24):
        time = datetime(2026, 3, 1) + timedelta(hours=hour)
        for meter in range(6):
            values = np.exp(-(((time.hour - (6, 18)[meter % 2]) / 3) ** 2)) + rng.normal(0, 0.03, 4)
            values[3] += 3 * (hour % 2) * (meter == 3 and time.day == 20)
            lines.append(f"m{meter},{time},{','.join(map(str, values.round(3)))}")
    written(folder / "meters.csv", lines)
    written(folder / "other.csv", [lines[0], *(f"x{line}" for line in lines[1:600])])
    command("cluster", folder / "meters.csv", *READING, "--out", folder / "results.jsonl", "--save", folder / "model")
    return folder


def test_a_table_gets_units_every_channel_a_timeline_and_explained_novelties(report, meters):
    page = report(meters / "meters.csv", *READING)
    assert "180 windows in 2 clusters, from 2026-03-01 to 2026-03-31 UTC" in page.text
    assert re.search(r"Method SeqClu.*Distance .*Normalisation .*k = 2\. As given.*separated \(silhouette", page.text)
    clusters = page.part("The clusters", "Timeline")
    assert [clusters.count(word) for word in ("kw", "volts", "amps", "hertz", "0 6 12 18 24 hours")] == [2, 2, 2, 2, 8]
    assert "Cluster 1 (late) 90 windows" in clusters
    assert page.source.count('class="rise"') == 6
    first = page.part("over its nearest prototype.", "hours")
    assert re.match(r" m3, Fri 2026-03-20 .* nearest prototype: m[135], \w+ 2026-03-\d\d differs most in hertz", first)
    assert page.part("Members", "\0").count("2026-03-") == 180


def test_results_with_their_model_and_data_give_the_page_that_the_data_gives(report, meters):
    direct = report(meters / "meters.csv", *READING)
    again = report(meters / "results.jsonl", "--model", meters / "model", "--data", meters / "meters.csv", *READING[:4])
    assert again.source.partition("</dl>")[2] == direct.source.partition("</dl>")[2] != ""


def test_results_show_as_much_as_comes_with_them(report, meters):
    with_model = report(meters / "results.jsonl", "--model", meters / "model")
    alone = report(meters / "results.jsonl")
    assert [page.part("The clusters", "Timeline").count("hours") for page in (with_model, alone)] == [8, 2]
    for page in (with_model, alone):
        assert page.part("The most novel", "Members").index("m3, Fri 2026-03-20") < 200
        assert page.source.count('class="rise"') == 6


@pytest.mark.parametrize(("name", "encoding"), [("a.jsonl", "utf-8-sig"), ("a.txt", "utf-16"), ("a.jsonl.gz", "utf-8")])
def test_results_may_be_saved_another_way(report, meters, tmp_path, name, encoding):
    data = (meters / "results.jsonl").read_text().replace("\n", "\r\n").encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert report(tmp_path / name).part("Clusters by", "\0") == report(meters / "results.jsonl").part(
        "Clusters by", "\0"
    )


def test_results_can_come_through_a_pipe(meters, tmp_path):
    seqflock("report", "-", "--out", tmp_path / "report.html", stdin=(meters / "results.jsonl").read_text())
    assert "180 windows in 2 clusters" in Page(tmp_path / "report.html").text


def test_flat_results_get_what_was_chosen_from_the_model(report, meters, tmp_path):
    command("cluster", meters / "meters.csv", *READING, "--output-format", "flat", "--out", tmp_path / "flat.jsonl")
    page = report(tmp_path / "flat.jsonl", "--model", meters / "model")
    assert "180 windows in 2 clusters" in page.text
    assert "silhouette" in page.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("results.jsonl -k 3", "`k` does not apply"),
        ("results.jsonl --data meters.csv", "needs the job's --model"),
        ("results.jsonl --group nowhere", "no group 'nowhere'"),
        ("results.jsonl --model model --data other.csv", "--data has none of the"),
        ("meters.csv --data meters.csv", "goes with a job's results"),
    ],
)
def test_a_mistake_is_named(report, meters, monkeypatch, arguments, message):
    monkeypatch.chdir(meters)
    with pytest.raises(UserError, match=message):
        report(*arguments.split())


def test_another_jobs_model_is_refused(report, meters, tmp_path):
    with pytest.raises(UserError, match="no cluster 4"):
        report(written(tmp_path / "other.jsonl", [assignment(cluster=4)]), "--model", meters / "model")


def test_processes_are_told_apart_in_a_picture_from_data_or_from_the_model(report, tmp_path):
    command("generate", "ar", "-k", 2, "--sequences", 8, "--length", 1100, "--to", tmp_path / "ar.jsonl")
    command("cluster", tmp_path / "ar.jsonl", "-k", 2, "--out", tmp_path / "out.jsonl", "--save", tmp_path / "model")
    for arguments in ([tmp_path / "ar.jsonl", "-k", 2], [tmp_path / "out.jsonl", "--model", tmp_path / "model"]):
        page = report(*arguments)
        assert "by process" in page.text
        assert "by shape" not in page.text
        picture = page.source.partition(">autocorrelation<")[2].partition("</svg>")[0]
        medians = [re.findall(r"-?\d+", path) for path in re.findall(r'class="bold c\d" d="([^"]*)"', picture)]
        first, second = (np.array(numbers[1::2], int).cumsum() for numbers in medians)
        assert np.abs(first - second).max() > 20  # Of a height of 90.
        assert "representative:" in page.part("The most novel", "Members")


def test_symbols_are_spelt_out(report, tmp_path):
    habits = [["home", "<b>cart</b>", "pay"], ["home", "blog", "post"]]
    visits = [{"sequence": f"v{at}", "values": habits[at % 2] * (3 + at % 5)} for at in range(40)]
    page = report(written(tmp_path / "visits.jsonl", visits), "-k", 2)
    assert "home → <b>cart</b> → pay" in page.part("The clusters", "What tells")
    assert re.search(r"blog (0% 33%|33% 0%)", page.part("What tells", "Members"))


def test_names_stay_text_and_the_page_needs_no_other_file(report, tmp_path):
    page = report(nasty_file(tmp_path), "-k", 2, "--method", "both")
    assert {tag for tag, _ in page.tags} >= {"svg", "img", "table"}
    assert [attributes for tag, attributes in page.tags if tag in ("script", "link")] == [{}]
    assert all(attributes["src"].startswith("data:") for _, attributes in page.tags if "src" in attributes)
    assert NASTY[1] in page.texts
    assert NASTY[1] not in page.source


def test_the_page_of_many_sources_is_small_and_keeps_those_that_matter(report, tmp_path):
    rng = np.random.default_rng(0)
    records = [
        day(f"s{source}", at, int(rng.integers(3)), rng.random() * 0.9) for at in range(1, 21) for source in range(600)
    ]
    records += [day("s599", 21, novelty=0.99), change("s598", 0, None)]
    page = report(written(tmp_path / "results.jsonl", records))
    assert "These are 4,000 of 12,001" in page.text
    assert {"s598", "s599"} <= set(page.part("Timeline", "1 change").split())
    assert len(page.source) < 400_000


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_search_works_in_a_browser_under_the_pages_own_policy(report, meters, tmp_path):
    page = report(meters / "results.jsonl")
    (tmp_path / "typist.html").write_text(
        """<iframe src="report.html" onload="const box = this.contentDocument.querySelector('input');
        box.value = 'M3 2026-03-2'; box.dispatchEvent(new Event('input'));
        document.title = this.contentDocument.querySelector('output').textContent"></iframe>"""
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    address = page.path.with_name("typist.html").as_uri()
    done = subprocess.run(["chromium", *flags, address], capture_output=True, text=True, timeout=120)
    assert "<title>10 found</title>" in done.stdout


@pytest.mark.parametrize("size", [1, 300, 5000])
def test_excerpts_are_evenly_spread_however_the_samples_come(size):
    values, excerpts = np.arange(40_000.0)[:, None].repeat(16, axis=1), Excerpts()
    for start in range(0, len(values), size):
        excerpts.extend(values[start : start + size], None)
    assert [one.offset for one in excerpts.stretches] == list(range(0, len(values), excerpts.spacing))
    assert 4 <= len(excerpts.stretches) <= 9
    assert all(np.array_equal(one.values, values[one.offset : one.offset + STRETCH]) for one in excerpts.stretches)


def test_a_long_timeline_keeps_its_turning_point_and_its_one_novel_window():
    timeline = Timeline([])
    for at in range(20_000):
        timeline.add(Row("a", int(at >= 15_000), 0.999 if at == 5000 else 0.5, offset=10 * at, length=10))
    assert len(timeline.spans["a"]) < MOST_SPANS
    (lane,) = timeline.drawing([], by_occurrence=False).lanes
    assert int(re.fullmatch(r"M0 0h(\d+)", lane.bands[0])[1]) == pytest.approx(300, abs=2)
    assert int(re.fullmatch(r"M0 0V0h(\d+)V-20h[1-3]V0h\d+V0z", lane.novelty)[1]) == pytest.approx(100, abs=2)


@pytest.mark.parametrize("seconds", 10.0 ** np.arange(0.5, 10, 0.7))
def test_any_period_has_a_few_distinct_ticks(seconds):
    first = datetime.fromisoformat("1952-03-31T22:47:13+05:30")
    for axis in (axes.dates(first, first + timedelta(seconds=seconds)), axes.elapsed(10, seconds)):
        assert 2 <= len({tick.text for tick in axis.ticks}) == len(axis.ticks) <= 9
        assert all(0 <= tick.at <= 1.001 for tick in axis.ticks)
