"""SeqClu with default settings and no labels, over 10 orders."""

from collections import Counter

import numpy as np
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.common import clusters, emitted, heading, real_set, row, shared_file
from benchmarks.models import jittered
from seqflock import SeqClu
from seqflock.scores import accuracy
from tests.shape_data import pump_windows, taxi_days

SEEDS = range(10)


def shuffled(seed, count):
    return np.random.default_rng(seed).permutation(count)


def random_orders():
    heading("Random orders, scored as emitted", "set", "k", "accuracy", "worst", "DTW chosen in", "-k auto chose")
    for name in ("uji", "pebble", "uji8"):
        X, y = real_set(name)
        models = [SeqClu(len(set(y))) for _ in SEEDS]
        scores = [accuracy(clusters(emitted(model, X, shuffled(seed, len(y)))), y) for seed, model in enumerate(models)]
        chosen = Counter(SeqClu().fit([X[at] for at in shuffled(seed, len(y))[:240]]).n_clusters_ for seed in SEEDS)
        picks = ", ".join(f"{k} ({count})" for k, count in chosen.most_common(2))
        row(name, len(set(y)), np.mean(scores), min(scores), sum(model.distance_ == "dtw" for model in models), picks)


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
    for name in ("uji", "pebble"):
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
        streams = [jittered(X, 10_000, seed) for seed in range(2)]
        adapting, fixed = (sum(SeqClu(k, adapt=on).partial_fit(one).n_dtws_ for one in streams) for on in (True, False))
        row(name, np.mean(by_class), np.mean(late), np.mean(aucs), f"{adapting / fixed - 1:.1%}")


def sensors():
    heading("Sensors, in order of time", "data", "measure", "value")
    aris, aucs = [], []
    for windows, is_closed in pump_windows(shared_file("data/timed/pumps")):
        aris.append(adjusted_rand_score(is_closed, SeqClu(2).partial_fit(windows).labels_))
        novelty = [one.novelty for one in SeqClu(1).fit(windows[:20]).assign(windows[20:])]
        aucs.append(roc_auc_score(is_closed[20:], novelty))
    row("pumps, windows of 20, mean of 16 runs", "ARI with k = 2", np.mean(aris))
    row("the same, after learning each run's first 20 windows with k = 1", "novelty AUC", np.mean(aucs))
    days, is_weekend = taxi_days(shared_file("data/timed/taxi.csv"))
    row("taxi, days", "ARI against weekends", adjusted_rand_score(is_weekend, SeqClu(2).partial_fit(days).labels_))


def main():
    sensors()
    random_orders()
    hard_streams()
