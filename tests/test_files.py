import gzip
import json

import numpy as np
import pandas
import pytest

from seqflock import read_sequences

A, B = [1.5, -2.25, 3.0], [10.0, 0.5]
LONG = "id,time,value,label\na,1,1.5,x\na,2,-2.25,x\na,3,3.0,x\nb,1,10.0,X\nb,2,0.5,X\n"
WIDE = "id,t0,t1,t2,label\na,1.5,-2.25,3.0,x\nb,10.0,0.5,,X\n"
EXPECTED = [("a", A, "x"), ("b", B, "X")]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return summary(read_sequences(tmp_path / name, **options))

    return read


def summary(items):
    return [(item.name, np.nan_to_num(item.values, nan=-99).tolist(), item.label) for item in items]


@pytest.mark.parametrize("table", [LONG, WIDE])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", "\n\n,,,\n"),
        lambda text: "Export of 3 May, final\n\n" + text,
        lambda text: "Results,,,\n" + text,
        lambda text: text.replace("id", "ID").replace("label", "Label").replace("time", "TIME"),
        lambda text: "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in text.splitlines()),
    ],
)
def test_a_table_as_people_save_it(read, table, saved):
    assert read("data.CSV", saved(table)) == EXPECTED


def test_a_long_table_with_interleaved_ids_unsorted_rows_and_dates(read):
    text = "x,when,pump,y\n3,2024-02-01,p,30\n7,2024-01-05,q,70\n1,2023-12-31,p,10\n2,2024-01-02,p,\n"
    assert read("data.csv", text) == [("p", [[1, 10], [2, -99], [3, 30]], None), ("q", [[7, 70]], None)]


@pytest.mark.parametrize("steps", ["t1,t10,t2", "1,10,2", "2024-01-01,2024-03-01,2024-02-01"])
def test_the_columns_of_a_wide_table_go_in_the_order_of_their_names(read, steps):
    assert read("data.csv", f"id,{steps}\na,1.5,3.0,-2.25\n") == [("a", A, None)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_cell_may_hold_a_line_break(read, newline):
    assert read("data.csv", LONG.replace("X", f'"y{newline}z"'))[1] == ("b", B, f"y{newline}z")


def test_options_name_what_cannot_be_inferred(read):
    text = "unit,site,day,a,b\nu,s,02/01/2024,1,5\nu,s,01/03/2024,2,6\n"
    options = {"id_column": "Unit", "value_columns": "b", "label_column": "site"}
    assert read("data.csv", text, time_format="%d/%m/%Y", **options) == [("u", [5, 6], "s")]
    assert read("data.csv", text, time_format="%m/%d/%Y", **options) == [("u", [6, 5], "s")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "pump,site,t,v\np,s,1,1\np,s,2,2\n", "id_column="),
        ("a.csv", "unit,t,v\n1,0,.1\n1,1,.2\n2,0,.3\n2,1,.4\n", "id_column="),
        ("a.csv", "id,date,v\np,01/02/2024,1\np,02/02/2024,2\n", "time_format="),
        ("a.csv", "id;t;v\np;1;1,234\np;2;2,500\n", "decimal="),
        ("a.csv", LONG.replace("10.0", "ten"), "line 5: 'ten' is not a number"),
        ("a.csv", WIDE.replace("10.0", "1o"), "line 3: '1o' is not a number"),
        ("a.csv", WIDE.replace("-2.25", "(2)").replace("0.5", "(1)"), "line 2: .* is not a number"),
        ("a.csv", WIDE + "Total,11.5,-1.75,3.0,\n", "line 4 looks like a row of totals"),
        ("a.csv", LONG.replace("-2.25", "-2,25"), "line 3 has 5 cells"),
        ("a.csv", "0.1,0.2,0.3\n0.4,0.5,0.6\n", "`layout`"),
        ("a.csv", "v1,v2,v3\n1,2,3\n4,5,6\n", "`layout`"),
        ("a.csv", "", "no rows"),
        ("a.jsonl", '{"sequence": 1, "values": [1]}\n{"sequence": 2}', "line 2: .*values"),
        ("a.ts", "1,2,3\n", "@data"),
        ("a.arff", "nonsense", "ARFF"),
        ("a.npy", "nonsense", "npy"),
        ("a.parquet", "nonsense", "(?i)parquet"),
        ("a.xlsx", "", "not a workbook"),
    ],
)
def test_what_is_ambiguous_or_broken_gets_a_message_with_the_cause(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(name, content)


def test_ucr_rows_start_with_their_label_and_may_differ_in_length(read):
    expected = [("d-0", [1, 2, 3, 4, 5], "2"), ("d-1", [7], "-1")]
    assert read("d.tsv", "2\t1\t2\t3\t4\t5\n-1\t7\tNaN\n") == expected
    assert read("d.txt", "   2.0000000e+00  1 2   3 4 5\n  -1.0000000e+00  7.0e+00\n") == expected


def test_a_ts_file_is_read_as_its_rows_are(read):
    text = "# é\n@equalLength true\n@seriesLength 2\n@classLabel true a A\n@data\n1,?,3:4,5,6:a\n7:8:A\n"
    assert read("d.ts", text) == [("d-0", [[1, 4], [-99, 5], [3, 6]], "a"), ("d-1", [[7, 8]], "A")]


def test_segments_in_json_lines_are_put_together(read):
    records = [("a", 1, A[1:], "x"), ("b", 0, B, "X"), ("a", 0, A[:1], None)]
    lines = [json.dumps(dict(zip(["sequence", "offset", "values", "label"], one, strict=True))) for one in records]
    assert read("d.jsonl", "\ufeff" + "\r\n\r\n".join(lines)) == EXPECTED
    assert read("d.jsonl.gz", gzip.compress("\n".join(lines).encode("utf-16"))) == EXPECTED


def test_parquet_in_each_layout(tmp_path):
    (tmp_path / "long.csv").write_text(LONG)
    (tmp_path / "wide.csv").write_text(WIDE)
    frames = [pandas.read_csv(tmp_path / name) for name in ("long.csv", "wide.csv")]
    for frame in [*frames, pandas.DataFrame(EXPECTED, columns=["sequence", "values", "label"])]:
        frame.to_parquet(tmp_path / "data[1].parquet")
        assert summary(read_sequences(tmp_path / "data[1].parquet")) == EXPECTED


def test_npy_axes(tmp_path):
    path, array = tmp_path / "d.npy", np.arange(24.0).reshape(2, 3, 4)
    np.save(path, array)
    with pytest.raises(ValueError, match="axes="):
        list(read_sequences(path))
    assert summary(read_sequences(path, axes="channels-first"))[1] == ("d-1", array[1].T.tolist(), None)
    np.save(path, [A, [*B, np.nan]])
    assert summary(read_sequences(path)) == [("d-0", A, None), ("d-1", B, None)]


def test_a_folder_has_one_recording_in_each_file(tmp_path):
    files = {"walk/1.csv": "t,x,y\n1,3,4\n0,1,2\n", "run/1.txt": "5 6\n7 8\n", "README.txt": "hello", ".x/a.csv": ""}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert summary(read_sequences(tmp_path)) == [
        ("run/1", [[5, 6], [7, 8]], "run"),
        ("walk/1", [[1, 2], [3, 4]], "walk"),
    ]


@pytest.mark.parametrize(
    ("pattern", "count", "channels", "shortest", "longest"),
    [
        ("GunPoint_TRAIN.*", 50, 1, 150, 150),
        ("BasicMotions_TRAIN.*", 40, 6, 100, 100),
        ("Pickup*", 50, 1, 29, 361),
        ("GesturePebbleZ1_TRAIN.ts", 132, 1, 115, 455),
        ("UnitTestTimeStamps_TRAIN.ts", 4, 1, 4, 4),
        ("PLAID_TRAIN_first40.arff", 40, 1, 200, 620),
        ("S06R02E0.csv", 1, 9, 7040, 7040),
        ("grunfeld_long.csv", 11, 3, 20, 20),
    ],
)
def test_real_files_have_their_shapes_and_agree_across_formats(shared, pattern, count, channels, shortest, longest):
    sets = [list(read_sequences(path)) for path in (shared / "formats").glob(pattern)]
    reference = np.concatenate([item.values for item in sets[0]])
    for items in sets:
        lengths, joined = [len(item.values) for item in items], np.concatenate([item.values for item in items])
        assert (len(items), joined[0].size, min(lengths), max(lengths)) == (count, channels, shortest, longest)
        assert np.nanmax(np.abs(joined - reference)) < 1e-5
        assert [item.label for item in items] == [item.label for item in sets[0]]


@pytest.mark.parametrize("name", ["BasicMotions", "JapaneseVowels", "ArrowHead"])
def test_the_ts_reader_equals_aeons(name):
    from aeon import datasets

    path = f"{datasets.__path__[0]}/data/{name}/{name}_TRAIN.ts"
    for item, values, label in zip(read_sequences(path), *datasets.load_from_ts_file(path), strict=True):
        np.testing.assert_array_equal(item.values, values.T.squeeze())
        assert item.label.lower() == label
