"""Long tables as events in order of time."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from seqflock.errors import UserError
from seqflock.formats.files import delimited, rows
from seqflock.formats.files.reading import open_events, read_items
from seqflock.settings import ReadOptions

START = 1_800_000_000


@pytest.fixture
def small_steps(monkeypatch):
    """A few thousand rows then cross many blocks, runs and batches."""
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 4096)
    monkeypatch.setattr(rows, "RUN_BYTES", 10_000)
    monkeypatch.setattr(rows, "BATCH_ROWS", 100)
    monkeypatch.setattr(rows, "SAMPLE_STEP", 7)


def flat(recordings):
    """Each event as (name, time, readings by channel, place, position)."""
    return [
        (name, time, {key: one for key, one in zip(events.channels, row, strict=True) if one == one}, place, position)
        for events in recordings.batches()
        for name, time, row, place, position in zip(
            events.names.tolist(),
            events.times.tolist(),
            events.values.tolist(),
            events.places.tolist(),
            events.positions.tolist(),
            strict=True,
        )
    ]


def oracle(events):
    """Sorted by time. One name's rows of one time are merged if they agree, and else lose only exact repeats."""
    sets = {}
    for index, event in enumerate(events):
        sets.setdefault(event[:2], []).append((index, event))
    kept = []
    for members in sets.values():
        merged = {key: one for _, event in members for key, one in event[2].items()}
        if all(merged[key] == one for _, event in members for key, one in event[2].items()):
            index, first = members[0]
            kept.append((index, (*first[:2], merged, *first[3:])))
        else:
            readings = [event[2] for _, event in members]
            kept += [member for at, member in enumerate(members) if readings[at] not in readings[:at]]
    return [event for _, event in sorted(kept, key=lambda member: (member[1][1], member[0]))]


@pytest.mark.parametrize("seed", range(6))
def test_files_are_merged_as_a_plain_sort_would(tmp_path, small_steps, seed):
    rng = np.random.default_rng(seed)
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    written = []
    for path, channels in zip(paths, ["xy", "yx"], strict=True):
        lines = [f"id,ts,{','.join(channels)}"]
        for _ in range(1500):
            name, second = f"d{rng.integers(8)}", START + int(rng.integers(400))
            readings = {key: float(rng.integers(3)) for key in channels if rng.random() < 0.7}
            lines += [["", ",,,", "# a comment", lines[0]][rng.integers(4 if seed % 2 else 2)]] * (rng.random() < 0.003)
            lines.append(",".join([name, str(second), *(str(readings.get(key, "")) for key in channels)]))
            written.append((name, second * 10**9, readings, f"{path}:", len(lines)))
        path.write_text("\n".join(lines))
    expected = oracle(written)
    with open_events(paths, ReadOptions(id_column="id")) as recordings:
        assert flat(recordings) == flat(recordings) == expected
        assert (recordings.sequences, recordings.rows) == (8, len(expected))
        assert 10 < len(list(recordings.batches())) < 100
        items = list(recordings.items())
    assert [item.name for item in items] == list(dict.fromkeys(event[0] for event in written))
    for item in items:
        own = [event for event in expected if event[0] == item.name][: len(item.values)]
        assert item.times.tolist() == [event[1] for event in own]
        np.testing.assert_array_equal(item.values, [[event[2].get(key, np.nan) for key in "xy"] for event in own])


@pytest.mark.parametrize(("cell", "message"), [("1,2", "line 901 has 4 cells"), ("x", "line 901: 'x' is not a number")])
def test_a_fault_deep_in_a_file_names_its_line(tmp_path, small_steps, cell, message):
    lines = ["id,t,v", *(f"a,{at},{cell if at == 899 else at % 5}" for at in range(1000))]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(UserError, match=message):
        list(read_items(tmp_path / "a.csv", ReadOptions()))


def test_cells_with_line_breaks_cross_blocks_and_lines_are_still_counted(tmp_path, small_steps):
    (tmp_path / "a.csv").write_text("id,t,v,label\n" + "".join(f'a,{at},{at % 5},"x\ny"\n' for at in range(1000)))
    with open_events([tmp_path / "a.csv"], ReadOptions()) as recordings:
        assert [event[4] for event in flat(recordings)] == list(range(2, 2002, 2))


def test_without_times_each_ids_rows_are_counted(tmp_path, small_steps):
    (tmp_path / "a.csv").write_text("id,v,label\n" + "a,1,p\n" * 1000 + "b,2,q\nb,3,r\n")
    with open_events([tmp_path / "a.csv"], ReadOptions()) as recordings:
        first = next(recordings.batches())
        assert (first.timed, first.times[:5].tolist(), first.labels.tolist()[:4]) == (
            False,
            [0, 0, 1, 1, 2],
            list("pqpr"),
        )
        assert [(len(item.values), item.label, item.times) for item in recordings.items()] == [
            (1000, "p", None),
            (2, None, None),
        ]


def test_an_id_goes_on_in_the_next_file_unless_its_steps_start_over(tmp_path):
    paths = [tmp_path / f"{at}.csv" for at in range(3)]
    for path, start in zip(paths, [0, 2, 0], strict=True):
        path.write_text(f"id,t,v\na,{start},1\na,{start + 1},2\n")
    with open_events(paths, ReadOptions()) as recordings:
        assert [(item.name, len(item.values)) for item in recordings.items()] == [("a", 4), ("a (2)", 2)]


def test_devices_dated_1970_and_2099_harm_no_other(tmp_path):
    dated = [("old", "1970-01-01T00:00:05"), ("a", "2027-01-04T10:00:00"), ("new", "2099-01-01T00:00:00")]
    for as_cell in (str, lambda time: np.datetime64(time, "ms").astype(int)):
        (tmp_path / "a.csv").write_text("id,time,v\n" + "".join(f"{name},{as_cell(time)},1\n" for name, time in dated))
        with open_events([tmp_path / "a.csv"], ReadOptions()) as recordings:
            assert [event[:2] for event in flat(recordings)] == [
                (name, np.datetime64(time, "ns").astype(int)) for name, time in dated
            ]


def test_whole_sequences_are_no_events_and_standard_input_can_still_be_read(tmp_path, monkeypatch):
    for name, text in {
        "a.csv": "id,t0,t1\na,1,2\n",
        "a.ts": "@data\n1,2\n",
        "a.jsonl": '{"sequence": 1, "values": [1, 2]}',
    }.items():
        (tmp_path / name).write_text(text)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
        for path in (tmp_path / name, Path("-")):
            with open_events([path], ReadOptions()) as recordings:
                assert recordings is None
            assert [item.values.tolist() for item in read_items(path, ReadOptions())] == [[1, 2]]


def test_json_lines_with_ids_are_events_that_merge_with_tables(tmp_path):
    events = [{"id": "a", "ts": START + 2, "y": 6}, {"id": "a", "ts": START, "x": 1}, {"id": "a", "ts": START, "y": 2}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, events)))
    (tmp_path / "b.csv").write_text(f"id,ts,x,y\na,{START + 1},3,4\n")
    with open_events([tmp_path / "a.jsonl", tmp_path / "b.csv"], ReadOptions(id_column="id")) as recordings:
        assert [event[2] for event in flat(recordings)] == [{"x": 1, "y": 2}, {"x": 3, "y": 4}, {"y": 6}]
    (item,) = read_items(tmp_path / "a.jsonl", ReadOptions(id_column="id", value_columns="x,y"))
    np.testing.assert_array_equal(item.values, [[1, 2], [np.nan, 6]])
