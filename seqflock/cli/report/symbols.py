"""Sequences of symbols, which are spelt out and counted, as a chart of their codes would mean nothing."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from seqflock.cli.report.evidence import Word

MOST_SPELT = 24
MOST_WORDS = 14
LONGEST_SYMBOL = 40

Namer = Callable[[float], str]


def namer(symbols: list[str]) -> Namer:
    return lambda code: symbols[int(code)][:LONGEST_SYMBOL] if code < len(symbols) else "(unknown)"


def spelt(values: np.ndarray, name: Namer) -> str:
    """
    >>> spelt(np.array([[0], [1], [0]]), namer(["home", "cart"]))
    'home → cart → home'
    """
    rest = f" … ({len(values):,} in all)" if len(values) > MOST_SPELT else ""
    return " → ".join(map(name, values[:MOST_SPELT, 0].tolist())) + rest


def telling_words(members: dict[int, list[np.ndarray]], name: Namer) -> list[Word]:
    """The symbols and the pairs whose shares differ most between the clusters, with the clusters taking turns."""
    shares = [_shares(sequences) for sequences in members.values()]
    leads = []
    for own in shares:
        others = [other for other in shares if other is not own] or [{}]
        lead = {word: share - np.mean([other.get(word, 0) for other in others]) for word, share in own.items()}
        leads.append(sorted(lead, key=lead.__getitem__, reverse=True)[: max(MOST_WORDS // len(shares), 1)])
    words = dict.fromkeys(word for some in leads for word in some)
    return [Word(" → ".join(map(name, word)), [own.get(word, 0.0) for own in shares]) for word in words]


def _shares(sequences: list[np.ndarray]) -> dict[tuple[float, ...], float]:
    """A symbol's share of the symbols, and a pair's of the pairs."""
    codes = [values[:, 0].tolist() for values in sequences]
    singles = Counter((code,) for some in codes for code in some)
    pairs = Counter(pair for some in codes for pair in pairwise(some))
    totals = {1: singles.total(), 2: pairs.total()}
    return {word: count / totals[len(word)] for word, count in [*singles.items(), *pairs.items()]}
