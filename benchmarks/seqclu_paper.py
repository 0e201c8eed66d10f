"""Tables 4 to 7 of the SeqClu-PV paper, over 30 orders, from its label-chosen seeds. Its figures are in brackets."""

import json
from functools import cache

import kmedoids
import numpy as np
from scipy.stats import mannwhitneyu, wilcoxon
from sklearn.metrics import f1_score

from benchmarks.common import heading, real_set, row, shared_file
from seqflock import SeqClu, pairwise_dtw, read_sequences
from seqflock.scores import accuracy

ORDERS = 30
METRICS = ["Dist.", "Acc.", "F1", "Prot.", "App.↑", "App.↓", "Buff.↑", "Buff.↓"]
RAW, OURS = (("normalize", "none"), ("band", None)), (("normalize", "z"), ("band", 0.1))
A, B, BASELINE = {"approximate": True}, {"buffer": 15}, {"voting": False}

# Each variant's settings, then the paper's Dist. and Acc. on UJI and on Pebble.
TABLE_4 = {
    "PV-AB": (A | B, (3768, 0.83), (8842, 0.84)),
    "PV-A": (A, (3662, 0.78), (8449, 0.81)),
    "PV": ({}, (5630, 0.82), (12523, 0.82)),
    "PV-B": (B, (5760, 0.86), (12714, 0.86)),
    "BL": (BASELINE, (5580, 0.86), (12456, 0.80)),
}
BUFFERS = {
    f"PV-B ({size})": ({"buffer": size}, uji, pebble)
    for size, uji, pebble in [
        (5, (5662, 0.84), (12573, 0.84)),
        (10, (5710, 0.84), (12641, 0.85)),
        (15, (5760, 0.85), (12714, 0.86)),
        (30, (5782, 0.85), (12944, 0.86)),
        (40, (5949, 0.84), (13123, 0.87)),
    ]
}
REPRESENTATIVENESS = {
    f"PV-A ({least})": (A | {"min_representativeness": least}, uji, pebble)
    for least, uji, pebble in [
        (0.0, (3225, 0.78), (7408, 0.81)),
        (0.15, (3483, 0.81), (7408, 0.80)),
        (0.3, (3506, 0.79), (7439, 0.81)),
        (0.5, (3662, 0.78), (8450, 0.81)),
        (0.7, (5615, 0.82), (12527, 0.81)),
    ]
}
RATIOS = {
    f"PV-A ({ratio})": (A | {"ratio": ratio}, uji, pebble)
    for ratio, uji, pebble in [
        (0.5, (3883, 0.80), (9496, 0.82)),
        (1.0, (3791, 0.79), (9427, 0.81)),
        (2.0, (3662, 0.78), (8450, 0.81)),
        (3.0, (3537, 0.80), (8062, 0.81)),
        (5.0, (3563, 0.76), (7501, 0.79)),
    ]
}
TABLE_7 = {
    f"PV-A ({p}/{q})": (A | {"prototypes": p, "representatives": q}, uji, pebble)
    for p, q, uji, pebble in [
        (16, 6, (5600, 0.76), (12967, 0.90)),
        (12, 6, (5304, 0.77), (12019, 0.88)),
        (12, 3, (4176, 0.78), (10276, 0.87)),
        (8, 6, (4840, 0.80), (10699, 0.81)),
        (8, 3, (3662, 0.78), (8450, 0.81)),
    ]
}


@cache
def seeded(name, p):
    """The data, its classes, and p seeds of each: the paper's eight, then the class's next in the file."""
    X, labels = real_set(name)
    names = [item.name for item in read_sequences(shared_file(f"data/{name}.jsonl"))]
    given = np.array([names.index(one) for one in json.loads(shared_file("data/paper_seeds.json").read_text())[name]])
    order = labels[given[::8]].tolist()
    y = np.array([order.index(label) for label in labels])
    seeds = [[*some, *np.setdiff1d(np.flatnonzero(y == at), some)][:p] for at, some in enumerate(given.reshape(-1, 8))]
    return X, y, np.array(seeds)


@cache
def offline(name, distance, p):
    """PAM's accuracy, and the p most central members of each of its clusters."""
    X, y, seeds = seeded(name, p)
    normalize, band = (value for _, value in distance)
    matrix = pairwise_dtw([(x - x.mean(0)) / x.std(0) for x in X] if normalize == "z" else X, band=band)
    labels = kmedoids.pam(matrix, len(seeds)).labels
    members = [np.flatnonzero(labels == cluster) for cluster in range(len(seeds))]
    central = {at for some in members for at in some[matrix[np.ix_(some, some)].sum(1).argsort()[:p]]}
    return accuracy(labels, y), central


@cache
def one_run(name, distance, options, order):
    p = dict(options).get("prototypes", 8)
    X, y, seeds = seeded(name, p)
    starts = [[X[at] for at in some] for some in seeds]
    model = SeqClu(len(seeds), seeds=starts, distance="dtw", correct_spread=False, **dict(distance), **dict(options))
    labels, approximated, buffered = y.copy(), np.zeros(len(y), bool), np.zeros(len(y), bool)  # Seeds count as right.
    assignments = []
    for at in np.random.default_rng(order).permutation(np.setdiff1d(np.arange(len(y)), seeds)):
        final = model.update(at, X[at])
        buffered[at], assignments = len(final) != 1, assignments + final
    for one in assignments + model.flush():
        labels[int(one.sequence)], approximated[int(one.sequence)] = one.cluster, one.approximate
    names = [one for some in model.prototype_names_ for one in some]
    kept = {seeds.flat[int(one[5:])] if one.startswith("seed-") else int(one) for one in names}
    overlap = len(kept & offline(name, distance, p)[1]) / len(kept)
    return model.n_dtws_, labels == y, f1_score(y, labels, average="macro"), overlap, approximated, buffered


def metrics(name, distance, options):
    """One row for each order."""
    rows = []
    for order in range(ORDERS):
        dtws, right, f1, overlap, *subsets = one_run(name, distance, tuple(options.items()), order)
        sizes = {key: value for key, value in options.items() if key == "prototypes"}
        baseline = one_run(name, distance, tuple((BASELINE | sizes).items()), order)[1]
        changes = [right & ~baseline, ~right & baseline]
        shares = [change[subset].mean() if subset.any() else np.nan for subset in subsets for change in changes]
        rows.append([dtws, right.mean(), f1, overlap, *shares])
    return np.array(rows)


def table(title, variants, reference, test, distance=RAW):
    for position, name in enumerate(["uji", "pebble"]):
        heading(f"{title}, {name}; bold differs from {reference} at p < 0.05", "variant", *METRICS)
        base = metrics(name, distance, variants[reference][0])
        for variant, (options, *published) in variants.items():
            cells = []
            for at, (ours, theirs) in enumerate(zip(metrics(name, distance, options).T, base.T, strict=True)):
                text = "-" if np.isnan(ours).all() else f"{np.nanmean(ours):.{3 if at else 0}f}"
                comparable = not np.isnan([ours, theirs]).any() and (ours != theirs).any()
                text = f"**{text}**" if comparable and test(ours, theirs).pvalue < 0.05 else text
                cells.append(f"{text} ({published[position][at]})" if at < 2 and distance == RAW else text)
            row(variant, *cells)
        if variants is TABLE_4:
            row("offline PAM, no labels", "", offline(name, distance, 8)[0], *[""] * 6)


def main():
    table("Table 4, raw values, no band", TABLE_4, "BL", wilcoxon)
    table("Table 4, z-normalised, 10% band", TABLE_4, "BL", wilcoxon, OURS)
    table("Tables 5 and 6, buffer size", BUFFERS, "PV-B (15)", mannwhitneyu)
    table("Tables 5 and 6, minimum representativeness", REPRESENTATIVENESS, "PV-A (0.5)", mannwhitneyu)
    table("Tables 5 and 6, ratio", RATIOS, "PV-A (2.0)", mannwhitneyu)
    table("Table 7, prototypes and representatives", TABLE_7, "PV-A (8/3)", mannwhitneyu)
