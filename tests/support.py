import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from seqflock import ProcessClustering
from seqflock.formats.decoding import Decoder, RawBatch
from seqflock.producers.feed import generated_entries, to_records
from seqflock.producers.generators import generate
from seqflock.settings import ReadOptions, Settings
from seqflock.stream.engine import Setup
from seqflock.stream.local import LocalRun
from seqflock.stream.rules import Rules

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("SEQFLOCK_SHARED", ROOT.parent / "shared"))
COMMAND = [sys.executable, "-m", "seqflock"]


def seqflock(*arguments, ok=True, stdin=None, env=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    environment = os.environ | (env or {})
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=240, env=environment, **options)
    assert (done.returncode == 0) == ok, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def data_set(kind, classes, count, length, seed=0):
    items = list(generate(kind, classes, count, length, seed))
    return [item.values for item in items], np.array([item.label for item in items])


def streamed(sequences, k, size=100, **options):
    model = ProcessClustering(k, **options)
    for start in range(0, max(map(len, sequences)), size):
        for name, values in enumerate(sequences):
            if start < len(values):
                model.update(name, values[start : start + size])
    return model


def segments(kind, classes, count, length, group, seed=0, size=32):
    return [raw for _, _, raw in to_records(generated_entries(kind, classes, count, length, seed), size, 8, group)]


def interleaved(*streams):
    """One stream in which each keeps its order and spans the whole."""
    placed = [((at + 0.5) / len(stream), raw) for stream in streams for at, raw in enumerate(stream)]
    return [raw for _, raw in sorted(placed, key=lambda pair: pair[0])]


def as_records(values, place="topic/0/"):
    raws = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    return [(place, position, raw) for position, raw in enumerate(raws)]


def run_locally(values, place="topic/0/", batch_records=500, **settings):
    """Segment records through the engine, without a clock."""
    run, records = LocalRun(Setup(Rules(Settings.from_flat({"n_clusters": 2} | settings)))), as_records(values, place)
    batches = (RawBatch.of(records[at : at + batch_records]) for at in range(0, len(records), batch_records))
    return [record for batch in run.results(map(Decoder(ReadOptions()).decode, batches)) for record in batch]


def of_type(results, kind):
    return [record for record in results if record["type"] == kind]


def final_results(results):
    """What depends only on the settings and the records: by group and type, in order."""
    finals = {}
    for record in results:
        final = record.get("final") or record.get("ended") or record["type"] in ("rejected", "change")
        if final or (record["type"] == "assignment" and not record["provisional"]):
            kept = {name: value for name, value in record.items() if name != "source"}
            finals.setdefault((record.get("group"), record["type"]), []).append(kept)
    return finals


def segment(values, offset=None, last=False, name="a", **fields):
    return {"sequence": name, "values": values, "offset": offset, "last": last, **fields}


def codes(results, kind="rejected"):
    return [record["code"] for record in of_type(results, kind)]


def lengths(results):
    return [(one["sequence"], one["occurrence"], one["length"]) for one in of_type(results, "assignment")]
