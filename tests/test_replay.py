"""`replay` sends a long table as events, which read back as the table's own sequences."""

import json
import shlex

import numpy as np
import pytest

from seqflock import read_sequences
from tests.support import parsed, seqflock

PUMPS = """\
pump,site,when,vibration,temp,label
b,north,2026-03-01 10:00:01,3,,worn
b,north,2026-03-01 10:00:03,4,61.5,worn
a,south,2026-03-01 10:00:00,1,60,new
a,south,2026-03-01 10:00:02,2,61,new
"""
STEPS = "id,t,v\na,1,1\na,2,5\nb,1,5\nb,2,1\n"


def replayed(folder, text, *options):
    (folder / "data.csv").write_text(text)
    done = seqflock("replay", folder / "data.csv", "--to", "-", *options)
    return parsed(done.stdout), done.stderr


def advised(messages):
    """The printed options, as keywords."""
    words = shlex.split(messages.split("Read them with: ")[1].splitlines()[0])
    return {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}


def test_rows_go_in_order_of_time_under_their_own_names(tmp_path):
    options = "--id-column pump --group-column site --timezone Europe/Berlin"
    events, messages = replayed(tmp_path, PUMPS, *options.split())
    assert [event["vibration"] for event in events] == [1, 3, 2, 4]
    assert events[1] == {
        "pump": "b",
        "site": "north",
        "when": "2026-03-01T09:00:01Z",
        "vibration": 3,
        "temp": None,
        "label": "worn",
    }
    assert advised(messages) == {
        "id_column": "pump",
        "group_column": "site",
        "time_column": "when",
        "value_columns": "vibration,temp",
        "label_column": "label",
        "timezone": "Europe/Berlin",
    }


def table(header, *sources, values=("1", "2.5", "4")):
    rows = [
        source.format(f"2026-03-01T10:00:0{at}.25Z", value) for source in sources for at, value in enumerate(values)
    ]
    return "\n".join([header, *rows]) + "\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table("country,store,time,sales", "a/b,1,{},{}", "c,1,{},{}0"), {"id_column": "country,store"}),
        (
            table("host,metric,time,load", "a,cpu,{},{}", "a,mem,{},1{}"),
            {"id_column": "host", "channel_column": "metric"},
        ),
        (
            table("user,time,page", "a,{},{}", values=["home", "", "cart"]),
            {"id_column": "user", "symbol_column": "page"},
        ),
        (table("time,east,west", "{0},{1},1{1}"), {"layout": "columns"}),
        (table("time,id", "{},{}"), {"id_column": "none", "value_columns": "id"}),
        (table('time,"temp, inside"', "{},{}"), {}),
        (table(",level", "{},{}"), {}),
        ("date;clock;level\n15.09.2005;10:00;1,5\n16.09.2005;10:00;2\n", {"time_column": "date,clock"}),
    ],
    ids=["two ids", "channel column", "symbols", "columns", "name taken", "comma", "unnamed time", "date and clock"],
)
def test_the_printed_options_read_the_events_back(tmp_path, text, options):
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    events, messages = replayed(tmp_path, text, *flags)
    (tmp_path / "events.json").write_text(json.dumps(events))
    back = read_sequences(tmp_path / "events.json", **advised(messages))
    for item, original in zip(back, read_sequences(tmp_path / "data.csv", **options), strict=True):
        assert item.name == original.name
        np.testing.assert_array_equal(item.values, original.values)
        np.testing.assert_array_equal(item.times, original.times)


def test_a_folder_of_recordings_is_named_by_its_files(tmp_path):
    for name in ("calm/a", "rough/b"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / f"{name}.csv").write_text(table("time,level", "{},{}"))
    events = parsed(seqflock("replay", tmp_path, "--to", "-", "--group", "g").stdout)
    assert [(one["id"], one["label"], one["group"]) for one in events] == [
        ("calm/a", "calm", "g"),
        ("rough/b", "rough", "g"),
    ] * 3


def test_segment_asks_for_segments(tmp_path):
    records, _ = replayed(tmp_path, table("id,time,level", "a,{},{}"), "--segment", 2)
    assert [record["values"] for record in records] == [[1, 2.5], [4]]


def test_a_table_of_step_numbers_goes_as_segments_unless_events_are_asked_for(tmp_path):
    done = seqflock("replay", "-", "--to", "-", "--in-order", stdin=STEPS)
    assert [record["values"] for record in parsed(done.stdout)] == [[1, 5], [5, 1]]
    assert done.stderr.count("time 't'") == 1
    assert replayed(tmp_path, STEPS, "--events")[0][1] == {"id": "b", "t": "1970-01-01T00:00:01Z", "v": 5}


@pytest.mark.parametrize(
    "options", ["--seed 1", "--events --segment 5", "--events --time-column none --value-columns level"]
)
def test_options_that_cannot_apply_are_refused(options):
    done = seqflock("replay", "-", "--to", "-", *options.split(), stdin=table("id,time,level", "a,{},{}"), ok=False)
    assert "does not apply" in done.stderr
