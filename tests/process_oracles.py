"""Slow and literal versions of process clustering's fast code."""

import math
from collections import Counter
from itertools import combinations, permutations

import numpy as np

GOLDEN = (math.sqrt(5) - 1) / 2


def refined_medoids(distance, lengths, masses, k):
    """The refined vote as docs/processes.md describes it, for sequences that all differ."""
    order = sorted(range(len(lengths)), key=lambda one: -lengths[one].bit_length())
    candidates = set(order if len(order) <= 8 * k else (order[int(i * GOLDEN % 1 * len(order))] for i in range(8 * k)))
    proposals = []
    for octave in sorted({length.bit_length() for length in lengths}, reverse=True):
        members = [one for one in order if lengths[one].bit_length() >= octave]
        if len(members) < k:
            continue
        centres = [members[0]]
        while len(centres) < k:
            centres.append(max(members, key=lambda one: min(distance[one][centre] for centre in centres)))
        clusters = sorted(_clusters(distance, members, centres), key=lambda cluster: members.index(cluster[0]))
        candidates |= {*centres, *(cluster[0] for cluster in clusters)}
        allowed = [one for one in members if one in candidates]
        local = [
            min((one for one in cluster if one in allowed), key=lambda one: _cost(distance, masses, cluster, [one]))
            for cluster in clusters
        ]
        for medoids in (local, _swapped(distance, masses, members, allowed, local)):
            sizes = [sum(masses[one] for one in cluster) for cluster in _clusters(distance, members, medoids)]
            proposals.append((_evidence(distance, lengths, medoids, sizes), medoids))
    return max(proposals, key=lambda proposal: proposal[0])[1] if proposals else None


def _clusters(distance, members, centres):
    nearest = {one: min(centres, key=lambda centre: distance[centre][one]) for one in members}
    return [[one for one in members if nearest[one] == centre] for centre in centres]


def _cost(distance, masses, members, medoids):
    return sum(masses[one] * min(distance[medoid][one] for medoid in medoids) for one in members)


def _swapped(distance, masses, members, allowed, medoids):
    while True:
        start = medoids
        for at in range(len(medoids)):
            trials = [[*medoids[:at], one, *medoids[at + 1 :]] for one in allowed]
            best = min(trials, key=lambda trial: _cost(distance, masses, members, trial))
            if _cost(distance, masses, members, best) < _cost(distance, masses, members, medoids) * (1 - 1e-6):
                medoids = best
        if medoids == start:
            return medoids


def _evidence(distance, lengths, medoids, sizes):
    def between(a, b):
        length = min(lengths[medoids[a]], lengths[medoids[b]])
        chance = math.sqrt(1 / min(sizes[a], 32) + 1 / min(sizes[b], 32)) / min(length, math.sqrt(1024 * length))
        return distance[medoids[a]][medoids[b]] / chance

    return min(between(a, b) for a, b in combinations(range(len(medoids)), 2))


def blocks(values, size):
    """The last one takes the remainder."""
    return np.split(values, range(size, len(values) - size + 1, size))


def quarters(block):
    """Each cut lies between two different values, as near to its quarter of the samples as can be."""
    ranks = [sum(other < value for other in block) for value in block]
    possible = sorted(set(ranks) - {0})
    cuts = [min(possible, key=lambda rank: abs(rank - share * len(block))) for share in (0.25, 0.5, 0.75) if possible]
    return [sum(rank >= cut for cut in cuts) for rank in ranks]


def table(words, base, cells):
    counts = Counter(sum(letter * base**at for at, letter in enumerate(reversed(word))) % cells for word in words)
    return [counts[cell] for cell in range(cells)]


def words_of(letters, length):
    return [letters[at : at + length] for at in range(len(letters) - length + 1)]


def channel_tally(block):
    letters = quarters(block) if len(set(block)) > 1 else []
    tally = table(words_of(letters, 3), 4, 64) + table(words_of([letter // 2 for letter in letters], 6), 2, 64)
    for lag in (1, 2, 4, 7, 13, 29):
        tally += table(zip(letters, letters[lag:], strict=False), 4, 16)
    orders = Counter(tuple(sorted(word).index(value) for value in word) for word in words_of(block, 4))
    tally += [orders[order] for order in permutations(range(4))]
    kept = np.sort(block)[len(block) // 32 : len(block) - len(block) // 32]
    kept = kept if kept[0] < kept[-1] else np.sort(block)
    starts = [part * len(kept) // 8 for part in range(9)]
    shape = [kept[starts[part] : max(starts[part + 1], starts[part] + 1)].mean() - kept.mean() for part in range(8)]
    return tally + [len(block) * value for value in (*shape, kept.mean(), np.abs(kept - kept.mean()).mean(), 1)]


def number_tally(values, size, fade):
    total = 0
    for block in blocks(values, size):
        channels = block.T.tolist()
        tally = [cell for channel in channels for cell in channel_tally(channel)]
        for one, other in combinations(range(len(channels)), 2):
            if other - one <= 3:
                tally += table(zip(quarters(channels[one]), quarters(channels[other]), strict=True), 4, 16)
        total = total * fade ** len(block) + np.array(tally)
    return total


def symbol_tally(codes, size, fade):
    total = 0
    for block in blocks(codes, size):
        tables = [
            table(words_of(block.tolist(), m), 45, cells) for m, cells in {1: 1021, 2: 2039, 3: 509, 5: 251}.items()
        ]
        total = total * fade ** len(block) + np.concatenate(tables)
    return total


def sum_of_squares(points, weights, labels):
    means = {label: np.average(points[labels == label], 0, weights[labels == label]) for label in set(labels)}
    return sum(
        weight * ((point - means[label]) ** 2).sum()
        for point, weight, label in zip(points, weights, labels, strict=True)
    )


def separation(points, weights, labels, noise):
    """Of clusters 0 and 1, from coordinates. For up to 17 points, where the fast code pairs them all."""
    k, count = labels.max() + 1, len(points)
    means = np.array([np.average(points[labels == label], 0, weights[labels == label]) for label in range(k)])
    residuals = (points - means[labels]) * np.sqrt(weights)[:, None]
    strength = np.sqrt(np.mean([(a @ b) ** 2 for a, b in combinations(residuals, 2)])) * count / (count - k)
    leads, masses = [], []
    for own, other in ((0, 1), (1, 0)):
        members = np.flatnonzero(labels == own)
        rests = [np.average(points[members[members != one]], 0, weights[members[members != one]]) for one in members]
        lead = np.array([2 * points[one] @ (rest - means[other]) for one, rest in zip(members, rests, strict=True)])
        mean = np.average(lead, weights=weights[members])
        leads.append((mean, weights[members] @ (lead - mean) ** 2))
        masses.append(weights[members].sum())
    squared = (leads[0][0] + leads[1][0]) / 2
    observations = (labels < 2).sum() - 1
    pooled = ((leads[0][1] + leads[1][1]) / (4 * squared) + noise) / observations
    evenly = np.mean([(leads[own][1] / (4 * squared) + pooled) / (labels == own).sum() for own in (0, 1)])
    variance = max(pooled, evenly)
    variance += strength * (1 / masses[0] + 1 / masses[1]) / 2
    return np.sqrt(max(squared, 0) / variance) / (3.6 + 3 / np.sqrt(observations))
