"""The pictures of Algorithm 2's clusters: which values each has, and how a value depends on those before."""

from collections.abc import Iterator

import numpy as np

from seqflock.cli.report import axes, symbols
from seqflock.cli.report.evidence import Card, Evidence, Pictures
from seqflock.cli.report.pictures import Chart, Scale
from seqflock.cli.report.recording import STRETCH, Excerpts, Recorder
from seqflock.cli.report.selection import MOST_DRAWN
from seqflock.cli.rows import Row
from seqflock.clustering.processes.named import NamedProcesses

EXCERPT = 120  # Samples. A process shows its character in a short stretch, and only noise when drawn whole.
MOST_LAGS = 40
MOST_FAINT = 5
MOST_LEVELS = 12  # A single channel with no more distinct values is counted as symbols are.
PERCENTS = np.linspace(1, 99, 50)


def process_pictures(evidence: Evidence) -> Pictures:
    members = {number: some for number, some in evidence.members().items() if some}
    if not members and (named := evidence.trained.processes):
        members = _recall(named, evidence)
    if not members:
        return Pictures("With --model, the clusters are drawn.")
    examples = {number: _example(evidence, number, some) for number, some in members.items()}
    if evidence.trained.symbols is None:
        pictures = _curves(evidence, members, examples)
    else:
        name = symbols.namer(evidence.trained.symbols)
        cards = {number: Card(texts=[("a member", symbols.spelt(one, name))]) for number, one in examples.items()}
        pictures = Pictures("", cards, words=symbols.telling_words(members, name))
    for row in evidence.selection.novel:
        if (values := evidence.recorder.values(row)) is not None:
            pictures.novel[row] = _explained(evidence, row, values, examples)
    return pictures


def _recall(named: NamedProcesses, evidence: Evidence) -> dict[int, list[np.ndarray]]:
    """Without the data, a model still holds its sequences' latest samples. The recorder gets those that it wanted."""
    model = named.model
    latest = model.method.latest(np.arange(len(model.sources)))
    clusters = model.solution().labels.tolist()
    rows = [*evidence.selection.representatives.values(), *evidence.selection.novel]
    wanted = {(row.sequence, row.cluster): row for row in rows}
    members: dict[int, list[np.ndarray]] = {cluster: [] for cluster in sorted(set(clusters))}
    for source, cluster, start, stop in zip(model.sources, clusters, latest.starts, latest.stops, strict=True):
        values = latest.values[start:stop]
        if len(values) and len(members[cluster]) <= MOST_DRAWN // len(members):
            members[cluster].append(values)
        if row := wanted.get((named.names[source.key], cluster)):
            excerpts = evidence.recorder.excerpts[row.key] = Excerpts()
            excerpts.extend(values, None)
    return {cluster: some for cluster, some in members.items() if some}


def stretch_rows(named: NamedProcesses, recorder: Recorder, rows: list[Row]) -> Iterator[Row]:
    """The rows' stretches, each judged by itself against the final clusters."""
    for row in rows:
        excerpts = recorder.excerpts.get(row.key) or Excerpts()
        whole = [one for one in excerpts.stretches if 2 * len(one.values) >= STRETCH] or excerpts.stretches
        verdicts = named.model.assign([one.values for one in whole])
        for stretch, following, (cluster, novelty, _) in zip(whole, [*whole[1:], None], verdicts, strict=True):
            start = end = None
            if stretch.times is not None:
                last = stretch.times[-1] if following is None or following.times is None else following.times[0]
                start, end = recorder.heading.iso_time(int(stretch.times[0])), recorder.heading.iso_time(int(last))
            length = min(excerpts.spacing, excerpts.length - stretch.offset)
            yield Row(row.sequence, cluster, novelty, row.occurrence, stretch.offset, length, start, end)


def _example(evidence: Evidence, cluster: int, members: list[np.ndarray]) -> np.ndarray:
    row = evidence.selection.representatives.get(cluster)
    values = evidence.recorder.values(row) if row else None
    return members[0] if values is None else values


def _curves(evidence: Evidence, members: dict[int, list[np.ndarray]], examples: dict[int, np.ndarray]) -> Pictures:
    everything = [values for some in members.values() for values in some]
    names = evidence.channel_names(everything[0].shape[1])
    shown = names[: max(evidence.most_charts // (3 * len(members)), 1)]
    faint = min(evidence.lines_per_chart(2 * len(shown) * len(members)) - 1, MOST_FAINT)
    pictures = Pictures(f"Up to {EXCERPT} samples of a member of each.", {number: Card() for number in members})
    if len(shown) < len(names):
        pictures.caption += f" The first {len(shown)} of {len(names)} channels fit on the page."
    for channel, name in enumerate(shown):
        for number, values in examples.items():
            excerpt = values[:EXCERPT, channel]
            scale = Scale.covering([excerpt])
            x = _sample_axis(evidence.recorder, len(excerpt))
            chart = Chart(scale.titled(name), [scale.line(excerpt, "bold", number)], x, scale.axis)
            pictures.clusters[number].charts.append(chart)
        curves = {number: [values[:, channel] for values in some] for number, some in members.items()}
        pictures.contrasts.append(_contrast(evidence.recorder, name if len(names) > 1 else "", curves, faint))
    if len(names) == 1 and len(np.unique(np.concatenate(everything))) <= MOST_LEVELS:
        pictures.words = symbols.telling_words(members, axes.number)
    return pictures


def _contrast(recorder: Recorder, channel: str, curves: dict[int, list[np.ndarray]], faint: int) -> tuple[Chart, Chart]:
    lags = int(np.clip(np.median([len(curve) for some in curves.values() for curve in some]) // 4, 1, MOST_LAGS))
    levels = {number: [np.percentile(curve, PERCENTS) for curve in some] for number, some in curves.items()}
    rhythms = {number: [autocorrelation(curve, lags) for curve in some] for number, some in curves.items()}
    x = _sample_axis(recorder, lags)
    prefix = f"{channel}: " if channel else ""
    return (
        _compared(f"{prefix}values", levels, axes.linear(0, 100, "% of readings are lower"), faint),
        _compared(f"{prefix}autocorrelation", rhythms, x._replace(title=f"lag in {x.title}"), faint),
    )


def _compared(title: str, curves: dict[int, list[np.ndarray]], x: axes.Axis, faint: int) -> Chart:
    """Each cluster's median, over a few of its members."""
    medians = {number: np.median(some, axis=0) for number, some in curves.items()}
    scale = Scale.covering([*medians.values(), *(curve for some in curves.values() for curve in some[:faint])])
    lines = [scale.line(curve, "faint", number) for number, some in curves.items() for curve in some[:faint]]
    lines += [scale.line(median, "bold", number) for number, median in medians.items()]
    return Chart(scale.titled(title), lines, x, scale.axis)


def autocorrelation(curve: np.ndarray, lags: int) -> np.ndarray:
    """At lags from 0 to `lags`.

    >>> autocorrelation(np.array([1, -1] * 50), 2)
    array([ 1.  , -0.99,  0.98])
    """
    centred = (curve - curve.mean()) / (np.ptp(curve) or 1)
    products = np.array([centred[lag:] @ centred[: max(len(curve) - lag, 0)] for lag in range(lags + 1)])
    return products / (products[0] or 1)


def _sample_axis(recorder: Recorder, samples: int) -> axes.Axis:
    times = [one.stretches[0].times for one in recorder.excerpts.values() if one.stretches]
    steps = [np.median(np.diff(some)) for some in times if some is not None and len(some) > 1]
    return axes.elapsed(samples, float(np.median(steps)) * samples / 1e9 if steps and recorder.heading.timed else None)


def _explained(evidence: Evidence, row: Row, values: np.ndarray, examples: dict[int, np.ndarray]) -> Card:
    """Beside its cluster's representative, in the channel whose values and rhythm differ most from that one's."""
    card = Card(representative=evidence.clusters.representatives.get(row.cluster) or "")
    usual = examples.get(row.cluster, values)
    if evidence.trained.symbols is not None:
        name = symbols.namer(evidence.trained.symbols)
        card.texts = [("it", symbols.spelt(values, name)), ("the representative", symbols.spelt(usual, name))]
        return card
    channel = int(np.argmax([_difference(own, other) for own, other in zip(values.T, usual.T, strict=True)]))
    channel_name = evidence.channel_names(values.shape[1])[channel]
    card.channel = channel_name if values.shape[1] > 1 and card.representative != row.sequence else ""
    length = min(len(values), len(usual), EXCERPT)
    own, other = values[-length:, channel], usual[-length:, channel]
    scale = Scale.covering([own, other])
    lines = [scale.line(other, "bold", row.cluster), scale.line(own, "novel", row.cluster)]
    title = scale.titled("" if card.channel else channel_name)
    card.charts = [Chart(title, lines, _sample_axis(evidence.recorder, length), scale.axis)]
    return card


def _difference(first: np.ndarray, second: np.ndarray) -> float:
    """The largest gap between their distributions, plus the largest between their autocorrelations."""
    cuts = np.percentile(np.append(first, second), PERCENTS)[:, None]
    levels = np.abs((first <= cuts).mean(axis=1) - (second <= cuts).mean(axis=1)).max()
    return float(levels + np.abs(autocorrelation(first, MOST_LAGS) - autocorrelation(second, MOST_LAGS)).max() / 2)
