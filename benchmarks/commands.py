"""Start-up, and the commands that read files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas

from benchmarks.common import heading, row
from seqflock.kafka.broker import local_broker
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


def main():
    heading("Commands, with their start-up", "command", "seconds", "a second", "peak MB")

    def show(title, count, unit, *arguments, env=None):
        seconds, megabytes = measured(*arguments, env=env)
        row(title, f"{seconds:.1f}", f"{count / seconds:,.0f} {unit}" if count else "", f"{megabytes:.0f}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, data, cache = folder / "small.jsonl", folder / "data.jsonl", {"NUMBA_CACHE_DIR": name}
        measured("generate", "shapes", "--sequences", 300, "--to", small)
        show("`--help`", 0, "", "--help")
        for start in ("cold", "warm"):
            show(f"`cluster`, 300 shapes, {start} kernel cache", 0, "", "cluster", small, "-k", 5, env=cache)
        for count in (10_000, 100_000):
            measured("generate", "shapes", "--sequences", count, "--segment", 200, "--to", data)
            show(f"`cluster`, {count:,} shapes of about 100", count, "sequences", "cluster", data, "-k", 5)
        for length in (30_000, 300_000):
            measured("generate", "ar", "--length", length, "--segment", 20, "--to", data)
            title, count = f"`cluster --method process`, {length * 50 // 20:,} segments of 20", length * 50 // 20
            show(title, count, "records", "cluster", data, "-k", 5, "--method", "process")
        with local_broker() as broker:
            show("`replay` of those to Kafka", count, "records", "replay", data, "--to", f"kafka://{broker.address}/t")
        steps = np.arange(5_000_000)
        table = {
            "id": steps % 10_000,
            "t": steps // 10_000,
            "v": np.random.default_rng(0).normal(size=len(steps)).round(3),
        }
        pandas.DataFrame(table).to_csv(folder / "long.csv", index=False)
        show(
            "`replay` of a long CSV of 5 million rows to a file",
            len(steps),
            "rows",
            "replay",
            folder / "long.csv",
            "--to",
            data,
        )
