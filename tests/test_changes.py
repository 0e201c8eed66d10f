"""Alerts, the method that leads, and the flat output."""

import json
from datetime import datetime

import duckdb
import numpy as np
import pytest
from scipy.signal import lfilter

from seqflock.producers.devices import START, device_events
from seqflock.scores import accuracy
from seqflock.settings import Settings
from seqflock.stream.methods.changes import Changes
from seqflock.stream.methods.method import Observation
from seqflock.stream.results import FLAT_FIELDS, formatted
from tests.events import finals, from_file
from tests.support import of_type

FIELDS = {"id_column": "device_id", "group_column": "site", "label_column": "kind", "n_clusters": 3}


@pytest.mark.parametrize(
    ("seen", "overlap", "expected"),
    [
        ("0000111", 0, [(6, 0, 1)]),
        ("000-111", 0, [(6, 0, 1)]),
        ("1000110110--0", 0, []),
        ("00---0000-000000", 0, [(4, 0, None), (15, None, 0)]),
        ("---", 0, [(2, None, None)]),
        ("000111101111111", 0.5, [(12, 0, 1)]),
    ],
)
def test_a_change_needs_several_observations_in_a_row(seen, overlap, expected):
    changes = Changes(overlap)
    moves = [changes.observe(Observation("a", None if one == "-" else int(one), None)) for one in seen]
    assert [(at, *move) for at, move in enumerate(moves) if move] == expected


@pytest.mark.parametrize(("window", "seed"), [(100, 0), ("100s", 1), ("1m", 2)])
def test_exactly_the_two_devices_that_change_raise_an_alert_within_four_windows(window, seed, tmp_path):
    results = from_file(tmp_path, device_events(readings=3600, seed=seed), window=window, **FIELDS)
    changes = {one["sequence"]: one for one in of_type(results, "change")}
    assert len(of_type(results, "change")) == 2
    assert (changes["pump-1"]["to"] is None, changes["pump-18"]["to"] is None) == (False, True)
    seconds = 60 if window == "1m" else 101
    for change in changes.values():
        assert 0 < (datetime.fromisoformat(change["time"]) - START).total_seconds() - 1800 <= 4 * seconds
    steady = [one for one in finals(results) if one["sequence"] not in changes]
    assert accuracy([one["cluster"] for one in steady], [one["label"] for one in steady]) == 1


def test_devices_that_differ_only_in_their_noise_do_not_flap_between_clusters(tmp_path):
    rng = np.random.default_rng(0)
    readings = np.array([lfilter([1], [1, (0.3, -0.05, -0.4)[one % 3]], rng.normal(size=3000)) for one in range(18)])
    readings[17, 2000:] = np.sign(np.sin(np.arange(1000) / 3)) + rng.normal(0, 0.1, 1000)
    events = [
        {"device_id": f"d{one}", "ts": START.timestamp() + at, "v": readings[one, at]}
        for at in range(3000)
        for one in range(18)
    ]
    results = from_file(tmp_path, events, window=100, id_column="device_id", n_clusters=3)
    (change,) = of_type(results, "change")
    assert (change["sequence"], change["method"], change["to"]) == ("d17", "process", None)
    assert 0 < (datetime.fromisoformat(change["time"]) - START).total_seconds() - 2000 <= 400


def test_the_flat_output_has_plain_columns(tmp_path):
    results = from_file(tmp_path, device_events(readings=3000), window="100s", **FIELDS)
    rows = formatted(results, Settings.from_flat({"n_clusters": 3, "output_format": "flat"}))
    assert {tuple(row) for row in rows} == {FLAT_FIELDS}
    assert len(rows) == len(finals(results)) + len(of_type(results, "change"))
    (tmp_path / "flat.jsonl").write_text("\n".join(map(json.dumps, rows)))
    table = duckdb.read_json(str(tmp_path / "flat.jsonl"))
    assert not [kind for kind in table.types if kind.id in ("list", "struct", "map")]
    assert table.filter("type = 'change'").count("*").fetchall() == [(2,)]
