"""Writes the fixtures of the present stored format: python -m tests.stored.make

Run it once, when the format gets a new version. The folders of earlier versions never change.
"""

import json
import lzma
import shutil
import tempfile
from pathlib import Path

import msgspec

from seqflock import ProcessClustering, SeqClu
from seqflock.jobs.folder import StateFolder
from seqflock.kafka.broker import local_broker
from seqflock.kafka.places import Topic
from seqflock.state.snapshot import VERSION
from tests.integration.harness import Run, committed, produce
from tests.stored.buckets import JOBS, stopped_job
from tests.support import data_set, interleaved, segments, seqflock

FOLDER = Path(__file__).parent / f"format-{VERSION}"


def models():
    expected = {}
    for model, kind in ((SeqClu(2, warm_up=12, buffer=4), "shapes"), (ProcessClustering(2), "ar")):
        X = data_set(kind, 2, 24, 20)[0] if kind == "shapes" else data_set(kind, 2, 6, 300)[0]
        for name, values in enumerate(X[:-2]):
            model.update(name, values)
        model.save(FOLDER / f"{type(model).__name__}.model")
        more = [values.tolist() for values in X[-2:]]
        expected[type(model).__name__] = {"X": more, "transform": model.partial_fit(more).transform(more).tolist()}
    (FOLDER / "models.json").write_text(json.dumps(expected))


def buckets():
    (FOLDER / "buckets").mkdir()
    for name in JOBS:
        data = msgspec.msgpack.encode(stopped_job(name))
        (FOLDER / "buckets" / f"{name}.msgpack.xz").write_bytes(lzma.compress(data))


def savepoint(scratch):
    """A real job's: this one holds the keys, the operators' uids and the manifest."""
    stream = interleaved(segments("shapes", 2, 24, 20, "hands", size=8), segments("das", 2, 4, 200, "chains"))
    cut = 2 * len(stream) // 3
    (FOLDER / "records.jsonl").write_bytes(b"\n".join(stream) + b"\n")
    (FOLDER / "settings.toml").write_text("k = 2\nwarm_up = 8\n")
    with local_broker() as broker:
        source, sink = Topic(broker.address, "stored-in"), Topic(broker.address, "stored-out")
        run = "run", "--input", source, "--output", sink, "--config", FOLDER / "settings.toml", "--state", scratch / "s"
        produce(source, stream[: cut - 8])
        with Run(scratch, run) as job:
            job.until_assigned(sink, 8)
            reported = len(committed(sink))
            produce(source, stream[cut - 8 : cut])
            job.until(lambda: any(one["type"] == "clustering" for one in committed(sink)[reported:]))
            job.stop()
        point, before = StateFolder(scratch / "s").restore_points()[-1], len(committed(sink))
        metadata = shutil.copytree(point.path, FOLDER / "state" / "savepoints" / point.path.name) / "_metadata"
        # Small parts lie inside the metadata, under a name that holds the path of the machine that made them.
        metadata.write_bytes(metadata.read_bytes().replace(bytes(scratch), b"/".ljust(len(bytes(scratch)), b"_")))
        shutil.copy(scratch / "s" / "job.json", FOLDER / "state")
        produce(source, stream[cut:])
        seqflock(*run, "--bounded")
        (FOLDER / "expected.jsonl").write_text("".join(json.dumps(one) + "\n" for one in committed(sink)[before:]))


if __name__ == "__main__":
    FOLDER.mkdir()
    models()
    buckets()
    with tempfile.TemporaryDirectory() as name:
        savepoint(Path(name))
