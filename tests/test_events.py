"""From single readings to windows and sessions, by their own times."""

import random
from collections import defaultdict
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from seqflock.clustering import symbols
from seqflock.settings.durations import SECOND, nanoseconds
from seqflock.stream.calendar import Calendar
from seqflock.stream.events import cutter
from seqflock.stream.events.regular import on_steps
from tests.events import FIELDS, START, event, finals, from_file, iso, live, replayed, spans
from tests.flink import Job
from tests.support import codes, final_results, of_type

# Each window is then its cluster's one prototype, whose sketch shows its values.
AS_GIVEN = {"method": "seqclu", "n_clusters": 1, "prototypes": 1, "normalize": "none", "distance": "dtw"}


def fleet(seed, devices=6, seconds=900, **fields):
    """With events lost, repeated and up to 20 s out of order."""
    rng, timed = random.Random(seed), []
    for second in range(seconds):
        for device in range(devices):
            value = round(np.sin(second / (2 + 3 * (device % 2))) + rng.gauss(0, 0.1), 3)
            for _ in range(rng.choices([0, 1, 2], [1, 98, 1])[0]):
                delay = rng.uniform(0, 20) * (rng.random() < 0.05)
                timed.append((second + delay, event(f"d{device}", second, value, **fields)))
    return [one for _, one in sorted(timed, key=lambda pair: pair[0])]


def flows(seed, count=60):
    rng, packets = random.Random(seed), []
    for flow in range(count):
        second = rng.uniform(0, 200)
        for _ in range(3):
            for _ in range(rng.randint(20, 35)):
                second += rng.expovariate(3)
                packets.append(event(f"flow-{flow}", round(second, 3), rng.choice([60, 1500][: 1 + flow % 2])))
            second += rng.uniform(40, 200)
    return sorted(packets, key=lambda one: one["ts"])


@pytest.mark.parametrize(
    "options",
    [
        {"window": "1m"},
        {"window": 50, "stride": 25},
        {"window": "2m", "stride": "30s", "resample": "5s"},
        {"window": 12, "resample": "5s", "session_gap": "10s"},
        {"method": "process"},
        {},
    ],
    ids=str,
)
def test_a_file_a_replay_and_a_live_run_give_the_same_final_results(options, tmp_path):
    events, options = fleet(0, seconds=600), options | {"warm_up": 24}
    expected = final_results(from_file(tmp_path, events, **options))
    assert ("default", "rejected") not in expected
    for seed in range(2):
        assert final_results(replayed(events, seed, **options).finish()) == expected
    job = Job(**FIELDS | options)
    for start in range(0, len(events), 30):
        for one in events[start : start + 30]:
            job.send(one)
        job.read()
        job.wait(5)
    assert final_results(job.finish()) == expected


def test_sessions_are_those_of_the_oracle_and_end_on_a_quiet_topic(tmp_path):
    packets, options = flows(0), {"session_gap": "30s", "warm_up": 24}
    sessions, latest = defaultdict(list), {}
    for one in packets:
        if one["ts"] - latest.get(one["id"], 0) > 30:
            sessions[one["id"]].append(set())
        sessions[one["id"]][-1].add((one["ts"], one["v"]))
        latest[one["id"]] = one["ts"]
    expected = sorted((name, at, len(one)) for name, some in sessions.items() for at, one in enumerate(some))
    assert len(expected) == 180

    job, from_a_file = replayed(packets, **options), finals(from_file(tmp_path, packets, **options))
    assert sorted((one["sequence"], one["occurrence"], one["length"]) for one in from_a_file) == expected
    job.read()
    job.wait(60 + 60 + 30 + 5)
    assert finals(job.results) == from_a_file


def test_a_window_goes_out_after_lateness_though_a_partition_is_silent():
    job = Job(partitions=3, window="10s", lateness="5s", warm_up=1, **FIELDS)
    for second in range(20):
        job.send(event("a", second))
        job.read()
        job.wait(1)
        assert len(finals(job.results)) == (second >= 15 or (second == 14 and len(finals(job.results))))
    job.wait(5.5)
    assert spans(job.results) == [("a", iso(0), iso(10)), ("a", iso(10), iso(20))]


def test_an_event_is_late_only_once_its_window_has_gone_out():
    job = live([event("a", second) for second in range(150) if second not in (5, 70)], window="1m", warm_up=1)
    job.send(event("a", 70))  # Older than `lateness`, but its window is open.
    job.send(event("a", 69))
    job.send(event("a", 5))
    results = job.finish()
    (late,) = of_type(results, "rejected")
    assert (late["code"], late["source"], late["sequence"]) == ("late", "topic/0/150", "a")
    assert "`lateness`" in late["reason"]
    assert [one["length"] for one in finals(results)] == [59, 60, 30]
    assert job.worker.totals["repeats"] == 1


@pytest.mark.parametrize("shift", [-START, 4_070_908_800 - START, 300, -300])
@pytest.mark.parametrize("comes_first", [True, False])
def test_a_device_with_a_wrong_clock_harms_no_other_and_is_clustered_too(shift, comes_first):
    job = Job(window="1m", warm_up=4, **FIELDS)
    job.now = float(START)
    for second in range(0, 600, 10):
        for name in ["odd", "a", "b", "c"] if comes_first else ["a", "b", "c", "odd"]:
            job.send(event(name, second + shift * (name == "odd"), second % 60))
            job.read()
        job.wait(10)
    job.wait(130)
    assert codes(job.results) == []
    windows = sorted((one["sequence"], one["length"]) for one in finals(job.results))
    assert windows == [(name, 6) for name in ("a", "b", "c", "odd") for _ in range(10)]


@pytest.mark.parametrize("shift", [-START, 4_070_908_800 - START])
def test_a_clock_that_jumps_and_comes_back_loses_no_window(shift):
    job = Job(window="1m", warm_up=4, **FIELDS)
    for second in range(0, 900, 5):
        job.send(event("a", second + shift * (300 <= second < 600)))
        job.send(event("b", second))
        job.read()
        job.wait(5)
    results = job.finish()
    assert (codes(results), [one["length"] for one in finals(results)]) == ([], [12] * 30)


def test_devices_that_are_loaded_one_after_another_lose_nothing():
    job = Job(window="1m", warm_up=4, **FIELDS)
    for name in "abc":
        for start in range(0, 1200, 100):
            for second in range(start, start + 100):
                job.send(event(name, second))
            job.read()
            job.wait(1)
    job.wait(70)
    assert (codes(job.results), [one["length"] for one in finals(job.results)]) == ([], [60] * 60)


def test_holes_and_jitter_shift_nothing(tmp_path):
    seconds = [second + 0.2 * (second % 3 - 1) + 0.3 for second in range(40) if not 10 <= second < 22]
    results = from_file(tmp_path, [event("a", one, round(one - 0.3)) for one in seconds], window="40s", **AS_GIVEN)
    assert results[-1]["clusters"][0]["sketch"] == pytest.approx(list(range(40)))
    assert finals(results)[0]["coverage"] == 0.7


@pytest.mark.parametrize("kept", [range(20), range(0, 60, 4), [30]])
def test_a_window_that_is_mostly_hole_gets_a_notice_and_no_score(kept, tmp_path):
    seconds = [*range(120), *(120 + second for second in kept), *range(180, 240)]
    results = from_file(tmp_path, [event("a", second, second % 7) for second in seconds], window="1m")
    assert [start for _, start, _ in spans(results)] == [iso(0), iso(60), iso(180)]
    assert [(one["code"], one["start"]) for one in of_type(results, "notice")] == [("sparse-window", iso(120))]


def test_readings_without_a_rhythm_fill_their_windows(tmp_path):
    seconds = np.random.default_rng(0).exponential(1, 1000).cumsum().round(3)
    results = from_file(tmp_path, [event("a", float(one)) for one in seconds if one < 900], window="1m")
    assert (len(finals(results)), codes(results, "notice")) == (15, [])


def test_resampling_averages_each_channel_that_a_tag_names(tmp_path):
    events = [
        {"id": "a", "ts": START + second, "metric": metric, "value": second * factor}
        for second in range(12)
        for metric, factor in (("mem", 100), ("cpu", 1))
    ]
    options = {"window": "12s", "resample": "4s", "channel_column": "metric", **AS_GIVEN}
    for results in (from_file(tmp_path, events, **options), live(events, **options).finish()):
        assert results[-1]["clusters"][0]["sketch"] == [1.5, 5.5, 9.5]


@pytest.mark.parametrize("zone", ["Europe/Oslo", "America/Sao_Paulo", "Asia/Kathmandu", "UTC"])
@pytest.mark.parametrize("step", ["15m", "1h", "6h", "1d", "1w"])
def test_the_calendar_follows_the_local_clock(zone, step):
    calendar, length = Calendar(nanoseconds(step), zone), timedelta(microseconds=nanoseconds(step) // 1000)
    times = np.arange(1_508_000_000, 1_524_000_000, 9973) * SECOND
    floors = calendar.floors(times)
    for time, floor in zip(times.tolist(), floors.tolist(), strict=True):
        assert floor == calendar.floor(time) <= time < calendar.after(floor, calendar.step)
        assert calendar.floor(calendar.after(floor, calendar.step)) == calendar.after(floor, calendar.step)
        local = datetime.fromtimestamp(floor // SECOND, ZoneInfo(zone)).replace(tzinfo=None)
        skipped_midnight = (zone, local.date().isoformat()) == ("America/Sao_Paulo", "2017-10-15")
        assert skipped_midnight or not (local - datetime(1970, 1, 5)) % length


def test_days_of_23_and_25_hours_are_whole_windows(tmp_path):
    events = [event("a", 3600 * hour - 3600, hour % 24) for hour in range(24 * 364)]
    days = finals(from_file(tmp_path, events, window="1d", timezone="Europe/Oslo"))
    assert {one["start"][10:19] for one in days} == {"T00:00:00"}
    assert {one["start"][:10]: one["length"] for one in days if one["length"] != 24} == {
        "2026-03-29": 23,
        "2026-10-25": 25,
    }


@pytest.mark.parametrize("seed", range(20))
def test_readings_keep_their_steps_whatever_their_phase(seed):
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero(rng.random(50) < 0.8)
    times = (1000 * (kept + rng.uniform(0.15, 0.75) + rng.uniform(-0.15, 0.15, len(kept)))).astype(np.int64)
    values, coverage = on_steps(times, kept[:, None] ** 2.0, 0, 50_000, 1000)
    np.testing.assert_allclose(values[:, 0], np.interp(np.arange(50), kept, kept**2.0))
    assert coverage == len(kept) / 50


def test_fields_may_be_nested_and_ids_composite():
    job = Job(id_column="tags.site,unit", group_column="tags.region", value_columns="m.a,m.b", **AS_GIVEN)
    for value in (1, 2, 2):  # Without a time field these are three events, though they share a timestamp.
        job.send({"tags": {"site": "x", "region": 7}, "unit": 12, "m": {"a": value}, "m.b": "3.5"})
    (one,) = finals(job.finish())
    assert (one["group"], one["sequence"], one["length"], one["start"]) == ("7", "x/12", 3, "2027-01-04T10:00:00+00:00")


@pytest.mark.parametrize(
    "time",
    [
        "2026-01-05T00:00:01Z",
        "2026-01-05 01:00:01",
        "2026-01-04T19:00:01-0500",
        *(10**n * (START + 1) for n in (0, 3, 6, 9)),
        str(START + 1),
    ],
)
def test_times_in_any_usual_form(time):
    job = Job(timezone="Europe/Oslo", **FIELDS | AS_GIVEN)
    job.send(event("a", 0) | {"ts": time})
    assert finals(job.finish())[0]["start"] == "2026-01-05T01:00:01+01:00"


@pytest.mark.parametrize(
    ("record", "code", "reason"),
    [
        (b"{", "bad-json", "truncated"),
        (b"\0\0\0\0\7abc", "bad-json", "framing"),
        ({"ts": START, "v": 1}, "bad-field", "no 'id'; its fields are ts, v"),
        (event(["a"], 1), "bad-field", "'id' must be text"),
        (event("x" * 300, 1), "bad-field", "256"),
        ({"id": "a", "ts": START}, "bad-field", "no 'v'"),
        (event("a", 1) | {"ts": "yesterday"}, "bad-time", "'yesterday'"),
        (event("a", 1) | {"ts": "9999-01-01"}, "bad-time", "between the years"),
        (event("a", 1) | {"ts": None}, "bad-time", "absent"),
        (event("a", 1, "high"), "bad-value", "'v' is 'high'"),
        (event("a", 1, [1]), "bad-value", "not a number"),
        (event("a", 1, 1e200), "bad-value", "within"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_event_is_rejected_with_its_place_and_cause(record, code, reason):
    job = Job(value_columns="v", missing="-9999", **FIELDS | AS_GIVEN)
    for one in (event("a", 0, 1), record, event("a", 2, -9999), event("a", 3, None), event("a", 4, 5)):
        job.send(one)
    results = job.finish()
    (rejection,) = of_type(results, "rejected")
    assert (rejection["code"], rejection["source"]) == (code, "topic/0/1")
    assert reason in rejection["reason"]
    assert results[-1]["clusters"][0]["sketch"] == [1, 5]


def test_a_first_event_that_lacks_fields_does_not_fix_the_channels():
    events = [event("test", 0), *({"id": "a", "ts": START + 200 + at, "x": at, "y": 1} for at in range(300))]
    job = live(events, window="1m")
    results = job.finish()
    assert len([one for one in finals(results) if one["sequence"] == "a"]) == 5
    assert len(codes(results)) <= 1


def test_symbols_give_the_same_results_however_they_are_spelt(tmp_path):
    rng = random.Random(0)
    clicks = [(f"user-{at % 40}", at, rng.randrange(6) + 5 * (at % 2)) for at in range(1200)]
    options = {"symbol_column": "v", "session_gap": "5m"}
    numbered = from_file(tmp_path, [event(name, at, page) for name, at, page in clicks], **options)
    spelt = [event(name, at, f"/page/{-page * 7919 % 101}") for name, at, page in clicks]
    assert final_results(replayed(spelt, **options).finish()) == final_results(numbered)
    assert len({(int(one["sequence"][5:]) % 2, one["cluster"]) for one in finals(numbered)}) == 2


def test_symbols_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(symbols, "MAX_SYMBOLS", 3)
    results = live([event("a", at, page) for at, page in enumerate("abcdab")], symbol_column="v").finish()
    assert (codes(results), finals(results)[0]["length"]) == (["too-many-symbols"], 5)


def test_memory_is_bounded_however_many_devices_come_and_go(monkeypatch):
    monkeypatch.setattr(cutter, "MAX_OPEN_SOURCES", 100)
    monkeypatch.setattr(cutter, "CLOSED_SOURCES", 100)
    job, sizes = Job(method="seqclu", window=5, **FIELDS), []
    for turn in range(40):
        for at in range(300):
            job.send(event(f"{turn}-{at // 6}", 30 * turn + at / 10, at % 7))
        job.read()
        job.wait(30)
        sizes.append(job.groups["default"].sequencer.nbytes)
    assert max(sizes[20:]) <= 1.05 * max(sizes[:20])
    assert len(finals(job.finish())) == 2000
