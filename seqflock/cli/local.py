"""`seqflock cluster`: the job's per-group code, in this process."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec
from threadpoolctl import threadpool_limits

from seqflock.clustering.processes.named import NamedProcesses
from seqflock.clustering.shapes.prototypes import Member
from seqflock.errors import UserError
from seqflock.formats.files.items import Item
from seqflock.formats.files.reading import STDIN, read_items
from seqflock.producers.feed import read_entries, to_records
from seqflock.sequences import as_sequence, check_channels, fill_gaps
from seqflock.settings import MAX_SHAPE_LENGTH, ReadOptions, Settings
from seqflock.state.models import ModelFile, Models, read_models, write_models
from seqflock.stream.batching import by_group
from seqflock.stream.group import Group
from seqflock.stream.records import DEFAULT_GROUP, Record, Rejection
from seqflock.stream.results import Result, rejected, result
from seqflock.stream.shapes import TOO_LONG, Origin, assignment_record

BATCH_RECORDS = 500


class LocalRun:
    def __init__(self, settings: Settings) -> None:
        # Without a clock, no sequence is ever idle.
        self._settings = msgspec.structs.replace(settings, stream=msgspec.structs.replace(settings.stream, idle=0.0))
        self.groups: dict[str, Group] = {}

    def results(self, records: Iterable[Record], batch_records: int = BATCH_RECORDS) -> Iterator[list[Result]]:
        records = iter(records)
        with threadpool_limits(1):  # As in the job, so that sums round alike.
            while chunk := list(islice(records, batch_records)):
                for name, batch in by_group(chunk):
                    if name not in self.groups:
                        self.groups[name] = Group.new(name, self._settings)
                    yield self.groups[name].process(batch)
            for group in self.groups.values():
                yield group.finish()

    def models(self) -> dict[str, Models]:
        return {name: _models(group) for name, group in self.groups.items() if group.samples}


def cluster_files(
    paths: Sequence[Path], reading: ReadOptions, settings: Settings, seed: int | None, save: Path | None
) -> Iterator[list[Result]]:
    run = LocalRun(settings)
    records = to_records(read_entries(paths, reading, seed, verbatim=seed is None))
    yield from run.results(records, 1 if Path(STDIN) in paths else BATCH_RECORDS)  # A pipe may be slow.
    if save and run.models():
        write_models(save, ModelFile(run.models()))


def assign_files(paths: Sequence[Path], reading: ReadOptions, model: Path) -> Iterator[list[Result]]:
    """A file with one group's models serves every group."""
    groups = read_models(model).groups
    for models in groups.values():
        if models.seqclu:
            models.seqclu.flush()
    for path in paths:
        for number, item in enumerate(read_items(path, reading), 1):
            group = item.group or DEFAULT_GROUP
            if len(groups) > 1 and group not in groups:
                raise UserError(f"{model} has no model for the group {group!r}")
            try:
                yield _assign(item, group, groups.get(group) or next(iter(groups.values())))
            except ValueError as error:
                yield [rejected(group, Rejection("bad-value", str(error), item.name), (f"{path}:", number, None))]


def _assign(item: Item, group: str, models: Models) -> list[Result]:
    values, out = fill_gaps(as_sequence(item.values)), []
    if models.seqclu and models.seqclu.clusters:
        check_channels(values, models.seqclu.channels or 1)
        if len(values) <= MAX_SHAPE_LENGTH:
            assignment = models.seqclu.assignment(Member(item.name, 0, values))
            out.append(assignment_record(group, assignment, Origin(0, 0, len(values), item.label)))
    if models.process and models.process.model.sources and models.process.model.k:
        check_channels(values, models.process.channels or 1)
        cluster = int(models.process.model.cluster_distances([values]).argmin())
        fields = {"step": 0, "part": 1, "parts": 1, "provisional": False, "final": True, "representatives": []}
        labels = None if item.label is None else {item.name: item.label}
        out.append(
            result("clustering", group, **fields, clusters={item.name: cluster}, ended=[item.name], labels=labels)
        )
    if not out:
        raise ValueError(TOO_LONG)
    return out


def _models(group: Group) -> Models:
    models = Models(group.shapes.model if group.shapes else None)
    if group.processes:
        names = {key: identity.name for key, identity in group.processes.identities.items()}
        models.process = NamedProcesses(
            group.processes.model, group.assembler.channels, {}, names, group.assembler.keys
        )
    return models
