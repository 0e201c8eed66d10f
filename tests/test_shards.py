"""One group on many workers."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from seqflock.operators.keys import KEYS
from seqflock.producers.devices import device_events
from seqflock.producers.generators import shapes
from seqflock.state.bucketing import BUCKETS, shard_buckets, shard_of
from seqflock.stream.results import final_rows
from tests.events import event, finals
from tests.flink import Job, ShardedJob
from tests.support import codes, of_type, segment, segments

DEVICES = {"id_column": "device_id", "time_column": "ts", "label_column": "kind", "window": "100s", "n_clusters": 3}


def sharded(records, seed=None, rate=1000, **options):
    """With a seed, the stages are read unevenly and restart now and then."""
    job, rng = ShardedJob(2, **{"shards": 4} | options), None if seed is None else random.Random(seed)
    for number, record in enumerate(records):
        job.send(record, number % 2, stamp=job.now)
        if number % 200 == 199:
            if not rng or rng.random() < 0.5:
                job.read([rng.randrange(2)] if rng else None)
            job.pass_time(200 / rate, rng)
            if rng and rng.random() < 0.1:
                job.restart_all()
    return job


def rows(results):
    found = [row for record in results for row in final_rows(record)]
    return sorted(
        found,
        key=lambda row: (row["type"], row["sequence"], row.get("occurrence"), row.get("offset"), row.get("time") or ""),
    )


def ari(results, kind):
    found = [row for row in rows(results) if row["type"] == kind]
    return adjusted_rand_score([row["label"] for row in found], [row["cluster"] for row in found])


def unsharded(records, **options):
    job = Job(**options)
    for record in records:
        job.send(record)
    return job.finish()


@pytest.mark.parametrize(
    ("records", "options", "kind"),
    [
        (segments("shapes", 3, 1500, 40, None), {"n_clusters": 3}, "assignment"),
        (segments("ar", 3, 60, 2000, None, size=50), {"n_clusters": 3, "method": "process"}, "clustering"),
        (list(device_events(devices=24, readings=1500, changes=False)), DEVICES, "assignment"),
    ],
    ids=["gestures", "processes", "events"],
)
def test_each_sequence_is_assigned_once_and_as_well_whatever_the_timing(records, options, kind):
    def subjects(results):
        return Counter(
            (row["type"], row["sequence"], row.get("offset")) for row in rows(results) if row["type"] != "change"
        )

    expected, results = unsharded(records, **options), sharded(records, **options).finish_all()
    assert (subjects(results), codes(results)) == (subjects(expected), [])
    assert ari(results, kind) >= ari(expected, kind) - 0.02
    assert rows(sharded(records, 0, **options).finish_all()) == rows(results)


def test_results_go_out_on_a_quiet_topic_though_most_shards_are_empty():
    events = [event("only", second, second % 7) for second in range(600)]
    job = sharded(events, id_column="id", time_column="ts", window="1m", warm_up=4, shards=8)
    job.read()
    for _ in range(70):
        job.pass_time(1)
    assert len(finals(job.output)) == 10
    assert of_type(job.output, "clustering")


def test_the_two_devices_that_change_raise_alerts():
    results = sharded(list(device_events(readings=4000)), **DEVICES).finish_all()
    assert sorted((one["sequence"], one["to"] is None) for one in of_type(results, "change")) == [
        ("pump-1", False),
        ("pump-18", True),
    ]


def test_a_new_class_gets_a_cluster():
    rng = np.random.default_rng(0)
    kinds = [at % 3 for at in range(2000)] + [at % 4 for at in range(4000)]
    records = [
        segment(shapes(kind, 4, 40, rng).tolist(), last=True, name=at, label=kind) for at, kind in enumerate(kinds)
    ]
    last = [
        one
        for one in finals(sharded(records, n_clusters=4, method="seqclu").finish_all())
        if int(one["sequence"]) > 5000
    ]
    assert adjusted_rand_score([one["label"] for one in last], [one["cluster"] for one in last]) == 1


def test_shards_agree_on_symbols():
    rng = random.Random(0)
    pages = [["home", "cart", "pay"], ["help", "faq", "home"]]
    records = [
        segment([rng.choice(pages[at % 2]) for _ in range(20)], last=True, name=at, label=at % 2) for at in range(600)
    ]
    results = sharded([json.dumps(one).encode() for one in records], 1).finish_all()
    assert ari(results, "assignment") == ari(results, "clustering") == 1


@pytest.mark.parametrize("workers", [2, 4])
def test_shards_and_sequences_spread_evenly(workers):
    assert [key % BUCKETS for key in KEYS] == list(range(BUCKETS))
    for group in ("default", "plant-7"):
        assert set(Counter(bucket * workers // BUCKETS for bucket in shard_buckets(group, 4)).values()) == {
            4 // workers
        }
    assert max(Counter(shard_of(f"pump-{at}", workers) for at in range(1000)).values()) < 1.15 * 1000 / workers
