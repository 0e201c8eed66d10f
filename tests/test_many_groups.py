"""What keeps many groups cheap: samples that stay staged, and buckets that take turns in memory."""

import itertools
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from seqflock.operators import store, worker
from seqflock.operators.blocks import has_only_marks
from seqflock.operators.pacing import BUSY_SHARE, QUIET_SHARE, STINT_SECONDS, Pacer
from seqflock.state import snapshot
from seqflock.state.bucketing import bucket_of
from seqflock.state.buckets import Bucket
from seqflock.stream.columns import Block, Mark, Parcel
from seqflock.stream.methods.clusterer import Clusterer
from seqflock.stream.rejections import Rejection
from seqflock.stream.segments import horizon
from tests.flink import Job, feed
from tests.support import codes, interleaved, of_type, segment, segments


@pytest.mark.parametrize("method", ["auto", "process"])
def test_staged_samples_change_no_result_not_even_a_periodic_one(method, monkeypatch):
    stream = interleaved(*(segments("ar", 2, 4, 3000, f"g{seed}", seed, size=25) for seed in range(2)))

    def results():
        job = feed(Job(method=method), stream[:500], size=30)
        job.restart()
        return feed(job, stream[500:], size=30).finish()

    lazy = results()
    monkeypatch.setattr(Clusterer, "learn_if_due", Clusterer.learn)
    assert len(of_type(lazy, "clustering")) > 8
    assert lazy == results()


def test_staged_samples_are_counted_and_exported():
    job = feed(Job(method="process", emit_every=100), [segment([at, 2, 5]) for at in range(5)], size=1)
    clusterer = job.groups["default"].clusterer
    assert clusterer.staged_samples
    assert job.worker.totals["samples"] == clusterer.trained().processes.model.samples == 15


@pytest.fixture
def crowded(monkeypatch):
    """A job whose buckets do not fit, and take seconds to load."""
    monkeypatch.setattr(store, "time", SimpleNamespace(perf_counter=itertools.count(step=5).__next__))
    job = feed(Job(method="process", cache_mb=0.001), [segment([1, 2], 0, group=f"g{at}") for at in range(6)])
    job.wait(300)
    job.take()
    job.outside = next(f"g{at}" for at in range(6) if f"g{at}" not in job.groups)
    return job


def test_a_quiet_worker_soon_reports_on_a_group_outside_the_cache(crowded):
    feed(crowded, [segment([3, 1], 2, group=crowded.outside)]).wait(6)
    assert [(one["group"], one["step"]) for one in of_type(crowded.take(), "clustering")] == [(crowded.outside, 2)]


def test_other_groups_records_do_not_load_it(crowded, monkeypatch):
    loaded, inside, load = set(), next(iter(crowded.groups)), crowded.store.load
    monkeypatch.setattr(crowded.store, "load", lambda number: loaded.add(number) or load(number))
    feed(crowded, [segment([at], group=inside) for at in range(300)], size=1)
    assert of_type(crowded.take(), "clustering")
    assert bucket_of(inside) in loaded
    assert bucket_of(crowded.outside) not in loaded


def test_its_gaps_time_out_all_the_same(crowded):
    feed(crowded, [segment([3], 9, group=crowded.outside)]).wait(400)
    assert codes(crowded.take()) == ["gap"]


def test_a_block_with_only_marks_is_told_from_others():
    marks = {"topic/0/": Mark(3, 1.0)}
    assert has_only_marks(snapshot.pack(Block(marks=marks)))
    assert not has_only_marks(snapshot.pack(Block(parcels=[Parcel("g", 0, b"")], marks=marks)))


def test_reports_cannot_make_a_backlog_look_quiet():
    now = [0.0]
    pacer = Pacer(lambda: now[0])
    for _ in range(100):
        now[0] += 0.1
        pacer.note_input()
        pacer.note_work(0.1)
        now[0] += 0.9
        pacer.note_chore(0.9)
    assert pacer.share == BUSY_SHARE
    now[0] += 60
    pacer.note_chore(60)
    assert pacer.share == pytest.approx(QUIET_SHARE)


@pytest.mark.parametrize(("count", "longest"), [(1000, 30), (60, 20_000), (5, 400_000)])
def test_the_latest_segments_are_remembered_in_bounded_memory(count, longest):
    rng, memory, lengths, sent = np.random.default_rng(count), horizon.Horizon(), [0, 0, 0], []
    for key in rng.integers(3, size=count).tolist():
        values = rng.random((rng.integers(1, longest), 1))
        memory.remember((key, lengths[key], values.nbytes), values.tobytes())
        sent.append((key, lengths[key], values))
        lengths[key] += len(values)
        assert len(memory.data) <= max(1.5 * horizon.RECENT_BYTES, values.nbytes)
    room = max(horizon.RECENT_BYTES, sent[-1][2].nbytes)
    for key, offset, values in sent[::-1][: horizon.RECENT_SEGMENTS]:
        if (room := room - values.nbytes) >= 0:
            memory.check_repeat(key, [], offset, values)
            with pytest.raises(Rejection, match="other values"):
                memory.check_repeat(key, [], offset + len(values) - 1, values[-1:] + 1)
    key, offset, values = sent[0]
    memory.check_repeat(key, [], offset, values + 1)  # Forgotten.


def test_timers_that_fire_together_do_not_hold_up_a_checkpoint(monkeypatch):
    job, report = Job(method="process"), Bucket.report

    def slow_report(*arguments):
        job.now += 1.5
        return report(*arguments)

    monkeypatch.setattr(worker, "time", SimpleNamespace(perf_counter=lambda: job.now))
    monkeypatch.setattr(Bucket, "report", slow_report)
    feed(job, [segment([1, 2], group=f"g{at}") for at in range(20)])
    job.now += 10
    fired, job.timers, began = job.timers, [], job.now
    for at, job.key in fired:
        job.collect(job.worker.on_timer(job.key, at, job))
    assert job.now - began == pytest.approx(STINT_SECONDS)
    for _ in range(100):
        job.wait(1)
    assert len(of_type(job.take(), "clustering")) == 20


@pytest.mark.parametrize(("age", "unread", "gathers"), [(0, 500, False), (3600, 0, False), (3600, 500, True)])
def test_only_a_backlog_gathers_before_it_is_used(age, unread, gathers, monkeypatch):
    monkeypatch.setattr(worker, "BACKLOG_RECORDS", 100)
    monkeypatch.setattr(Pacer, "is_busy", True)
    job, used = Job(method="process"), set()
    for at in range(unread):
        job.send(segment([at % 3, 1]), stamp=job.now - age)
    for at in range(15):
        job.send(segment([at % 3, 1]), stamp=job.now - age)
        job.read(most=1)
        job.wait(1)
        used.add(job.worker.totals["used"])
    assert used == ({1} if gathers else set(range(1, 16)))
    job.wait(61)
    assert job.worker.totals["used"] == 15


def test_every_bucket_of_a_busy_worker_gets_its_turn_to_report(monkeypatch):
    spent, report = [0.0], Bucket.report

    def slow_report(*arguments):
        spent[0] += 0.05
        return report(*arguments)

    monkeypatch.setattr(worker, "time", SimpleNamespace(perf_counter=lambda: spent[0]))
    monkeypatch.setattr(Bucket, "report", slow_report)
    monkeypatch.setattr(Pacer, "share", BUSY_SHARE)
    job = Job(method="process")
    for second in range(100):
        feed(job, [segment([second % 3, 1], group=f"g{at}") for at in range(50)], size=50)
    reports = Counter(one["group"] for one in of_type(job.take(), "clustering"))
    assert len(reports) == 50
    assert max(reports.values()) - min(reports.values()) <= 1
