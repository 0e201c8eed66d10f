"""A tally, laid out for a terminal."""

from collections import Counter

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from seqflock.cli.tally import METHOD_TITLES, Clusters, Tally
from seqflock.cli.text import printable, sparkline
from seqflock.scores import score
from seqflock.stream.results import Result


def summary(tally: Tally, most_tables: int = 12, novel: int = 3) -> RenderableType:
    parts: list[RenderableType] = []
    keys = sorted(tally.clusters, key=lambda key: (key[0], key[1] != "seqclu"))
    for group, method in keys[:most_tables]:
        parts += _section(group, method, tally.clusters[group, method], novel)
    if len(keys) > most_tables:
        parts.append(Text(f"… and {len(keys) - most_tables:,} more clusterings", "dim"))
    parts += [Text(describe(record), "yellow") for record in tally.notices]
    if tally.rejections:
        parts.append(Text(f"{tally.counts['rejected']:,} rejected; the latest:", "bold red"))
        parts += [Text(describe(record), "red") for record in tally.rejections]
    return Group(*parts)


def describe(record: Result) -> str:
    """One line for any output record."""
    kind, group = record["type"], record.get("group", "-")
    if kind == "assignment":
        state = " (provisional)" if record["provisional"] else ""
        detail = f"{record['sequence']} -> {record['cluster']}, novelty {record['novelty']:.2f}{state}"
    elif kind == "clustering":
        sizes = ", ".join(
            f"{cluster}: {size}" for cluster, size in sorted(Counter(record["clusters"].values()).items())
        )
        detail = f"step {record['step']}, sizes {sizes}{' (final)' if record['final'] else ''}"
    elif kind == "prototypes":
        detail = ", ".join(f"{one['cluster']}: {one['representative']}" for one in record["clusters"])
    elif kind == "rejected":
        detail = f"{record['source']}: {record['reason']}"
    else:
        detail = ": ".join(str(record[name]) for name in ("sequence", "message") if name in record)
    return printable(f"{kind} [{group}] {detail}")


def _section(group: str, method: str, clusters: Clusters, novel: int) -> list[RenderableType]:
    confusion, sizes = clusters.confusion(), clusters.sizes()
    heading = Text(f"{printable(group)}, {METHOD_TITLES[method]}: {sum(sizes.values()):,} sequences", "bold")
    if scores := score(confusion):
        heading.append(f", accuracy {scores.accuracy:.3f}, ARI {scores.ari:.3f}", "green")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("cluster", justify="right")
    table.add_column("size", justify="right")
    for title in ["representative"] + ["shape"] * bool(clusters.sketches) + ["labels"] * bool(scores):
        table.add_column(title, no_wrap=True, max_width=26)
    for cluster, size in sizes.items():
        cells = [str(cluster), f"{size:,}", printable(clusters.representatives.get(cluster) or "")]
        if clusters.sketches:
            cells.append(sparkline(clusters.sketches.get(cluster, []), 20))
        if scores:
            labels = [(label, count) for (at, label), count in confusion.most_common() if at == cluster and label]
            cells.append(", ".join(f"{printable(label)} ({count})" for label, count in labels[:2]))
        table.add_row(*map(Text, cells))
    unusual = ", ".join(
        f"{printable(one.sequence)} ({one.novelty:.2f})" for one in sorted(clusters.novel)[::-1][:novel]
    )
    return [heading, table, *([Text(f" most novel: {unusual}", "dim")] if unusual else []), Text()]
