"""Inputs for the job, each with the results that it must give."""

import io
import json
import math
import os
from collections import Counter
from datetime import timedelta

import fastavro
import msgspec
import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import real_set
from seqflock.producers.devices import START, device_events
from seqflock.producers.generators import ar

SIZE = float(os.environ.get("SEQFLOCK_BENCH_SIZE", 1))
WINDOW = 100


def sized(count, least=1):
    return max(round(SIZE * count), least)


class Load:
    """`warm_up()` and `backlog()` give pairs of key and value. Results then go to `take`, until `is_done()`."""

    options = ()  # For seqflock.
    columns = ""  # For Flink SQL.
    schema = None  # An Avro file, if the records are not JSON.
    marker = b'{"group":"marker"}'  # For a peer, which must be able to decode it.

    def reset(self):
        """Forget the last job's results."""
        raise NotImplementedError

    def take(self, result):
        raise NotImplementedError

    def is_done(self):
        raise NotImplementedError

    def checked_ari(self):
        """Fail if the results are wrong."""
        raise NotImplementedError


class Events(Load):
    """Devices of three kinds, with two channels. Every window of the backlog must be assigned, once and rightly."""

    columns = "device_id STRING, site STRING, ts STRING, vibration DOUBLE, temp DOUBLE"
    LEAST_ARI = 0.9

    def __init__(self, windows, devices=1000, interval=1.0, lateness=60, out_of_order=0.05):
        self.devices = devices
        self.windows = windows
        self.interval = interval
        self.out_of_order = out_of_order
        # A window goes out once event time has passed its end by `lateness`, so more readings follow the last.
        self.readings = windows * WINDOW + math.ceil(lateness / interval) + 10
        self.options = [
            *("-k", 3, "--id-column", "device_id", "--group-column", "site", "--time-column", "ts"),
            *("--value-columns", "vibration,temp", "--window", WINDOW, "--lateness", f"{lateness}s"),
        ]
        self.kinds = {}

    def warm_up(self):
        return self._records(2 * WINDOW, START)

    def backlog(self):
        return self._records(self.readings, START + timedelta(seconds=2 * WINDOW * self.interval))

    def _records(self, readings, start):
        for event in device_events(self.devices, 3, readings, self.interval, self.out_of_order, 0, False, start):
            self.kinds[event["device_id"]] = event.pop("kind")
            yield event["device_id"], self.encode(event)

    def encode(self, event):
        return msgspec.json.encode(event)

    def reset(self):
        self.clusters = {}

    def window_of(self, result):
        """Its number in the backlog, or None if this is no final assignment of one."""
        if result.type != "assignment" or result.provisional:
            return None
        number = result.offset // WINDOW - 2
        return number if 0 <= number < self.windows else None

    def take(self, result):
        if (number := self.window_of(result)) is not None:
            assert (result.sequence, number) not in self.clusters, f"assigned twice: {result}"
            self.clusters[result.sequence, number] = result.cluster

    def is_done(self):
        return len(self.clusters) == self.devices * self.windows

    def checked_ari(self):
        ari = adjusted_rand_score([self.kinds[name] for name, _ in self.clusters], list(self.clusters.values()))
        assert ari >= self.LEAST_ARI, f"the windows are clustered at ARI {ari:.2f}"
        return ari


class AvroEvents(Events):
    """Bare records and a schema file, which is the faster of Quix's two ways to read Avro."""

    columns = ""

    def __init__(self, windows, folder):
        super().__init__(windows)
        time = {"type": "long", "logicalType": "timestamp-millis"}
        types = {"device_id": "string", "site": "string", "ts": time, "vibration": "double", "temp": "double"}
        schema = {"type": "record", "name": "Event", "fields": [{"name": name, "type": types[name]} for name in types]}
        self.schema = folder / "event.avsc"
        self.schema.write_text(json.dumps(schema))
        self.options += ["--format", "avro", "--schema", self.schema]
        self._parsed = fastavro.parse_schema(schema)
        self.marker = self.encode(next(device_events()))

    def encode(self, event):
        fastavro.schemaless_writer(
            record := io.BytesIO(), self._parsed, event | {"ts": START.fromisoformat(event["ts"])}
        )
        return record.getvalue()


class Segments(Load):
    """Groups of AR(1) sequences of two classes, 22 readings a record. Each group's clustering must reflect them all."""

    columns = "`group` STRING, `sequence` STRING, `offset` BIGINT, `values` ARRAY<DOUBLE>"
    READINGS = 22
    LEAST_ARI = 0.8  # Among 100,000 groups, a sequence has only about 100 readings.

    def __init__(self, groups, sequences, records, options=()):
        self.groups = groups
        self.sequences = sequences
        self.warm_up_rounds = max(sized(100_000) // (groups * sequences), 1)  # In a round, each sequence sends one.
        self.rounds = self.warm_up_rounds + max(records // (groups * sequences), 2)
        self.options = ["-k", 2, *options]

    def warm_up(self):
        return self._records(range(self.warm_up_rounds))

    def backlog(self):
        return self._records(range(self.warm_up_rounds, self.rounds))

    def _records(self, rounds):
        rng = np.random.default_rng(0)
        pools = [ar(kind, 2, 100_000 + self.READINGS, rng).tolist() for kind in range(2)]
        for turn in rounds:
            for sequence in range(self.sequences):
                for group in range(self.groups):
                    offset = self.READINGS * turn
                    start = (offset + 9973 * sequence + 131 * group) % 100_000
                    values = pools[sequence % 2][start : start + self.READINGS]
                    record = {"group": f"plant-{group}", "sequence": f"pump-{sequence}", "offset": offset}
                    yield record["group"], msgspec.json.encode(record | {"values": values})

    def reset(self):
        self.clusters = {}

    def take(self, result):
        if result.type == "clustering" and result.step == self.rounds * self.sequences:
            self.clusters[result.group] = tuple(result.clusters[f"pump-{at}"] for at in range(self.sequences))

    def is_done(self):
        return len(self.clusters) == self.groups

    def checked_ari(self):
        """The mean over groups."""
        classes = np.arange(self.sequences) % 2
        counts = Counter(self.clusters.values())
        ari = sum(count * adjusted_rand_score(classes, clusters) for clusters, count in counts.items()) / self.groups
        assert ari >= self.LEAST_ARI, f"the groups are clustered at ARI {ari:.2f}"
        return ari


class Gestures(Load):
    """Pebble's whole gestures, again and again with a little noise. Each must be assigned once."""

    CLASSES = 6
    LEAST_ARI = 0.3  # These classes overlap. Clusters by chance score 0.

    def __init__(self, count, warm_up, options=()):
        self.sequences, self.labels = real_set("pebble")
        self.first = warm_up
        self.picks = np.random.default_rng(0).integers(len(self.sequences), size=warm_up + count)
        self.options = ["-k", self.CLASSES, "--distance", "dtw", *options]

    def warm_up(self):
        return self._records(range(self.first))

    def backlog(self):
        return self._records(range(self.first, len(self.picks)))

    def _records(self, numbers):
        rng = np.random.default_rng(numbers.start)
        for number in numbers:
            gesture = self.sequences[self.picks[number]]
            values = (gesture + rng.normal(scale=0.05 * gesture.std(), size=gesture.shape)).round(2).tolist()
            record = {"group": "hands", "sequence": str(number), "label": str(self.labels[self.picks[number]])}
            yield "hands", msgspec.json.encode(record | {"values": values, "last": True})

    def reset(self):
        self.clusters = {}

    def take(self, result):
        if result.type == "assignment" and not result.provisional and int(result.sequence) >= self.first:
            assert int(result.sequence) not in self.clusters, f"assigned twice: {result}"
            self.clusters[int(result.sequence)] = result.cluster

    def is_done(self):
        return len(self.clusters) == len(self.picks) - self.first

    def checked_ari(self):
        ari = adjusted_rand_score(self.labels[self.picks[list(self.clusters)]], list(self.clusters.values()))
        assert ari >= self.LEAST_ARI, f"the gestures are clustered at ARI {ari:.2f}"
        return ari
