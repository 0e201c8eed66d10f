"""Changing a saved model: another number of clusters, or names for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from seqflock.clustering.processes.named import NamedProcesses
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.errors import UserError
from seqflock.settings import SeqCluSettings, StreamSettings
from seqflock.state.processes import restore_processes, store_processes
from seqflock.stream.trained import Trained


class ClusterFacts(NamedTuple):
    number: int
    name: str | None
    members: int  # Among the sequences that the model remembers.
    representative: str | None


def leading_method(trained: Trained) -> str:
    """The one whose clusters are shown and named."""
    if trained.shapes and trained.processes:
        return trained.lead or "seqclu"
    return "seqclu" if trained.shapes else "process"


def clusters_of(trained: Trained) -> list[ClusterFacts]:
    """Those of the leading method. It ends a warm-up that is under way."""
    representatives: list[str | None] = []
    counts: Counter[int] = Counter()
    if leading_method(trained) == "seqclu" and (shapes := trained.shapes):
        shapes.flush()
        representatives = [portrait.representative for portrait in shapes.portraits()]
        counts.update(member.cluster for member in (*shapes.memory.settled, *shapes.memory.recent))
    elif (processes := trained.processes) and processes.model.samples and processes.model.k:
        representatives = processes.representatives()
        counts.update(processes.model.solution().labels.tolist())
    names = dict(enumerate(trained.cluster_names or ()))
    return [ClusterFacts(number, names.get(number), counts[number], one) for number, one in enumerate(representatives)]


def give_names(trained: Trained, names: Sequence[str]) -> None:
    """A name for each cluster of the leading method, in order. Their number is fixed from then on."""
    in_use = clusters_of(trained)
    shapes = trained.shapes if leading_method(trained) == "seqclu" else None
    processes = None if shapes else trained.processes
    count = shapes.k if shapes else processes.model.solution().k if processes and in_use else 0
    if isinstance(names, str) or not all(isinstance(name, str) and name.strip() for name in names):
        raise UserError("the names of clusters are a list of texts, none of them empty")
    if len(names) != count:
        raise UserError(f"there are {len(names)} names for {count} clusters: give one for each, in order")
    trained.cluster_names = list(names)
    if shapes:
        shapes.cluster_names = list(names)
        shapes.settings = msgspec.structs.replace(shapes.settings, n_clusters=len(names), cluster_names=list(names))
    elif processes:
        processes.model.k = len(names)
        processes.model.chooses_k = False


def refitted(trained: Trained, k: int | str) -> Trained:
    """The sequences that the models remember, clustered afresh. The new clusters have no names."""
    overlap = StreamSettings.checked(trained.cutting).overlap
    shapes = _refitted_shapes(trained.shapes, k, overlap) if trained.shapes else None
    processes = _refitted_processes(trained.processes, k) if trained.processes else None
    result = replace(trained, shapes=shapes, processes=processes, cluster_names=None)
    remembered = sum(cluster.members for cluster in clusters_of(result))
    if isinstance(k, int) and remembered < k:
        raise UserError(f"the model remembers only {remembered} sequences, which cannot fill {k} clusters")
    return result


def _refitted_shapes(old: SeqCluModel, k: int | str, overlap: float) -> SeqCluModel:
    prototypes = [member for cluster in old.clusters for member in cluster.prototypes]
    by_arrival = {member.arrival: member for member in (*prototypes, *old.memory.settled, *old.memory.recent)}
    members = [member for _, member in sorted(by_arrival.items())]
    changes = {"n_clusters": k, "seeds": None, "cluster_names": None}
    model = SeqCluModel.new(
        SeqCluSettings.checked(msgspec.structs.asdict(old.settings) | changes), old.symbols, overlap
    )
    if members:  # They make one warm-up, so that all are clustered together.
        model.warm_up_size = len(members)
        model.early_size = None
        model.update_many([member.name for member in members], [member.values for member in members])
    return model


def _refitted_processes(old: NamedProcesses, k: int | str) -> NamedProcesses:
    SeqCluSettings.checked({"n_clusters": k})
    stored = store_processes(old.model)
    sources = [msgspec.structs.replace(source, anchor=-1, home=-1, away=0, fits=True) for source in stored.sources]
    count = {"k": 1, "chooses_k": True} if k == "auto" else {"k": k, "chooses_k": False}
    model = restore_processes(msgspec.structs.replace(stored, sources=sources, watch=None, **count))
    model.review()
    model.anchor()
    return msgspec.structs.replace(old, model=model)
