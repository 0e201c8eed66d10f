"""Rows of one sequence that have the same time."""

from typing import NamedTuple

import numpy as np

from seqflock.formats.files.rows import FIRST_VALUE, Rows, starts_of


class Settled(NamedTuple):
    rows: Rows
    clashing: np.ndarray  # The rows that share their time with other values, each set together.
    sets: np.ndarray  # Which set each of those is in.


def settle(rows: Rows, sequence_of: np.ndarray) -> Settled:
    """Rows in order of time, with those of one sequence and time merged if no two differ in a channel.

    That drops exact repeats, and gathers the rows that a channel column spreads out. Other rows all stay.
    """
    moments = np.concatenate([[0], np.cumsum(rows.times[1:] != rows.times[:-1])])
    keys = moments * len(sequence_of) + sequence_of[rows.sources]
    if np.diff(np.sort(keys)).all():
        return Settled(rows, keys[:0], keys[:0])
    order = np.argsort(keys, kind="stable")
    starts = starts_of(keys[order])
    sets = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    values = rows.values[order]
    highest = np.fmax.reduceat(values, starts)
    agree = ~(np.fmin.reduceat(values, starts) < highest).any(axis=1)

    # 1. Where a set's rows agree, its first row stands for all.
    merged = Rows(rows.matrix.copy())
    firsts = order[starts[agree]]
    merged.values[firsts] = highest[agree]
    merged.labels[firsts] = np.maximum.reduceat(rows.labels[order], starts)[agree]

    # 2. Of the others, only exact repeats go.
    others = np.flatnonzero(~agree[sets])
    contents = np.column_stack([sets[others], rows.matrix[order[others], FIRST_VALUE:]])
    whole_rows = contents.view(f"V{contents.itemsize * contents.shape[1]}")
    others = others[np.sort(np.unique(whole_rows, return_index=True)[1])]
    kept = np.sort(np.concatenate([firsts, order[others]]))
    return Settled(merged.take(kept), np.searchsorted(kept, order[others]), sets[others])
