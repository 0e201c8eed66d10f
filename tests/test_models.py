"""Models in and out of a job: frozen or learning, exported, refitted, named and deployed again."""

import csv
import json
import pickle
from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

from seqflock import ProcessClustering, SeqClu
from seqflock.cli.choices import Choices
from seqflock.cli.main import app
from seqflock.errors import UserError
from seqflock.jobs.export import _export_bucket
from seqflock.producers.devices import device_events
from seqflock.state.bucketing import bucket_of
from seqflock.state.editing import clusters_of, give_names, refitted
from seqflock.state.exporting import joined_shares
from seqflock.state.models import ModelFile, restore_trained
from seqflock.state.snapshot import StoredStateError
from seqflock.state.starts import FileStart
from seqflock.stream.results import final_rows
from tests.flink import Job, ShardedJob, feed
from tests.support import data_set, final_results, interleaved, of_type, parsed, segments

SMALL = {"n_clusters": 2, "warm_up": 12, "distance": "dtw"}


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def exported(job, folder):
    """As `seqflock export` does, from the state alone."""
    shares = folder / f"shares-{len(list(folder.iterdir()))}"
    for key, pages in job.pages.by_key.items():
        if pages:
            _export_bucket(shares, key, b"".join(pages.values()), job.log.by_key.get(key, []))
    return {name: restore_trained(one) for name, one in joined_shares(shares).groups.items()}


def as_file(groups):
    return b"".join(ModelFile.of(groups).chunks())


def with_model(data, frozen=False, groups=None, **given):
    """The options that `run --model` gives a job."""
    settings = Choices(given, set(), groups or {}, None).settings(model=FileStart(data, frozen).settings)
    return {"groups": {}} | settings.flat() | {"model": data, "frozen": frozen}


def rows(results, method):
    return [row for record in results for row in final_rows(record) if row["method"] == method and "cluster" in row]


def shapes(count=60, group="g", seed=0, classes=4):
    return segments("shapes", classes, count, 24, group, seed, size=8)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return exported(feed(Job(**SMALL), shapes(seed=1)), tmp_path_factory.mktemp("model"))["g"]


def test_a_frozen_job_gives_the_results_of_cluster_with_that_model(tmp_path):
    """With windows by the clock in a zone, named channels in another order, and names."""
    random, lines = np.random.default_rng(0), []
    for step in range(600):
        for device in range(6):
            wave = np.sin(step / (2 + 3 * (device % 2))) + random.normal(0, 0.1)
            time = f"2027-01-04T{8 + step // 3600:02}:{step // 60 % 60:02}:{step % 60:02}+00:00"
            lines.append({"id": f"d{device}", "ts": time, "a": round(wave, 3), "b": round(50 + 9 * wave, 3)})
    events, saved, named = tmp_path / "events.jsonl", tmp_path / "saved.model", tmp_path / "named.model"
    events.write_text("".join(json.dumps(line) + "\n" for line in lines))
    columns = "--id-column", "id", "--time-column", "ts", "--value-columns"
    command("cluster", events, *columns, "a,b", "-k", 2, "--window", "30s", "--timezone", "Asia/Tokyo", "--save", saved)
    command("name", saved, "quick", "slow", "--out", named)
    command("cluster", events, *columns, "b,a", "--model", named, "--out", tmp_path / "expected.jsonl")
    expected = parsed((tmp_path / "expected.jsonl").read_text())

    job = Job(**with_model(named.read_bytes(), frozen=True), id_column="id", time_column="ts", value_columns="b,a")
    feed(job, lines[:2000], 300).restart()
    results = feed(job, lines[2000:], 300).finish()

    def in_order(some):
        return sorted(some, key=lambda row: (row["sequence"], row.get("offset")))

    assert len(rows(expected, "seqclu")) == 120
    for method in ("seqclu", "process"):
        assert in_order(rows(results, method)) == in_order(rows(expected, method))
    assert {row["cluster_name"] for row in rows(results, "seqclu")} == {"quick", "slow"}
    assert all(row["start"].endswith("+09:00") for row in rows(results, "seqclu"))


@pytest.mark.parametrize("frozen", [False, True])
def test_one_model_starts_every_group_and_each_may_have_its_own_names(model, frozen):
    own = {"north": {"cluster_names": ["up", "down"]}}
    job = Job(**with_model(as_file({"g": model}), frozen, own))
    results = feed(job, interleaved(shapes(8, "north"), shapes(8, "south"))).take()
    north, south = ([row for row in rows(results, "seqclu") if row["group"] == name] for name in ("north", "south"))
    assert len(north) == 8  # No warm-up holds them back.
    assert [row["cluster"] for row in north] == [row["cluster"] for row in south]
    assert [row["cluster_name"] for row in north] == [["up", "down"][row["cluster"]] for row in north]
    assert not any("cluster_name" in row for row in south)


def test_a_file_of_several_groups_serves_each_with_its_settings(model):
    data = as_file({"north": refitted(model, 4), "south": model})
    options = with_model(data, True, {"north": {"n_clusters": 4}}, n_clusters=2)
    results = feed(Job(**options), shapes(20, "north") + shapes(20, "south") + shapes(1, "west")).finish()
    used = Counter(group for group, _ in {(row["group"], row["cluster"]) for row in rows(results, "seqclu")})
    assert used == {"north": 4, "south": 2}
    assert {(one["group"], one["code"]) for one in of_type(results, "rejected")} == {("west", "no-model")}
    with pytest.raises(UserError, match=r"'north' was made with .* 4, not 2"):
        with_model(data, n_clusters=2)


@pytest.mark.parametrize("was", ["new", "learning", "frozen"])
@pytest.mark.parametrize("frozen", [False, True])
def test_export_refit_and_deploy_keeps_the_open_sequences(model, was, frozen, tmp_path):
    stream = shapes(120)
    job = Job(**SMALL) if was == "new" else Job(**with_model(as_file({"g": model}), was == "frozen"))
    trained = refitted(exported(feed(job, stream[:200]), tmp_path)["g"], 4)
    give_names(trained, list("abcd"))
    before = feed(job, stream[200:230]).take()
    assert job.groups["g"].sequencer.open_sequences

    job.restart(**with_model(as_file({"g": trained}), frozen))
    feed(job, stream[230:300]).restart()
    after = feed(job, stream[300:]).finish()
    for method in ("seqclu", "process"):
        counts = Counter(row["sequence"] for row in rows(before + after, method))
        assert (len(counts), set(counts.values())) == (120, {1})
    whole = dict(enumerate(map(len, data_set("shapes", 4, 120, 24)[0])))
    assert all(row["length"] == whole[int(row["sequence"].removeprefix("shapes-"))] for row in rows(after, "seqclu"))
    assert len({(row["label"], row["cluster_name"]) for row in rows(after, "seqclu")}) == 4
    assert not of_type(after, "rejected")


def test_exporting_changes_nothing_and_holds_what_the_job_has_learnt(tmp_path):
    job, undisturbed = (feed(Job(**SMALL), shapes()[:150]) for _ in range(2))
    trained, live = exported(job, tmp_path)["g"], job.groups["g"].clusterer.shapes.model
    assert [one.prototypes for one in trained.shapes.portraits()] == [one.prototypes for one in live.portraits()]
    job.restart()
    assert final_results(job.finish()) == final_results(undisturbed.finish())


def test_a_job_in_its_warm_up_exports_a_model_that_assigns(tmp_path):
    trained = exported(feed(Job(n_clusters=2), shapes(10)), tmp_path)["g"]
    assert sum(cluster.members for cluster in clusters_of(trained)) == 10


def test_a_model_that_does_not_fit_is_refused_and_the_job_can_go_back(model, tmp_path):
    wide = [{"group": "g", "sequence": at, "values": [[at, 1], [2, at]], "last": True} for at in range(20)]
    other = exported(feed(Job(**SMALL), wide), tmp_path)["g"]
    stream, good = shapes(), with_model(as_file({"g": model}), frozen=True)
    job = feed(Job(**good), stream[:100])
    for options, reason in [
        (with_model(as_file({"g": other})), "has 2 channels"),
        (with_model(as_file({"g": refitted(model, 3)}), window=8), "window is 8"),
        (with_model(as_file({"a": model, "b": model}), frozen=True), "no such group"),
        (good | {"model": None, "frozen": False}, "runs on a frozen model"),
    ]:
        job.restart(**options)
        with pytest.raises(StoredStateError, match=reason):
            job.greet(bucket_of("g"))
    job.restart(**good)
    assert len(rows(feed(job, stream[100:]).finish(), "seqclu")) == 60


def test_process_clusters_are_refitted_and_named_in_every_kind_of_result(tmp_path):
    data, saved = tmp_path / "chains.jsonl", tmp_path / "saved.model"
    data.write_bytes(b"\n".join(segments("markov", 3, 12, 3000, "g", size=500)))
    command("cluster", data, "-k", 2, "--save", saved, "--out", tmp_path / "first.jsonl")
    assert "3 clusters, by process" in command("refit", saved, "-k", 3, "--out", tmp_path / "three.model")
    assert "2 c: 4 remembered" in command("name", tmp_path / "three.model", *"abc", "--out", tmp_path / "named.model")
    with pytest.raises(UserError, match="2 names for 3 clusters"):
        command("name", tmp_path / "three.model", "a", "b", "--out", tmp_path / "named.model")

    command("cluster", data, "--model", tmp_path / "named.model", "--out", tmp_path / "out.csv")
    table = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert len(table) == 12
    assert len({(row["label"], row["cluster_name"]) for row in table}) == 3
    assert all(row["cluster_name"] == "abc"[int(row["cluster"])] for row in table)

    results = feed(Job(**with_model((tmp_path / "named.model").read_bytes())), data.read_bytes().splitlines()).finish()
    assert {row["sequence"]: row["cluster_name"] for row in rows(results, "process")} == {
        row["sequence"]: row["cluster_name"] for row in table
    }
    assert not any("cluster_name" in row for row in rows(results, "seqclu"))


@pytest.mark.parametrize(
    ("kind", "data"), [(SeqClu, ("shapes", 3, 45, 24)), (ProcessClustering, ("markov", 3, 12, 3000))]
)
def test_python_models_are_refitted_and_named(kind, data, tmp_path):
    X, labels = data_set(*data)
    fitted = kind(2).fit(X).refit(3).name_clusters(["a", "b", "c"])
    assert len(set(zip(labels, fitted.predict(X), strict=True))) == len(set(fitted.predict(X))) == 3
    fitted.save(tmp_path / "model")
    for copy in (kind.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert (copy.n_clusters, copy.cluster_names_) == (3, ["a", "b", "c"])
        assert [one.cluster_name for one in copy.assign(X)] == ["abc"[number] for number in copy.predict(X)]
    assert fitted.refit(2).cluster_names_ == [None, None]
    with pytest.raises(UserError, match="remembers only"):
        fitted.refit(99)


@pytest.mark.parametrize("fields", [{}, {"id_column": "sequence", "value_columns": "a,b"}])
def test_records_with_other_channels_than_the_seeds_are_rejected(fields):
    records = [{"sequence": at, "values": [[1, 2], [3, 4]], "last": True, "a": 1, "b": 2} for at in range(9)]
    results = feed(Job(seeds=[[[[1.0], [2.0]]], [[[5.0], [1.0]]]], **fields), records).finish()
    assert [one["code"] for one in of_type(results, "rejected")] == ["channels"] * 9


def test_a_job_with_shards_is_exported_refitted_and_deployed_again(tmp_path):
    def run(job, records):
        for at in range(0, len(records), 100):
            feed(job, records[at : at + 100], 100).pass_time(5)

    stream, job = shapes(400), ShardedJob(shards=4, **SMALL)
    run(job, stream[:700])
    options = with_model(as_file({"g": refitted(exported(job.later["learn"], tmp_path)["g"], 4)}), shards=4)
    for stage in (job, *job.later.values()):
        stage.restart(**options)
    run(job, stream[700:])
    results = job.finish_all()
    for method in ("seqclu", "process"):
        assert sorted(Counter(row["sequence"] for row in rows(results, method)).values()) == [1] * 400
    latest = [row for row in rows(results, "seqclu") if int(row["sequence"].removeprefix("shapes-")) >= 350]
    assert len({(row["label"], row["cluster"]) for row in latest}) == len({row["cluster"] for row in latest}) == 4


def test_a_refitted_model_raises_no_alert_on_devices_that_stay_as_they_are(tmp_path):
    fields = {"id_column": "device_id", "time_column": "ts", "value_columns": "vibration,temp", "label_column": "kind"}
    stream = list(device_events(readings=3000, changes=False))
    job = feed(Job(window="100s", **fields), stream[:30_000], 3000)
    job.restart(**with_model(as_file({"g": refitted(exported(job, tmp_path)["default"], 3)})))
    before, after = job.take(), feed(job, stream[30_000:], 3000).finish()
    windows = Counter((row["sequence"], row["start"]) for row in rows(before + after, "seqclu"))
    assert set(windows.values()) == {1}
    assert len({(row["label"], row["cluster"]) for row in rows(after, "seqclu") if row["coverage"] > 0.8}) == 3
    assert not of_type(after, "change")


def test_a_table_without_times_gets_none_from_a_model(model, tmp_path):
    (tmp_path / "model").write_bytes(as_file({"g": model}))
    (tmp_path / "table.csv").write_text("id,v\n" + "".join(f"s{at // 20},{at * at % 7}\n" for at in range(60)))
    options = "--id-column", "id", "--model", tmp_path / "model", "--out", tmp_path / "out.jsonl"
    command("cluster", tmp_path / "table.csv", *options)
    results = parsed((tmp_path / "out.jsonl").read_text())
    assert len(rows(results, "seqclu")) == 3
    assert not any(record.keys() & {"start", "end", "time"} for record in results)
