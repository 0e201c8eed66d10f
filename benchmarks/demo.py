"""Accuracy through real Kafka and Flink, with default settings."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import heading, row, shared_file
from seqflock.producers.devices import STRANGE
from seqflock.scores import accuracy
from tests.support import of_type, parsed, seqflock


def main():
    heading("`seqflock demo`", "data", "accuracy by seed", "mean")
    with tempfile.TemporaryDirectory() as name:
        out, das, pebble, processes = Path(name, "out.jsonl"), Path(name, "das.jsonl"), [], []
        for seed in range(5):
            seqflock("demo", shared_file("data/pebble.jsonl"), "-k", 6, "--seed", seed, "--out", out)
            finals = [one for one in of_type(parsed(out.read_text()), "assignment") if not one["provisional"]]
            assert len(finals) == len({one["sequence"] for one in finals}) == 304
            pebble.append(accuracy([one["cluster"] for one in finals], [one["label"] for one in finals]))
        row("Pebble, by shape", ", ".join(f"{one:.3f}" for one in pebble), np.mean(pebble))
        devices = []
        for seed in range(2):
            seqflock("demo", "--seed", seed, "--out", out)
            results = parsed(out.read_text())
            assert sorted(one["sequence"] for one in of_type(results, "change")) == ["pump-1", "pump-18"]
            finals = [
                one for one in of_type(results, "assignment") if not one["provisional"] and one["label"] != STRANGE
            ]
            devices.append(accuracy([one["cluster"] for one in finals], [one["label"] for one in finals]))
        row("Devices' windows, but for the strange", ", ".join(f"{one:.3f}" for one in devices), np.mean(devices))
        for seed in range(2):
            seqflock("generate", "das", "--to", das, "--seed", seed)
            seqflock("demo", das, "-k", 5, "--out", out)
            (final,) = (one for one in of_type(parsed(out.read_text()), "clustering") if one["final"])
            processes.append(accuracy(final["clusters"].values(), final["labels"].values()))
        row("`generate das`, by process", ", ".join(f"{one:.3f}" for one in processes), np.mean(processes))
