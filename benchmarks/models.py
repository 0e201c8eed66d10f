"""The Python models, beside the least that any other implementation would have to do."""

import json
import time

import numpy as np
from dtaidistance import dtw as dtai

from benchmarks.common import against, at_most, best_time, heading, real_set, row
from benchmarks.kernels import equal_area
from seqflock import ProcessClustering, SeqClu
from tests.support import data_set


def jittered(sequences, count, seed=0):
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(sequences)) for _ in range(count // len(sequences) + 1)])[:count]
    return [sequences[at] + rng.normal(scale=0.05 * sequences[at].std(), size=sequences[at].shape) for at in order]


def seqclu_update(title, stream, k):
    model = SeqClu(k, distance="dtw").partial_fit(stream[:2000])
    began = time.perf_counter()
    for values in stream[2000:]:
        model.update("name", values)
    ours = (time.perf_counter() - began) / len(stream[2000:])
    prototypes, queries = [p[:, 0].copy() for some in model.prototypes_ for p in some], stream[-40:]
    window, factor = equal_area([(len(x), len(y)) for x in queries for y in prototypes])
    peer = best_time(lambda: [dtai.distance_fast(x, y, window=window) for x in queries for y in prototypes])
    row(
        f"`SeqClu.update` under DTW, {title}",
        f"{1e6 * ours:.0f} µs",
        "its k x p banded distances by dtaidistance",
        *against(factor * peer / 40 / ours, 15),
    )


def fused_batch(k):
    """Random walks of 128 samples, after the warm-up."""
    walks = np.random.default_rng(0).normal(size=(7400, 128)).cumsum(axis=1)
    model = SeqClu(k, distance="fused").partial_fit(walks[:2400])
    began = time.perf_counter()
    model.partial_fit(walks[2400:])
    ours = 1e6 * (time.perf_counter() - began) / len(walks[2400:])
    row(f"`SeqClu.partial_fit`, fused, a sequence of 128, k = {k}", f"{ours:.0f} µs", "", "", at_most(ours, 300))


def process_update(title, sequences):
    pieces = [(f"s{at}", x[start : start + 100]) for start in range(0, 20_000, 100) for at, x in enumerate(sequences)]
    lines = [json.dumps({"sequence": name, "values": values.tolist()}) for name, values in pieces]
    model = ProcessClustering(5)
    ours = best_time(lambda: [model.update(*piece) for piece in pieces], 2) / len(pieces)
    peer = best_time(lambda: [json.loads(line) for line in lines]) / len(pieces)
    row(
        f"`ProcessClustering.update`, 100 {title}",
        f"{1e6 * ours:.1f} µs",
        "`json.loads` of the segment",
        *against(peer / ours, 0.5),
    )


def fresh_clustering(count, length):
    """One more sample outdates the last clustering."""
    model = ProcessClustering(5)
    for name, values in enumerate(data_set("ar", 5, count, length)[0]):
        model.update(name, values)
    seconds = best_time(lambda: (model.update(0, [0.5]), model.clustering()))
    row(f"`ProcessClustering.clustering`, {count:,} x {length:,}", f"{1000 * seconds:,.0f} ms", "", "", "")


def main():
    heading("Models", "call", "time", "against", "ratio", "target")
    seqclu_update("Pebble", jittered(real_set("pebble")[0], 7000), 6)
    seqclu_update("generated shapes of about 220", data_set("shapes", 6, 7000, 220)[0], 6)
    for k in (2, 10, 100):
        fused_batch(k)
    process_update("reals", data_set("ar", 5, 20, 20_000)[0])
    process_update("symbols", [x.astype(int) for x in data_set("markov", 5, 20, 20_000)[0]])
    for count, length in ((100, 2000), (1000, 2000), (1000, 20_000), (10_000, 2000)):
        fresh_clustering(count, length)
