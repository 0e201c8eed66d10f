"""From records of segments to results. tests/test_waiting.py has all that depends on a clock."""

import json
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from seqflock.formats.files.jsonl import assemble
from seqflock.state import snapshot
from seqflock.state.groups import store_group
from seqflock.stream.methods import together
from seqflock.stream.rejections import MAX_RECORD_BYTES
from seqflock.stream.results import MAX_RESULT_BYTES, encode
from seqflock.stream.segments import assembly, horizon, track
from tests.flink import Job
from tests.support import (
    as_records,
    codes,
    final_results,
    interleaved,
    lengths,
    of_type,
    run_locally,
    segment,
    segments,
)


@pytest.mark.parametrize(
    ("record", "code", "reason"),
    [
        (None, "bad-json", "null"),
        (b"{", "bad-json", "truncated"),
        (b"", "bad-json", "truncated"),
        (b'{"sequence": "\xff", "values": [1]}', "bad-json", "UTF-8"),
        (b'{"sequence": "b", "values": [NaN]}', "bad-json", "null"),
        (b'{"sequence": "b", "values": ' + b"[" * 50_000, "bad-json", "nested"),
        (b'{"sequence": "b", "values": [1e999]}', "bad-value", "range"),
        (b"[1]", "bad-field", "object"),
        ({"values": [1]}, "bad-field", "sequence"),
        (segment([1], name="x" * 257), "bad-field", "sequence"),
        (segment([1], name=10**300), "bad-field", "characters"),
        (segment([1], group=""), "bad-field", "group"),
        (segment([1], group=[1]), "bad-field", "group"),
        (segment([1], -1), "bad-field", "offset"),
        (segment([1], last="yes"), "bad-field", "last"),
        (segment([1, 2, 3, "4"]), "bad-value", "values[3] is a string, not a number"),
        (segment([True]), "bad-value", "true or false"),
        (segment(["a", 2]), "bad-value", "values[1] is not a string"),
        (segment(["a"]), "channels", "symbols, but its group has 1"),
        (segment(5), "bad-value", "not a list"),
        (segment([]), "bad-value", "empty"),
        (segment([1e200]), "bad-value", "beyond"),
        (segment([[1, 2], [3]]), "bad-value", "values[1] is not a list of 2"),
        (segment([[0] * 257]), "bad-value", "257 channels"),
        (segment([[1, 2, 3]]), "channels", "3 channels, but its group has 1"),
        (segment([None, None], last=True, name="b"), "all-missing", "no reading"),
        (segment([1], 2**30), "offset-too-far", "too large a gap"),
        (segment([1], 2**50, name="b"), "offset-too-far", "too large a gap"),
        (b" " * (MAX_RECORD_BYTES + 1), "too-large", "MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_is_rejected_with_its_place_and_cause(record, code, reason):
    results = run_locally([segment([1, 2]), record, segment([3], last=True)])
    (rejection,) = of_type(results, "rejected")
    assert (rejection["code"], rejection["source"]) == (code, "topic/0/1")
    assert reason in rejection["reason"]
    assert len(encode(rejection)) < 2000
    assert lengths(results) == [("a", 0, 3)]


@pytest.mark.parametrize("seed", range(25))
def test_repeated_overlapping_and_shuffled_segments_give_the_sequence(seed):
    rng = random.Random(seed)
    values = [None if rng.random() < 0.1 else rng.random() for _ in range(59)] + [1.0]
    cuts = sorted({0, 60, *rng.sample(range(60), 8)})
    spans = [*pairwise(cuts), *(sorted(rng.sample(range(61), 2)) for _ in range(8))]
    rng.shuffle(spans)
    records = [segment(values[start:stop], start, stop == 60) for start, stop in spans]
    (whole,) = assemble(as_records(records))
    np.testing.assert_array_equal(whole.values, np.array(values, float))
    assert lengths(run_locally(records)) == [("a", 0, 60)]


@pytest.mark.parametrize(
    ("records", "expected_codes", "expected_lengths"),
    [
        ([segment([1, 2], 0), segment([1, 9], 0)], ["conflict"], [("a", 0, 2)]),
        ([segment([1, 2, 3], 0), segment([1], 0, True)], ["conflict"], [("a", 0, 3)]),
        ([segment([1, 2], 0, True)] * 2, [], [("a", 0, 2)]),
        ([segment([1, 2], 0, True), segment([1, 9], 0, True)], ["conflict"], [("a", 0, 2)]),
        ([segment([1, 2], 0, True), segment([3], 2)], ["after-end"], [("a", 0, 2)]),
        ([segment([3], 5), segment([1, 2], 0, True)], ["after-end"], [("a", 0, 2)]),
        ([segment([1, 2], 0), segment([], 2, True), segment([], 2, True)], [], [("a", 0, 2)]),
        ([segment([1], 0), segment([3], 2, True)], ["gap"], [("a", 0, 2)]),
        ([segment([1, 2], last=True, name=7), segment([3], name="7")], [], [("7", 0, 2), ("7", 1, 1)]),
        ([segment([None]), segment([None, 0, 1])], [], [("a", 0, 4)]),
        ([segment([[1, 2], None]), segment([None])], [], [("a", 0, 3)]),
        ([segment([[1, None]]), segment([[2, None]])], ["all-missing"], []),
    ],
)
def test_order_and_ends(records, expected_codes, expected_lengths):
    results = run_locally(records)
    assert (codes(results), lengths(results)) == (expected_codes, expected_lengths)


@pytest.mark.parametrize("first", [[[None]], [[5]], [[5]] * 40, [["a"]], [[[1, 2]], [None]]])
@pytest.mark.parametrize("ended", [False, True])
def test_a_groups_first_records_cannot_block_it(first, ended):
    good = [segment([[at % 2, 1, 2], [3, at % 5, 5]], last=True, name=at) for at in range(300)]
    results = run_locally([segment(values, last=ended, name=f"odd {at}") for at, values in enumerate(first)] + good)
    assert {str(at) for at in range(300)} <= {name for name, _, _ in lengths(results)}
    assert set(codes(results)) <= {"all-missing"}


def test_nulls_that_come_before_the_channels_are_known_count_as_missing_steps():
    assert lengths(run_locally([segment([None, None]), segment([[1, 2]], last=True)])) == [("a", 0, 3)]


def test_a_group_that_has_learnt_keeps_its_channels():
    others = [segment([[1, 2]], last=True, name=f"other {at}") for at in range(50)]
    results = run_locally([segment([at % 2, 1], last=True, name=at) for at in range(10)] + others, warm_up=10)
    assert (codes(results), len(lengths(results))) == (["channels"] * 50, 10)


def test_abandoned_sequences_make_room_for_new_ones(monkeypatch):
    monkeypatch.setattr(assembly, "MAX_OPEN_SEQUENCES", 50)
    abandoned = [segment([at % 3, 1], name=f"open {at}") for at in range(50)]
    wholes = [segment([at % 2, 1], last=True, name=at) for at in range(30)]
    results = run_locally([*abandoned, segment([2], name="open 0"), *wholes])
    assert [(one["code"], one["sequence"]) for one in of_type(results, "notice")] == [("too-many-open", "open 1")]
    assert (codes(results), len(lengths(results))) == ([], 80)


def test_buffers_and_memories_are_bounded(monkeypatch):
    monkeypatch.setattr(assembly, "MAX_WAITING_BYTES", 20_000)
    monkeypatch.setattr(horizon, "ENDED_NAMES", 100)
    job, sizes = Job(window=10), []
    for start in (0, 1536, 3072):
        for at in range(start, start + 1536):
            job.send(segment([at % 7, 1, 2], last=True, name=at % 500))
            job.send(segment([1], 2 * at))
        job.read()
        sizes.append(len(snapshot.pack(store_group(job.groups["default"]))))
    assert sizes[2] < 1.1 * sizes[1]


def mangled(rng):
    junk = [None, True, -1, 0, 3, 2**64, 1e308, 0.5, "", "é\0", [], [[]], [None], [[None]], [[1, 2]], [1, [2]], {}]
    values = [rng.choice([None, 0, 1, rng.gauss(0, 10 ** rng.randint(-320, 99))]) for _ in range(rng.randint(0, 9))]
    record = segment(values, rng.choice([None, None, rng.randint(0, 30)]), rng.random() < 0.3, rng.randint(0, 40))
    if rng.random() < 0.3:
        record[rng.choice([*record, "label"])] = rng.choice(junk)
    raw = bytearray(json.dumps(record).encode())
    if rng.random() < 0.15:
        raw[rng.randrange(len(raw))] = rng.randrange(256)
    return bytes(raw)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_no_record_crashes_a_group_and_each_is_accounted_for(seed):
    rng = random.Random(seed)
    options = [{}, {"n_clusters": "auto"}, {"window": 4, "stride": 2}, {"buffer": 3, "approximate": True}][seed % 4]
    job, totals = Job(warm_up=10, cost=["euclidean", "squared"][seed % 3 == 0], lateness="20s", **options), Counter()
    for _ in range(15):
        for _ in range(100):
            job.send(mangled(rng))
        job.read()
        job.wait(6)
        totals += job.worker.totals
        job.restart()
    results = job.finish()
    totals += job.worker.totals
    # These two stand for records that never came, and for a whole sequence whose records were taken.
    of_records = [one for one in of_type(results, "rejected") if one["code"] not in ("gap", "all-missing")]
    unaccounted = 1500 - totals["used"] - totals["repeats"] - len(of_records)
    assert 0 <= unaccounted <= codes(results).count("all-missing")
    for one in of_type(results, "assignment"):
        assert np.isfinite([one["distance"], one["novelty"]]).all()
    json.loads(encode(results))


@pytest.mark.parametrize("options", [{}, {"buffer": 5}, {"n_clusters": "auto"}, {"exact": True, "algorithm": "paper"}])
def test_final_results_depend_on_neither_batches_nor_emissions_nor_snapshots(options):
    stream = interleaved(segments("shapes", 2, 560, 20, None, size=8), segments("ar", 2, 3, 4000, None))
    job, rng = Job(**options), random.Random(0)
    for record in stream:
        job.send(record)
    while job.read(most=rng.randint(1, 400)):
        job.wait(rng.choice([0, 6]))
        if rng.random() < 0.5:
            job.restart()
    assert final_results(job.finish()) == final_results(run_locally(stream, **options))


def test_each_sequence_is_reported_for_the_last_time_once():
    records = [segment([at % 2, 1, at % 3], last=True, name=at % 400) for at in range(1300)]
    parts = of_type(run_locally(records, method="process"), "clustering")
    ended = [(name, part.get("occurrences", {}).get(name, 0)) for part in parts for name in part["ended"]]
    assert sorted(ended) == sorted((str(at % 400), at // 400) for at in range(1300))


def test_labels_are_echoed_and_never_learnt_from():
    labelled = [json.loads(raw) for raw in segments("shapes", 3, 100, 30, None)]
    with_labels, without = (run_locally(records) for records in (labelled, [r | {"label": None} for r in labelled]))
    assert all("label" in one for one in of_type(with_labels, "assignment"))
    assert [{k: v for k, v in one.items() if k not in ("label", "labels")} for one in with_labels] == without


def test_a_large_clustering_is_split_into_parts_that_fit():
    parts = run_locally([segment([at % 2], name=f"{at:0>250}") for at in range(4000)], method="process")
    assert [(part["part"], part["parts"]) for part in parts] == [(at + 1, 4) for at in range(4)]
    assert max(len(encode(part)) for part in parts) < MAX_RESULT_BYTES + 100
    assert sum(len(part["clusters"]) for part in parts) == 4000


def test_a_quiet_group_says_once_what_it_waits_for():
    def reported():
        job.read()
        job.wait(6)
        job.restart()
        return job.take()

    job = Job()
    job.send(segment([1, 2]))
    first = reported()
    assert codes(first, "notice") == ["no-sequence-ended"]
    assert of_type(first, "clustering")[0]["provisional"]
    assert reported() == []
    job.send(segment([3], last=True))
    second = reported()
    assert codes(second, "notice") == ["warming-up"]
    assert [one["provisional"] for one in of_type(second, "assignment")] == [True]
    assert reported() == []
    assert [one["provisional"] for one in of_type(job.finish(), "assignment")] == [False]


def test_every_window_is_assigned():
    records = [segment(list(range(at, at + 7))) for at in range(0, 28, 7)] + [segment([1, 2], name="short")]
    assignments = of_type(run_locally(records, window=10, stride=6), "assignment")
    assert [(one["offset"], one["length"]) for one in assignments] == [(0, 10), (6, 10), (12, 10), (18, 10), (0, 2)]


def test_a_sequence_too_long_for_seqclu_gets_one_notice_and_a_process_cluster():
    records = [segment([0, 1] * 4000)] * 5
    results = run_locally(records)
    (notice,) = of_type(results, "notice")
    assert "window" in notice["message"]
    assert (lengths(results), codes(results), results[-1]["clusters"]) == ([], [], {"a": 0})
    assert codes(run_locally(records, method="seqclu")) == ["too-long"] * 3


def test_a_change_of_scale_that_restarts_the_counts_is_announced():
    noise = np.random.default_rng(0).normal(size=100).tolist()
    for zeros, counting, expected in ((100, "joint", []), (5000, "joint", ["scale-changed"]), (5000, "auto", [])):
        results = run_locally([segment([0] * zeros), segment(noise)], method="process", counting=counting)
        assert codes(results, "notice") == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"method": "process"}, {"window": 150}, {"method": "seqclu"}, {"idle": 2}])
def test_runs_of_ordinary_segments_give_what_they_give_one_by_one(options, seed, monkeypatch):
    for module in (assembly, track):
        monkeypatch.setattr(module, "MAX_SHAPE_LENGTH", 200)
    rng, names, offsets, records = random.Random(seed), list("abcd"), Counter(), []
    for _ in range(1500):
        at, values = rng.choice([0] * 8 + [1] * 4 + [2] * 3 + [3]), [rng.gauss(0, 1) for _ in range(rng.randint(1, 4))]
        name = names[at]
        record = segment(values, offsets[name] if at else None, name=name)
        offsets[name] += len(values)
        if rng.random() < 0.03:
            odd = {"label": rng.randint(0, 1)}, {"values": [None, *values[1:]]}, {"offset": offsets[name] // 2}
            record |= rng.choice([*odd, {"offset": offsets[name] + 1}, {"last": True}, {"values": [[1, 2]]}])
            record["offset"] = offsets[name] - len(values) if record["offset"] is None else record["offset"]
            names[at] += "'" * record["last"]
        records.append(record)

    def outcome():
        job = Job(lateness=1, **options)
        for at, record in enumerate(records):
            job.send(record, stamp=job.now - 100 + at / 20)
        while job.read(most=100):
            pass
        sequencer = job.groups["default"].sequencer
        return snapshot.pack(list(sequencer.open.values())), sequencer.buffered_bytes, job.finish()

    runs, take_run = [], assembly.take_run
    monkeypatch.setattr(assembly, "take_run", lambda *arguments: runs.append(take_run(*arguments)) or runs[-1])
    in_runs = outcome()
    assert sum(len(run.segments) for run, _ in runs) > 200
    monkeypatch.setattr(assembly, "SHORTEST_RUN", 10**9)
    assert in_runs == outcome()


def test_the_methods_give_the_same_results_on_two_threads(monkeypatch):
    stream = segments("shapes", 3, 700, 60, "hands")
    monkeypatch.setattr(together, "LEAST_VALUES", 10**9)
    on_one = run_locally(stream, n_clusters=3)
    monkeypatch.setattr(together, "LEAST_VALUES", 0)
    assert run_locally(stream, n_clusters=3) == on_one
