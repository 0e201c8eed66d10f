"""SeqClu with default settings and no labels, over 30 orders."""

from collections import Counter

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import clusters, emitted, heading, real_set, row
from benchmarks.models import jittered
from seqflock import SeqClu
from seqflock.scores import accuracy

NINE = "uji pebble uji8 ArrowHead GunPoint BasicMotions JapaneseVowels OSULeaf PickupGestureWiimoteZ".split()  # noqa: SIM905
SEEDS = range(30)


def shuffled(seed, count):
    return np.random.default_rng(seed).permutation(count)


def random_orders():
    heading("Random orders, scored as emitted", "set", "k", "accuracy", "worst", "z-normalised in", "-k auto chose")
    means = []
    for name in NINE:
        X, y = real_set(name)
        models = [SeqClu(len(set(y))) for _ in SEEDS]
        scores = [accuracy(clusters(emitted(model, X, shuffled(seed, len(y)))), y) for seed, model in enumerate(models)]
        chosen = Counter(SeqClu().fit([X[at] for at in shuffled(seed, len(y))[:240]]).n_clusters_ for seed in SEEDS)
        picks = ", ".join(f"{k} ({count})" for k, count in chosen.most_common(2))
        means.append(np.mean(scores))
        row(name, len(set(y)), means[-1], min(scores), sum(model.normalize_ == "z" for model in models), picks)
    row("mean", "", np.mean(means), "", "", "")


def final_accuracy(X, y, order):
    model = SeqClu(len(set(y)))
    emitted(model, X, order)
    return accuracy(model.predict(X), y)


def hard_streams():
    columns = (
        "final model, sorted by class",
        "final model, a class from halfway",
        "novelty AUC",
        "extra DTWs when steady",
    )
    heading("Order, novelty and the cost of adapting", "set", *columns)
    for name in NINE[:2]:
        X, y = real_set(name)
        classes, y = np.unique(y, return_inverse=True)
        k, by_class, late, aucs = len(classes), [], [], []
        for seed in SEEDS:
            order, held = shuffled(seed, len(y)), seed % k
            by_class.append(final_accuracy(X, y, order[shuffled(seed, k)[y[order]].argsort(kind="stable")]))
            known, unknown = order[y[order] != held], order[y[order] == held]
            rest = np.concatenate([known[len(y) // 2 :], unknown])
            late.append(final_accuracy(X, y, [*known[: len(y) // 2], *rest[shuffled(seed, len(rest))]]))
            learnt, tested = np.split(np.concatenate([known, unknown]), [len(known) * 3 // 4])
            model = SeqClu(k - 1).partial_fit([X[at] for at in learnt])
            aucs.append(
                roc_auc_score(y[tested] == held, [one.novelty for one in model.assign([X[at] for at in tested])])
            )
        streams = [jittered(X, 10_000, seed) for seed in range(5)]
        adapting, fixed = (sum(SeqClu(k, adapt=on).partial_fit(one).n_dtws_ for one in streams) for on in (True, False))
        row(name, np.mean(by_class), np.mean(late), np.mean(aucs), f"{adapting / fixed - 1:.1%}")


def main():
    random_orders()
    hard_streams()
