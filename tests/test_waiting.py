"""Gaps, idle sequences and expiry go by the input's clock."""

import random
from types import SimpleNamespace

import pytest

from seqflock.operators import worker
from seqflock.state.buckets import Bucket
from tests.flink import Job
from tests.support import codes, final_results, lengths, of_type, segment


def test_a_gap_is_passed_after_lateness_on_a_quiet_topic():
    job = Job(method="seqclu", warm_up=1)
    job.send(segment([1], 0))
    job.send(segment([4], 3, last=True))
    job.read()
    job.wait(59)
    assert (codes(job.results), job.groups["default"].sequencer.waiting_records) == ([], 1)
    job.wait(1.5)
    assert (codes(job.results), lengths(job.results)) == (["gap"], [("a", 0, 2)])
    assert "offsets 1 to 2" in of_type(job.take(), "rejected")[0]["reason"]
    job.send(segment([2, 3], 1))
    (late,) = of_type(job.finish(), "rejected")
    assert (late["code"], "`lateness`" in late["reason"]) == ("late", True)


@pytest.mark.parametrize(("first", "lost"), [(500_000, 0), (0, 0.02)])
def test_slow_sensors_wait_for_all_their_gaps_at_once(first, lost):
    job, rng, sent = Job(method="process"), random.Random(0), 0
    for turn in range(200):
        for sensor in range(5):
            if rng.random() >= lost:
                job.send(segment([turn % 3, sensor], first + 2 * turn, name=sensor))
                sent += 1
        job.read()
        job.wait(10)
        assert sent - job.worker.totals["used"] <= 5 * 6
    assert set(codes(job.results)) == {"gap"}
    assert of_type(job.results, "clustering")


def test_a_backlog_that_is_read_one_partition_after_another_loses_nothing():
    job = Job(partitions=6, method="process", idle=30, expire=40)
    for at in range(6000):
        job.send(segment([at % 3], at // 5, name=at % 5), partition=at % 6)
        job.now += 1
    for partition in range(6):
        while job.read([partition], most=400):
            job.wait(100)
    results = job.finish()
    assert (codes(results), job.worker.totals["used"]) == ([], 6000)
    assert sorted(name for one in of_type(results, "clustering") for name in one["ended"]) == list("01234")


def test_swapped_segments_wait_however_many_records_come_between():
    job = Job(method="process")
    for offset in range(3):
        for sensor in range(12_000):
            job.send(segment([offset], {0: 0, 1: 2, 2: 1}[offset] if sensor == 0 else offset, name=sensor))
        job.now += 10
    job.read()
    assert (codes(job.results), job.worker.totals["used"]) == ([], 36_000)


def test_a_key_that_moves_to_another_partition_goes_on_in_order():
    job = Job(partitions=2, method="seqclu", n_clusters=1, prototypes=1, normalize="none", distance="dtw")
    for at, partition in enumerate([1, 1, 0, 0]):
        job.send(segment([at], last=at == 3), partition)
        job.now += 1
    job.read([0])
    job.wait(5)
    results = job.finish()
    assert (codes(results), results[-1]["clusters"][0]["sketch"]) == ([], [0, 1, 2, 3])


def test_silence_ends_a_sequence_and_later_offsets_start_another():
    job = Job(idle=10, warm_up=1, method="seqclu")
    job.send(segment([1, 2], 0))
    job.read()
    job.wait(5)
    job.send(segment([5], name="b"))
    job.read()
    job.wait(4.5)
    assert lengths(job.take()) == []
    job.wait(1)
    assert lengths(job.take()) == [("a", 0, 2)]
    job.send(segment([1, 2], 0))
    job.send(segment([3], 2, True))
    job.read()
    assert (codes(job.results), lengths(job.results), job.results[0]["offset"]) == ([], [("a", 1, 1)], 2)


def test_expire_does_not_wait_for_a_longer_idle_and_leaves_no_group():
    job = Job(idle=3600, expire=60)
    job.send(segment([1, 2]))
    job.read()
    job.wait(59)
    assert not any(one.get("final") for one in job.take())
    job.wait(2)
    assert {one["type"] for one in job.results if one.get("final")} == {"prototypes", "clustering"}
    job.wait(20)
    assert (job.groups, job.timers) == ({}, [])


def test_idle_may_change_between_runs():
    job = Job(warm_up=1, method="seqclu")
    job.send(segment([1, 2]))
    job.read()
    job.restart(idle="30s")
    job.wait(40)
    assert lengths(job.results) == [("a", 0, 2)]


def test_nothing_times_out_while_the_broker_does_not_answer():
    job = Job(idle=10, expire=20, warm_up=1)
    job.send(segment([1], 0))
    job.read()
    job.broker_answers = False
    for offset in range(1, 50):
        job.wait(5)
        job.send(segment([1], offset))
    assert lengths(job.finish()) == [("a", 0, 50)]


def test_timestamps_of_a_replayed_past_do_not_make_the_clock_jump():
    job = Job(idle=100, warm_up=1)
    for offset in [0, 2, 1, 3]:
        job.send(segment([offset], offset), stamp=1e9 + offset)
        job.read()
        job.wait(2)
    results = job.finish()
    assert (codes(results), lengths(results)) == ([], [("a", 0, 4)])


@pytest.mark.parametrize("seed", range(6))
def test_a_job_that_stops_for_long_gives_the_results_of_one_that_never_did(seed):
    def results(stops):
        rng, chaos = random.Random(seed), random.Random(seed + 100)
        job, offsets = Job(partitions=3, idle=20, expire=90, lateness="15s", warm_up=6), [0] * 8
        for _ in range(500):
            sensor = rng.randrange(8)
            record = segment([rng.random(), sensor], offsets[sensor], name=sensor, group=f"g{sensor % 2}")
            offsets[sensor] += 2
            if rng.random() > 0.03:
                job.send(record, rng.randrange(3))
            pause = rng.choice([0.01, 0.5, 1, 3, 3, 100 * (rng.random() < 0.05) + 0.01])
            if not stops:
                job.read()
                job.wait(pause)
            elif chaos.random() < 0.05:
                job.restart()
                job.read([chaos.randrange(3)], most=chaos.randint(1, 40))
                job.wait(pause)
            else:
                job.now += pause
        return final_results(job.finish())

    undisturbed = results(stops=False)
    assert results(stops=True) == undisturbed
    assert any(one["occurrence"] for one in undisturbed["g0", "assignment"])


@pytest.mark.parametrize(("work_seconds", "least", "most"), [(0, 5, 7), (1, 38, 43)])
def test_costly_reports_wait_only_while_the_worker_is_busy(work_seconds, least, most, monkeypatch):
    spent = [0.0]

    def taking(seconds, method):
        def slow(*arguments):
            spent[0] += seconds
            return method(*arguments)

        return slow

    monkeypatch.setattr(worker, "time", SimpleNamespace(perf_counter=lambda: spent[0]))
    monkeypatch.setattr(Bucket, "report", taking(4, Bucket.report))
    monkeypatch.setattr(Bucket, "advance", taking(work_seconds, Bucket.advance))
    job, reported_at = Job(method="process"), []
    for second in range(100):
        job.send(segment([second % 3, 1]))
        job.read()
        job.wait(1)
        reported_at += [second] * len(of_type(job.take(), "clustering"))
    assert least <= reported_at[2] - reported_at[1] <= most
