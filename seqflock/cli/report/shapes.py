"""The pictures of SeqClu's clusters."""

import math
from datetime import datetime

import numpy as np

from seqflock.cli.report import axes, symbols
from seqflock.cli.report.evidence import Card, Evidence, HeatMap, Pictures
from seqflock.cli.report.pictures import Chart, Scale, heat_map
from seqflock.cli.rows import Row
from seqflock.cli.wording import row_title
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.clustering.shapes.prototypes import Member

MOST_FAINT = 24
MOST_SPELT = 5
CLIPPED_SHARE = 0.03
HEAT_MAP_CELLS = 1e10  # Of DTW, times the channels: a few seconds.


def prototypes_of(model: SeqCluModel) -> dict[int, list[Member]]:
    """Each cluster's, its representative first."""
    return {
        number: sorted(cluster.prototypes, key=lambda member: member is not cluster.medoid)
        for number, cluster in enumerate(model.clusters)
    }


def shape_pictures(evidence: Evidence) -> Pictures:
    model = evidence.trained.shapes
    if not (model and model.started):
        return _sketches(evidence)
    prototypes, members = prototypes_of(model), evidence.members()
    if not any(members.values()):  # Without the data, the model still remembers some members.
        members = {
            n: [one.values for one in model.memory.settled if one.cluster == n][-MOST_FAINT:] for n in prototypes
        }
    if evidence.trained.symbols is None:
        pictures = _curves(evidence, prototypes, members, is_z=model.normalization == "z")
    else:
        pictures = _spellings(evidence.trained.symbols, prototypes, members)
    for number, card in pictures.clusters.items():
        card.representative = _title(evidence, prototypes[number][0])
    for row in evidence.selection.novel:
        if (values := evidence.recorder.values(row)) is not None:
            pictures.novel[row] = _explained(evidence, model, row, values)
    pictures.heat_map = _heat_map(model, members)
    return pictures


def _sketches(evidence: Evidence) -> Pictures:
    """Without a model, the results still hold an outline of each representative's first channel."""
    sketches = {number: np.array(sketch, float) for number, sketch in evidence.clusters.sketches.items()}
    if not sketches:
        return Pictures()
    scale, drawn = Scale.covering(list(sketches.values())), evidence.selection.drawn()
    cards = {}
    for number, sketch in sketches.items():
        x = _time_axis(drawn.get(number, []), len(sketch))
        cards[number] = Card([Chart(scale.titled(""), [scale.line(sketch, "bold", number)], x, scale.axis)])
    return Pictures("The first channel of each cluster's representative. With --model, all prototypes show.", cards)


def _curves(
    evidence: Evidence, prototypes: dict[int, list[Member]], members: dict[int, list[np.ndarray]], is_z: bool
) -> Pictures:
    names = evidence.channel_names(prototypes[0][0].values.shape[1])
    shown = names[: max(evidence.most_charts // len(prototypes), 1)]
    most_lines = evidence.lines_per_chart(len(shown) * len(prototypes))
    bold = {n: [one.values for one in own[: max(most_lines // 3, 1)]] for n, own in prototypes.items()}
    faint = {n: members.get(n, [])[: min(most_lines - len(bold[n]), MOST_FAINT)] for n in prototypes}
    everything = [values for some in (*bold.values(), *faint.values()) for values in some]
    drawn = evidence.selection.drawn()
    cards = {number: Card() for number in prototypes}
    for channel, name in enumerate(shown):
        scale = Scale.covering([values[:, channel] for values in everything], is_z, CLIPPED_SHARE)
        for number, card in cards.items():
            lines = [scale.line(values[:, channel], "faint", number) for values in faint[number]]
            lines += [scale.line(values[:, channel], "bold", number) for values in bold[number]]
            x = _time_axis(drawn.get(number, []), len(bold[number][0]))
            card.charts.append(Chart(scale.titled(name), lines, x, scale.axis))

    caption = "Prototypes in colour, over a sample of members." if any(faint.values()) else "The prototypes."
    lengths = [len(values) for values in everything]
    if max(lengths) > 1.1 * min(lengths):
        caption += " Each is stretched to its cluster's median length."
    if len(shown) < len(names):
        caption += f" The first {len(shown)} of {len(names)} channels fit on the page."
    return Pictures(caption, cards)


def _spellings(names: list[str], prototypes: dict[int, list[Member]], members: dict[int, list[np.ndarray]]) -> Pictures:
    name = symbols.namer(names)
    cards = {
        number: Card(texts=[(one.name, symbols.spelt(one.values, name)) for one in own[:MOST_SPELT]])
        for number, own in prototypes.items()
    }
    sample = {number: members.get(number) or [one.values for one in own] for number, own in prototypes.items()}
    return Pictures("Some of each cluster's prototypes.", cards, words=symbols.telling_words(sample, name))


def _time_axis(rows: list[Row], default_length: int) -> axes.Axis:
    """With dates if the rows are all of the same years, and otherwise from each one's start."""
    bounds = [(row.start, row.end) for row in rows if row.start and row.end]
    spans = [(datetime.fromisoformat(start), datetime.fromisoformat(end)) for start, end in bounds]
    seconds = float(np.median([(end - start).total_seconds() for start, end in spans])) if spans else None
    if len(set(spans)) == 1 and seconds and seconds > 3 * axes.YEAR:
        return axes.dates(*spans[0], most_ticks=6)._replace(title="year")
    return axes.elapsed(float(np.median([row.length or default_length for row in rows] or [default_length])), seconds)


def _title(evidence: Evidence, prototype: Member) -> str:
    row = evidence.recorder.prototype_row(prototype.name, prototype.values)
    return row_title(row, evidence.clusters.windowed) if row else prototype.name


def _explained(evidence: Evidence, model: SeqCluModel, row: Row, values: np.ndarray) -> Card:
    """Over its nearest prototype, in the channel that differs most."""
    explanation = model.explain(values)
    # A source's windows share its name, so several prototypes may have it.
    namesakes = [one for one in prototypes_of(model)[explanation.cluster] if one.name == explanation.nearest_prototype]
    nearest = namesakes[model.distances_between([values, *(one.values for one in namesakes)])[0, 1:].argmin()]
    card = Card(representative=_title(evidence, nearest))
    if np.array_equal(nearest.values, values):
        card.representative = "itself"
    if evidence.trained.symbols is not None:
        name = symbols.namer(evidence.trained.symbols)
        card.texts = [("it", symbols.spelt(values, name)), ("the prototype", symbols.spelt(nearest.values, name))]
        return card
    channel = int(np.argmax(explanation.channel_shares))
    channel_name = evidence.channel_names(values.shape[1])[channel]
    if values.shape[1] > 1 and card.representative != "itself":
        card.channel = channel_name
        card.channel_share = explanation.channel_shares[channel]
    own, usual = values[:, channel], nearest.values[:, channel]
    scale = Scale.covering([own, usual], z_if_flat=model.normalization == "z")
    lines = [scale.line(usual, "bold", explanation.cluster), scale.line(own, "novel", row.cluster)]
    title = scale.titled("" if card.channel else channel_name)
    card.charts = [Chart(title, lines, _time_axis([row], len(values)), scale.axis)]
    return card


def _heat_map(model: SeqCluModel, sample: dict[int, list[np.ndarray]]) -> HeatMap | None:
    cells = np.mean([len(values) * values.size for some in sample.values() for values in some])
    each = max(int(math.sqrt(2 * HEAT_MAP_CELLS / cells)) // len(sample), 2)
    kept = {number: some[:each] for number, some in sample.items() if some}
    sequences = [values for some in kept.values() for values in some]
    if len(sequences) < 2:
        return None
    return HeatMap(heat_map(model.distances_between(sequences)), {number: len(some) for number, some in kept.items()})
