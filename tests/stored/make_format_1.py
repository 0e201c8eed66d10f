"""Writes format-1/groups and format-1/killed.tar.xz. Run this file with the Python of an installed release 0.1."""

import json
import lzma
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

FOLDER = Path(__file__).parent / "format-1"
START = 1_700_000_000.0
BATCH = 10  # Records a second.
NOWHERE = b"/" + b"_" * 159  # Stands for the folder in which the killed job ran.


def shape(number, random, length=12):
    wave = np.sin(np.linspace(0, np.pi * (1 + number % 3), length))
    return (3 * wave + random.normal(0, 0.3, length)).round(1)


def stream(count, length=12, size=6, channels=1, together=4):
    """Segments of three kinds of wave, of which a few are under way at once."""
    random, placed = np.random.default_rng(count), []
    for number in range(count):
        values = np.tile(shape(number, random), length // 12)
        values = values if channels == 1 else np.stack([values, -values], axis=1)
        for at in range(0, length, size):
            record = {"sequence": f"s{number}", "offset": at, "values": values[at : at + size].tolist()}
            placed.append((number + together * at / length, record | {"last": at + size == length}))
    return [record for _, record in sorted(placed, key=lambda pair: pair[0])]


def with_gaps(records):
    """Some segments come late, some twice, and some are no records at all."""
    records = list(records)
    for at in range(len(records) - 30, 5, -7):
        records.insert(at + 25, records.pop(at))
    for at in range(len(records) - 1, 20, -31):
        records[at:at] = [
            records[at - 15],
            {"sequence": "bad", "values": [True]},
            {"sequence": "s0", "values": [[1, 2]]},
        ]
    return records


def with_holes(records):
    for record in records[::5]:
        record["values"][0] = [None, record["values"][0][1]]
    return records


def abandoned(records):
    return [record for record in records if not (record["last"] and int(record["sequence"][1:]) % 9 == 0)]


def cases():
    """Settings, records, the batch after which a snapshot is written, and the one after which the job stops."""
    seeds = [[shape(number, np.random.default_rng(0))[:, None].tolist()] for number in range(3)]
    return {
        "in-warm-up": ({}, stream(100), None, 10),
        "in-warm-up-with-snapshot": ({}, stream(100), 5, 10),
        "after-warm-up": ({}, stream(120), None, 18),
        "warm-up-ends-in-the-log": ({}, stream(120), 10, 18),
        "after-warm-up-with-snapshot": ({}, stream(120), 17, 20),
        "auto-in-warm-up": ({"n_clusters": "auto", "warm_up": 40}, stream(70), 3, 6),
        "auto-after-warm-up": ({"n_clusters": "auto", "warm_up": 40}, stream(70), 6, 11),
        "windows": ({"window": 12, "stride": 6, "warm_up": 30}, stream(9, 96, 8, together=9), 5, 7),
        "gaps": ({"warm_up": 20}, with_gaps(stream(60, size=4)), 8, 12),
        "idle": ({"warm_up": 20, "idle": 4.0}, abandoned(stream(90)), 6, 11),
        "buffer": ({"warm_up": 20, "buffer": 8, "approximate": True}, stream(90), 8, 12),
        "seeds": ({"seeds": seeds, "method": "seqclu"}, stream(30), None, 3),
        "missing-readings": ({"warm_up": 20}, with_holes(stream(40, size=4, channels=2)), 4, 8),
        "retired": ({"method": "process"}, stream(950, size=12), 55, 60),
    }


class State:
    """A MapState and a ListState in one."""

    def __init__(self):
        self.values = []

    def items(self):
        return enumerate(self.values)

    def get(self):
        return self.values

    def add(self, value):
        self.values.append(value)

    def put(self, _, value):
        self.values.append(value)

    def clear(self):
        self.values = []


def stored_group(given, records, snapshot_after, stop_after):
    """What the group's state held at the stop, the results until then, and those with which 0.1 went on."""
    from seqflock.operators.batching import pack
    from seqflock.state.managed import Batch, GroupStore, Tick

    from seqflock.settings import Settings

    settings, pages, log = Settings.from_flat({"n_clusters": 3} | given), State(), State()
    store, results, rest = GroupStore(settings, pages, log, 2**30), [], []
    live, case = store.get("default"), {"given": {"n_clusters": 3} | given, "settings": settings.flat()}
    for number in range(1, -(-len(records) // BATCH) + 1):
        now, first = START + number, (number - 1) * BATCH
        batch = [("topic/0/", at, json.dumps(one).encode()) for at, one in enumerate(records)][first : first + BATCH]
        results += store.apply(live, Batch(now, pack(batch)))
        if number % 2:
            results += store.apply(live, Tick(now + 0.5))
        if number == snapshot_after:
            store._write_snapshot(live)
        if number == stop_after:
            case |= {"snapshot": b"".join(pages.values), "log": list(log.values), "before": results}
            results = []
        elif number > stop_after:
            rest.append((now, [raw for _, _, raw in batch]))
    return case | {"rest": rest, "after": results + live.group.finish()}


def killed_job(scratch):
    """A job from file to file. Spaces make its input too long for Flink's buffers, so the kill finds it half read."""
    home = Path(str(scratch).ljust(len(NOWHERE), "_"))
    home.mkdir()
    records = [one | {"group": group} for one in stream(150) for group in ("north", "south")]
    (home / "input.jsonl").write_text("".join(json.dumps(one)[:-1] + " " * 30_000 + "}\n" for one in records))
    command = [sys.executable, "-m", "seqflock", "run", "--input", "input.jsonl", "--output", "output.jsonl"]
    command += ["--state", "state", "-k", "3", "--warm-up", "20"]
    small = ["python.fn-execution.bundle.size=500", "python.fn-execution.arrow.batch.size=500"]
    small += ["taskmanager.memory.segment-size=4kb", "execution.checkpointing.interval=100 ms"]
    job = subprocess.Popen([*command, *(f"--flink={one}" for one in small)], cwd=home, start_new_session=True)
    while job.poll() is None and not any(b'"provisional":false' in one.read_bytes() for one in home.glob("out*")):
        time.sleep(0.02)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    time.sleep(2)
    kept = shutil.copytree(home, scratch / "kept", ignore=shutil.ignore_patterns("*.log", "*.lock", "scratch"))
    subprocess.run(command, cwd=home, check=True)
    shutil.copy(home / "output.jsonl", kept / "expected.jsonl")
    shutil.rmtree(home)
    with tarfile.open(FOLDER / "killed.tar.xz", "w:xz") as archive:
        for path in sorted(path for path in kept.rglob("*") if path.is_file()):
            path.write_bytes(path.read_bytes().replace(bytes(home), NOWHERE))
            entry = tarfile.TarInfo(str(path.relative_to(kept)))
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(entry, file)


if __name__ == "__main__":
    (FOLDER / "groups").mkdir(exist_ok=True)
    for name, case in cases().items():
        (FOLDER / "groups" / f"{name}.msgpack.xz").write_bytes(
            lzma.compress(msgspec.msgpack.encode(stored_group(*case)))
        )
    with tempfile.TemporaryDirectory() as name:
        killed_job(Path(name))
