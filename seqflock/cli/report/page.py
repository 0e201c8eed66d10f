"""`seqflock report`: cluster a data set, and gather what its page shows. Samples keep the page small."""
# mypy: ignore-errors

import logging
import random
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader

from seqflock.cli.report.pictures import heat_map, line_chart
from seqflock.cli.summary import describe
from seqflock.cli.tally import METHOD_TITLES, Clusters, Tally
from seqflock.clustering.processes.model import ProcessModel
from seqflock.clustering.shapes.partition import distance_matrix
from seqflock.clustering.shapes.prototypes import Member
from seqflock.errors import UserError
from seqflock.formats.files.jsonl import assemble
from seqflock.formats.files.reading import STDIN, stdin_as_file
from seqflock.formats.segments import Record
from seqflock.producers.feed import read_entries, to_records
from seqflock.scores import score
from seqflock.sequences import as_sequence, fill_gaps
from seqflock.settings import ReadOptions, Settings
from seqflock.stream.group import Group
from seqflock.stream.local import LocalRun
from seqflock.stream.results import final_rows

MOST_GROUPS = 4
MOST_SAMPLED = 180  # Sequences for each method and group, shared equally among its clusters.
MOST_CHANNELS = 3
MOST_STEPS = 20_000  # Of a sampled sequence.
PROCESS_STEPS = 120  # A process shows its character in a short stretch, and only noise when drawn whole.
MOST_CLASSES_SHOWN = 30

logger = logging.getLogger("seqflock")


class Piece(NamedTuple):
    """A sequence, or a window of one."""

    group: str
    sequence: str
    occurrence: int
    offset: int
    length: int


Samples = dict[tuple[str, str], dict[int, list[Piece]]]  # By group and method, then cluster.


def write_report(file: Path, reading: ReadOptions, settings: Settings, seed: int | None, out: Path) -> None:
    with stdin_as_file() if str(file) == STDIN else nullcontext(file) as path:

        def records() -> Iterable[Record]:
            return to_records(read_entries([path], reading, seed, verbatim=seed is None))

        run = LocalRun(settings)
        tally, samples = _cluster(run, records())
        if not tally.clusters:
            raise UserError(
                "nothing could be clustered" + "".join(f": {describe(r)}" for r in list(tally.rejections)[-1:])
            )
        largest = sorted(run.groups, key=lambda name: -run.groups[name].samples)[:MOST_GROUPS]
        shown = [(group, method) for group in largest for method in METHOD_TITLES if (group, method) in tally.clusters]
        wanted = {piece for key in shown for pieces in samples[key].values() for piece in pieces}
        wanted |= {piece for key in shown for piece in _novel(key[0], tally.clusters[key])}
        values = _values(records(), wanted)
    sections = [_section(run.groups[key[0]], key[1], tally.clusters[key], samples[key], values) for key in shown]
    template = Environment(loader=PackageLoader("seqflock.cli.report", ""), autoescape=True).get_template("page.html")
    hidden = len({group for group, _ in tally.clusters} - set(largest))
    page = template.render(title=file.name, sections=sections, tally=tally, describe=describe, hidden=hidden)
    out.write_text(page, encoding="utf-8", errors="replace")
    logger.info("Wrote %s", out)


def _cluster(run: LocalRun, records: Iterable[Record]) -> tuple[Tally, Samples]:
    """Keeps a uniform sample of each cluster's members."""
    tally, rng = Tally(), random.Random(0)
    samples: Samples = defaultdict(lambda: defaultdict(list))
    seen: dict[tuple[str, str, int], int] = defaultdict(int)
    for batch in run.results(records):
        for record in batch:
            tally.add(record)
            for row in final_rows(record):
                piece = Piece(
                    row["group"],
                    row["sequence"],
                    row["occurrence"],
                    row.get("offset", 0),
                    row.get("length", MOST_STEPS),
                )
                key = row["group"], row["method"], row["cluster"]
                seen[key] += 1
                kept = samples[key[:2]][key[2]]
                if len(kept) < MOST_SAMPLED:
                    kept.insert(rng.randint(0, len(kept)), piece)
                elif (slot := rng.randrange(seen[key])) < MOST_SAMPLED:
                    kept[slot] = piece
    for clusters in samples.values():
        for kept in clusters.values():
            del kept[max(MOST_SAMPLED // len(clusters), 2) :]
    return tally, samples


def _novel(group: str, clusters: Clusters) -> dict[Piece, Any]:
    return {
        Piece(group, one.sequence, one.occurrence, one.offset, one.length): one
        for one in sorted(clusters.novel, reverse=True)
    }


def _values(records: Iterable[Record], wanted: set[Piece]) -> dict[Piece, np.ndarray]:
    """A second pass over the file, so that the first need not keep it in memory."""
    by_sequence, values = defaultdict(list), {}
    for piece in wanted:
        by_sequence[piece[:3]].append(piece)
    for group, occurrence, start, item in assemble(records, lambda *_: None):
        for piece in by_sequence.get((group, item.name, occurrence), []):
            first = max(piece.offset - start, 0)
            values[piece] = fill_gaps(as_sequence(item.values))[first : first + piece.length].copy()
    return values


def _section(
    group: Group, method: str, clusters: Clusters, sample: dict[int, list[Piece]], values: dict[Piece, np.ndarray]
) -> dict[str, Any]:
    members = {number: [values[piece] for piece in sample[number] if piece in values] for number in sorted(sample)}
    flat = [one for some in members.values() for one in some]
    novel = []
    if method == "seqclu":
        assert group.shapes and group.shapes.model.view
        model, view = group.shapes.model, group.shapes.model.view
        drawn = view.prepare if view.z else np.asarray
        bold = {
            number: [drawn(member.values) for member in cluster.prototypes]
            for number, cluster in enumerate(model.clusters)
        }
        faint = {number: [drawn(one) for one in some] for number, some in members.items()}
        matrix = distance_matrix([Member("", 0, one) for one in flat], view, model.settings)
        caption = f"Prototypes in colour, over a sample of members; {'z-normalised' if view.z else 'values as given'}."
        for piece, one in _novel(group.name, clusters).items():
            if piece in values:
                novel.append((one, line_chart(bold[one.cluster], [drawn(values[piece])], 0)))
    else:
        assert group.processes
        bold = {number: [one[:PROCESS_STEPS] for one in some[:1]] for number, some in members.items()}
        faint = {number: [one[:PROCESS_STEPS] for one in some[1:4]] for number, some in members.items()}
        beside = ProcessModel(group.processes.model.settings, None)
        beside.calibrate(flat)
        beside.update(range(len(flat)), flat)
        matrix = beside.distance_matrix()
        caption = f"The first {PROCESS_STEPS} samples of a few members."
    channels, sizes, scores = flat[0].shape[1], clusters.sizes(), score(clusters.confusion())
    everything = [one for some in (*faint.values(), *bold.values()) for one in some]
    charts = {
        number: [
            line_chart(faint[number], bold[number], channel, everything)
            for channel in range(min(channels, MOST_CHANNELS))
        ]
        for number in members
    }
    return {
        "group": group.name,
        "method": METHOD_TITLES[method],
        "caption": caption
        + (f" The first {MOST_CHANNELS} of {channels} channels." if channels > MOST_CHANNELS else ""),
        "sizes": sizes,
        "representatives": clusters.representatives,
        "charts": charts,
        "heat_map": heat_map(matrix),
        "sampled": {number: len(some) for number, some in members.items()},
        "novel": novel,
        "scores": scores,
        "show_table": scores and len(scores.classes) <= MOST_CLASSES_SHOWN,
    }
