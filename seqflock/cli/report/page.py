"""`seqflock report`: gather what the page shows, and write it."""

import base64
import hashlib
import logging
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from threadpoolctl import threadpool_limits

from seqflock.cli import wording
from seqflock.cli.local import local_run
from seqflock.cli.report.evidence import Evidence
from seqflock.cli.report.findings import Findings, Key
from seqflock.cli.report.processes import process_pictures, stretch_rows
from seqflock.cli.report.recording import Recorder, record
from seqflock.cli.report.selection import Selection
from seqflock.cli.report.shapes import prototypes_of, shape_pictures
from seqflock.cli.report.statement import statement, take_from_model
from seqflock.cli.rows import Row
from seqflock.cli.tally import Tally
from seqflock.cli.text import quietly
from seqflock.errors import UserError
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security
from seqflock.producers.blocks import Visit, read_blocks
from seqflock.scores import score
from seqflock.settings import ReadOptions, Settings
from seqflock.stream.columns import Block
from seqflock.stream.engine import Setup
from seqflock.stream.rules import Rules
from seqflock.stream.trained import Start, Trained

MOST_GROUPS = 6
MOST_LISTED, MOST_CHARTS = 4000, 800  # On the whole page.
MOST_CLASSES_SHOWN = 30

logger = logging.getLogger("seqflock")


@dataclass
class Data:
    file: Path
    reading: ReadOptions
    settings: Settings
    visit: Visit

    def blocks(self) -> Iterator[Block]:
        return read_blocks([self.file], self.reading, self.settings, self.visit)


@dataclass
class Request:
    """Data is clustered unless there are results. With results, it is the job's input and is only drawn."""

    results: Place | None
    data: Data | None
    model: Start | None
    groups: list[str]  # Empty for the largest.
    method: str | None  # As the setting. None follows the data's settings.
    security: Security


def write_report(request: Request, title: str, out: Path) -> None:
    data = request.data
    with tempfile.TemporaryFile() as spool, threadpool_limits(1):
        findings = Findings(spool)

        # 1. Get the results and the models.
        models: dict[str, Trained] = {}
        if request.results:
            findings.read(request.results, request.security)
        elif data:
            run = local_run(data.reading, data.settings, data.visit.seed, request.model)
            for batch in run.results(data.blocks()):
                findings.add(batch)
            models = run.trained()
        keys = _keys(findings.tally, request)
        if request.model:
            models = {group: _model_of(group, request.model, findings.tally) for group, _ in keys}

        # 2. Choose the rows to show, and go through the data again for their values.
        evidence = _evidence(findings, keys, models)
        if data:
            recorders = {group: one.recorder for (group, _), one in evidence.items()}
            rules = Rules.for_input(data.settings, data.reading, data.visit.seed, is_file=True)
            with nullcontext() if request.results else quietly():
                record(data.blocks(), Setup(rules), recorders, models)
            if request.results and not any(one.pieces or one.excerpts for one in recorders.values()):
                raise UserError("--data has none of the results' sequences: read it with the job's options")

        # 3. Draw them.
        sections = [_section(key, one, findings.tally, request) for key, one in evidence.items()]
    out.write_text(_rendered(title, sections, findings, keys), encoding="utf-8", errors="replace")
    logger.info("Wrote %s", out)


def _model_of(group: str, start: Start, tally: Tally) -> Trained:
    trained = start.trained(group)
    if trained is None:
        raise UserError(f"--model has no group {group!r}: give the model of the job that made these results")
    if trained.shapes and (results := tally.clusters.get((group, "seqclu"))):
        latest = max(results.representatives or results.sizes(), default=0)
        if latest >= len(trained.shapes.clusters):
            raise UserError(f"--model has no cluster {latest}: give the model of the job that made these results")
    return trained


def _keys(tally: Tally, request: Request) -> list[Key]:
    def size(group: str) -> int:
        return sum(tally.clusters[group, tally.lead(group)].sizes().values())

    def wanted(group: str) -> str:
        settings = _settings(group, request)
        return request.method or (settings.stream.method if settings else "auto")

    known = [group for group in tally.groups() if size(group)]
    if not known:
        causes = [f": {wording.describe(one)}" for one in [*tally.notices, *tally.rejections][-1:]]
        raise UserError(
            ("no result has a cluster" if request.results else "nothing could be clustered") + "".join(causes)
        )
    if unknown := [group for group in request.groups if group not in known]:
        raise UserError(f"there is no group {unknown[0]!r}; the first are {', '.join(known[:5])}")
    groups = list(dict.fromkeys(request.groups)) or sorted(known, key=size, reverse=True)[:MOST_GROUPS]
    keys = [(group, method) for group in groups for method in tally.methods(group, wanted(group))]
    if not keys:
        raise UserError(f"no result is of --method {request.method}")
    return keys


def _settings(group: str, request: Request) -> Settings | None:
    """Those that the results were made with, if that is known."""
    return request.data.settings.of_group(group) if request.data and not request.results else None


def _evidence(findings: Findings, keys: list[Key], models: dict[str, Trained]) -> dict[Key, Evidence]:
    clusters = findings.tally.clusters
    selections = {key: Selection(clusters[key], MOST_LISTED // len(keys)) for key in keys}
    for key, rows in findings.rows():
        for row in rows if key in selections else ():
            selections[key].add(row)
    wanted: dict[str, list[Row]] = {group: [] for group, _ in keys}
    for (group, method), selection in selections.items():
        take_from_model(method, selection.clusters, models.get(group, Trained()))
        selection.close()
        wanted[group] += selection.wanted()
    recorders = {}
    for group, rows in wanted.items():
        shapes = models.get(group, Trained()).shapes
        prototypes = [one.values for own in prototypes_of(shapes).values() for one in own] if shapes else []
        recorders[group] = Recorder(rows, prototypes)
    most_charts = MOST_CHARTS // len(keys)
    return {
        key: Evidence(clusters[key], selections[key], models.get(key[0], Trained()), recorders[key[0]], most_charts)
        for key in keys
    }


def _section(key: Key, evidence: Evidence, tally: Tally, request: Request) -> dict[str, Any]:
    group, method = key
    clusters, selection = evidence.clusters, evidence.selection
    by_stretch = method == "process" and not request.results
    if by_stretch and (named := evidence.trained.processes):
        selection.timeline.replace(list(stretch_rows(named, evidence.recorder, selection.followed)))
    scores = score(clusters.confusion())
    return {
        "group": group,
        "method": method,
        "clusters": clusters,
        "sizes": clusters.sizes(),
        "unit": wording.unit_of(clusters),
        "statement": statement(method, method == tally.lead(group), clusters, _settings(group, request)),
        "scores": scores,
        "has_table": scores and len(scores.classes) <= MOST_CLASSES_SHOWN,
        "pictures": shape_pictures(evidence) if method == "seqclu" else process_pictures(evidence),
        "timeline": selection.timeline.drawing(clusters.changes, method == "seqclu" and not clusters.windowed),
        "by_stretch": by_stretch,
        "novel": selection.novel,
        "listed": selection.listed(),
    }


def _rendered(title: str, sections: list[dict[str, Any]], findings: Findings, keys: list[Key]) -> str:
    loader = PackageLoader("seqflock.cli.report", "templates")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals["wording"] = wording
    script = loader.get_source(environment, "search.js")[0]
    return environment.get_template("page.html").render(
        title=title,
        sections=sections,
        tally=findings.tally,
        other_records=findings.other_records,
        notices=wording.notices(findings.tally, keys),
        hidden_groups=len(set(findings.tally.groups()) - {group for group, _ in keys}),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
