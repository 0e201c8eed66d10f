"""Start-up, and the commands that read files."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.common import heading, row
from seqflock.clustering.processes.model import NEVER, ProcessModel
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.producers.generators import generate
from seqflock.settings import Settings
from tests.support import COMMAND

# A child's peak memory starts at its parent's, so a small process starts the command.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measured(*arguments, env=None):
    """Seconds, and peak memory in MB."""
    command = [sys.executable, "-c", MEASURE, *COMMAND, *map(str, arguments)]
    return map(float, subprocess.check_output(command, env=os.environ | (env or {})).split())


def _models_seconds(sequences):
    """Both models' own time on them, in the order and the batches in which the command feeds them."""
    settings = Settings.from_flat({"n_clusters": 5})
    began = time.perf_counter()
    shapes, processes = SeqCluModel.new(settings.seqclu), ProcessModel.new(settings.process, 5)
    for start in range(0, len(sequences), 2048):
        batch = sequences[start : start + 2048]
        shapes.update_many([str(start + at) for at in range(len(batch))], batch)
        for key, values in enumerate(batch, start):
            processes.extend(np.array([key]), np.array([len(values)]), values)
            processes.end(key)
    return time.perf_counter() - began


def _models_seconds_on_windows(readings):
    """The same for a (time, device) array in windows of 100, each round of which the models get in one call."""
    settings = Settings.from_flat({"n_clusters": 3})
    devices, began = readings.shape[1], time.perf_counter()
    shapes, processes = SeqCluModel.new(settings.seqclu), ProcessModel.new(settings.process, 3, stretch=NEVER)
    names = [f"pump-{device}" for device in range(devices)]
    for start in range(0, len(readings), 100):
        windows = np.ascontiguousarray(readings[start : start + 100].T)[:, :, None]
        shapes.update_many(names, list(windows))
        processes.extend(np.arange(devices), np.full(devices, 100), windows.reshape(-1, 1))
    processes.clustering()
    return time.perf_counter() - began


def _show(title, count, unit, *arguments, env=None, beside=None):
    seconds, megabytes = measured(*arguments, env=env)
    comparison = f"{beside[0]}, {beside[1]:.1f} s: {seconds / beside[1]:.1f}x" if beside else ""
    row(title, f"{seconds:.1f}", f"{count / seconds:,.0f} {unit}" if count else "", f"{megabytes:.0f}", comparison)


def _heading():
    heading("Commands, with their start-up", "command", "seconds", "a second", "peak MB", "against")


def small():
    _heading()
    with tempfile.TemporaryDirectory() as name:
        path, cache = Path(name, "small.jsonl"), {"NUMBA_CACHE_DIR": name}
        measured("generate", "shapes", "--sequences", 300, "--to", path)
        _show("`--help`", 0, "", "--help")
        for start in ("cold", "warm"):
            _show(f"`cluster`, 300 shapes, {start} kernel cache", 0, "", "cluster", path, "-k", 5, env=cache)


def shapes():
    _heading()
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "shapes.jsonl")
        for count in (10_000, 100_000):
            measured("generate", "shapes", "--sequences", count, "--segment", 200, "--to", path)
            sequences = [item.values[:, None] for item in generate("shapes", 5, count, 100)]
            _models_seconds(sequences[:1000])
            beside = "The models", _models_seconds(sequences)
            _show(
                f"`cluster`, {count:,} shapes of about 100", count, "sequences", "cluster", path, "-k", 5, beside=beside
            )


def tables():
    """Readings of 1,000 devices, stored device by device so that they must be sorted."""
    _heading()
    with tempfile.TemporaryDirectory() as name, duckdb.connect() as database:
        path = Path(name, "events.csv")
        for count in (1_000_000, 10_000_000):
            steps = count // 1000
            columns = (
                f"'pump-' || (i // {steps}) AS device, TIMESTAMP '2026-01-05' + to_seconds(i % {steps}) AS ts,"
                f" round(sin(i % {steps} / (4 + i // {steps} % 3 * 3) + i // {steps}) + random() / 4, 3) AS vibration"
            )
            database.sql(f"SELECT {columns} FROM range({count}) AS rows(i)").write_csv(str(path))
            began = time.perf_counter()
            table = database.read_csv(str(path)).order("ts, device").to_arrow_table()
            sort = "DuckDB's sort", time.perf_counter() - began
            readings = table["vibration"].to_numpy().reshape(steps, 1000)
            _models_seconds_on_windows(readings[:200])
            beside = max(sort, ("The models", _models_seconds_on_windows(readings)), key=lambda one: one[1])
            title = f"`cluster --window 100`, a CSV of {count:,} events"
            _show(title, count, "events", "cluster", path, "-k", 3, "--window", 100, beside=beside)


def main():
    small()
    shapes()
    tables()
