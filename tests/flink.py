"""A worker between a dict, a list and a settable clock, in place of Flink's state, timers and Kafka."""

import heapq
import json
import math
from collections import defaultdict, deque
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from seqflock.formats.decoding import Decoder, RawBatch
from seqflock.operators import post
from seqflock.operators.blocks import by_bucket
from seqflock.operators.plan import Plan
from seqflock.operators.store import BucketStore
from seqflock.operators.worker import Worker
from seqflock.settings import ReadOptions, Settings
from seqflock.state import snapshot
from seqflock.state.inheritance import first_bucket
from seqflock.stream.columns import Block, Coded

NOW = 1_799_056_800.0  # 2027-01-04T10:00Z


class KeyedState:
    """A MapState and a ListState in one."""

    def __init__(self, job, empty):
        self._job, self.by_key = job, defaultdict(empty)

    @property
    def _current(self):
        return self.by_key[self._job.key]

    def items(self):
        return self._current.items()

    def put(self, key, value):
        self._current[key] = value

    def get(self):
        return list(self._current)

    def add_all(self, values):
        self._current.extend(values)

    def clear(self):
        self.by_key.pop(self._job.key, None)


class Job:
    """Producers write to its topic at any time. It reads only in `read`, and its timers fire only in `wait`."""

    def __init__(self, partitions=1, stage="whole", **options):
        threadpool_limits(1)  # As the Flink function does when it opens, so that sums round alike.
        self.stage, self.sent = stage, []
        self.now, self.key, self.results, self.timers, self.ends = NOW, None, [], [], set()
        self.topic, self.offsets = [[] for _ in range(partitions)], [0] * partitions
        self.pages, self.log = KeyedState(self, dict), KeyedState(self, list)
        self.options, self.broker_answers = {"n_clusters": 2}, True
        self.restart(**options)

    def restart(self, **changes):
        self.options |= changes
        options = dict(self.options)
        reading = ReadOptions(**{name: options.pop(name) for name in ReadOptions.__struct_fields__ if name in options})
        others = {name: options.pop(name) for name in Plan.__dataclass_fields__ if name in options}
        plan = Plan(settings=Settings.from_flat(options | {"timezone": reading.timezone}), reading=reading, **others)
        setup, self.decoder = plan.setup(self.stage), Decoder(reading)
        first = partial(first_bucket, setup=setup, folder=plan.inherited)
        self.store = BucketStore(setup, self.pages, self.log, plan.cache_mb * 2**20, first, lambda: None)
        self.worker = Worker(self.store, self._complete_until, self._unread, plan.emit_every, lambda: self.now)

    def send(self, record, partition=0, stamp=None):
        raw = json.dumps(record).encode() if isinstance(record, dict) else record
        self.topic[partition].append((round(1000 * (self.now if stamp is None else stamp)), raw))

    def read(self, partitions=None, most=math.inf):
        """One batch, of up to `most` records from each of these partitions."""
        rows = []
        for number in range(len(self.topic)) if partitions is None else partitions:
            start, stop = self.offsets[number], int(min(self.offsets[number] + most, len(self.topic[number])))
            rows += [(f"topic/{number}/", at, *self.topic[number][at]) for at in range(start, stop)]
            self.offsets[number] = stop
        if rows:
            places, positions, stamps, values = zip(*rows, strict=True)
            batch = RawBatch(Coded.of(places), np.array(positions), list(values), np.array(stamps))
            for key, data in by_bucket(
                self.decoder.decode(batch, self.now), self.options.get("shards", 1), self.stage == "cut"
            ):
                self.key = key
                self.collect(self.worker.on_block(self.key, data, self))
        return bool(rows)

    def greet(self, bucket):
        """As an upgrade does."""
        self.key = bucket
        self.results += self.worker.on_block(bucket, snapshot.pack(Block()), self)

    def wait(self, seconds):
        until = self.now + seconds
        while self.timers and self.timers[0][0] <= until:
            at, self.key = heapq.heappop(self.timers)
            self.now = max(self.now, at)
            self.collect(self.worker.on_timer(self.key, at, self))
        self.now = max(self.now, until)

    def take(self):
        results, self.results = self.results, []
        return results

    def collect(self, results):
        self.results += results
        if self.stage in ("cut", "learn"):
            self.sent.append((self.key, results))

    def finish(self):
        self.end()
        return self.take()

    def end(self):
        self.read()
        for key in sorted(self.ends):
            self.key = key
            self.collect([record for batch in self.worker.on_end_of_input(self.key) for record in batch])

    @property
    def groups(self):
        return {name: one for live in self.store.cache.values() for name, one in live.bucket.engine.groups.items()}

    def wake_at(self, seconds):
        heapq.heappush(self.timers, (seconds, self.key))

    def wake_at_end_of_input(self):
        self.ends.add(self.key)

    def _unread(self, marks):
        return sum(map(len, self.topic)) - sum(mark.position + 1 for mark in marks.values())

    def _complete_until(self, marks, moving):
        times = []
        for number, records in enumerate(self.topic):
            place = f"topic/{number}/"
            unread, known = (marks[place].position + 1, marks[place].arrival) if place in marks else (0, 0.0)
            if self.broker_answers and place not in moving:
                known = max(known, min(records[unread][0] / 1000, self.now) if unread < len(records) else self.now)
            times.append(known)
        return min(times) - 0.0005 * (len(times) > 1)


class ShardedJob(Job):
    """The three stages. What they send each other waits, in order for each sender, until `deliver`."""

    def __init__(self, partitions=1, **options):
        super().__init__(partitions, stage="cut", **options)
        self.later = {stage: Job(stage=stage, **options) for stage in ("learn", "assign")}
        self.mail, self.output = defaultdict(deque), []

    def restart_all(self):
        for job in (self, *self.later.values()):
            job.restart()

    def deliver(self, rng=None):
        """With `rng`, only some of it, and from the senders in any order."""
        self._post()
        while senders := [sender for sender, letters in self.mail.items() if letters]:
            if rng and rng.random() < 0.05:
                return
            bucket, data = self.mail[rng.choice(senders) if rng else senders[0]].popleft()
            if data.startswith(post.RESULT):
                self.output.append(json.loads(data[1:]))
            else:
                job = self.later["learn" if data.startswith(post.FOR_LEARNER) else "assign"]
                job.key = bucket
                job.collect(job.worker.on_block(bucket, data[1:], job))
            self._post()

    def pass_time(self, seconds, rng=None):
        for job in (self, *self.later.values()):
            job.wait(seconds)
            self.deliver(rng)

    def finish_all(self):
        for job in (self, *self.later.values()):
            job.end()
            self.deliver()
        return self.output

    def _post(self):
        for job in (self, self.later["learn"]):
            for sender, records in job.sent:
                for bucket, data in post.addressed(records, sender, self.options["shards"], job is not self):
                    self.mail[job is self, sender, data.startswith(post.FOR_LEARNER)].append((bucket, data))
            job.sent.clear()
            job.results.clear()
        self.output += self.later["assign"].take()


def feed(job, records, size=20):
    """A batch of records each second."""
    for at in range(0, len(records), size):
        for record in records[at : at + size]:
            job.send(record)
        job.read()
        job.wait(1)
    return job
