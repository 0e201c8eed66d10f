"""What was chosen for a clustering, in plain words."""

from seqflock.cli import wording
from seqflock.cli.tally import Clusters
from seqflock.settings import Settings
from seqflock.stream.trained import Trained

METHODS = {
    "seqclu": "SeqClu-PV, which groups sequences by their shape",
    "process": "Algorithm 2, which groups sequences by the process behind them",
}
DISTANCES = {
    "dtw": "DTW, which aligns two sequences and adds up their differences",
    "fused": "fused, which is learnt from the data and joins several views of each sequence",
    "views": "views, which compares short runs of values, rhythm, level and spread, and learns which matter",
    "joint": "joint, which compares how often each short run of values occurs, in all channels together",
    "exact": "exact, which is the paper's distance between the frequencies of all runs of values",
}
NORMALISATIONS = {
    "z": "z: each sequence is shifted and scaled by itself, so its level and size do not count",
    "channel": "channel: one shift and scale for each channel, so levels count and units do not",
    "none": "none: the values count as they are",
    "ranks": "ranks: each reading is ranked among its neighbours, and level and spread are compared separately",
}
SILHOUETTE = "A silhouette is 1 when clusters are far apart, and near 0 when they overlap."


def take_from_model(method: str, clusters: Clusters, trained: Trained) -> None:
    """Fill in what the results do not say, as flat ones do not."""
    if method == "seqclu" and (shapes := trained.shapes) and shapes.started:
        clusters.distance = clusters.distance or shapes.distance_name
        clusters.normalize = clusters.normalize or shapes.normalization
        clusters.separation = shapes.separation
        clusters.found_groups = shapes.found_groups
        clusters.names = {number: name for number, name in enumerate(shapes.cluster_names) if name} | clusters.names
        clusters.windowed |= bool(trained.cutting.get("window"))
    elif method == "process" and (named := trained.processes) and named.model.samples and named.model.k:
        own = named.model.settings
        clusters.distance = "exact" if own.exact else "joint" if own.joint else "views"
        clusters.normalize = "none" if own.exact or named.model.symbols else "channel" if own.joint else "ranks"
        clusters.separation = named.model.separation
        clusters.found_groups = named.model.found_groups
        clusters.representatives = clusters.representatives or dict(enumerate(named.representatives()))


def statement(method: str, is_lead: bool, clusters: Clusters, settings: Settings | None) -> dict[str, str]:
    """By heading. Without the `settings`, it is not known what was given and what was chosen."""
    lines = {"Method": f"{METHODS[method]}."}
    if settings and settings.stream.method in ("auto", "both"):
        lines["Method"] += f" Of the two methods, it suits this data {'better' if is_lead else 'less'}."
    shapes = settings.seqclu if settings and method == "seqclu" else None
    if clusters.distance:
        meaning = DISTANCES.get(clusters.distance, clusters.distance)
        lines["Distance"] = f"{meaning}.{_origin(shapes and shapes.distance)}"
    if clusters.normalize:
        meaning = NORMALISATIONS.get(clusters.normalize, clusters.normalize)
        lines["Normalisation"] = f"{meaning}.{_origin(shapes and shapes.normalize)}"
    lines["Clusters"] = f"k = {len(clusters.sizes())}.{_origin(settings and settings.seqclu.n_clusters)}"
    if separation := wording.separation(method, clusters):
        lines["Separation"] = f"{separation}. {SILHOUETTE if 'silhouette' in separation else ''}"
    return lines


def _origin(setting: object) -> str:
    return "" if setting is None else " Chosen from the data." if setting == "auto" else " As given."
