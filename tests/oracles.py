"""Slow, literal versions of what the package computes fast."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np


def columns(values):
    return np.asarray(values, float).reshape(len(values), -1)


def dtw(x, y, band=None, cost="euclidean"):
    x, y = columns(x), columns(y)
    n, m = len(x), len(y)
    allowed = max(Fraction(str(1 if band is None else band)), Fraction(1, 2 * min(n, m)))
    best = {(-1, -1): 0.0}
    for i in range(n):
        for j in range(m):
            if abs(Fraction(2 * i + 1, 2 * n) - Fraction(2 * j + 1, 2 * m)) <= allowed:
                point = math.dist(x[i], y[j]) ** (2 if cost == "squared" else 1)
                before = [(i - 1, j - 1), (i - 1, j), (i, j - 1)]
                best[i, j] = point + min(best.get(step, math.inf) for step in before)
    return best[n - 1, m - 1]


def frequencies(values, word, level):
    cells = [tuple(math.floor(value * 2**level) for value in step) for step in columns(values)]
    words = [tuple(cells[start : start + word]) for start in range(len(cells) - word + 1)]
    return {key: count / len(words) for key, count in Counter(words).items()}


def word_gap(x, y, word, level):
    first, second = frequencies(x, word, level), frequencies(y, word, level)
    return sum(abs(first.get(key, 0) - second.get(key, 0)) for key in first | second)


def distributional_distance(x, y, max_word=None, max_level=None):
    max_word = max_word or max(int(math.log2(max(len(x), len(y)))), 1)
    max_level = max_level or 40
    return sum(
        2.0**-word * 2.0**-level * (2 if level == max_level else 1) * word_gap(x, y, word, level)
        for word in range(1, max_word + 1)
        for level in range(1, max_level + 1)
    )


def algorithm1(distance, count, k):
    """The labels and sorted representatives of the first `count` sequences."""
    centres = [0]
    while len(centres) < k:
        others = [i for i in range(count) if i not in centres]
        centres.append(max(others, key=lambda i: min(distance[i][centre] for centre in centres)))
    nearest = [
        i if i in centres else min(sorted(centres), key=lambda centre: distance[i][centre]) for i in range(count)
    ]
    representatives = sorted(nearest.index(centre) for centre in centres)
    numbers = {nearest[index]: number for number, index in enumerate(representatives)}
    return [numbers[centre] for centre in nearest], representatives


def algorithm2(distance, k):
    count = len(distance)
    scores = np.zeros((count, k))
    for j in range(k, count + 1):
        _, chosen = algorithm1(distance, j, k)
        gamma = min(distance[a][b] for a in chosen for b in chosen if a != b)
        for cluster, representative in enumerate(chosen):
            for i in range(count):
                scores[i, cluster] += j**-2 * gamma * distance[i][representative]
    return scores.argmin(axis=1).tolist()


def seqclu(distance, seeds, stream, representatives=3, ratio=2.0, approximate=False, voting=True, least=0.5, buffer=0):
    """The paper's variants, on indices into a distance matrix. Returns the labels, and each prototype's votes."""
    clusters = [list(prototypes) for prototypes in seeds]
    labels, votes, waiting = {}, Counter(), []

    def average(x, prototypes):
        return sum(distance[x][y] for y in prototypes) / len(prototypes)

    def representativeness(x, cluster):
        return sum(average(y, cluster) for y in cluster) / len(cluster) / (2 * average(x, cluster))

    def mean_representativeness(cluster):
        return sum(representativeness(x, cluster) for x in cluster[:representatives]) / representatives

    def error(cluster):
        to_rest = sum(average(x, cluster[representatives:]) for x in cluster[:representatives]) / representatives
        return (1 - mean_representativeness(cluster)) * to_rest

    def nearest(x):
        """The cluster, the prototypes that were asked, and whether x is a candidate."""
        rivals, asked, slack = clusters, None, 0
        if approximate:
            guess = min(clusters, key=lambda cluster: average(x, cluster[:representatives]))
            rivals = [
                cluster
                for cluster in clusters
                if average(x, cluster[:representatives]) - average(x, guess[:representatives])
                <= max(error(cluster), error(guess))
            ]
            if len(rivals) == 1 and mean_representativeness(guess) >= least:
                asked, slack = representatives, error(guess)
        cluster = min(rivals, key=lambda cluster: average(x, cluster))
        within = sum(average(y, cluster) for y in cluster) / (len(cluster) - 1)
        return cluster, cluster[:asked], average(x, cluster[:asked]) < within + slack

    def compete(cluster, candidates):
        pool = cluster + candidates
        total = sum(votes[y] for y in pool) or 1
        ranked = sorted(pool, key=lambda y: -(votes[y] / total + ratio * representativeness(y, pool)))
        cluster[:], discarded = ranked[: len(cluster)], ranked[len(cluster) :]
        for loser in discarded:
            fractions = {y: 1 - distance[y][loser] / (len(cluster) * average(loser, cluster)) for y in cluster}
            for y in cluster:
                votes[y] += votes[loser] * fractions[y] / sum(fractions.values())

    def empty_buffer():
        for number, cluster in enumerate(clusters):
            if candidates := [x for x in waiting if labels[x] == number]:
                compete(cluster, candidates)
        for x in waiting:
            if x not in clusters[labels[x]]:
                labels[x] = clusters.index(nearest(x)[0])
        waiting.clear()

    for x in stream:
        cluster, asked, is_candidate = nearest(x)
        labels[x] = clusters.index(cluster)
        if not voting:
            cluster.remove(max(cluster, key=lambda y: average(y, cluster)))
            cluster.append(x)
        elif not is_candidate:
            votes[min(asked, key=lambda y: distance[x][y])] += 1
        elif not buffer:
            compete(cluster, [x])
        else:
            waiting.append(x)
            if len(waiting) == buffer:
                empty_buffer()
    empty_buffer()
    return list(labels.values()), [{y: votes[y] for y in cluster} for cluster in clusters]
