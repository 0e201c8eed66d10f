"""SeqClu's defaults on 60 archive sets, beside published figures. `archive:speed` times it beside aeon's KASBA."""

import csv
import time
from collections import defaultdict

import numpy as np
from scipy.stats import wilcoxon
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import against, heading, row, shared_file
from seqflock import SeqClu
from seqflock.clustering.shapes.series import stretched
from seqflock.sequences import fill_gaps, strip_padding
from seqflock.stream.results import final_rows
from tests.support import run_locally

ORDERS = 3
UCR_SETS = 55  # The file lists these first, and then five UEA sets.
PUBLISHED = ["R-Clustering", "k-Graph", "RandomNet", "soft-MBA", "soft-DBA", "KASBA", "k-Shape"]
TIE = 0.005


def published():
    with shared_file("data/archive/ari.csv").open() as file:
        return list(csv.DictReader(file))


def archive_set(name):
    stored = np.load(shared_file(f"data/archive/{name}.npz"))
    sequences = [fill_gaps(strip_padding(x.reshape(len(x), -1).astype(float))) for x in stored["X"]]
    return sequences, stored["y"]


def streamed(sequences, labels, seed, **settings):
    """The ARI of one shuffled stream's assignments as emitted, and the distance chosen."""
    order = np.random.default_rng(seed).permutation(len(labels))
    model = SeqClu(**{"n_clusters": len(set(labels))} | settings).partial_fit([sequences[at] for at in order])
    return adjusted_rand_score(labels[order], model.labels_), model.distance_


def main():
    print("All 60 sets guided the defaults, so these figures flatter them. No other archive set did.")
    heading(f"ARI over {ORDERS} orders, as emitted", "set", "seqflock", "chose", "-k auto", *PUBLISHED)
    sets, scores = published(), []
    for one in sets:
        data = archive_set(one["set"])
        runs = [
            [streamed(*data, seed, **settings) for seed in range(ORDERS)] for settings in ({}, {"n_clusters": "auto"})
        ]
        default, without_k = (float(np.mean([ari for ari, _ in some])) for some in runs)
        chosen = "/".join(sorted({distance for _, distance in runs[0]}))
        scores.append([default, without_k])
        row(one["set"], default, chosen, without_k, *(one[method] for method in PUBLISHED))

    heading("Means", "sets", "seqflock", "-k auto")
    row("55 UCR", *np.mean(scores[:UCR_SETS], axis=0))
    row("5 UEA", *np.mean(scores[UCR_SETS:], axis=0))

    heading("Against published figures", "method", "sets", "theirs", "ours", "wins", "ties", "losses", "Wilcoxon p")
    for method in PUBLISHED:
        pairs = [(float(one[method]), score[0]) for one, score in zip(sets, scores, strict=True) if one[method]]
        theirs, ours = np.transpose(pairs)
        lead = ours - theirs
        counts = (lead > TIE).sum(), (abs(lead) <= TIE).sum(), (lead < -TIE).sum()
        row(method, len(lead), theirs.mean(), ours.mean(), *counts, f"{wilcoxon(lead).pvalue:.1g}")


def lead():
    """The engine's default method against SeqClu alone, in one order."""
    heading("ARI of the method that leads", "set", "lead", "its ARI", "SeqClu's")
    scores = []
    for one in published()[:UCR_SETS]:
        sequences, labels = archive_set(one["set"])
        order = np.random.default_rng(0).permutation(len(labels)).tolist()
        records = [{"sequence": at, "values": sequences[at].tolist(), "last": True} for at in order]
        results = run_locally(records, n_clusters=len(set(labels)))
        rows = [found for record in results for found in final_rows(record) if found["type"] != "change"]
        leader, clusters = [found["method"] for found in rows if found["suits"]][-1], defaultdict(dict)
        for found in rows:
            clusters[found["method"]][int(found["sequence"])] = found["cluster"]
        scores.append(
            [adjusted_rand_score(labels[[*clusters[way]]], [*clusters[way].values()]) for way in (leader, "seqclu")]
        )
        row(one["set"], leader, *scores[-1])
    row("mean", "", *np.mean(scores, axis=0))


def cpu_time(work):
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def speed():
    """KASBA has its defaults, and z-normalised sequences of the set's median length, as it needs equal ones."""
    from aeon.clustering import KASBA

    def both(name):
        sequences, labels = archive_set(name)
        even = stretched(sequences, int(np.median([len(values) for values in sequences])))
        even = (even - even.mean(axis=2, keepdims=True)) / np.maximum(even.std(axis=2, keepdims=True), 1e-12)
        ours, (ari, _) = cpu_time(lambda: streamed(sequences, labels, 0))
        theirs, peer = cpu_time(lambda: KASBA(len(set(labels)), random_state=0).fit(even))
        return ours, theirs, ari, adjusted_rand_score(labels, peer.labels_)

    both("Chinatown")  # Compiles both.
    heading("CPU seconds and ARI", "set", "seqflock", "KASBA", "seqflock's ARI", "KASBA's ARI")
    results = []
    for one in published()[:UCR_SETS]:
        results.append(both(one["set"]))
        row(one["set"], *results[-1])
    ours, theirs = np.sum(results, axis=0)[:2]
    row("all", ours, theirs, *np.mean(results, axis=0)[2:])
    print("\nRatio and target:", *against(theirs / ours, 10))
