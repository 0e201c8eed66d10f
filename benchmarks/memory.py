"""The engine's memory on an endless stream, with many devices, and while it writes a snapshot."""

import threading
import time

import msgspec
import numpy as np
import psutil

from benchmarks.common import at_most, heading, row
from seqflock.formats.decoding import Decoder, RawBatch
from seqflock.producers.generators import shapes
from seqflock.settings import ReadOptions, Settings
from seqflock.settings.durations import SECOND
from seqflock.state import snapshot
from seqflock.state.buckets import Bucket
from seqflock.stream.columns import Block, Coded, Events
from seqflock.stream.engine import Setup
from seqflock.stream.rules import Rules

DEVICES = 100_000


def _bucket(**settings):
    return Bucket(Setup(Rules(Settings.from_flat(settings), in_time_order=True)))


def _megabytes():
    return psutil.Process().memory_info().rss / 1e6


def _stored_bytes(bucket):
    return sum(map(len, snapshot.chunks(bucket.documents())))


def endless():
    heading("One group, both methods, shapes of about 50 samples", "sequences", "state, kB", "process, MB")
    bucket, rng, decoder = _bucket(n_clusters=5), np.random.default_rng(0), Decoder(ReadOptions())
    for start in range(0, 200_064, 384):  # Ended sequences leave 384 at a time, so each look is at one phase.
        records = [
            {"sequence": at, "values": shapes(at % 5, 5, 50, rng).tolist(), "last": True}
            for at in range(start, start + 384)
        ]
        bucket.engine.receive(decoder.decode(RawBatch.of(("", 0, msgspec.json.encode(one)) for one in records)))
        bucket.advance(0)
        if start + 384 in (20_352, 200_064):
            row(f"{start + 384:,}", f"{_stored_bytes(bucket) / 1000:,.0f}", f"{_megabytes():.0f}")


def devices():
    """Ten steps of all devices come at a time, as a worker's blocks would hold them after `lateness`."""
    heading(f"{DEVICES:,} devices in one group, windows of 100", "readings each", "µs an event", "process, MB")
    bucket, rng, names = _bucket(n_clusters=3, window=100), np.random.default_rng(0), [f"d{n}" for n in range(DEVICES)]
    codes, began, reported = np.tile(np.arange(DEVICES, dtype=np.int32), 10), time.process_time(), 0
    for step in range(0, 300, 10):
        steps = np.repeat(np.arange(step, step + 10), DEVICES)
        values = np.sin(steps / (2 + codes % 3) + codes) + rng.normal(scale=0.1, size=len(codes))
        one_value = Coded.constant("", len(codes))
        events = Events(
            groups=Coded.constant("fleet", len(codes)),
            names=Coded(names, codes),
            times=steps * SECOND,
            values=values[:, None],
            channels=["value"],
            places=one_value,
            positions=steps,
        )
        bucket.engine.receive(Block(events=events))
        bucket.advance(0)
        if step + 10 in (110, 300):
            seconds, began = time.process_time() - began, time.process_time()
            row(step + 10, f"{1e6 * seconds / DEVICES / (step + 10 - reported):.1f}", f"{_megabytes():.0f}")
            reported = step + 10

    before, peak, done = _megabytes(), [0.0], threading.Event()

    def watch():
        while not done.wait(0.005):
            peak[0] = max(peak[0], _megabytes())

    threading.Thread(target=watch).start()
    size = _stored_bytes(bucket)
    done.set()
    added = peak[0] / before - 1
    print(f"\nIts snapshot of {size / 1e6:,.0f} MB adds {added:.2f} of the process's memory ({at_most(added, 0.25)}).")


def main():
    endless()
    devices()
