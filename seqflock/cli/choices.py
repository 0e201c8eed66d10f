"""From what the user chose, in options and in a config file, to the settings of a run."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from seqflock.errors import UserError
from seqflock.settings import CHANGEABLE, ProcessSettings, SeqCluSettings, Settings

logger = logging.getLogger("seqflock")


class Choices(NamedTuple):
    given: dict[str, Any]  # By setting. One that is absent has its default.
    typed: set[str]  # Those given on the command line. A config file may hold more than one command needs.
    groups: dict[str, dict[str, Any]]
    config: Path | None

    @property
    def seeds(self) -> Path | None:
        return self.given.get("seeds")

    @property
    def files(self) -> list[Path | None]:
        """All that the choices are read from."""
        return [self.config, self.seeds, *(Path(own["seeds"]) for own in self.groups.values() if "seeds" in own)]

    def settings(self, default_k: int | str | None = None, model: dict[str, Any] | None = None) -> Settings:
        """`model` holds the settings of a model file, which the choices may add to but not contradict."""
        values = _with_seeds(self.given)
        groups = {name: _with_seeds(own) for name, own in self.groups.items()}
        chosen, values = values, {"n_clusters": default_k} | (model or {}) | values
        if model:
            groups = _groups_with_models(chosen, groups, model, values)
        if values["n_clusters"] is None:
            raise UserError("say how many clusters there are with -k N, or let the data decide with -k auto")
        if any("output_format" in own for own in groups.values()):
            raise UserError("`output_format` is the same for all groups")
        settings = Settings.from_flat(values | {"groups": groups})
        self._refuse_unused(settings)
        return settings

    def note_clockless(self) -> None:
        """For commands that read files, whose records have no clock to wait by."""
        if "lateness" in self.typed:
            logger.warning("--lateness has no effect here: a file is put in order as a whole")
        if "shards" in self.typed:
            logger.warning("--shards has no effect here: only a job has workers")
        if "idle" in self.typed:
            logger.warning("--idle has no effect on a file's segments; among events it acts as --session-gap")

    def _refuse_unused(self, settings: Settings) -> None:
        methods = {one.stream.method for one in (settings, *settings.groups.values())}
        for method, section in (("process", SeqCluSettings), ("seqclu", ProcessSettings)):
            unused = self.typed & set(section.__struct_fields__) - {"n_clusters", "cluster_names"}
            if methods == {method} and unused:
                raise UserError(f"`{min(unused)}` does not apply to --method {method}")
        if methods == {"process"} and "window" in self.typed:
            logger.warning("--window has no effect with --method process, which clusters whole sequences")


def _groups_with_models(
    values: dict[str, Any], groups: dict[str, dict[str, Any]], model: dict[str, Any], common: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """What differs from `common` for each group: its model's settings, and the choices that hold for it."""
    made_with = {name: model | own for name, own in model["groups"].items()}
    if not made_with:  # The file's one model is every group's.
        _check_agreement(values, model, "`model`")
        made_with = dict.fromkeys(groups, model)
    merged = dict(groups)
    for name, made in made_with.items():
        chosen = values | groups.get(name, {})
        _check_agreement(chosen, made, f"the model of the group {name!r}")
        merged[name] = {key: value for key, value in (made | chosen).items() if common.get(key) != value}
    return {name: own for name, own in merged.items() if own}


def _check_agreement(values: dict[str, Any], model: dict[str, Any], which: str) -> None:
    free = set(CHANGEABLE)
    if model["method"] in ("auto", "both"):
        free.add("method")
    if not model.get("window"):  # A model of whole sequences can assign windows too.
        free |= {"window", "stride"}
    if not (isinstance(model.get("window"), str) or model.get("resample")):
        free.add("timezone")
    for name, value in values.items():
        if name in model and value != model[name] and name not in free:
            made = "other seeds" if name == "seeds" else f"`{name}` {model[name]}, not {value}"
            way = "refit it" if name == "n_clusters" else "train a model with it"
            raise UserError(f"{which} was made with {made}: leave that out, or {way}")


def _with_seeds(values: dict[str, Any]) -> dict[str, Any]:
    """Each label of the seeds is a cluster, in order of first appearance, and names it."""
    if "seeds" not in values:
        return values
    from seqflock.formats.files.reading import read_sequences
    from seqflock.sequences import as_collection, fill_gaps

    path, classes = values["seeds"], dict[Any, list[Any]]()
    items = list(read_sequences(path))
    if any(item.label is None for item in items):
        raise UserError(f"{path}: every seed needs a label")
    try:
        for item, sequence in zip(items, as_collection([item.values for item in items]), strict=True):
            classes.setdefault(item.label, []).append(fill_gaps(sequence).tolist())
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    named = {"n_clusters": len(classes), "cluster_names": list(map(str, classes))}
    return named | values | {"seeds": list(classes.values())}
