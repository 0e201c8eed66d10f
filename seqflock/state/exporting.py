"""Gathering a job's models: each key's go to a file of their own, and the files are then joined."""

from collections.abc import Iterable
from pathlib import Path

from seqflock.state.models import ModelFile, read_models, write_models
from seqflock.stream.group import Group


def write_share(groups: Iterable[Group], path: Path) -> None:
    """The groups must be copies or finished, as a warm-up that is under way is ended here."""
    trained = {}
    for group in groups:
        group.end_warm_up()
        if group.clusterer.samples or group.clusterer.model_digest:
            trained[group.name] = group.clusterer.trained()
    if trained:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_models(path, ModelFile.of(trained))


def joined_shares(folder: Path) -> ModelFile:
    groups = {name: one for path in folder.glob("*.model") for name, one in read_models(path).groups.items()}
    return ModelFile(dict(sorted(groups.items())), {}, None)
