"""Format 2's promises: all is stored, nothing unknown is taken, and neither tuning nor a small cache shows."""

import dataclasses
import importlib
import pkgutil
from collections import Counter, deque
from collections.abc import Mapping

import msgspec
import numpy as np
import pytest

import seqflock.state
from seqflock.clustering.processes import model as process_model
from seqflock.clustering.shapes import model as shape_model
from seqflock.operators import store, worker
from seqflock.producers.devices import device_events
from seqflock.state import blocks, groups, sequencers, snapshot
from seqflock.state.bucketing import bucket_of
from seqflock.state.buckets import open_bucket
from seqflock.state.snapshot import StoredStateError
from seqflock.stream import columns, work
from seqflock.stream.events import source, waiting
from seqflock.stream.methods import changes, frozen
from seqflock.stream.results import final_rows
from seqflock.stream.segments import horizon, track
from tests.events import FIELDS, event
from tests.flink import Job, feed
from tests.support import final_results, interleaved, of_type, segment, segments

DEVICES = {"id_column": "device_id", "time_column": "ts", "value_columns": "vibration,temp", "n_clusters": 3}


def shapes(count, group="g", seed=0):
    return segments("shapes", 2, count, 24, group, seed, size=8)


def schemas():
    names = [one.name for one in pkgutil.iter_modules(seqflock.state.__path__) if not one.ispkg]
    modules = [importlib.import_module(f"seqflock.state.{name}") for name in names]
    return [
        kind
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, msgspec.Struct) and kind.__module__ == module.__name__
    ]


def test_every_schema_refuses_unknown_fields_and_has_no_defaults():
    assert len(schemas()) > 40
    for kind in schemas():
        assert kind.__struct_config__.forbid_unknown_fields, kind
        assert not kind.__struct_defaults__, kind


def test_a_snapshot_with_an_unknown_field_or_a_later_format_is_refused():
    job = feed(Job(), shapes(5))
    bucket = job.store.cache[bucket_of("g")].bucket
    header, group = (msgspec.msgpack.decode(snapshot.pack(one)) for one in bucket.documents())
    data = b"".join(snapshot.chunks([header, group]))
    assert list(open_bucket(data, [], bucket.engine.setup)[0].engine.groups) == ["g"]
    with pytest.raises(StoredStateError, match="format 3"):
        open_bucket(data[:7] + b"\3" + data[8:], [], bucket.engine.setup)
    with pytest.raises(StoredStateError, match="damaged"):
        open_bucket(data[:-5], [], bucket.engine.setup)
    group["clusterer"]["shapes"]["novel"] = 1
    with pytest.raises(StoredStateError, match="unknown field `novel`"):
        open_bucket(b"".join(snapshot.chunks([header, group])), [], bucket.engine.setup)


@pytest.mark.parametrize(
    ("live", "stored", "caches"),
    [
        (columns.Block, blocks.StoredBlock, ""),
        (columns.Events, blocks.StoredEvents, ""),
        (columns.Segment, blocks.StoredSegment, ""),
        (columns.Refusal, blocks.StoredRefusal, ""),
        (columns.Parcel, blocks.StoredParcel, ""),
        (work.Identity, groups.StoredIdentity, ""),
        (work.Part, groups.StoredPart, ""),
        (frozen.Tail, groups.StoredTail, ""),
        (changes.Standing, groups.StoredStanding, ""),
        (track.Track, sequencers.StoredTrack, ""),
        (horizon.Ended, sequencers.StoredEnded, ""),
        (source.Source, sequencers.StoredSource, "scheduled"),
    ],
    ids=lambda one: getattr(one, "__name__", ""),
)
def test_a_struct_that_is_copied_by_name_has_no_field_that_its_schema_lacks(live, stored, caches):
    assert set(live.__struct_fields__) - set(stored.__struct_fields__) == set(caches.split())


# These are worked out again after a restore, as is all that begins with `_`.
CACHES = {"Clusterer.now", "EventSequencer.due", "Group.scheduled_at"}


def attributes(value):
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
    return {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})


def differences(live, restored, where):
    """The attributes, as Class.name, in which two graphs of objects differ."""
    if isinstance(live, np.ndarray):
        return set() if np.array_equal(live, restored, equal_nan=True) else {where}
    if isinstance(live, columns.Coded):  # It is stored without the values that no row uses.
        return differences(live.tolist(), restored.tolist(), where)
    if where == "Assembler.waiting" and isinstance(live, Mapping):  # Its keys are addresses in memory.
        return differences(list(live.values()), list(restored.values()), where)
    if isinstance(live, Mapping) and isinstance(restored, Mapping):
        return differences(list(live.items()), list(restored.items()), where)
    if isinstance(live, list | tuple | deque) and isinstance(restored, list | tuple | deque):
        if len(live) != len(restored):
            return {where}
        return set().union(*(differences(*pair, where) for pair in zip(live, restored, strict=True)))
    if type(live).__module__.startswith("seqflock") and type(live) is type(restored):
        theirs, prefix = attributes(restored), type(live).__name__
        ours = {name: one for name, one in attributes(live).items() if not name.startswith("_")}
        return set().union(*(differences(one, theirs.get(name), f"{prefix}.{name}") for name, one in ours.items()))
    return set() if live == restored or (live != live and restored != restored) else {where}


@pytest.mark.parametrize("kind", ["segments", "events"])
def test_a_restored_group_differs_from_the_live_one_only_in_known_caches(kind):
    if kind == "segments":
        records = [*shapes(150)[:-9], segment([1, None], offset=50, group="g")]
        job = feed(Job(buffer=9, warm_up=40, idle=100), records)
    else:
        job = feed(Job(window="50s", session_gap="1h", **DEVICES), list(device_events(readings=900)), 2000)
    (live,) = (one.bucket for one in job.store.cache.values() if one.bucket.engine.groups)
    restored, _, _ = open_bucket(b"".join(snapshot.chunks(live.documents())), [], live.engine.setup)
    assert all(group.clusterer.shapes.model.started for group in live.engine.groups.values())
    assert differences(live, restored, "") <= CACHES


def subjects(results):
    """How often each sequence or window has had its last word."""
    rows = [row for record in results if record["type"] != "change" for row in final_rows(record)]
    return Counter((row["method"], row["sequence"], row["occurrence"], row.get("start")) for row in rows)


def assert_final_means_final(before, after):
    """Nothing that had its last word before is spoken of again."""
    settled = {subject[:2] for subject in subjects(before)}
    assert not settled & {("seqclu", one["sequence"]) for one in of_type(after, "assignment")}
    assert not settled & {("process", name) for one in of_type(after, "clustering") for name in one["clusters"]}


@pytest.mark.parametrize(("earlier", "later"), [(48, 12), (12, 48), (12, 24), (48, 200)])
@pytest.mark.parametrize("seed", range(3))
def test_a_release_with_another_warm_up_loses_repeats_and_renumbers_nothing(earlier, later, seed, monkeypatch):
    stream = shapes(90, seed=seed)
    monkeypatch.setattr(shape_model, "full_sample", lambda *_: earlier)
    job = feed(Job(distance="dtw"), stream[:100])
    before = job.take()
    monkeypatch.setattr(shape_model, "full_sample", lambda *_: later)
    job.restart()
    feed(job, stream[100:120]).restart()
    after = feed(job, stream[120:]).finish()
    assert sorted(subjects(before + after).values()) == [1] * 180
    assert_final_means_final(before, after)
    finals = [one for one in of_type(before + after, "assignment") if not one["provisional"]]
    assert len({(one["label"], one["cluster"]) for one in finals}) == 2


@pytest.mark.parametrize(("earlier", "later"), [(16, 64), (64, 16)])
def test_a_release_that_retires_sooner_or_later_reports_each_end_once(earlier, later, monkeypatch):
    stream = segments("das", 2, 120, 300, "g", size=300)
    monkeypatch.setattr(process_model, "MOST_ENDED", earlier)
    job = feed(Job(method="process", emit_every=1), stream[:50], 5)
    before = job.take()
    assert bool(subjects(before)) == (earlier < 50)
    monkeypatch.setattr(process_model, "MOST_ENDED", later)
    job.restart()
    feed(job, stream[50:55], 1).restart()
    after = feed(job, stream[55:], 5).finish()
    assert sorted(subjects(before + after).values()) == [1] * 120
    assert_final_means_final(before, after)
    rows = [row for record in before + after for row in final_rows(record)]
    assert len({(row["label"], row["cluster"]) for row in rows}) == 2


@pytest.mark.parametrize(("earlier", "later"), [(3, 6), (6, 3)])
def test_a_release_with_another_streak_announces_a_change_once(earlier, later, monkeypatch):
    def window(name, number):
        rises = (name % 2 == 0) != (name == 0 and number >= 12)
        values = np.linspace(0, 5 if rises else -5, 10) + np.random.default_rng([name, number]).normal(0, 0.1, 10)
        return {"sequence": name, "values": values.tolist()}

    stream = [window(name, number) for number in range(24) for name in range(10)]
    monkeypatch.setattr(changes, "IN_A_ROW", earlier)
    job = feed(Job(window=10, warm_up=40, method="seqclu", distance="dtw"), stream[:160], 10)
    assert len(of_type(job.results, "change")) == (earlier == 3)
    monkeypatch.setattr(changes, "IN_A_ROW", later)
    job.restart()
    assert [one["sequence"] for one in of_type(feed(job, stream[160:], 10).finish(), "change")] == ["0"]


@pytest.mark.parametrize(("earlier", "later"), [(3.0, 12.0), (12.0, 3.0)])
def test_a_release_with_another_settle_time_gives_each_window_once(earlier, later, monkeypatch):
    stream = [event(name, second, np.sin(second * (1 + name % 2))) for second in range(3000) for name in range(4)]
    options = {"window": "30s", "warm_up": 8, "distance": "dtw", **FIELDS}

    def settle_for(seconds):
        monkeypatch.setattr(waiting, "SETTLE_SECONDS", seconds)
        monkeypatch.setattr(worker, "SETTLE_SECONDS", seconds)

    settle_for(earlier)
    expected = feed(Job(**options), stream, 300).finish()
    job = feed(Job(**options), stream[:6000], 300)
    assert subjects(job.results)
    settle_for(later)
    job.restart()
    results = feed(job, stream[6000:], 300).finish()
    assert subjects(results) == subjects(expected)
    assert final_results(results)["default", "assignment"] == final_results(expected)["default", "assignment"]


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"n_clusters": 3}, "n_clusters is 3, but was 2"),
        ({"window": 8}, "window is 8, but was 0"),
        ({"shards": 2}, "shards is 2, but was 1"),
        ({"groups": {"g": {"band": 0.5}}}, "'g', band is 0.5, but was 0.1"),
        ({"groups": {"another": {"window": 8}}}, None),
        ({"idle": "1h", "lateness": "5s", "expire": "1d", "cluster_names": ["a", "b"]}, None),
    ],
)
def test_state_checks_the_settings_that_shape_it(change, refusal):
    job = feed(Job(warm_up=6, distance="dtw"), shapes(20)[:40])
    job.restart(**change)
    if refusal:
        with pytest.raises(StoredStateError, match=refusal):
            job.greet(bucket_of("g"))
    else:
        assert sorted(subjects(feed(job, shapes(20)[40:]).finish()).values()) == [1] * 40


@pytest.mark.parametrize("limit", ["cache", "log"])
def test_a_tiny_cache_or_log_changes_no_result_and_nothing_is_left_at_the_end(limit, monkeypatch):
    stream = interleaved(*(shapes(20, f"g{number}", number) for number in range(6)))
    options = {"warm_up": 8, "distance": "dtw"}
    expected = final_results(feed(Job(**options), stream).finish())
    if limit == "log":
        monkeypatch.setattr(store, "MIN_LOG_BYTES", 0)
        monkeypatch.setattr(store, "MAX_LOG_BYTES", 0)
    job = feed(Job(**options, cache_mb=0.01 if limit == "cache" else 1024), stream[:200])
    if limit == "cache":
        assert job.store.swap_seconds
    else:
        assert all(len(b"".join(job.pages.by_key[bucket_of(name)].values())) > 2000 for name in job.groups)
    job.restart()
    feed(job, stream[200:]).wait(600)
    assert not job.timers
    assert final_results(job.finish()) == expected
    assert not any([*job.pages.by_key.values(), *job.log.by_key.values(), job.store.cache, job.store.memory])
