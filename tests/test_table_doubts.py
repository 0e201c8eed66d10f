"""Tables that are likely to be misread: each is refused with the setting that reads it rightly."""

import numpy as np
import pytest

from seqflock import read_sequences
from seqflock.cli.messages import for_command
from seqflock.errors import UserError
from tests.table_files import noise, proposed, table, values

SALES = [
    (f"2026-03-{day}", land, shop, day * (shop == "x") + ord(land))
    for day in range(10, 20)
    for land in "AB"
    for shop in "xy"
]
READINGS = noise(40)


@pytest.mark.parametrize(
    ("text", "given", "fix", "names"),
    [
        (table("date,country,store,sold", SALES), {}, {"id_column": "country,store"}, ["A/x", "A/y", "B/x", "B/y"]),
        (
            table("date,country,store,sold", SALES),
            {"id_column": "store"},
            {"id_column": "store,country"},
            ["x/A", "y/A", "x/B", "y/B"],
        ),
        (
            table("rig,t,v", [(at // 20, at % 20, v) for at, v in enumerate(READINGS)]),
            {},
            {"id_column": "rig"},
            ["0", "1"],
        ),
        (
            table("rig,t,v", [(1 + at // 20, at, v) for at, v in enumerate(READINGS)]),
            {},
            {"id_column": "rig"},
            ["1", "2"],
        ),
        ("rig,n,v\n1,1,5\n1,2,3\n2,1,50\n2,2,70\n", {}, {"id_column": "rig", "time_column": "n"}, ["1", "2"]),
        (table("id,t,n,v", [("a", at, 5 * at, v) for at, v in enumerate(READINGS)]), {}, {"value_columns": "v"}, ["a"]),
        (
            table("id,t,lat,v", [(at % 2, at, 50.5 + at % 2, v) for at, v in enumerate(READINGS)]),
            {},
            {"value_columns": "v"},
            ["0", "1"],
        ),
        (
            "id,t,target,price\na,1,5,1\na,2,6,1\nb,1,50,1\nb,2,60,1\n",
            {},
            {"value_columns": "target,price"},
            ["a", "b"],
        ),
        (
            "id,t,kind,v\na,0,1,1.5\na,0,2,9\na,1,1,2.5\na,1,2,8\n",
            {"value_columns": "v"},
            {"id_column": "id,kind"},
            ["a/1", "a/2"],
        ),
        (
            table("t,pulse", enumerate([70 + v if at % 9 else -1 for at, v in enumerate(READINGS)])),
            {},
            {"missing": "-1"},
            ["data"],
        ),
        (
            table("t,rain", enumerate([abs(v) * 500 if at else -999 for at, v in enumerate(READINGS)])),
            {},
            {"missing": "-999"},
            ["data"],
        ),
        (
            table(
                "meter,date," + ",".join(f"h{at}" for at in range(24)),
                [("m", f"2026-03-0{day}", *READINGS[:24]) for day in (1, 2)],
            ),
            {},
            {"layout": "wide"},
            ["m/2026-03-01", "m/2026-03-02"],
        ),
        ("id,step,state\na,0,rain\na,1,sun\n", {}, {"symbol_column": "state"}, ["a"]),
        (table("t,v", enumerate([*READINGS, -999.9, 1])), {}, {"missing": "-999.9"}, ["data"]),
        (table("t,v", enumerate([-400, *READINGS, -400, 1])), {}, {"missing": "-400"}, ["data"]),
        (
            table("id," + ",".join(f"t{at}" for at in range(41)), [("a", 9999, *READINGS)]),
            {},
            {"missing": "9999"},
            ["a"],
        ),
        (
            table(
                "date," + ",".join(f"H{at}" for at in range(20)),
                [("2026-03-01", *READINGS[:20]), ("2026-03-02", *READINGS[20:])],
            ),
            {},
            {"layout": "wide"},
            ["2026-03-01", "2026-03-02"],
        ),
        (table("t,v", [(at // 2, v) for at, v in enumerate(READINGS)]), {}, {"id_column": "none"}, ["data"]),
    ],
)
def test_a_doubtful_table_is_refused_with_the_setting_that_reads_it(write, text, given, fix, names):
    path = write(text)
    assert proposed(path, **given) == fix
    assert list(values(path, **given | fix)) == names


@pytest.mark.parametrize(
    "readings",
    [
        [0 if at % 3 == 0 else 1000 + v for at, v in enumerate(READINGS)],
        [*READINGS, 5000],
        [40, 52, 1500] * 10,
        [0, 9999] * 10,
        np.cumsum(np.abs(READINGS) + 0.1).round(3).tolist(),
    ],
)
def test_odd_but_real_readings_are_no_reason_to_stop(write, readings):
    rows = list(zip(readings, noise(len(readings)), strict=True))
    assert values(write(table("t,x,y", [(at, *row) for at, row in enumerate(rows)]))) == {"data": list(map(list, rows))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("id,t,v", [(at, at, v) for at, v in enumerate(READINGS)]), "'id' differs in every row"),
        (table("id,t,type,v", [("a", at, "pq"[at % 2], v) for at, v in enumerate(READINGS)]), "`channel_column`"),
        ("id,t,v\na,0,900 ms\na,1,1.2 s\n", "line 3: '1.2 s' is not in ms"),
    ],
)
def test_other_doubts_name_their_cause(write, text, message):
    with pytest.raises(UserError, match=message):
        values(write(text))


def test_a_code_can_be_declared_a_reading(write):
    assert values(write(table("t,v", enumerate([*READINGS, -9999]))), missing="none")["data"][-1] == -9999


def test_named_ids_may_repeat_times_as_packets_do(write):
    rows = [("f", 1_800_000_000 + at // 3, 60 + at) for at in range(30)]
    assert values(write(table("flow,ts,size", rows + rows[:5])), id_column="flow") == {"f": list(range(60, 90))}


def test_a_command_is_told_flags_and_the_line_that_would_work(write):
    with pytest.raises(UserError) as refusal:
        values(write(table("date,country,store no,sold", SALES)), id_column="country")
    assert "--" not in str(refusal.value).rpartition("data.csv")[2]
    message = for_command(refusal.value, ["cluster", "a.csv", "--id-column", "country", "-k", "2"])
    assert message.endswith("Try: seqflock cluster a.csv -k 2 --id-column 'country,store no'")


@pytest.mark.parametrize(
    ("name", "count", "shape"),
    [
        *(
            (f"inputs/{name}.csv", 8, (24,))
            for name in ["celsius", "flux", "history", "routers", "sales", "stations", "weather"]
        ),
        ("inputs/days.csv", 8, (48,)),
        ("inputs/years.csv", 2, (3,)),
        ("inputs/places.csv", 2, (3,)),
        ("inputs/unit.csv", 2, (2,)),
        ("inputs/metrics.csv", 2, (2, 2)),
        ("inputs/months.csv", 1, (4,)),
        ("inputs/logger", 4, (24, 3)),
        ("inputs/poses", 8, (40, 3)),
        ("data/timed/gapminder.tsv", 142, (12, 3)),
        ("data/timed/pumps", 16, (1147, 8)),
        ("data/timed/servers", 17, (4032,)),
    ],
)
def test_real_exports_are_read_at_once_or_as_the_refusal_says(shared, name, count, shape):
    try:
        items = list(read_sequences(shared / name))
    except UserError:
        items = list(read_sequences(shared / name, **proposed(shared / name)))
    assert (len(items), items[0].values.shape) == (count, shape)
