"""Which stretches of the sequences are judged. They start at multiples of their size, as windows do."""

import numpy as np

from seqflock.clustering.processes.solution import Spans

MOST_STRETCHES = 8  # Of one sequence at a time.


def completed_stretches(
    latest: Spans, before: np.ndarray, lengths: np.ndarray, stretch: int
) -> tuple[np.ndarray, Spans]:
    """Each stretch that a sequence has completed since its length was `before`, with that sequence's position.

    Of one that is no longer held whole, the rest is taken.
    """
    counts = np.minimum(lengths // stretch - before // stretch, MOST_STRETCHES)
    owners = np.repeat(np.arange(len(counts)), counts)
    later = counts.cumsum()[owners] - 1 - np.arange(len(owners))  # Stretches of the same sequence.
    stops = (latest.stops - lengths % stretch)[owners] - later * stretch
    spans = Spans(latest.values, np.maximum(stops - stretch, latest.starts[owners]), stops)
    held = (spans.lengths >= np.minimum(stretch, latest.lengths[owners]) / 2).nonzero()[0]
    return owners[held], spans.take(held)


def last_stretches(latest: Spans, lengths: np.ndarray, stretch: int) -> tuple[np.ndarray, Spans]:
    """The same for as many stretches as are held, counted back from each sequence's end."""
    counts = np.where(lengths < stretch, 0, np.maximum(latest.lengths // stretch, 1))
    return completed_stretches(latest, np.zeros_like(counts), counts * stretch, stretch)


def samples_until_judged(lengths: list[int], stretch: int, kept: int) -> int:
    """For each growing sequence: half a stretch. If none could complete one by then, enough for all to do so.

    >>> samples_until_judged([520, 1000], 512, 4096), samples_until_judged([520, 1040], 512, 4096)
    (256, 536)
    """
    missing = [stretch - length % stretch for length in lengths]
    if stretch > kept // 2 or min(missing, default=0) <= stretch // 2:
        return min(stretch, kept) // 2
    return max(missing) + stretch // 16
