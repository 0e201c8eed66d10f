"""Tables as people have them, read rightly."""

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import unicodedata
import zipfile

import numpy as np
import pandas
import pytest
import zstandard

from seqflock import read_sequences
from seqflock.errors import UserError
from tests.table_files import noise, proposed, table, times, values

LONG = """id,time,flow,heat
Zürich,2024-03-13 10:00:00,1.5,20
Zürich,2024-03-14 10:00:00,2.5,21
b,2024-03-13 10:00:00,9,7
"""
EXPECTED = {"Zürich": [[1.5, 20], [2.5, 21]], "b": [[9, 7]]}


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", data)
    return buffer.getvalue()


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress, "zip": zipped}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_are_read_and_cut_ones_refused(write, suffix, monkeypatch):
    packed = COMPRESSORS[suffix](LONG.encode())
    assert values(write(packed, f"data.csv.{suffix}")) == values(write(packed, f"data.{suffix}")) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(packed))))
    assert values("-") == EXPECTED
    large = COMPRESSORS[suffix](table("t,v", enumerate(noise(30_000))).encode())
    with pytest.raises(UserError, match="cut short"):
        values(write(large[:-50], f"data.csv.{suffix}"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
@pytest.mark.parametrize("filler", [0, 500])
def test_usual_encodings_need_no_option(write, encoding, filler):
    text = LONG + "b,2024-03-13 10:00:00,9,7\n" * filler
    assert values(write(text.encode(encoding))) == EXPECTED


def test_other_encodings_take_the_option(write):
    assert list(values(write(LONG.replace("Zürich", "Омск").encode("cp1251")), encoding="cp1251")) == ["Омск", "b"]
    late = table("id,t,v", [("a", at, at % 7) for at in range(20_000)] + [("é", 0, 1)]).encode("latin-1")
    with pytest.raises(UserError, match="`encoding`"):
        values(write(late))
    assert list(values(write(late), encoding="latin-1")) == ["a", "é"]


def test_a_workbook_gives_its_sheet_of_data(write, tmp_path):
    frame = pandas.read_csv(write(LONG), parse_dates=["time"])
    path = tmp_path / "book.xlsx"
    with pandas.ExcelWriter(path) as book:
        pandas.DataFrame({"About": ["Measured in March"]}).to_excel(book, sheet_name="notes", index=False)
        frame.to_excel(book, sheet_name="march", index=False, startrow=2, startcol=1)
    assert values(path) == EXPECTED
    with pandas.ExcelWriter(path, mode="a") as book:
        frame[:1].to_excel(book, sheet_name="april", index=False)
    assert values(path, **proposed(path)) == EXPECTED


def test_json_arrays_of_events_of_segments_and_of_lists(write):
    events = [{"device": {"id": 7}, "ts": 1_800_000_000 - at, "data": {"x": at}, "data.y": -at} for at in (1, 2)]
    path = write(json.dumps(events, indent=2), "a.json")
    assert values(path, id_column="device.id", value_columns="data.x,data.y") == {"7": [[2, -2], [1, -1]]}
    segments = [{"sequence": "a", "offset": 1, "values": [2]}, {"sequence": "a", "offset": 0, "values": [1]}]
    assert values(write(json.dumps(segments), "b.json")) == {"a": [1, 2]}
    assert values(write("[[1, 2.5], [3, NaN, 4]]", "c.json")) == {"c-0": [1, 2.5], "c-1": [3, None, 4]}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("heat\n", "heat\n,UTC,l/s,°C\n"),
        lambda text: "Logger,LX-2\nRate,100\n\n" + text,
        lambda text: text + text.splitlines()[0] + "\n" + text.splitlines()[1] + "\n",
        lambda text: re.sub(r"(?m)(\d)$", r"\1 °C", text),
        lambda text: text.replace("heat", "heat,Remarks").replace(",20\n", ",20,checked twice\n"),
        lambda text: text.replace("heat", "heat,spare"),
        lambda text: text.replace("Zürich", unicodedata.normalize("NFD", "Zürich"), 1),
        lambda text: re.sub(r"2024-03-(\d\d)", r"\1.03.2024", text),
        lambda text: re.sub(r"2024-03-(\d\d)", r"3/\1/2024", text).replace(":00:00", ":00 AM"),
        lambda text: re.sub(r"2024-03-(\d\d)", r"\1 Mar 2024", text),
        lambda text: text.replace("time", "date,time").replace(" 10", ",10"),
        lambda text: re.sub(r"2024-03-(\d\d) 10:00:00", r"2024,3,\1,10", text).replace("time", "year,month,day,hour"),
        lambda text: re.sub(r"2024-03-(\d\d) 10:00:00", r"202403\g<1>100000", text),
    ],
)
def test_exports_give_the_clean_files_sequences_and_times(write, saved):
    path = write(saved(LONG))
    assert values(path) == EXPECTED
    first = next(read_sequences(path))
    assert first.times.astype("datetime64[ns]").astype("datetime64[h]").astype(str).tolist() == [
        "2024-03-13T10",
        "2024-03-14T10",
    ]
    assert first.channels == ["flow", "heat"]


def test_ids_that_differ_only_in_case_get_a_word(write, caplog):
    assert len(values(write("id,t,v\nPump,0,1\npump,1,2\n"))) == 2
    assert "differ only in case" in caplog.text


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_numbers_are_time_since_1970_in_the_unit_that_their_size_gives(write, scale):
    path = write(table("ts,v", [(1_799_056_860 * scale, 2), (1_799_056_800 * scale, 1)]))
    assert times(path) == ["2027-01-04T10:00", "2027-01-04T10:01"]


def test_a_count_from_the_start_keeps_one_unit(write):
    readings = noise(1000)
    assert values(write(table("t,v", zip(range(0, 10**10, 10**7), readings, strict=True)))) == {"data": readings}


def test_years_and_spreadsheet_serials_are_dates(write):
    assert times(write("year,v\n1957,2\n1952,1\n")) == ["1952-01-01", "1957-01-01"]
    assert times(write("Date,v\n45364.5,2\n45365,1\n")) == ["2024-03-13T12:00", "2024-03-14"]


def test_a_date_that_nanoseconds_cannot_hold_is_refused(write):
    assert proposed(write("date,v\n1659-01-01,1\n1700-01-01,2\n")) == {"time_column": "none"}


def test_times_are_instants_when_clocks_go_back(write):
    clock = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    offsets = ["+02:00"] * 3 + ["+01:00"] * 3
    rows = [(f"2026-10-25T{time}:00{offset}", at) for at, (time, offset) in enumerate(zip(clock, offsets, strict=True))]
    expected = times(write(table("time,v", rows)))
    assert expected[::5] == ["2026-10-24T23:30", "2026-10-25T02:00"]
    local = write(table("time,v", [(time[:-6], at) for time, at in rows]))
    with pytest.raises(UserError, match="`timezone`"):
        values(local)
    assert times(local, timezone="Europe/Berlin") == expected
    assert values(local, timezone="Europe/Berlin") == {"data": list(range(6))}


def test_the_whole_column_or_folder_decides_between_day_and_month(write, tmp_path):
    hours = pandas.date_range("2005-09-01", periods=400, freq="h")
    rows = list(zip(hours.strftime("%d/%m/%Y %H:%M"), noise(400), strict=True))
    assert times(write(table("time,v", rows), "f/all.csv"))[24] == "2005-09-02"
    assert proposed(write(table("time,v", rows[:100]), "f/early.csv")) == {"time_format": "%d/%m/%Y"}
    whole, early = read_sequences(tmp_path / "f")
    assert early.times.tolist() == whole.times[:100].tolist()


def test_a_timer_that_starts_over_is_not_sorted(write):
    path = write(table("time,lux", zip([0.2, 0.5, 0.8, 1.1, 0, 0.3, 0.6, 0.9], range(8), strict=True)))
    assert values(path, **proposed(path)) == {"data": list(range(8))}
    assert values(path, time_column="time") == {"data": [4, 0, 5, 1, 6, 2, 7, 3]}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("disorder", [2, 1000])
def test_rows_that_are_merely_out_of_order_are_sorted(write, seed, disorder):
    rng = np.random.default_rng(seed)
    rows = [(f"m{at % 10}", at // 10, reading) for at, reading in enumerate(noise(300))]
    delays = rng.random(300) * 10 * disorder * (rng.random(300) < 0.1 * disorder)
    mixed = [rows[at] for at in np.argsort(np.arange(300) + delays)]
    assert values(write(table("id,t,v", mixed), "mixed.csv")) == values(write(table("id,t,v", rows)))


@pytest.mark.parametrize("header", ["host,time,metric,value", "host,other,metric,value"])
def test_a_channel_column_is_gathered_into_steps(write, header):
    rows = [("a", 0, "cpu", 1), ("a", 1, "cpu", 2), ("a", 0, "mem", 100), ("a", 1, "mem", 200), ("b", 0, "mem", 7)]
    options = {} if "time" in header else {"channel_column": "metric", "value_columns": "value"}
    assert values(write(table(header, rows)), **options) == {"a": [[1, 100], [2, 200]], "b": [[None, 7]]}


def test_a_channel_column_beside_several_values_names_them_as_a_topic_does(write):
    path = write("id,t,metric,low,high\na,0,cpu,1,2\na,0,mem,3,4\n")
    (item,) = read_sequences(path, channel_column="metric", value_columns=["low", "high"])
    assert (item.channels, item.values.tolist()) == (["cpu.low", "cpu.high", "mem.low", "mem.high"], [[1, 2, 3, 4]])


def test_a_sequence_in_each_column_groups_and_symbols(write):
    assert values(write("Time,a,b\n1,3,4\n0,1,2\n2,5,\n"), layout="columns") == {"a": [1, 3, 5], "b": [2, 4]}
    path = write("site,id,t,page\nx,a,0,home\ny,a,0,none\nx,a,1,\nx,a,2,cart\nx,a,3,-\n")
    items = read_sequences(path, group_column="site", symbol_column="page", missing="-")
    assert [(item.group, item.name, item.values.tolist()) for item in items] == [
        ("x", "a", ["home", None, "cart"]),
        ("y", "a", ["none"]),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("date,00:00,12:00\n2026-03-02,1,2\n2026-03-03,3,4\n", {"2026-03-02": [1, 2], "2026-03-03": [3, 4]}),
        ("unit,0,1,2\n7,5,6,4\n9,3,2,8\n", {"7": [5, 6, 4], "9": [3, 2, 8]}),
        ("unit,2020-01-01,2020-01-02\n7,5,6\n9,3,2\n", {"7": [5, 6], "9": [3, 2]}),
        ("year,v\n1700,2\n1659,1\n", {"data": [1, 2]}),
        ("year,quarter,v\n2021,1,3\n2020,4,2\n2020,3,1\n", {"data": [1, 2, 3]}),
        ("year,week,v\n2021,1,3\n2020,53,2\n2020,3,1\n", {"data": [1, 2, 3]}),
        ("year,month,v\n2020,April,3\n2020,Feb,2\n2020,Jan,1\n", {"data": [1, 2, 3]}),
        ("meter,date,00:00,12:00\nm,2026-03-02,1,2\n", {"m/2026-03-02": [1, 2]}),
        ("Country,Code,1960,1961,1962\nAruba,ABW,,2,3\nB,BBB,9,8,7\n", {"Aruba": [None, 2, 3], "B": [9, 8, 7]}),
        (
            "State,Country,Lat,1/10/20,1/22/20,1/9/20\n,A,33.9,2,3,1\nN,A,4.5,5,6,4\n",
            {"A": [1, 2, 3], "N/A": [4, 5, 6]},
        ),
        (
            "entity_id,state,last_changed\ns,1,2026-03-02T00:00:00.5Z\ns,unavailable,2026-03-02T01:00:00Z\ns,3,2026-03-02T02:00:00Z\n",
            {"s": [1, None, 3]},
        ),
        (
            "#group,false,false,false,true,true\n#default,_result,,,,\n,result,table,_time,_value,_field,host\n,,0,2026-03-02T00:00:00Z,1,load,m\n\n,result,table,_time,_value,_field,host\n,,1,2026-03-02T00:00:00Z,2,heat,m\n",
            {"m": [[1, 2]]},
        ),
        ("country,continent,year,age\nA,Asia,1952,28\nA,Asia,1957,30\nB,Asia,1952,55\n", {"A": [28, 30], "B": [55]}),
        ("time,seconds_elapsed,z\n1770000000000000000,0.02,9.7\n1770000001000000000,1.02,9.9\n", {"data": [9.7, 9.9]}),
        ("item_id,timestamp,target\na,2020-01-01,5\na,2020-01-02,6\n", {"a": [5, 6]}),
    ],
)
def test_well_known_exports_need_no_option(write, text, expected):
    assert values(write(text)) == expected


def test_a_folders_channels_are_matched_by_name_and_its_side_files_skipped(write, tmp_path, caplog):
    write("t,x,y\n0,1,2\n1,3,4\n", "f/a.csv")
    write(gzip.compress(b"Y,t,X\n6,0,5\n8,1,7\n"), "f/b.csv.gz")
    write("", "f/Annotation.csv")
    write("version,device name\n3,phone\n", "f/Metadata.csv")
    expected = {"a": [[1, 2], [3, 4]], "b": [[5, 6], [7, 8]]}
    assert values(tmp_path / "f") == expected
    assert "skipped 2 files" in caplog.text
    write("t,x,battery,y\n0,0,99,1\n1,2,98,3\n", "f/c.csv")
    assert values(tmp_path / "f", **proposed(tmp_path / "f")) == expected | {"c": [[0, 1], [2, 3]]}
    with pytest.raises(UserError, match="no file has a column 'z'"):
        values(tmp_path / "f", value_columns="x,z")


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", LONG, {"axes": "channels-first"}),
        ("a.csv", LONG, {"sheet": "one"}),
        ("a.csv", "v\n1\n2\n", {"timezone": "Asia/Tokyo"}),
        ("a.csv", "id,t0,t1\na,1,2\n", {"time_format": "%Y"}),
        ("a.jsonl", '{"sequence": 1, "values": [1]}', {"value_columns": "v"}),
        ("a.ts", "@data\n1,2\n", {"id_column": "id"}),
    ],
)
def test_no_option_is_silently_ignored(write, name, text, options):
    assert values(write(text, name))
    with pytest.raises(UserError, match=f"`{next(iter(options))}`"):
        values(write(text, name), **options)
