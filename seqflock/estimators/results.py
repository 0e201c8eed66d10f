"""A model's results as a table."""

from typing import Any

from seqflock.formats.files.items import Item

_FIELDS = ("sequence", "cluster", "cluster_name", "distance", "novelty", "fits")


def results_table(items: list[Item], assignments: list[Any], like: Any) -> Any:
    """One row for each sequence, in the library of `like`. A column that would be empty is left out."""
    import pyarrow as pa

    columns: dict[str, Any] = {}
    for name in _FIELDS:
        cells = [getattr(assignment, name, None) for assignment in assignments]
        if any(cell is not None for cell in cells):
            columns[name] = cells
    columns["samples"] = [len(item.values) for item in items]
    for name in ("group", "label"):
        cells = [getattr(item, name) for item in items]
        if any(cell is not None for cell in cells):
            columns[name] = [None if cell is None else str(cell) for cell in cells]
    if any(item.times is not None for item in items):
        for name, at in [("start", 0), ("end", -1)]:
            times = [None if item.times is None else int(item.times[at]) for item in items]
            columns[name] = pa.array(times, pa.timestamp("ns", "UTC"))
    table = pa.table(columns)
    library = type(like).__module__.partition(".")[0]
    if library == "polars":
        import polars

        return polars.from_arrow(table)
    return table if library == "pyarrow" else table.to_pandas()
