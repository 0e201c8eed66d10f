"""A group's cluster names belong to the method that leads, as each method numbers its clusters in its own way."""

from seqflock.stream.results import Result


def name_process_clusters(record: Result, names: list[str]) -> None:
    """SeqClu takes the names before the lead is known, so its records must give them up."""
    if record["type"] == "clustering":
        record["cluster_names"] = list(names)
    for one in record["clusters"] if record["type"] == "prototypes" else [record]:
        one.pop("cluster_name", None)
