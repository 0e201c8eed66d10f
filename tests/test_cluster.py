"""`seqflock cluster` with its defaults, from a file to a CSV."""

import random

import pandas
import pytest
from sklearn.metrics import adjusted_rand_score

from seqflock.producers.devices import device_events
from tests.support import seqflock


@pytest.fixture
def cluster(tmp_path):
    def cluster(*arguments):
        seqflock("cluster", *arguments, "--out", tmp_path / "out.csv")
        return pandas.read_csv(tmp_path / "out.csv")

    return cluster


@pytest.mark.parametrize("kind", ["shapes", "das", "markov", "ar"])
def test_the_csv_has_one_right_row_for_each_sequence(kind, cluster, tmp_path):
    seqflock("generate", kind, "--to", tmp_path / "data.jsonl")
    rows = cluster(tmp_path / "data.jsonl", "-k", 5)
    assert rows.sequence.is_unique
    assert (len(rows), rows.method.nunique()) == (50, 1)
    assert adjusted_rand_score(rows.label, rows.cluster) >= 0.9


def test_a_table_that_is_stored_device_by_device_is_clustered_in_order_of_time(cluster, tmp_path):
    table = pandas.DataFrame(device_events(readings=3000, changes=False)).sort_values(["kind", "device_id"])
    table.drop(columns="site").to_csv(tmp_path / "devices.csv", index=False)
    rows = cluster(tmp_path / "devices.csv", "-k", 3, "--window", 100, "--label-column", "kind")
    assert rows.end.is_monotonic_increasing
    assert adjusted_rand_score(rows.label, rows.cluster) == 1


def test_a_saved_model_matches_channels_by_name_and_cuts_windows_as_in_training(cluster, tmp_path):
    table = pandas.DataFrame(device_events(readings=600, changes=False)).drop(columns=["site", "kind"])
    table.to_csv(tmp_path / "train.csv", index=False)
    table[table.columns[::-1]].to_csv(tmp_path / "new.csv", index=False)
    trained = cluster(tmp_path / "train.csv", "-k", 3, "--window", 100, "--save", tmp_path / "model")
    again = cluster(tmp_path / "new.csv", "--model", tmp_path / "model")
    assert again[["sequence", "start", "cluster"]].equals(trained[["sequence", "start", "cluster"]])


def test_a_group_can_have_settings_of_its_own(cluster, tmp_path):
    for group in ("north", "south"):
        seqflock("generate", "shapes", "-k", 4, "--group", group, "--to", tmp_path / f"{group}.jsonl")
    (tmp_path / "c.toml").write_text('k = 4\n[groups.south]\nk = 2\ncluster_names = ["a", "b"]')
    rows = cluster(tmp_path / "north.jsonl", tmp_path / "south.jsonl", "--config", tmp_path / "c.toml")
    assert rows.groupby("group").cluster.nunique().to_dict() == {"north": 4, "south": 2}
    assert set(rows[rows.group == "south"].cluster_name) == {"a", "b"}


@pytest.mark.parametrize("removed", [0, 0.02])
def test_taxi_days_fall_into_weekdays_and_weekends_and_holidays_are_novel(removed, shared, cluster, tmp_path):
    header, *lines = (shared / "data" / "timed" / "taxi.csv").read_text().splitlines()
    rng = random.Random(0)
    (tmp_path / "taxi.csv").write_text("\n".join([header, *(line for line in lines if rng.random() >= removed)]))
    rows = cluster(tmp_path / "taxi.csv", "-k", 2, "--window", "1d")
    days = pandas.to_datetime(rows.start)
    assert len(rows) == 215
    assert adjusted_rand_score(days.dt.dayofweek >= 5, rows.cluster) >= 0.85
    thanksgiving, christmas, blizzard = {"11-27", "11-28"}, {"12-24", "12-25", "12-26"}, {"01-26", "01-27"}
    special = {"07-04", "09-01", "12-31", "01-01", "01-19"} | thanksgiving | christmas | blizzard
    assert set(days[rows.novelty.nlargest(5).index].dt.strftime("%m-%d")) <= special


def test_norway_and_niger_are_apart(shared, cluster):
    options = "--id-column", "country", "--value-columns", "lifeExp"
    rows = cluster(shared / "data" / "timed" / "gapminder.tsv", "-k", 3, *options).set_index("sequence")
    assert rows.cluster["Norway"] != rows.cluster["Niger"]
    assert rows.start["Norway"].startswith("1952")
