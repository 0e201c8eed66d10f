"""From raw records to results, as both the job and `seqflock cluster` do it."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest

from seqflock.formats.files.jsonl import assemble
from seqflock.settings import Settings
from seqflock.state import snapshot
from seqflock.stream import assembly, horizon
from seqflock.stream.group import Group
from seqflock.stream.records import MAX_RECORD_BYTES
from seqflock.stream.results import MAX_RESULT_BYTES, encode
from tests.support import as_records, final_results, interleaved, of_type, run_locally, segments


def segment(values, offset=None, last=False, name="a", **fields):
    return {"sequence": name, "values": values, "offset": offset, "last": last, **fields}


def new_group(**settings):
    return Group.new("default", Settings.from_flat({"n_clusters": 2} | settings))


def codes(results, kind="rejected"):
    return [record["code"] for record in of_type(results, kind)]


def lengths(results):
    return [(one["sequence"], one["occurrence"], one["length"]) for one in of_type(results, "assignment")]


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
    (whole,) = assemble(as_records(records), lambda rejection, _: pytest.fail(rejection.reason))
    np.testing.assert_array_equal(whole.item.values, np.array(values, float))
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


def test_the_wait_for_a_missing_segment_is_bounded_and_the_sequence_goes_on():
    group, filler = new_group(method="seqclu", warm_up=1), [segment([1], name="b")] * (assembly.GAP_WAIT - 1)
    assert group.process(as_records([segment([1], 0), segment([4], 3), *filler])) == []
    results = group.process(as_records([filler[0], segment([2, 3], 1), segment([5], 4, True), segment([5], 4, True)]))
    assert codes(results) == ["gap", "late"]
    assert "offsets 1 to 2" in results[0]["reason"]
    assert lengths(results) == [("a", 0, 3)]


def test_a_segment_without_offset_from_another_partition_is_rejected():
    group = new_group()
    group.process(as_records([segment([1])], "topic/0/"))
    (rejection,) = group.process(as_records([segment([2]), segment([2], 1)], "topic/1/"))
    assert rejection["code"] == "other-partition"
    assert "offset" in rejection["reason"]


def test_buffers_and_memories_are_bounded(monkeypatch):
    monkeypatch.setattr(assembly, "MAX_OPEN_SEQUENCES", 50)
    monkeypatch.setattr(assembly, "MAX_WAITING_VALUES", 2000)
    monkeypatch.setattr(horizon, "ENDED_NAMES", 100)
    group, sizes = new_group(), []
    for start in (0, 1536, 3072):
        records = [segment([at % 7, 1, 2], last=True, name=at) for at in range(start + 10_000, start + 11_536)]
        group.process(as_records(records + [segment([1], 2 * at) for at in range(start, start + 1536)]))
        sizes.append(len(snapshot.pack(group)))
    assert sizes[2] < 1.05 * sizes[1]
    assert codes(group.process(as_records([segment([1], name=at) for at in range(50)]))) == ["too-many-open"]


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
    group, results = new_group(warm_up=10, cost=["euclidean", "squared"][seed % 3 == 0], **options), []
    for _ in range(15):
        results += group.process(as_records([mangled(rng) for _ in range(100)])) + group.emit()
        group = snapshot.loads(snapshot.dumps(group), Group)
    results += group.finish()
    # These two stand for records that never came, and for a whole sequence whose records were taken.
    of_records = [one for one in of_type(results, "rejected") if one["code"] not in ("gap", "all-missing")]
    unaccounted = 1500 - group.assembler.used - group.assembler.repeats - len(of_records)
    assert 0 <= unaccounted <= codes(results).count("all-missing")
    for one in of_type(results, "assignment"):
        assert np.isfinite([one["distance"], one["novelty"]]).all()
    json.loads(encode(results))


@pytest.mark.parametrize("options", [{}, {"buffer": 5}, {"n_clusters": "auto"}, {"exact": True, "algorithm": "paper"}])
def test_final_results_depend_on_neither_batches_nor_emissions_nor_snapshots(options):
    stream = interleaved(segments("shapes", 2, 560, 20, None, size=8), segments("ar", 2, 3, 4000, None))
    records, rng, group, results = as_records(stream), random.Random(0), new_group(**options), []
    while records:
        size = rng.randint(1, 400)
        results += group.process(records[:size]) + group.emit()
        group.mark_reported()
        records, group = records[size:], snapshot.loads(snapshot.dumps(group), Group)
    assert final_results(results + group.finish()) == final_results(run_locally(stream, **options))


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
    def emitted():
        results = group.emit()
        group.mark_reported()
        return results

    group = new_group()
    group.process(as_records([segment([1, 2])]))
    first = emitted()
    assert codes(first, "notice") == ["no-sequence-ended"]
    assert of_type(first, "clustering")[0]["provisional"]
    assert emitted() == []
    assert group.process(as_records([segment([3], last=True)])) == []
    second = emitted()
    assert codes(second, "notice") == ["warming-up"]
    assert [one["provisional"] for one in of_type(second, "assignment")] == [True]
    assert emitted() == []
    assert [one["provisional"] for one in of_type(group.finish(), "assignment")] == [False]


def test_every_window_is_assigned():
    records = [segment(list(range(at, at + 7))) for at in range(0, 28, 7)] + [segment([1, 2], name="short")]
    assignments = of_type(run_locally(records, window=10, stride=6), "assignment")
    assert [(one["offset"], one["length"]) for one in assignments] == [(0, 10), (6, 10), (12, 10), (18, 10), (0, 2)]


def test_silence_ends_a_sequence_and_later_offsets_start_another():
    group = new_group(idle=10, warm_up=1)
    group.process(as_records([segment([1, 2], 0)]), now=100)
    group.process(as_records([segment([5], name="b")]), now=105)
    assert lengths(group.end_idle(109)) == []
    assert lengths(group.end_idle(111)) == [("a", 0, 2)]
    results = group.process(as_records([segment([1, 2], 0), segment([3], 2, True)]), now=112)
    assert (codes(results), lengths(results), results[0]["offset"]) == ([], [("a", 1, 1)], 2)


def test_a_sequence_too_long_for_seqclu_gets_one_notice_and_a_process_cluster():
    records = [segment([0, 1] * 4000)] * 5
    results = run_locally(records)
    (notice,) = of_type(results, "notice")
    assert "window" in notice["message"]
    assert (lengths(results), codes(results), results[-1]["clusters"]) == ([], [], {"a": 0})
    assert codes(run_locally(records, method="seqclu")) == ["too-long"] * 3


def test_a_change_of_scale_that_restarts_the_counts_is_announced():
    noise = np.random.default_rng(0).normal(size=100).tolist()
    assert codes(run_locally([segment([0] * 100), segment(noise)], method="process"), "notice") == []
    assert codes(run_locally([segment([0] * 5000), segment(noise)], method="process"), "notice") == ["scale-changed"]
